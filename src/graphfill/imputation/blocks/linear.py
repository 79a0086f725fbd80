"""The linear stages, for any number of columns: walks, the regression, the factors and their blend."""

from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from graphfill.compute import Block, Tall, blocks
from graphfill.imputation.blocks.check.holdout import SAMPLED_ROWS, HoldOut, gap_patterns
from graphfill.imputation.blocks.features import Features, Reach
from graphfill.imputation.blocks.layout import NARROW, Layout, Part, standardised
from graphfill.imputation.blocks.stages import blend, components, factors
from graphfill.imputation.blocks.stages.blend import Blend, Term
from graphfill.imputation.blocks.stages.factors import Factors
from graphfill.imputation.blocks.stages.regression import Regression
from graphfill.imputation.strips import strip_mask, strip_width
from graphfill.utils.records import saved_as

NEAR_LEVEL, FAR_LEVEL = 1, 3
MOST_ROUNDS = 24
COSTLY_CELLS = 2**25


@saved_as("regression", "factors")
class Linear(NamedTuple):
    """The stages that all targets share."""

    regression: Regression
    factors: Factors | None


class Estimates(NamedTuple):
    """The linear stages' results on the common scale. They broadcast to (n_rows, n_columns).

    Beside the `blend` are the walks' part of it and their averages at two levels. `remoteness` is 0 beside
    known values and 1 out of reach.
    """

    blend: Any
    walks: Any = None
    near: Any = None
    far: Any = None
    remoteness: Any = None


class Trial(NamedTuple):
    """What the linear stages make of one target's held-out cells.

    `gates` is as in `blend.Training`, and `factors` is what the own cells add to the blend. `visible`
    marks the modelled columns that each example kept while this target was hidden.
    """

    blend: Blend | None
    estimates: Estimates | None
    factors: np.ndarray | None
    gates: np.ndarray
    visible: "Visible"

    def rows(self, rows: np.ndarray) -> "Trial":
        assert self.estimates is not None and self.factors is not None
        estimates = Estimates(*(x[rows] for x in self.estimates))
        return self._replace(estimates=estimates, factors=self.factors[rows], gates=self.gates[rows])


def fit_linear(
    features: Features,
    component_sums: Sequence[np.ndarray],
    holdout: HoldOut,
    checked: Sequence[np.ndarray],
    user_columns: np.ndarray,
    rng: np.random.Generator,
) -> tuple[Linear, list[Trial]]:
    """Fit the stages to the examples, and try them on each target's `checked` columns.

    `user_columns`, of shape (n_columns,), numbers the user's column that each modelled one is part of.
    """
    layout, view, known = features.layout, features.view, holdout.examples.known
    columns, degree = np.sort(np.concatenate(checked)), features.nodes.degree
    weights = view.components.row_weights(holdout.attributes)
    around = components.surroundings(degree, *component_sums, levels=view.levels)
    n_columns = len(layout.groups)
    with_factors = n_columns > 1 and (n_columns <= NARROW or known.any(axis=0).sum() > 1)
    shown = np.arange(n_columns) if with_factors else columns
    regression, regressed = Regression.fit(around, len(view.levels), holdout, weights[:, 0], layout, shown)
    values = standardised(holdout.attributes, known, part=layout.part(shown))
    cells = _OwnCells(holdout, layout, columns, user_columns)
    model = cells.fit(values - regressed, rng) if with_factors else None

    dense = [x for x, target in zip(checked, layout.targets, strict=True) if not target.ranked]
    walked = _walk_terms(features, np.sort(np.concatenate([columns[:0], *dense])))
    size, trainings, gates = np.log1p(degree) - np.float32(view.log_degree), [], []
    for target, own in zip(layout.targets, checked, strict=True):
        places, at = np.searchsorted(columns, own), np.searchsorted(shown, own)
        gates.append(
            np.hstack([np.ones_like(size), size, cells.shares[:, places].mean(axis=1, keepdims=True)])
        )
        if not target.ranked:
            terms, near = walked.of(own)
            stages = terms, Term(regressed[:, at], near), Term(cells.estimates[:, places], near)
            given = layout.commonness(target, own), values[:, at], known[:, layout.groups[own]] * weights
            trainings.append(blend.Training(*stages, gates[-1], *given))
    is_costly = features.nodes.space.n_nodes * len(layout.groups) > COSTLY_CELLS and n_columns > NARROW
    fitted = zip(
        trainings, dense, blend.fit_blends(trainings, holdout.parts, is_costly) if dense else [], strict=True
    )
    trials = []
    for target, own_gates in zip(layout.targets, gates, strict=True):
        trial = Trial(None, None, None, own_gates, cells.visible(target.columns[0]))
        if not target.ranked:
            training, own, (tuned, found) = next(fitted)
            near, far = (training.walks[min(x, view.n_levels - 1)].estimates for x in (NEAR_LEVEL, FAR_LEVEL))
            estimates = Estimates(found.estimates, found.walks, near, far, walked.remoteness_of(own))
            trial = trial._replace(blend=tuned, estimates=estimates, factors=found.factors)
        trials.append(trial)
    return Linear(regression, model), trials


