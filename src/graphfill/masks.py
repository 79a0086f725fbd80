"""Which values to hide when a method is evaluated."""

from typing import NamedTuple

import numpy as np

from graphfill.errors import InputError


class ProtocolSplit(NamedTuple):
    """Three disjoint boolean masks over the nodes."""

    observed: np.ndarray
    validation: np.ndarray
    test: np.ndarray


def protocol_split(n_nodes: int, seed: int = 72, missing: float = 0.6) -> ProtocolSplit:
    """The papers' split: 40% of the nodes keep their attributes, 10% validate and 50% test.

    At another missing share, the hidden nodes keep the same proportion of one to five.

    >>> [int(mask.sum()) for mask in protocol_split(100)]
    [40, 10, 50]
    """
    if not 0 <= missing <= 1:
        raise InputError(f"The missing share must be between 0 and 1, not {missing}.")
    rank = np.empty(n_nodes, dtype=np.int64)
    rank[np.random.RandomState(seed).permutation(n_nodes)] = np.arange(n_nodes)
    # Rounded first, since 1 - 0.9 is a little under 0.1.
    first_hidden = int(round(1 - missing, 12) * n_nodes)
    first_test = int(round(1 - missing * 5 / 6, 12) * n_nodes)
    return ProtocolSplit(
        observed=rank < first_hidden,
        validation=(rank >= first_hidden) & (rank < first_test),
        test=rank >= first_test,
    )


def cell_mask(shape: tuple[int, int], seed: int = 0, missing: float = 0.3) -> np.ndarray:
    """A mask that is true where a cell stays known; each cell is hidden independently."""
    return np.random.default_rng(seed).random(shape, dtype=np.float32) >= missing
