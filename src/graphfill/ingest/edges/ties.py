"""Edge lists that also have rows for pairs without a tie, as a survey or a melted matrix does."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse

from graphfill.errors import InputError
from graphfill.ingest.edges.ends import Ends
from graphfill.ingest.edges.roles import EdgeRoles
from graphfill.ingest.edges.weights import tie_strengths
from graphfill.ingest.heads import HEAD_ROWS, MOST_CANDIDATES, head_cells, row_numbers
from graphfill.ingest.names import IDS, TIES, named, plain, word_set, words
from graphfill.ingest.table import Table
from graphfill.utils.wording import some

_DISTANCES = word_set("distance dist length miles km cost time minutes duration")


def tie_candidates(
    edges: Table, roles: EdgeRoles, ends: Ends, two_mode: bool, options: Mapping[str, Any]
) -> list[str]:
    """The columns in which a 0 or a blank would mean no tie, if the table lists all pairs."""
    # A graph file or another library's graph lists only what is an edge.
    if edges.ends or options.get("weight") == "none" or not len(edges.cells):
        return []
    if roles.weight is not None:
        return [roles.weight] if _is_mostly_blank(edges, roles.weight) else []
    spare = {*roles.ends, *row_numbers(edges)}
    names = [name for name in edges.names[:MOST_CANDIDATES] if name not in spare and plain(name) not in IDS]
    if len(names) == 1 and _is_mostly_blank(edges, names[0]):
        return names
    is_pair = (ends.sources != ends.targets)[:HEAD_ROWS] | two_mode
    names = [name for name in names if _DISTANCES.isdisjoint(words(name))]
    return [name for name in names if _has_zeros(edges, name, is_pair, name in roles.values)]


def _is_mostly_blank(edges: Table, name: str) -> bool:
    """Whether a column has positive numbers or ticks in at most half of its rows, and nothing else."""
    cells = head_cells(edges, name)
    return bool(0 < cells.present.mean() <= 0.5 and (tie_strengths(cells) > 0).all())


def _has_zeros(edges: Table, name: str, is_pair: np.ndarray, is_numeric: bool) -> bool:
    """Whether a column says no, or has many zeros, for some of the rows that are no self-loops."""
    cells = head_cells(edges, name)
    strengths = tie_strengths(cells)
    is_zero = cells.spread(strengths == 0, False)[is_pair]
    if not is_zero.any() or is_zero.all():
        return False
    levels = set(strengths)
    return levels == {0, 1} or (is_numeric and (len(levels) == 2 or bool(is_zero.mean() >= 0.1)))


def tie_column(edges: Table, candidates: list[str], ends: Ends, two_mode: bool) -> str | None:
    """The one of the `candidates` that is called so, or any in a list of all pairs."""
    ties = named(candidates, TIES)
    if candidates and not ties and has_all_pairs(ends, two_mode):
        ties = candidates
    if len(ties) > 1:
        raise InputError(
            f"{edges.name} lists all pairs of nodes, and 0 may mean no tie in each of {some(ties)}. "
            "Name the column of the ties with --weight, or pass --weight none if every row is an edge."
        )
    return ties[0] if ties else None


def has_all_pairs(ends: Ends, two_mode: bool) -> bool:
    """Whether nearly every pair within each connected part has a row, as in a survey of school classes."""
    from scipy.sparse.csgraph import connected_components

    is_whole = (ends.sources >= 0) & (ends.targets >= 0)
    sources = ends.sources[is_whole]
    targets = ends.targets[is_whole]
    n_nodes = len(ends.values)
    if two_mode:
        targets = targets + n_nodes
        n_nodes *= 2
    listed = sparse.csr_array((np.ones(len(sources), bool), (sources, targets)), shape=(n_nodes, n_nodes))
    pairs = sparse.triu(listed + listed.T, 1)
    n_parts, parts = connected_components(pairs, directed=False)
    sizes = np.bincount(parts)
    if two_mode:
        n_sources = np.bincount(parts[np.unique(sources)], minlength=n_parts)
        n_possible = n_sources @ (sizes - n_sources)
    else:
        n_possible = sizes @ (sizes - 1) / 2
    # Triangles and stars have all their pairs too, but no more pairs than nodes.
    return bool(pairs.nnz >= 0.9 * n_possible and pairs.nnz > sizes[sizes > 1].sum())
