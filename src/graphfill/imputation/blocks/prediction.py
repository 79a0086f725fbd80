"""Apply a submodel to a graph, a strip of columns at a time."""

import operator
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from graphfill.compute import Block, Tall, blocks
from graphfill.imputation.blocks.layout import (
    ColumnLayout,
    ColumnPart,
    all_columns,
    known_share,
    part_mask,
    standardised,
)
from graphfill.imputation.blocks.sampling import N_NODE_FOLDS, known_among, random_folds
from graphfill.imputation.blocks.scopes import ScopedGraph
from graphfill.imputation.blocks.stages.blend import node_gates, weighted
from graphfill.imputation.blocks.stages.intervals import CellEvidence
from graphfill.imputation.blocks.stages.probabilities import curve_probability
from graphfill.imputation.blocks.stages.regression import KernelRegression
from graphfill.imputation.blocks.stages.surroundings import WalkSettings, surroundings
from graphfill.imputation.blocks.stages.walks import LazyWalks, WalkReach, reach_by_level, remoteness
from graphfill.imputation.blocks.submodel import SharedStages, Submodel, TargetModel
from graphfill.imputation.strips import strip_mask, strip_width
from graphfill.utils.progress import progress


class ResultPiece(NamedTuple):
    """`width` columns of results for every node, in the units of the graph's `attributes`.

    The `role` is "estimates" or "spreads". A binary column's estimate is a probability.
    """

    role: str
    attributes: np.ndarray
    values: Tall
    width: int


class PlacedTarget(NamedTuple):
    """A target's `number` in its submodel, its model, and its columns' `places` in a part."""

    number: int
    model: TargetModel
    places: np.ndarray


class PartEstimates(NamedTuple):
    """A part's estimates on the common scale, and what is added to the logs of their spreads.

    Both broadcast to (n_nodes, n_columns).
    """

    values: Tall
    log_factors: Tall


class _CodedEstimates(NamedTuple):
    """A stage's estimates of all columns are each node's short code times `decoder`."""

    codes: Tall
    decoder: np.ndarray


