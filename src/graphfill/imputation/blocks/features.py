"""The one feature builder: what the graph says of some nodes, be they held-out examples or gaps to fill."""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from graphfill.compute import Block, Tall, Workspace, blocks
from graphfill.imputation.blocks.layout import Layout, Part, part_mask, standardised
from graphfill.imputation.blocks.nodes import Nodes, kept_rows
from graphfill.imputation.blocks.paths import Paths, Step, dense_mean, follow, step_spaces
from graphfill.imputation.blocks.stages import components, walks
from graphfill.imputation.blocks.stages.components import Components
from graphfill.imputation.blocks.structure import DEGREE, structure, where_positive
from graphfill.imputation.strips import strip_mask
from graphfill.utils.records import saved_as

NEIGHBOURS = "neighbours"
MOST_VOTE_LEVEL, DENSE_LEVELS = 3, 96
LEAST_VOTE = 1 / 48
"""A level with less of a node's votes is dropped, which bounds the entries of each row."""


@saved_as("components", "n_levels", "levels", "log_degree")
class View(NamedTuple):
    """How far walks go, and at which `levels` their averages of the components describe the surroundings."""

    components: Components
    n_levels: int
    levels: list[int]
    log_degree: float


class Reach(NamedTuple):
    """One level of the walks from a mask. Arrays have a column per column of the mask.

    `before` and `after`, from 0 to 1, say how far the shorter walks, and these too, fail to find a value.
    """

    divisor: Any
    before: Any
    after: Any


class Labelled(NamedTuple):
    """Features of shape (n_rows, n_features), NaN where unknown, and the source of each in words."""

    values: Any
    sources: list[str]