class Predictor:
    """Applies the stages to every node of a graph. `blends` has one for each target, or None."""

    def __init__(
        self,
        features: Features,
        component_sums: Sequence[Tall],
        model: Linear,
        blends: Sequence[Blend | None],
    ) -> None:
        self._features, self._model, layout, view = features, model, features.layout, features.view
        space = self._space = features.nodes.space
        settings = {"log_degree": view.log_degree, "own": model.factors is not None}
        self.gates = space.map(_gates, space.degree, features.share, **settings)
        self._codes = [
            space.map(_encode, space.degree, *component_sums, levels=view.levels, model=model.regression)
        ]
        if model.factors is not None and layout.groups.max() > 0:
            arrays = space.attributes, space.known, self._codes[0]
            self._codes.append(space.map(_factors, *arrays, whole=layout.part(), model=model))
        self._slopes = Blend(np.zeros((view.n_levels, 5)), *np.zeros((2, 5))).per_column(0 * layout.groups)
        for target, tuned in zip(layout.targets, blends, strict=True):
            if tuned is not None:
                own = tuned.per_column(layout.commonness(target, target.columns))
                for every, some in zip(self._slopes, own, strict=True):
                    every[..., target.columns] = some

    def predict(self, part: Part, in_full: bool) -> Estimates:
        """The blend of a part's columns; `in_full`, with the other results too."""
        space, features = self._space, self._features
        slopes, reach = Blend(*(x[..., part.columns] for x in self._slopes)), features.reach(part)
        n_levels = len(reach) if in_full else 1 + np.flatnonzero(slopes.walks.any(axis=(1, 2))).max(initial=0)
        walked, averages = space.map(lambda x: 0 * x, space.degree), {}
        for level, (sums, own) in enumerate(zip(features.walk_sums(part, n_levels), reach, strict=False)):
            walked = space.map(
                _add_level, walked, sums, self.gates, own.before, own.divisor, slopes=slopes.walks[level]
            )
            if in_full and level in (NEAR_LEVEL, FAR_LEVEL, n_levels - 1):
                averages[level] = space.map(lambda x, y: x / y, sums, own.divisor)
        del sums
        loadings = None if self._model.factors is None else self._model.factors.loadings[:, part.columns]
        settings = {"decoders": [self._model.regression.decoder[:, part.columns], loadings], "slopes": slopes}
        blended = space.map(_finish, walked, self.gates, reach[0].after, *self._codes, **settings)
        if not in_full:
            return Estimates(blended)
        near, far = (averages[min(x, n_levels - 1)] for x in (NEAR_LEVEL, FAR_LEVEL))
        return Estimates(blended, walked, near, far, space.map(_remoteness, *(x.after for x in reach)))