class SubmodelPredictor:
    """One submodel on one graph.

    Given some `rows`, it predicts those alone, as NumPy arrays, and a large graph's walks keep three digits.
    """

    def __init__(self, graph: ScopedGraph, submodel: Submodel, rows: np.ndarray | None = None) -> None:
        self.graph = graph
        self.space = graph.space
        self.submodel = submodel
        self.layout = ColumnLayout(graph.groups, submodel.scaling, submodel.targets)
        self._rows = rows
        self._walks = LazyWalks(graph.space, rough=rows is not None)
        self._map: Callable[..., Tall] = self.space.map if rows is None else operator.call
        self._map_on_host: Callable[..., Tall] = self.space.map_on_host if rows is None else operator.call
        self._degree = self._own(self.space.degree)
        self._known = self._own(self.space.known)
        self._attributes = self._own(self.space.attributes)
        self._zeros = self._map(lambda degree: 0 * degree, self._degree)
        self._last_reach: tuple[list[int], list[WalkReach]] = ([], [])

    def pieces(self, spreads: bool) -> Iterator[ResultPiece]:
        """The results for all targets, in the order of their columns."""
        parts = self._parts()
        with progress("Filling", len(parts)) as advance:
            for part in parts:
                yield from self.part_pieces(part, spreads)
                advance()

    def part_pieces(self, part: ColumnPart, spreads: bool) -> Iterator[ResultPiece]:
        """A part's estimates and, if `spreads` are wanted, those of its numbers."""
        placed = self._placed(part)
        estimates = self._estimates(part, placed)
        curves = np.zeros((3, len(part.columns)), np.float32)
        for number, model, places in placed:
            if self.submodel.targets[number].kind == "binary" and model.curve is not None:
                curves[:, places] = model.curve[:, None]
        in_units = self._map(
            _in_units,
            estimates.values,
            self._attributes,
            part=part,
            curves=curves if curves.any() else None,
            floor=self.submodel.floor[part.columns],
        )
        attributes = self.graph.sources[part.columns]
        yield ResultPiece("estimates", attributes, in_units, width=len(attributes))
        numbers = [target for target in placed if target.model.errors is not None]
        if spreads and numbers:
            places = np.concatenate([target.places for target in numbers])
            found = self._spreads(part, estimates, numbers)
            yield ResultPiece("spreads", attributes[places], found, width=len(places))

    def _parts(self) -> list[ColumnPart]:
        return self.layout.parts(all_columns(self.submodel.targets), strip_width(self.space.n_nodes))

    def _own(self, array: Tall) -> Tall:
        """The rows that are predicted."""
        return array if self._rows is None else self.space.take(array, self._rows)

    def _placed(self, part: ColumnPart) -> list[PlacedTarget]:
        owners = self._owners[part.columns]
        return [
            PlacedTarget(number, self.submodel.models[number], np.flatnonzero(owners == number))
            for number in np.unique(owners).tolist()
        ]

    def _estimates(self, part: ColumnPart, placed: Sequence[PlacedTarget]) -> PartEstimates:
        if not any(target.model.blend for target in placed):
            return PartEstimates(values=self._zeros, log_factors=self._zeros)
        walked = self._walked(part, self._walk_sums(part, self._levels_used(part)))
        return PartEstimates(values=self._add_regressed(part, walked), log_factors=self._zeros)

    def _levels_used(self, part: ColumnPart) -> int:
        used = self._slopes[:-2, :, part.columns].any(axis=(1, 2))
        return 1 + int(np.flatnonzero(used).max(initial=0))

    def _walk_sums(self, part: ColumnPart, n_levels: int) -> Iterator[Tall]:
        values = self.space.map(standardised, self.space.attributes, self.space.known, part=part)
        return map(self._own, self._walks.sums(values, range(n_levels)))

    def _reach(self, part: ColumnPart) -> list[WalkReach]:
        """The last result is kept, because strips often share their mask."""
        groups, reach = self._last_reach
        if groups != part.strip.groups.tolist():
            mask = self.space.map(part_mask, self.space.known, part=part)
            masses = self._walks.sums(mask, range(self._settings.n_levels))
            reach = reach_by_level(map(self._own, masses), self._degree, self._map)
            self._last_reach = part.strip.groups.tolist(), reach
        return reach

    def _remoteness(self, part: ColumnPart) -> Tall:
        return self._map(remoteness, *(level.after for level in self._reach(part)))

    def _walked(self, part: ColumnPart, sums: Iterator[Tall]) -> Tall:
        """The weighted sum of the walks' averages, from their `sums` at the first few levels."""
        total = self._zeros
        for level, (level_sums, reach) in enumerate(zip(sums, self._reach(part), strict=False)):
            slopes = self._slopes[level][:, part.columns]
            total = self._map(
                _add_level, total, level_sums, self._gates, reach.before, reach.divisor, slopes=slopes
            )
        return total

    def _add_regressed(self, part: ColumnPart, total: Tall) -> Tall:
        """Add the regression's weighted estimates, and the factors' if rows have other cells."""
        unreached = self._reach(part)[0].after
        for coded, slopes in zip(self._coded, self._slopes[-2:, :, part.columns], strict=False):
            decoder = coded.decoder[:, part.columns]
            total = self._map(
                _add_decoded, total, coded.codes, self._gates, unreached, decoder=decoder, slopes=slopes
            )
        return total

    def _spreads(self, part: ColumnPart, estimates: PartEstimates, numbers: Sequence[PlacedTarget]) -> Tall:
        has_blend = any(target.model.blend for target in numbers)
        return self._map_on_host(
            _spreads,
            estimates.values,
            estimates.log_factors,
            self._remoteness(part) if has_blend else self._zeros,
            self._gates if has_blend else self._zeros,
            numbers=numbers,
            scale=part.scale,
        )

    @property
    def _settings(self) -> WalkSettings:
        assert self.submodel.walks is not None
        return self.submodel.walks

    @property
    def _stages(self) -> SharedStages:
        assert self.submodel.stages is not None
        return self.submodel.stages

    @cached_property
    def _owners(self) -> np.ndarray:
        """The number of each modelled column's target, or -1."""
        owners = np.full(self.layout.n_columns, -1)
        for number, target in enumerate(self.submodel.targets):
            owners[target.columns] = number
        return owners

    @cached_property
    def _slopes(self) -> np.ndarray:
        """The blends of all columns, of shape (n_terms, 4, n_columns)."""
        slopes = np.zeros((self._settings.n_levels + 2, 4, self.layout.n_columns), np.float32)
        for target, model in zip(self.submodel.targets, self.submodel.models, strict=True):
            if model.blend is not None:
                commonness = self.layout.commonness(target, target.columns)
                slopes[..., target.columns] = model.blend.column_slopes(commonness)
        return slopes

    @cached_property
    def _gates(self) -> Tall:
        share = self._zeros
        if self._stages.factors is not None:
            share = self._map(known_share, self._known, shares=self.layout.group_shares)
        return self._map(node_gates, self._degree, share, log_degree=self._settings.log_degree)

    @cached_property
    def _coded(self) -> list[_CodedEstimates]:
        """The regression's estimates and, if rows can be partly known, the factors'."""
        regression, factors = self._stages
        sums = self._component_sums()
        codes = self._map(_encode, self._degree, *sums, levels=self._settings.levels, model=regression)
        found = [_CodedEstimates(codes, regression.decoder)]
        if factors is not None and self.layout.groups.any():
            whole = self.layout.part()
            inferred = self._map(
                _infer, self._attributes, self._known, codes, whole=whole, stages=self._stages
            )
            found.append(_CodedEstimates(inferred, factors.loadings))
        return found

    def _component_sums(self) -> list[Tall]:
        """The walks' sums of the components. As at the fit, a node with a gap sees nothing of its own row."""
        space = self.space
        components = self._settings.components
        levels = self._settings.levels
        values = components.of_nodes(space, self.layout)
        if not self._has_partial_rows():
            return [self._own(sums) for sums in self._walks.sums(values, levels)]
        folds = space.map(_gap_folds, space.known, space.index, self.graph.applies)
        own_folds = self._own(folds)
        found = [self._own(values)] * len(levels)
        for batch, sums in self._walks.sums_without_folds(
            values, components.width, levels, folds=folds, numbers=range(N_NODE_FOLDS)
        ):
            for place, level_sums in enumerate(sums):
                found[place] = self._map(
                    _keep_own_fold, found[place], self._own(level_sums), own_folds, batch=batch
                )
        return found

    def _has_partial_rows(self) -> bool:
        if not self.layout.groups.any():
            return False
        groups = np.unique(self.layout.groups[all_columns(self.submodel.targets)])
        if self.submodel.scope.node_types:
            return bool(self.space.total(_count_partial, self.space.known, self.graph.applies, groups=groups))
        return True


