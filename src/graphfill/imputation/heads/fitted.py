"""What fitting a head gives."""

from typing import Any, NamedTuple

import numpy as np

from graphfill.imputation.readings import Guess


class HeadFit(NamedTuple):
    """A head, its out-of-fold `guess` at some `rows`, and for each feature its share and whether it is used.

    `most_typical` has, for a number, the out-of-fold value that most of each row's neighbours have.
    """

    head: Any
    rows: np.ndarray
    guess: Guess
    relevance: np.ndarray
    is_used: np.ndarray
    most_typical: np.ndarray | None = None
