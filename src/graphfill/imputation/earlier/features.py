"""What the stacks read of the graph: means along paths, votes for levels, and particular neighbours."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from graphfill.compute import Block, Tall, Workspace, blocks
from graphfill.imputation.blocks.layout import ColumnLayout, ColumnPart, part_mask, standardised
from graphfill.imputation.blocks.stages.surroundings import surroundings
from graphfill.imputation.blocks.stages.walks import LazyWalks
from graphfill.imputation.earlier.candidates import DENSE_VOTE_LEVELS, pruned
from graphfill.imputation.earlier.paths import PathStep, SavedPaths, neighbour_mean, where_positive
from graphfill.imputation.earlier.structure import structure_features


class PathFeatures:
    """Features of every node of `space`, which holds the modelled columns of `layout`."""

    def __init__(self, space: Workspace, layout: ColumnLayout, paths: SavedPaths) -> None:
        self._space = space
        self._layout = layout
        self._paths = paths
        self._along: Callable[[PathStep], Workspace] = cache(lambda step: step.edges(space))

    def context(self, component_sums: Sequence[Tall], levels: Sequence[int]) -> Tall:
        """What all targets share: the structure, the means along each route, and the wider surroundings."""
        space = self._space
        features = [structure_features(self._along, self._paths)]
        for route in self._paths.routes:
            if not len(route.columns):
                continue
            source = self._with_masks(self._layout.part(route.columns))
            features.append(space.map(_ratio, self._follow(route.steps, source, neighbour_mean)))
            if route.is_foreign and len(route.steps) == 1:
                features.append(self._along(route.steps[0]).map_edges(_extremes, [space.map(_ratio, source)]))
        places = sorted({min(1, len(levels) - 1), min(3, len(levels) - 1)})
        sums = [component_sums[place] for place in places]
        features.append(
            space.map(surroundings, space.degree, *sums, levels=[levels[place] for place in places])
        )
        return space.map(blocks.side_by_side, *features)

    def loop_means(self, part: ColumnPart) -> list[Tall]:
        """For each loop, the mean of the part's known values at its end."""
        source = self._with_masks(part)
        return [
            self._space.map(_ratio, self._follow(loop, source, neighbour_mean)) for loop in self._paths.loops
        ]

    def votes(self, members: Tall, n_members: int, n_walk_levels: int) -> list[Tall]:
        """The sparse rows `members` (n_nodes, n_members), averaged along each route home, loop and walk."""
        space = self._space
        is_dense = n_members <= DENSE_VOTE_LEVELS
        state = space.map(blocks.dense, members) if is_dense else members
        paths = [route.steps for route in self._paths.routes if not route.is_foreign]
        paths += [loop for loop in self._paths.loops if len(loop) % 2 == 0]
        mean = neighbour_mean if is_dense else _neighbour_votes
        found = [space.map_on_host(pruned, self._follow(path, state, mean)) for path in paths]
        n_steps = 2 ** int(np.clip(n_walk_levels - 2, 1, 3)) if self._paths.steps else 0
        walks = LazyWalks(space)
        for step in range(1, n_steps + 1):
            state = walks.step(state) if is_dense else space.map_edges(_mean_votes, [state], state)
            if step in (2, 4, 8):
                found.append(space.map_on_host(pruned, state))
        return found

    def links(self, chosen: Tall) -> Tall:
        """For the `chosen` (n_nodes, 1), each step's and route's edges as sparse rows of unit length."""
        space = self._space
        every = self._paths.steps
        steps = [x for x in every if x.way != "both" or not any(other.is_part_of(x) for other in every)]
        rows = [self._link_rows(step, chosen, centred=bool(step.values)) for step in steps or [PathStep()]]
        for first, second in (route.steps for route in self._paths.routes if len(route.steps) == 2):
            onward = self._link_rows(second, space.degree, centred=False)
            rows.append(self._along(first).map_edges(_onward_rows, [onward], chosen))
        return space.map_on_host(lambda *parts: sparse.hstack(parts, format="csr"), *rows)

    def _link_rows(self, step: PathStep, chosen: Tall, centred: bool) -> Tall:
        space = self._space
        return self._along(step).map_edges(
            _link_rows, [space.index], chosen, width=space.n_nodes, centred=centred
        )

    def _follow(
        self, path: Sequence[PathStep], values: Tall, mean: Callable[[Workspace, Tall], Tall]
    ) -> Tall:
        """What each node finds of `values` at the end of the path, by a `mean` at each step."""
        for step in reversed(path):
            values = mean(self._along(step), values)
        return values

    def _with_masks(self, part: ColumnPart) -> Tall:
        return self._space.map(_with_masks, self._space.attributes, self._space.known, part=part)