class Features:
    """Builds features for `nodes`, whose workspace holds the modelled columns of `layout`."""

    def __init__(self, nodes: Nodes, layout: Layout, view: View) -> None:
        self.nodes, self.layout, self.view, self._space = nodes, layout, view, nodes.space
        self._walks, self._along = walks.Walks(nodes.space), step_spaces(nodes.space)
        self._follow = partial(follow, self._along)
        self._reached: dict[int, list[Reach]] = {}

    @cached_property
    def share(self) -> Tall:
        """The share of each row of the whole graph that is known."""
        shares = self.layout.group_shares
        return self._space.map(lambda x, shares: blocks.floats(x) @ shares, self._space.known, shares=shares)

    def component_sums(self) -> list[Any]:
        """For each of the view's levels, the walks' sums of the rows' weights and components."""
        space, settings = self._space, {"model": self.view.components, "parts": self.layout.parts()}
        rows = space.map(_components, space.attributes, space.known, self.share, **settings)
        walk = partial(self._walks.predict, levels=self.view.levels)
        return list(self.nodes.received(walk, rows, "own row", space.map(lambda x: x[:, :1], rows)))

    def walk_sums(self, part: Part, n_levels: int) -> Iterator[Any]:
        """For each level, the walks' sums of the part's values."""
        space, walk = self._space, partial(self._walks.predict, levels=range(n_levels))
        values = space.map(standardised, space.attributes, space.known, part=part)
        return iter(
            self.nodes.received(walk, values, "own column", space.map(part_mask, space.known, part=part))
        )

    def reach(self, part: Part) -> list[Reach]:
        """For each level, what the walks find of the part's mask."""
        if (key := int(part.strip.groups[0]) if len(part.strip.groups) == 1 else -1) in self._reached:
            return self._reached[key]
        nodes, found = self.nodes, []
        mask = self._space.map(part_mask, self._space.known, part=part)
        before = nodes.map(lambda x: 0 * x + 1, nodes.degree)
        walk = partial(self._walks.predict, levels=range(self.view.n_levels))
        for level, mass in enumerate(nodes.received(walk, mask, "own column")):
            divisor = nodes.map(walks.divisor, mass, nodes.degree, level=level)
            found.append(Reach(divisor, before, before := nodes.map(_unreached, before, mass, divisor)))
        self._reached = {key: found} if key >= 0 else {}
        return found

    def context(self, paths: Paths, component_sums: Sequence[Any]) -> Labelled:
        """What all targets share: the structure, the means along each route, and the wider surroundings."""
        nodes, named = self.nodes, len({step.relation for step in paths.steps} - {""}) > 1
        values, sources = structure(self._along, paths)
        pieces = [Labelled(nodes.structure(values), sources)]
        for steps, columns, is_foreign in (route for route in paths.routes if len(route.columns)):
            means = partial(self._follow, [steps], dense_mean)
            source = self._with_masks(self.layout.part(columns))
            (sums,) = (
                map(nodes.structure, means(source)) if is_foreign else nodes.received(means, source, "others")
            )
            label = f"{NEIGHBOURS} by {steps[0].relation}" if named and steps[0].relation else NEIGHBOURS
            pieces.append(Labelled(nodes.map(_ratio, sums), [label] * len(columns)))
            if is_foreign and len(steps) == 1:
                extremes = self._along(steps[0]).map_edges(_extremes, [self._space.map(_ratio, source)])
                pieces.append(Labelled(nodes.structure(extremes), [label] * 2 * len(columns)))
        places = sorted({min(1, len(component_sums) - 1), min(3, len(component_sums) - 1)})
        levels = [self.view.levels[x] for x in places]
        around = nodes.map(
            components.surroundings, nodes.degree, *(component_sums[x] for x in places), levels=levels
        )
        pieces.append(
            Labelled(around, [DEGREE] + [NEIGHBOURS] * len(places) * (1 + self.view.components.axes.shape[1]))
        )
        joined = nodes.map(blocks.side_by_side, *(x.values for x in pieces))
        return Labelled(joined, [source for x in pieces for source in x.sources])

    def loop_means(self, paths: Paths, part: Part) -> list[Any]:
        """For each loop, the mean of the part's known values at its end, of shape (n_rows, part's width)."""
        if not paths.loops:
            return []
        sums = self.nodes.received(
            partial(self._follow, paths.loops, dense_mean), self._with_masks(part), "own column"
        )
        return [self.nodes.map(_ratio, x) for x in sums]

    def votes(self, paths: Paths, levels: Tall, n_levels: int) -> list[Any]:
        """The sparse rows `levels` (n_nodes, n_levels), averaged along each route home, loop and walk."""
        direct = [route.steps for route in paths.routes if not route.is_foreign]
        # A few values settle a vote, so these walks stop sooner than those of averages.
        n_steps = 2 ** int(np.clip(self.view.n_levels - 2, 1, MOST_VOTE_LEVEL)) if paths.steps else 0
        space, mean = self._space, dense_mean if n_levels <= DENSE_LEVELS else _sparse_mean
        levels = space.map(blocks.dense, levels) if mean is dense_mean else levels

        def far(state: Tall) -> Iterator[Tall]:
            yield from self._follow([x for x in paths.loops if len(x) % 2 == 0], mean, state)
            for step in range(1, n_steps + 1):
                state = mean(space, state, True)
                if step in (2, 4, 8):
                    yield state

        near = self.nodes.received(partial(self._follow, direct, mean), levels, "others")
        return [
            self.nodes.map_on_host(pruned, x)
            for x in chain(near, self.nodes.received(far, levels, "own column"))
        ]

    def links(self, paths: Paths, chosen: Tall) -> Tall:
        """For the `chosen` (n_nodes, 1), each step's and route's edges as sparse rows of unit length."""
        space = self._space
        steps = [x for x in paths.steps if x.way != "both" or not any(_is_half(y, x) for y in paths.steps)]
        rows = [
            self._along(x).map_edges(
                _link_rows, [space.index], chosen, width=space.n_nodes, centred=bool(x.values)
            )
            for x in steps or [Step()]
        ]
        for first, second in (route.steps for route in paths.routes if len(route.steps) == 2):
            onward = self._along(second).map_edges(
                _link_rows, [space.index], space.degree, width=space.n_nodes, centred=False
            )
            rows.append(self._along(first).map_edges(_onward_rows, [onward], chosen))
        return space.map_on_host(lambda *parts: sparse.hstack(parts, format="csr"), *rows)

    def _with_masks(self, part: Part) -> Tall:
        return self._space.map(_with_masks, self._space.attributes, self._space.known, part=part)


def own_cells(attributes: Block, known: Block, *, part: Part) -> Block:
    """A part's columns on the common scale, with NaN in the gaps."""
    values = standardised(attributes, known, part=part)
    return blocks.namespace(values).where(strip_mask(known, part.strip), values, float("nan"))


