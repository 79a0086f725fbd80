"""Apply a saved submodel: the linear model, and then each target's stack or its ranking of candidates."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from graphfill.compute import Block, Tall, blocks
from graphfill.imputation.blocks.layout import BlockTarget, ColumnPart, all_columns, standardised
from graphfill.imputation.blocks.prediction import PartEstimates, PlacedTarget, ResultPiece, SubmodelPredictor
from graphfill.imputation.blocks.sampling import draw_nodes, known_among
from graphfill.imputation.blocks.scopes import ScopedGraph
from graphfill.imputation.blocks.submodel import Submodel
from graphfill.imputation.earlier.candidates import CANDIDATES_PER_CELL, CandidatePairs
from graphfill.imputation.earlier.features import PathFeatures
from graphfill.imputation.earlier.records import StackedTarget, StackSources, SubmodelStacks
from graphfill.imputation.earlier.sparse_ridge import SavedSparseRidge
from graphfill.imputation.strips import strip_mask, strip_width

MOST_STACKED_COLUMNS = 32
NEAR_AND_FAR_LEVELS = (1, 3)


class _StackInputs(NamedTuple):
    """A row per node: its own cells and its context side by side, and its sparse words and links."""

    dense: Any
    words: Any
    links: Any


class _StackJob(NamedTuple):
    """A target on one graph: its `places` in a part, its mask `group`, and its ridge on this graph's links.

    The stack corrects the `free` ones of its columns. Of two levels, the second settles the first.
    """

    model: StackedTarget
    places: np.ndarray
    free: slice
    group: int
    link_part: SavedSparseRidge | None

    def word_estimates(self, inputs: _StackInputs) -> list[np.ndarray]:
        ridge = self.model.word_ridge
        return [] if ridge is None else [ridge.predict(inputs.words, inputs.links, self.link_part)]


class StackedPredictor(SubmodelPredictor):
    """`attributes` are the graph's own, and `means` theirs at the fit."""

    def __init__(
        self,
        graph: ScopedGraph,
        submodel: Submodel,
        stacks: SubmodelStacks,
        *,
        attributes: Tall,
        means: np.ndarray,
    ) -> None:
        super().__init__(graph, submodel)
        self._stacks = stacks
        self._graph_attributes = attributes
        self._means = means

    def pieces(self, spreads: bool) -> Iterator[ResultPiece]:
        """A ranked target's piece has the role "candidates": its levels, and then their scores."""
        yield from super().pieces(spreads)
        for number, target in enumerate(self.submodel.targets):
            if self._stacks.targets[number].ranked:
                yield ResultPiece(
                    "candidates", target.attributes[:1], self._ranked(number), width=2 * CANDIDATES_PER_CELL
                )

    def _parts(self) -> list[ColumnPart]:
        """A stack needs its target's columns in one part."""
        dense = [
            pair
            for pair in zip(self.submodel.targets, self._stacks.targets, strict=True)
            if not pair[1].ranked
        ]
        columns = all_columns([target for target, _ in dense])
        narrow = columns[:0]
        if any(own.stack for _, own in dense):
            narrow = all_columns(
                [target for target, _ in dense if len(target.columns) <= MOST_STACKED_COLUMNS]
            )
        wide = self.layout.parts(np.setdiff1d(columns, narrow), strip_width(self.space.n_nodes))
        return self.layout.parts(narrow, self.layout.n_columns) + wide

    def _estimates(self, part: ColumnPart, placed: Sequence[PlacedTarget]) -> PartEstimates:
        fallback = np.zeros(len(part.columns), np.float32)
        radius = np.zeros_like(fallback)
        joint = np.zeros((3, len(part.columns)), np.float32)
        for number, model, places in placed:
            own = self._stacks.targets[number]
            fallback[places] = own.fallback
            radius[places] = own.radius if model.blend else np.inf
            joint[:, places] = own.joint[:, None]
        jobs = [self._job(x.number, x.places) for x in placed if self._stacks.targets[x.number].stack]
        if jobs:
            estimates = self._stacked(part, joint, jobs)
        elif any(target.model.blend for target in placed):
            walked = self._walked(part, self._walk_sums(part, self._levels_used(part)))
            estimates = PartEstimates(self._joined(part, walked, joint), log_factors=self._zeros)
        else:
            estimates = PartEstimates(self._zeros, log_factors=self._zeros)
        if not fallback.any():
            return estimates
        return estimates._replace(
            values=self.space.map(_snapped, estimates.values, fallback=fallback, radius=radius)
        )

    def _joined(self, part: ColumnPart, walked: Tall, joint: np.ndarray) -> Tall:
        return self.space.map(_joined, walked, self._add_regressed(part, self._zeros), joint=joint)

    def _stacked(self, part: ColumnPart, joint: np.ndarray, jobs: list[_StackJob]) -> PartEstimates:
        space = self.space
        sums = list(self._walk_sums(part, self._settings.n_levels))
        walked = self._walked(part, iter(sums))
        linear = [self._joined(part, walked, joint), self._remoteness(part), walked]
        for level in (min(level, len(sums) - 1) for level in NEAR_AND_FAR_LEVELS):
            linear.append(
                space.map(lambda x, divisor: x / divisor, sums[level], self._reach(part)[level].divisor)
            )
        del sums
        linear += self._features.loop_means(part)
        layers = space.map_on_host(lambda *arrays: np.hstack(np.broadcast_arrays(*arrays)), *linear)
        both = space.map_on_host(
            _apply_stacks, self._gaps, *self._inputs, layers, jobs=jobs, n_layers=len(linear)
        )
        return PartEstimates(
            values=space.map(lambda x: x[:, : x.shape[1] // 2], both),
            log_factors=space.map(lambda x: x[:, x.shape[1] // 2 :], both),
        )

    def _ranked(self, number: int) -> Tall:
        space = self.space
        target = self.submodel.targets[number]
        if self._stacks.targets[number].proposer is None:
            shares = self._means[target.attributes]
            commonest = np.argsort(-shares, kind="stable")[:CANDIDATES_PER_CELL]
            row = np.concatenate([commonest, shares[commonest]], dtype=np.float32)
            return space.map(lambda zeros, row: zeros + row, self._zeros, row=row)
        members = space.map_on_host(_sparse_columns, self._graph_attributes, columns=target.attributes)
        votes = self._features.votes(members, len(target.attributes), self._settings.n_levels)
        job = self._job(number, target.columns)
        return space.map_on_host(
            _rank, self._gaps, *self._inputs, *votes, job=job, n_cells=len(self._sources.cells)
        )

    def _job(self, number: int, places: np.ndarray) -> _StackJob:
        target = self.submodel.targets[number]
        model = self._stacks.targets[number]
        free = slice(1, None) if target.kind == "category" and len(target.columns) == 2 else slice(None)
        job = _StackJob(model, places, free, group=int(self.layout.groups[target.columns[0]]), link_part=None)
        if model.word_ridge is None or not model.word_ridge.has_links:
            return job
        return job._replace(link_part=self._link_part(target, job))

    def _link_part(self, target: BlockTarget, job: _StackJob) -> SavedSparseRidge:
        assert job.model.word_ridge is not None
        space = self.space
        known = space.take(space.known, self._example_rows)
        rows = self._example_rows[known[:, job.group]]
        if job.model.proposer is None:
            part = self.layout.part(target.columns)
            values = standardised(space.take(space.attributes, rows), known[known[:, job.group]], part=part)[
                :, job.free
            ]
        else:
            members = _sparse_columns(space.take(self._graph_attributes, rows), columns=target.attributes)
            values = job.model.proposer.ridge_values(members)
        words = space.take(self._inputs.words, rows)
        return job.model.word_ridge.link_part(words, space.take(self._inputs.links, rows), values)

    @cached_property
    def _example_rows(self) -> np.ndarray:
        """As many known rows as the fit had, in an order that follows their ids."""
        space = self.space
        groups = np.unique([self.layout.groups[target.columns[0]] for target in self.submodel.targets])
        usable = space.map(_has_any, space.known, self.graph.applies, groups=groups)
        rows = draw_nodes(space, usable, self._sources.n_examples, seed=0)
        return np.random.default_rng(0).permutation(rows[np.argsort(space.take(space.index, rows))])

    @property
    def _sources(self) -> StackSources:
        assert self._stacks.sources is not None
        return self._stacks.sources

    @cached_property
    def _features(self) -> PathFeatures:
        return PathFeatures(self.space, self.layout, self._sources.paths)

    @cached_property
    def _gaps(self) -> Tall:
        return self.space.map(
            lambda known, applies: ~known & (applies > 0), self.space.known, self.graph.applies
        )

    @cached_property
    def _inputs(self) -> _StackInputs:
        space = self.space
        sources = self._sources
        cells = space.map(_own_cells, space.attributes, space.known, part=self.layout.part(sources.cells))
        context = self._features.context(self._component_sums(), self._settings.levels)
        has_links = any(own.word_ridge and own.word_ridge.has_links for own in self._stacks.targets)
        return _StackInputs(
            dense=space.map(blocks.side_by_side, cells, context),
            words=space.map_on_host(
                _words, self._graph_attributes, cells, columns=sources.words, blanks=sources.blanks
            ),
            links=self._features.links(self.graph.applies if has_links else self._zeros),
        )


def _has_any(known: Block, applies: Block, *, groups: Block) -> Block:
    return blocks.namespace(known).max(known_among(known, applies, groups=groups), axis=1, keepdims=True)


def _own_cells(attributes: Block, known: Block, *, part: ColumnPart) -> Block:
    """A part's columns on the common scale, with NaN in the gaps."""
    values = standardised(attributes, known, part=part)
    return blocks.namespace(values).where(strip_mask(known, part.strip), values, float("nan"))


def _sparse_columns(attributes: Any, *, columns: np.ndarray) -> sparse.csr_array:
    return sparse.csr_array(attributes[:, columns], dtype=np.float32)


def _words(
    attributes: Any, cells: np.ndarray, *, columns: np.ndarray, blanks: np.ndarray
) -> sparse.csr_array:
    """These columns, and a further word for each of the cells `blanks` that a row lacks."""
    lacking = sparse.csr_array(np.isnan(cells[:, blanks]), dtype=np.float32)
    return sparse.hstack([_sparse_columns(attributes, columns=columns), lacking], format="csr")


def _joined(walked: Block, regressed: Block, *, joint: Block) -> Block:
    return walked * (joint[0] + joint[1] * blocks.namespace(walked).tanh(regressed)) + joint[2] * regressed


def _snapped(estimates: Block, *, fallback: Block, radius: Block) -> Block:
    xp = blocks.namespace(estimates)
    return xp.where(xp.abs(estimates - fallback) <= radius, fallback, estimates)


def _apply_stacks(
    gaps: np.ndarray,
    dense: np.ndarray,
    words: Any,
    links: Any,
    layers: np.ndarray,
    *,
    jobs: list[_StackJob],
    n_layers: int,
) -> np.ndarray:
    """The part's estimates, and then their log factors.

    `layers` has the part's columns several times over: the blend, the remoteness, and then averages.
    """
    layers = layers.reshape(len(gaps), n_layers, layers.shape[1] // n_layers)
    estimates = layers[:, 0].copy()
    log_factors = np.zeros_like(estimates)
    for job in jobs:
        rows = np.flatnonzero(gaps[:, job.group])
        if not len(rows):
            continue
        assert job.model.stack is not None
        inputs = _StackInputs(dense[rows], words[rows], links[rows])
        first, remoteness, *averages = layers[
            np.ix_(rows, np.arange(n_layers), job.places[job.free])
        ].swapaxes(0, 1)
        features = np.hstack(
            [remoteness[:, :1], *averages, *job.word_estimates(inputs), inputs.dense], dtype=np.float32
        )
        stacked, log_error = job.model.stack.predict(first, features)
        cells = np.ix_(rows, job.places)
        estimates[cells] = np.hstack([-stacked, stacked]) if job.free.start else stacked
        log_factors[cells] = job.model.log_error_slope * log_error[:, None]
    return np.hstack([estimates, log_factors])


def _rank(
    gaps: np.ndarray,
    dense: np.ndarray,
    words: Any,
    links: Any,
    *votes: sparse.csr_array,
    job: _StackJob,
    n_cells: int,
) -> np.ndarray:
    """Each gap's candidates, and then their scores."""
    found = np.zeros((len(gaps), 2 * CANDIDATES_PER_CELL), np.float32)
    rows = np.flatnonzero(gaps[:, job.group])
    if not len(rows):
        return found
    proposer = job.model.proposer
    assert proposer is not None
    inputs = _StackInputs(dense[rows], words[rows], links[rows])
    sources = [own[rows] for own in votes]
    sources += map(proposer.ridge_proposals, job.word_estimates(inputs))
    sources += proposer.proposals(inputs.dense, inputs.words)
    pairs = CandidatePairs.of(sources, proposer.shares, log_degree=inputs.dense[:, n_cells])
    scores = pairs.pooled
    if job.model.stack is not None:
        scores, _ = job.model.stack.predict(pairs.pooled, pairs.features)
    found[rows] = pairs.with_scores(scores)
    return found
