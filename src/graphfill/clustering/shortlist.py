"""For each node, the few neighbouring communities that modularity favours."""

import numpy as np
from scipy import sparse

COMPILED_ENTRIES = 100_000
"""With fewer entries in the adjacency, a fit's sweeps take NumPy less time than Numba takes to load."""
N_OPTIONS = 4
"""A node's own community and three others."""


def shortlist(
    edges: sparse.csr_array,
    around: np.ndarray,
    rows: np.ndarray,
    own: np.ndarray,
    volume: np.ndarray,
    penalty: np.ndarray,
    width: int,
    margin: float,
    n_entries: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Options and their gains, both of shape (len(rows), width): a row's own community, then the best others.

    A gain is the row's weight to the community less ``volume * penalty[community]``. `around` labels the
    columns of `edges`, and `own` and `volume` have an entry for each of `rows`. Where options run out, the
    gain is minus infinity, as it may be for those over `margin` behind the own one.
    `n_entries`, of the whole graph, decides whether compiled code is worth loading.
    """
    options, gains = np.repeat(own[:, None], width, axis=1), np.full((len(rows), width), -np.inf)
    gains[:, 0] = -volume * penalty[own]
    if n_entries >= COMPILED_ENTRIES:
        from graphfill.clustering.kernel import fill_shortlist

        fill_shortlist(
            edges.indptr, edges.indices, edges.data, around, rows, volume, penalty, margin, options, gains
        )
        return options, gains
    links = edges[rows]
    links = sparse.csr_array((links.data, around[links.indices], links.indptr), (len(rows), len(penalty)))
    links = links.tocsc().tocsr()  # This sorts in linear time.
    links.sum_duplicates()
    counts = np.diff(links.indptr)
    row, linked = np.repeat(np.arange(len(rows)), counts), np.flatnonzero(counts)
    gain, stays = links.data - volume[row] * penalty[links.indices], links.indices == own[row]
    gains[row[stays], 0], gain[stays] = gain[stays], -np.inf
    for place in range(1, width if len(linked) else 0):
        gains[linked, place] = np.maximum.reduceat(gain, links.indptr[linked])
        best = np.flatnonzero((gain == gains[row, place]) & (gain > -np.inf))
        options[row[best], place], gain[best] = links.indices[best], -np.inf
    return options, gains