def _with_masks(attributes: Block, known: Block, *, part: ColumnPart) -> Block:
    values = standardised(attributes, known, part=part)
    return blocks.side_by_side(values, 0 * values + part_mask(known, part=part))


def _ratio(sums: Block) -> Block:
    """The first half of the columns over the second, and NaN where that is zero."""
    width = sums.shape[1] // 2
    return sums[:, :width] / where_positive(sums[:, width:], sums[:, width:])


def _extremes(edges: sparse.csr_array, values: np.ndarray) -> np.ndarray:
    """Each column's least and greatest value among a row's neighbours, or NaN."""
    found = np.full((edges.shape[0], 2 * values.shape[1]), np.nan, np.float32)
    if edges.nnz:
        has_edges = np.diff(edges.indptr) > 0
        starts = edges.indptr[:-1][has_edges]
        reached = values[edges.indices]
        found[has_edges] = np.hstack([np.fmin.reduceat(reached, starts), np.fmax.reduceat(reached, starts)])
    return found


def _neighbour_votes(space: Workspace, votes: Tall) -> Tall:
    return space.map_edges(_mean_votes, [votes])


def _mean_votes(
    edges: sparse.csr_array, votes: sparse.csr_array, own: sparse.csr_array | None = None
) -> sparse.csr_array:
    """The mean over each row's neighbours, and over the row itself if its `own` votes are given."""
    sums = edges @ votes
    degree = edges.sum(axis=1)
    if own is not None:
        sums = sums + own
        degree = degree + 1
    sums.data /= np.repeat(degree, np.diff(sums.indptr))
    return pruned(sums)


def _chosen_rows(edges: sparse.csr_array, chosen: np.ndarray) -> sparse.csr_array:
    """`edges` with the rows emptied where `chosen` (n_rows, 1) is zero."""
    counts = np.diff(edges.indptr)
    is_chosen = chosen[:, 0] > 0
    kept = np.repeat(is_chosen, counts)
    indptr = np.append(0, np.cumsum(np.where(is_chosen, counts, 0))).astype(edges.indptr.dtype)
    return sparse.csr_array((edges.data[kept], edges.indices[kept], indptr), edges.shape)


def _onward_rows(edges: sparse.csr_array, onward: sparse.csr_array, chosen: np.ndarray) -> sparse.csr_array:
    return normalize(pruned(_chosen_rows(edges, chosen) @ onward))


def _link_rows(
    edges: sparse.csr_array, index: np.ndarray, chosen: np.ndarray, *, width: int, centred: bool
) -> sparse.csr_array:
    """Values such as ratings are `centred` on each node's own mean."""
    edges = _chosen_rows(edges, chosen)
    counts = np.diff(edges.indptr)
    rows = np.repeat(np.arange(len(counts)), counts)
    data = edges.data
    if centred:
        data = data - (np.bincount(rows, data, len(counts)) / np.maximum(counts, 1))[rows]
    data = (data / np.sqrt(np.bincount(rows, data**2)[rows] + 1e-12)).astype(np.float32)
    return sparse.csr_array((data, index[edges.indices], edges.indptr), (len(counts), width))