def pruned(votes: np.ndarray | sparse.csr_array) -> sparse.csr_array:
    """`votes` (n_rows, n_levels), perhaps changed in place, without the small shares of each row."""
    if isinstance(votes, np.ndarray):
        return proposals(votes, votes > LEAST_VOTE * blocks.row_sums(votes))
    votes.data[votes.data < LEAST_VOTE * np.repeat(votes.sum(axis=1), np.diff(votes.indptr))] = 0
    votes.eliminate_zeros()
    return votes


def proposals(scores: np.ndarray, kept: np.ndarray) -> sparse.csr_array:
    """The `kept` entries of `scores` as a sparse array."""
    places = np.flatnonzero(kept)
    indptr = np.searchsorted(places, np.arange(len(scores) + 1) * scores.shape[1]).astype(np.int32)
    entries = scores.ravel()[places], (places % max(1, scores.shape[1])).astype(np.int32), indptr
    return sparse.csr_array(entries, scores.shape, np.float32)


def _is_half(step: Step, whole: Step) -> bool:
    """Whether `step` follows some of the edges of `whole`."""
    return step != whole and step.values is None and whole.relation in ("", step.relation)


def _components(
    attributes: Block, known: Block, share: Block, *, model: Components, parts: list[Part]
) -> Block:
    return model.predict(attributes, known, share, parts)


def _unreached(before: Block, mass: Block, divisor: Block) -> Block:
    return before * (1 - mass / divisor)


def _with_masks(attributes: Block, known: Block, *, part: Part) -> Block:
    values = standardised(attributes, known, part=part)
    return blocks.side_by_side(values, 0 * values + part_mask(known, part=part))


def _ratio(sums: Block) -> Block:
    """The first half of the columns over the second, and NaN where that is zero."""
    width = sums.shape[1] // 2
    return sums[:, :width] / where_positive(sums[:, width:], sums[:, width:])


def _extremes(edges: sparse.csr_array, values: np.ndarray) -> np.ndarray:
    """Each column's least and greatest value among a row's neighbours, or NaN."""
    found, counts = np.full((edges.shape[0], 2 * values.shape[1]), np.nan, np.float32), np.diff(edges.indptr)
    if edges.nnz:
        own, starts = values[edges.indices], edges.indptr[:-1][counts > 0]
        found[counts > 0] = np.hstack([extreme.reduceat(own, starts) for extreme in (np.fmin, np.fmax)])
    return found


def _sparse_mean(space: Workspace, x: Tall, with_own: bool = False) -> Tall:
    return space.map_edges(_mean_votes, [x], *[x] * with_own)


def _mean_votes(edges: sparse.csr_array, votes: sparse.csr_array, own: Any = None) -> sparse.csr_array:
    """The mean over each row's neighbours, and over the row itself if its `own` votes are given."""
    sums, degree = edges @ votes, edges.sum(axis=1)
    if own is not None:
        sums, degree = sums + own, degree + 1
    sums.data /= np.repeat(degree, np.diff(sums.indptr))
    return pruned(sums)


def _onward_rows(edges: sparse.csr_array, onward: sparse.csr_array, chosen: np.ndarray) -> sparse.csr_array:
    return normalize(pruned(kept_rows(edges, chosen) @ onward))


def _link_rows(
    edges: sparse.csr_array, index: np.ndarray, chosen: np.ndarray, *, width: int, centred: bool
) -> sparse.csr_array:
    """Values such as ratings are `centred` on each node's own mean."""
    counts = np.diff(edges.indptr)
    rows = np.repeat(np.arange(len(counts)), counts)
    kept = chosen[rows, 0] > 0
    rows, data = rows[kept], edges.data[kept]
    if centred:
        data = data - (np.bincount(rows, data, len(counts)) / np.maximum(counts, 1))[rows]
    data = (data / np.sqrt(np.bincount(rows, data**2)[rows] + 1e-12)).astype(np.float32)
    indptr = np.append(0, np.cumsum(counts * (chosen[:, 0] > 0)))
    return sparse.csr_array((data, index[edges.indices[kept]], indptr), (len(counts), width))
