"""Find the functional dependencies: pairs in which rows with the same first value have the same second."""

from collections.abc import Iterator

import numpy as np

from graphfill.columns import Field
from graphfill.columns.fields import Scalar
from graphfill.columns.floats import without_blanks
from graphfill.columns.rules import Dependency
from graphfill.rules.finding.chance import log_chance

# A number determines another column only if it repeats as a level does, in this many rows on average.
ROWS_A_KEY = 3
# So many pairs of rows with the same key rule out most columns cheaply.
SCREENING_PAIRS = 200


def find_dependencies(fields: list[Field], values: np.ndarray) -> Iterator[Dependency]:
    """The dependencies that chance does not explain. `values` has the shape (n_rows, n_fields)."""
    for place, field in enumerate(fields):
        known = np.flatnonzero(~np.isnan(values[:, place]))
        rows = known[np.argsort(values[known, place], kind="stable")]
        repeats = np.flatnonzero(np.diff(values[rows, place]) == 0)
        n_keys = len(rows) - len(repeats)
        if not len(repeats) or (isinstance(field, Scalar) and len(rows) < ROWS_A_KEY * n_keys):
            continue
        screened = repeats[:: 1 + len(repeats) // SCREENING_PAIRS]
        differing = (np.abs(values[rows[screened]] - values[rows[screened + 1]]) > 0).any(axis=0)
        for other in np.flatnonzero(~differing):
            if other != place and _determines(values[rows, place], values[rows, other], len(fields)):
                names = [field.name, fields[other].name]
                yield Dependency(names, sentence=" determines ".join(names))


def _determines(keys: np.ndarray, implied: np.ndarray, n_columns: int) -> bool:
    """Whether each repeat of the rising `keys` repeats its value, as independent values would not."""
    keys, implied = without_blanks(np.column_stack([keys, implied])).T
    repeats = np.flatnonzero(np.diff(keys) == 0)
    if not len(repeats) or (implied[repeats] != implied[repeats + 1]).any():
        return False
    _, levels, counts = np.unique(implied, return_inverse=True, return_counts=True)
    chances = counts[levels[repeats]] / len(keys)
    return bool(np.log(chances).sum() < log_chance(n_columns, 2))
