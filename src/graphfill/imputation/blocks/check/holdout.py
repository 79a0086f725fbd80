"""Hide some known cells from a workspace, in the patterns that the real gaps have."""

from copy import copy
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from graphfill.compute import Workspace, blocks
from graphfill.imputation.blocks.fitting.own_cells import imitate_gaps
from graphfill.imputation.blocks.fitting.task import FitTask
from graphfill.imputation.blocks.sampling import NodeSample, draw_known_nodes, new_seed

MOST_SCATTERED_SHARE = 0.1


class HiddenCells(NamedTuple):
    """A `space` that has forgotten some cells, and the `nodes` that lost them.

    Attributes
    ----------
    nodes : their `known` is what they kept, but for the scattered cells
    attributes : their rows before anything was hidden
    hidden : of shape (n_rows, n_groups): the mask groups that they lost
    """

    space: Workspace
    nodes: NodeSample
    attributes: Any
    hidden: np.ndarray


def hide_cells(task: FitTask, fold: int, count: int, rng: np.random.Generator) -> HiddenCells:
    """Up to `count` nodes of one fold, or a whole patch, each imitate a real gap's row.

    With no real gaps, they lose their whole row. If some real gaps are in rows that have other cells, up to
    `count` more cells of each column are hidden, scattered over many nodes.
    """
    space = task.graph.space
    in_fold = space.map(lambda folds, fold: blocks.floats(folds == fold), task.folds.numbers, fold=fold)
    n_imitators = space.n_nodes if task.folds.are_patches else count
    imitators = draw_known_nodes(space, in_fold, task.target_groups, n_imitators, new_seed(rng))
    scattered = imitators[:0]
    if task.gaps.known.any():
        scattered = draw_known_nodes(
            space, task.graph.applies, task.target_groups, task.most_rows, new_seed(rng)
        )
    rows = np.union1d(imitators, scattered)
    known = space.take(space.known, rows)

    kept = known.copy()
    places = np.searchsorted(rows, imitators)
    real_gaps = ~task.gaps.known
    if len(real_gaps):
        kept[places] = imitate_gaps(
            known[places], real_gaps, real_gaps[:, task.target_groups].sum(axis=1), rng
        )
    else:
        kept[places] = False
    hidden = known & ~kept
    cells = np.ix_(np.searchsorted(rows, scattered), task.target_groups)
    share = min(count / max(len(scattered), 1), MOST_SCATTERED_SHARE)
    hidden[cells] |= known[cells] & (rng.random(hidden[cells].shape, np.float32) < share)

    scored = rng.permutation(np.flatnonzero(hidden[:, task.target_groups].any(axis=1)))[: task.most_rows]
    return HiddenCells(
        space=_without(space, rows, hidden, task.graph.groups),
        nodes=NodeSample(rows[scored], known=kept[scored], degree=space.take(space.degree, rows[scored])),
        attributes=space.take(space.attributes, rows[scored]),
        hidden=hidden[scored],
    )


def _without(space: Workspace, rows: np.ndarray, hidden: np.ndarray, groups: np.ndarray) -> Workspace:
    view = copy(space)
    view.known = space.map(lambda known, hidden: known & ~hidden, space.known, space.put(rows, hidden))
    view.attributes = space.map_on_host(_zeros_in_gaps, space.attributes, view.known, groups=groups)
    return view


def _zeros_in_gaps(attributes: Any, known: np.ndarray, *, groups: np.ndarray) -> Any:
    if not sparse.issparse(attributes):
        return np.where(known[:, groups] if groups.any() else known, attributes, 0)
    found = attributes.copy()
    rows = np.repeat(np.arange(len(known)), np.diff(found.indptr))
    found.data[~known[rows, groups[found.indices]]] = 0
    found.eliminate_zeros()
    return found