class _WalkTerms(NamedTuple):
    """The examples' averages of some `columns`, and their reach, which has one column if all share a mask."""

    columns: np.ndarray
    averages: list[np.ndarray]
    reach: list[Reach]

    def _cut(self, array: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return array if array.shape[1] == 1 else array[:, np.searchsorted(self.columns, columns)]

    def of(self, columns: np.ndarray) -> tuple[list[Term], np.ndarray]:
        """A term per level, and how far the first level fails to find a known value."""
        pairs = zip(self.averages, self.reach, strict=True)
        terms = [Term(self._cut(x, columns), self._cut(own.before, columns)) for x, own in pairs]
        return terms, self._cut(self.reach[0].after, columns)

    def remoteness_of(self, columns: np.ndarray) -> np.ndarray:
        return _remoteness(*(self._cut(x.after, columns) for x in self.reach))


def _walk_terms(features: Features, columns: np.ndarray) -> _WalkTerms:
    layout, n_levels = features.layout, features.view.n_levels
    if not len(columns):
        return _WalkTerms(columns, [], [])
    width = min(strip_width(features.nodes.space.n_nodes), 128)
    # One column stands for each mask.
    _, first, place = np.unique(layout.groups[columns], return_index=True, return_inverse=True)
    place = np.argsort(np.argsort(first))[place] if len(first) > 1 else place[:1]
    pieces = [features.reach(part) for part in layout.parts(columns[np.sort(first)], width)]
    reach = [
        Reach(*(_joined(x, place) for x in zip(*level, strict=True))) for level in zip(*pieces, strict=True)
    ]
    sums = zip(*(features.walk_sums(part, n_levels) for part in layout.parts(columns, width)), strict=True)
    return _WalkTerms(
        columns, [np.hstack(x) / own.divisor for x, own in zip(sums, reach, strict=True)], reach
    )


def _joined(pieces: Sequence[np.ndarray], place: np.ndarray) -> np.ndarray:
    joined = np.hstack(pieces)
    return joined[:, place] if joined.shape[1] > place.max() else joined[:, :1]


class _OwnCells:
    """Predicts each checked cell from a factor model that lacks it, and a row that lacks what gaps do."""

    def __init__(
        self, holdout: HoldOut, layout: Layout, columns: np.ndarray, user_columns: np.ndarray
    ) -> None:
        self._holdout, self._layout, self._columns = holdout, layout, columns
        self.estimates, self.shares = np.zeros((2, len(holdout.parts), len(columns)), np.float32)
        # Columns that go missing together are hidden together. A complete one may later have gaps alone.
        has_gaps = ~holdout.gaps.known[:, layout.groups].all(axis=0)
        keys = np.where(has_gaps, layout.groups, layout.groups.max() + 1 + user_columns)
        _, self._first, self._units = np.unique(keys, return_index=True, return_inverse=True)
        self._left: dict[int, np.ndarray] = {}

    def visible(self, column: int) -> "Visible":
        nothing = np.broadcast_to(False, (len(self.shares), len(self._first)))
        return Visible(self._left.get(int(self._units[column]), nothing), self._units)

    def fit(self, residuals: np.ndarray, rng: np.random.Generator) -> Factors:
        """`residuals` of the regression have the shape (n_examples, n_columns)."""
        holdout, groups, units = self._holdout, self._layout.groups, self._units
        some, parts = slice(SAMPLED_ROWS), holdout.parts
        final, models = factors.fit_factors(
            residuals[some], holdout.examples.known[some][:, groups], parts[some], rng
        )
        if len(holdout.gaps.rows) and not holdout.gaps.known.any():
            return final
        known, real = (
            holdout.examples.known[:, groups[self._first]],
            ~holdout.gaps.known[:, groups[self._first]],
        )
        shares = np.bincount(units, self._layout.scaling.share).astype(np.float32)[:, None]
        alone = np.unique(units[[x.columns[0] for x in self._layout.targets if x.is_narrow or x.ranked]])
        others = np.setdiff1d(units[self._columns], alone)
        for asked, at_once in ((alone, 1 + len(alone) // MOST_ROUNDS), (others, max(1, len(shares) // 12))):
            for hidden, left in gap_patterns(known, real, rng.permutation(asked), at_once, rng):
                places = np.flatnonzero(np.isin(units[self._columns], hidden))
                self.shares[:, places] = left @ shares
                self._left |= dict.fromkeys(np.intersect1d(hidden, alone).tolist(), left)
                for part, model in models.items():
                    rows = np.flatnonzero((parts == part) & left.any(axis=1) & known[:, hidden].any(axis=1))
                    found = factors.infer(residuals[rows], left[rows][:, units], model)
                    self.estimates[np.ix_(rows, places)] = found @ model.loadings[:, self._columns[places]]
        return final


class Visible(NamedTuple):
    """A mask of shape (n_examples, n_columns), held once for the columns that are hidden together."""

    left: np.ndarray
    units: np.ndarray

    def at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return self.left[rows, self.units[columns]]


def _gates(degree: Block, share: Block, *, log_degree: float, own: bool) -> Block:
    xp = blocks.namespace(degree)
    return blocks.side_by_side(xp.ones_like(degree), xp.log1p(degree) - log_degree, share * own)


def _encode(degree: Block, *sums: Block, levels: Sequence[int], model: Regression) -> Block:
    return model.encode(components.surroundings(degree, *sums, levels=levels))


def _factors(attributes: Block, known: Block, code: Block, *, whole: Part, model: Linear) -> Block:
    assert model.factors is not None
    residuals = standardised(attributes, known, part=whole) - blocks.times(code, model.regression.decoder)
    return factors.infer(residuals, strip_mask(known, whole.strip), model.factors)


def _add_level(
    total: Block, sums: Block, gates: Block, before: Block, divisor: Block, *, slopes: Block
) -> Block:
    return total + blend.weighted(sums, gates, before, slopes, divisor)


def _finish(
    walked: Block, gates: Block, near: Block, *codes: Block, decoders: list[Block], slopes: Blend
) -> Block:
    stages = zip(codes, decoders, (slopes.regression, slopes.factors), strict=False)
    terms = (blend.weighted(blocks.times(code, decoder), gates, near, x) for code, decoder, x in stages)
    return blend.joined(walked, reduce(lambda x, y: x + y, terms), slopes.joint)


def _remoteness(*unreached: Block) -> Block:
    return sum(unreached) / len(unreached)