def _count_partial(known: Block, applies: Block, *, groups: Block) -> Block:
    """The nodes that lack one of these groups, and have some other."""
    xp = blocks.namespace(known)
    has_gap = xp.max(known_among(~known, applies, groups=groups), axis=1)
    return xp.sum(has_gap * blocks.floats(xp.any(known, axis=1)))


def _gap_folds(known: Block, index: Block, applies: Block) -> Block:
    """A fold for each node with a gap, and -1 for the others."""
    xp = blocks.namespace(known)
    return xp.where(xp.all(known, axis=1, keepdims=True) | (applies == 0), -1.0, random_folds(index, seed=0))


def _keep_own_fold(found: Block, sums: Block, folds: Block, *, batch: list[int]) -> Block:
    """Put in the sums of the batch's nodes. The nodes of no fold go with the first."""
    xp = blocks.namespace(found)
    width = found.shape[1]
    for place, fold in enumerate(batch):
        is_member = folds == fold if fold else folds <= 0
        found = xp.where(is_member, sums[:, place * width : (place + 1) * width], found)
    return found


def _encode(degree: Block, *sums: Block, levels: Sequence[int], model: KernelRegression) -> Block:
    return model.encode(surroundings(degree, *sums, levels=levels))


def _infer(attributes: Block, known: Block, code: Block, *, whole: ColumnPart, stages: SharedStages) -> Block:
    assert stages.factors is not None
    residuals = standardised(attributes, known, part=whole) - blocks.times(code, stages.regression.decoder)
    return stages.factors.infer(residuals, strip_mask(known, whole.strip))


def _add_level(
    total: Block, sums: Block, gates: Block, before: Block, divisor: Block, *, slopes: Block
) -> Block:
    return total + weighted(sums, gates, before, slopes, divisor)


def _add_decoded(
    total: Block, codes: Block, gates: Block, unreached: Block, *, decoder: Block, slopes: Block
) -> Block:
    return total + weighted(blocks.times(codes, decoder), gates, unreached, slopes)


def _in_units(
    estimates: Block, attributes: Block, *, part: ColumnPart, curves: Block | None, floor: Block
) -> Block:
    xp = blocks.namespace(estimates)
    found = estimates * xp.astype(part.scale, attributes.dtype) + xp.astype(part.mean, attributes.dtype)
    if curves is not None:
        found = xp.where(curves[1] > 0, curve_probability(found, curves), found)
    return xp.maximum(found, xp.astype(floor, attributes.dtype))


def _spreads(
    estimates: np.ndarray,
    log_factors: np.ndarray,
    remote: np.ndarray,
    gates: np.ndarray,
    *,
    numbers: Sequence[PlacedTarget],
    scale: np.ndarray,
) -> np.ndarray:
    shape = (len(estimates), len(scale))
    estimates, log_factors, remote = (np.broadcast_to(x, shape) for x in (estimates, log_factors, remote))
    gates = np.broadcast_to(gates, (len(estimates), 3))
    nothing = np.zeros((1, 1), np.float32)
    found = []
    for _, model, places in numbers:
        assert model.errors is not None
        evidence = CellEvidence(estimates[:, places], remoteness=nothing, log_degree=nothing, share=nothing)
        if model.blend is not None:
            evidence = evidence._replace(
                remoteness=remote[:, places], log_degree=gates[:, 1:2], share=gates[:, 2:]
            )
        found.append(model.errors.spread(evidence, log_factors[:, places]) * scale[places])
    return np.hstack(found, dtype=np.float32)
