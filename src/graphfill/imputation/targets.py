"""One target's own stages, on the host: how they are fitted and checked, and how they predict a block of rows."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from graphfill.columns import Field
from graphfill.columns.fields import Scalar
from graphfill.imputation.check import verdicts
from graphfill.imputation.check.calibration import Errors, Evidence
from graphfill.imputation.check.holdout import N_PARTS
from graphfill.imputation.check.importance import importances
from graphfill.imputation.check.verdicts import Check, Findings, Scores
from graphfill.imputation.features import DEGREE, DEGREE_FEATURE, NEIGHBOURS, Labelled
from graphfill.imputation.layout import Scaling, Target
from graphfill.imputation.linear import Estimates, Trial
from graphfill.imputation.projection import SparseRows
from graphfill.imputation.stages import candidates
from graphfill.imputation.stages.blend import Blend
from graphfill.imputation.stages.candidates import N_CANDIDATES, Discriminant, Pairs
from graphfill.imputation.stages.ridge import SparseRidge
from graphfill.imputation.stages.stack import Stack, Stacked, fit_stack
from graphfill.utils.records import saved_as

LINKS = "particular neighbours"
SURE = 2.5
"""Standard errors by which a sparse regression must correlate with the blend's errors to be kept."""
KEPT_CELLS, KEPT_CONTEXT = 32, 14
"""The trees always get this many of the row's cells, and of the context, which starts with the structure."""
MOST_REGRESSED_LEVELS, FEWEST_LEVEL_ROWS = 64, 5
MOST_MEDIAN_SHIFT = 0.2
"""In standard deviations. The median of a column with two modes is no more typical than its mean."""


@saved_as("shares", "regressed", "co_occurrences", "discriminant")
class Ranker(NamedTuple):
    """What proposes a ranked target's candidates, beside the votes. The ridges serve the levels `regressed`."""

    shares: np.ndarray
    regressed: np.ndarray
    co_occurrences: SparseRows | None
    discriminant: Discriminant


@saved_as("blend", "ranker", "words", "link_penalty", "stack", "fallback", "curve", "errors", "level_factors")
class TargetModel(NamedTuple):
    """A target's stages. With neither `blend` nor `ranker`, its gaps get the mean plus `fallback`.

    The ridge on particular neighbours has a coefficient per node, so only its penalty is kept: like the walks,
    it is worked out on the graph to fill. A number has `errors`, and the other kinds have a `curve`.
    `level_factors` scale a category's scores so that draws keep each level's share.
    """

    blend: Blend | None = None
    ranker: Ranker | None = None
    words: SparseRidge | None = None
    link_penalty: float | None = None
    stack: Stack | None = None
    fallback: float = 0.0
    curve: np.ndarray | None = None
    errors: Errors | None = None
    level_factors: np.ndarray | None = None


class Inputs(NamedTuple):
    """What all targets share, with a row per node: own `cells` and `context`, and sparse `words` and `links`."""

    cells: Any
    context: Any
    words: Any
    links: Any

    def rows(self, rows: np.ndarray) -> "Inputs":
        return Inputs(*(x[rows] for x in self))


class Examples(NamedTuple):
    """One target's held-out nodes, in random order.

    Attributes
    ----------
    values : its columns on the common scale, or the sparse levels of a ranked target
    weights : as in `verdicts.Check`
    inputs, sources : None unless it is stacked; the sources name the columns of the first three inputs
    """

    target: Target
    field: Field | None
    values: Any
    weights: np.ndarray
    parts: np.ndarray
    inputs: Inputs | None
    sources: Inputs | None


def fit_dense(
    examples: Examples, trial: Trial, loops: Sequence[np.ndarray], scaling: Scaling, columns: np.ndarray
) -> tuple[TargetModel, Findings]:
    """Stack the linear stages' `trial` of the target's checked `columns`, then calibrate and judge it."""
    target, field, values, weights, parts, inputs, sources = examples
    fallback = _fallback(field, values)
    if len(parts) < verdicts.FEWEST_VALUES:
        errors = Errors.fit(Evidence(*np.zeros((5, 0))), np.zeros(0), np.zeros(0))
        model = TargetModel(fallback=fallback, errors=errors if target.kind == "number" else None)
        return model, verdicts.unchecked(target, len(parts))
    assert trial.estimates is not None
    model, first = TargetModel(trial.blend), trial.estimates.blend
    stacked, rows = Stacked(first, np.zeros(len(first), np.float32)), np.ones(len(first), bool)
    if inputs is None or sources is None:
        own_cells = float(np.sum(trial.factors * values * weights))
        helped = {NEIGHBOURS: float(np.sum(first * values * weights)) - own_cells, "other columns": own_cells}
    else:
        free = free_columns(target)
        (words, by_words), (links, by_links) = (
            _useful_ridge(x, values[:, free], first[:, free], parts) for x in (inputs.words, inputs.links)
        )
        features = _dense_features(trial.estimates, loops, free, [*by_words, *by_links], inputs)
        width, n_cells = values[:, free].shape[1], inputs.cells.shape[1]
        named = [_word_source(words, sources)] * len(by_words) + [LINKS] * len(by_links)
        labels = [""] + [x for x in [NEIGHBOURS] * (3 + len(loops)) + named for _ in range(width)]
        kept = np.r_[
            [width == 1] * len(labels),
            np.arange(n_cells) < KEPT_CELLS,
            np.arange(len(sources.context)) < KEPT_CONTEXT,
        ]
        stack, stacked, rows = fit_stack(first[:, free], features, values[:, free], parts, kept.astype(bool))
        helped = importances(
            Labelled(features, [*labels, *sources.cells, *sources.context]), stacked.estimates
        )
        stacked = stacked._replace(estimates=_mirrored(stacked.estimates, target))
        if stack is not None:
            model = model._replace(words=words, link_penalty=links and links.penalty, stack=stack)

    mean, scale = scaling.mean[columns], scaling.scale[columns]
    own, plain = (
        Scores(stacked.estimates[rows], values[rows]),
        Scores(0 * values[rows] + fallback, values[rows]),
    )
    if target.kind == "number":
        check = Check(target, field, own, plain, weights[rows], parts[rows])
        _, size, share = trial.gates[rows].T[:, :, None]
        evidence = Evidence(
            own.estimates, trial.estimates.remoteness[rows], size, share, stacked.log_error[rows, None]
        )
        helps, errors, findings = verdicts.judge_numbers(check, evidence, mean, scale)
        model = (model if helps else TargetModel(fallback=fallback))._replace(errors=errors)
    else:
        own, plain = (Scores(x.estimates * scale + mean, x.values * scale + mean) for x in (own, plain))
        check = Check(target, field, own, plain, weights[rows], parts[rows], own.values.argmax(axis=1))
        helps, curve, findings = verdicts.judge_claims(check)
        factors = (
            _level_factors(stacked.estimates * scale + mean, values * scale + mean)
            if target.kind == "category"
            else None
        )
        model = model._replace(curve=curve, level_factors=factors) if helps else TargetModel()
    return model, verdicts.with_importances(findings, helped if helps else {})


def predict_dense(
    target: Target,
    model: TargetModel,
    links: SparseRidge | None,
    linear: Estimates,
    loops: Sequence[Any],
    inputs: Inputs,
) -> Stacked:
    """The stack's estimates of some rows. `linear` and `loops` have the target's columns alone."""
    assert model.stack is not None
    ridges = [x.predict(design) for x, design in ((model.words, inputs.words), (links, inputs.links)) if x]
    free = free_columns(target)
    stacked = model.stack.predict(linear.blend[:, free], _dense_features(linear, loops, free, ridges, inputs))
    return stacked._replace(estimates=_mirrored(stacked.estimates, target))


def fit_ranked(
    examples: Examples, shares: np.ndarray, tried: np.ndarray, votes: Sequence[Any], clumped: bool
) -> tuple[TargetModel, Findings]:
    """Propose candidates for the examples at the positions `tried`, which have `votes`, and learn to score them."""
    target, field, members, weights, parts, inputs, sources = examples
    if len(tried) < verdicts.FEWEST_VALUES or inputs is None or sources is None:
        return TargetModel(), verdicts.unchecked(target, len(tried))
    # A model that proposes for some rows is fitted without them, and keeps four fifths of all rows or more.
    sets = parts.copy() if clumped else np.full(len(parts), -1)
    sets[tried] = parts[tried] % (N_PARTS if clumped else -(-N_PARTS * len(tried) // len(parts)))
    counts = members.sum(axis=0)
    regressed = np.argsort(-counts, kind="stable")[
        : min(MOST_REGRESSED_LEVELS, np.sum(counts >= FEWEST_LEVEL_ROWS))
    ]
    ranker = _fit_ranker(inputs, members, shares, regressed)
    values, ridges, proposed = ridge_values(ranker, members), [], []
    for design in (inputs.words, inputs.links):
        ridge, estimates = (
            SparseRidge.cross_fit(design, values, sets) if design.nnz and len(regressed) else (None, None)
        )
        ridges.append(ridge if ridge and len(ridge.features) else None)
        proposed += (
            [_ridge_proposals(ranker, estimates[tried])] if ridges[-1] and estimates is not None else []
        )
    pieces, order = [], []
    for number in np.unique(sets[tried]):
        others = np.flatnonzero(sets != number)
        others = others if len(others) else np.flatnonzero(sets == number)[:1]
        order.append(np.flatnonzero(sets[tried] == number))
        without = _fit_ranker(
            inputs.rows(others), members[others], shares, regressed, ranker.co_occurrences is not None
        )
        pieces.append(_own_proposals(without, inputs.rows(tried[order[-1]])))
    back = np.argsort(np.concatenate(order))
    own = [sparse.vstack(x, format="csr")[back] for x in zip(*pieces, strict=True)]
    pairs = candidates.pairs_of([*votes, *proposed, *own], shares, inputs.context[tried, DEGREE_FEATURE])

    members, parts, weights = members[tried], parts[tried], weights[tried]
    hits = members[pairs.rows, pairs.levels[pairs.levels >= 0]][:, None]
    kept, per_row = np.ones(pairs.features.shape[1], bool), max(1, round(len(hits) / len(tried)))
    stack, stacked, held = fit_stack(pairs.pooled, pairs.features, hits, parts[pairs.rows], kept, per_row)
    rows = np.bincount(pairs.rows, ~held) == 0

    def scores(estimates: np.ndarray, found: np.ndarray, levels: np.ndarray) -> Scores:
        return Scores(
            estimates[rows], found[rows], levels[rows], (members.sum(axis=1) - found.sum(axis=1))[rows]
        )

    levels, chances = (np.tile(x, (len(tried), 1)) for x in commonest(shares))
    plain = scores(chances, members[:, levels[0]].toarray() * (levels >= 0), levels)
    model = scores(pairs.arranged(stacked.estimates), pairs.arranged(hits), pairs.levels)
    check = Check(target, field, model, plain, weights[rows], parts[rows], members.argmax(axis=1)[rows])
    helps, curve, findings = verdicts.judge_claims(check)
    if not helps:
        return TargetModel(), findings
    by_words, by_cells = (
        _word_source(ridges[0], sources),
        "other columns" if np.isfinite(inputs.cells).any() else NEIGHBOURS,
    )
    named = (
        [NEIGHBOURS] * len(votes)
        + [by_words] * bool(ridges[0])
        + [LINKS] * bool(ridges[1])
        + [by_cells, by_words]
    )
    labels = ["", "", "", DEGREE, *np.repeat(named, 2)][: pairs.features.shape[1]]
    findings = verdicts.with_importances(
        findings, importances(Labelled(pairs.features, labels), stacked.estimates)
    )
    return TargetModel(None, ranker, ridges[0], ridges[1] and ridges[1].penalty, stack, curve=curve), findings


def predict_ranked(
    model: TargetModel, links: SparseRidge | None, votes: Sequence[Any], inputs: Inputs
) -> np.ndarray:
    """Each row's candidates and then their scores, of shape (n_rows, 2 * N_CANDIDATES)."""
    ranker = model.ranker
    assert ranker is not None
    ridges = ((model.words, inputs.words), (links, inputs.links))
    proposed = [_ridge_proposals(ranker, ridge.predict(design)) for ridge, design in ridges if ridge]
    sources = [*votes, *proposed, *_own_proposals(ranker, inputs)]
    pairs: Pairs = candidates.pairs_of(sources, ranker.shares, inputs.context[:, DEGREE_FEATURE])
    scores = (
        pairs.pooled if model.stack is None else model.stack.predict(pairs.pooled, pairs.features).estimates
    )
    return np.hstack([pairs.levels, pairs.arranged(scores)], dtype=np.float32)


def commonest(shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The candidates of a cell about which nothing is known, and their scores."""
    levels = np.argsort(-shares, kind="stable")[:N_CANDIDATES]
    return levels, shares[levels].astype(np.float32)


def free_columns(target: Target) -> slice:
    """The columns that are stacked. Of two levels, the second settles the first."""
    return slice(int(target.kind == "category" and len(target.columns) == 2), None)


def ridge_values(ranker: Ranker, members: sparse.csr_array) -> np.ndarray:
    """What a ranked target's sparse ridges predict, from the rows' levels (n_rows, n_levels)."""
    return np.asarray(members[:, ranker.regressed].toarray() - ranker.shares[ranker.regressed], np.float32)


def _mirrored(estimates: np.ndarray, target: Target) -> np.ndarray:
    return np.hstack([-estimates, estimates]) if free_columns(target).start else estimates


def _dense_features(
    linear: Estimates, loops: Sequence[np.ndarray], free: slice, ridges: Sequence[np.ndarray], inputs: Inputs
) -> np.ndarray:
    averages = (x[:, free] for x in (linear.walks, linear.near, linear.far, *loops))
    return np.hstack(
        [linear.remoteness[:, :1], *averages, *ridges, inputs.cells, inputs.context], dtype=np.float32
    )


def _useful_ridge(
    design: sparse.csr_array, values: np.ndarray, first: np.ndarray, parts: np.ndarray
) -> tuple[SparseRidge | None, list[np.ndarray]]:
    """A sparse ridge and its held-out estimates, if they know something that the `first` estimates do not."""
    if not design.nnz:
        return None, []
    ridge, estimates = SparseRidge.cross_fit(design, values, parts)
    news = estimates - first * np.vdot(first, estimates) / (np.vdot(first, first) + 1e-9)
    products = np.sum((news - news.mean(axis=0)) * (values - first), axis=1)
    return (ridge, [estimates]) if products.sum() > SURE * np.linalg.norm(products) else (None, [])


def _word_source(ridge: SparseRidge | None, sources: Inputs) -> str:
    """The column whose words weigh most."""
    if ridge is None:
        return "other columns"
    names, owners = np.unique(sources.words[ridge.features], return_inverse=True)
    return str(names[np.bincount(owners, np.sum(ridge.coefficients**2, axis=1)).argmax()])


def _fit_ranker(
    inputs: Inputs,
    members: sparse.csr_array,
    shares: np.ndarray,
    regressed: np.ndarray,
    counted: bool | None = None,
) -> Ranker:
    counted = bool(inputs.words.nnz) and len(regressed) < len(shares) if counted is None else counted
    counts = SparseRows.of(candidates.co_occurrences(inputs.words, members)) if counted else None
    return Ranker(
        shares, regressed, counts, Discriminant.fit(np.hstack([inputs.cells, inputs.context]), members)
    )


def _own_proposals(ranker: Ranker, inputs: Inputs) -> list[sparse.csr_array]:
    found = [ranker.discriminant.predict(np.hstack([inputs.cells, inputs.context]), len(ranker.shares))]
    if ranker.co_occurrences is not None:
        found.append(candidates.pruned(inputs.words @ ranker.co_occurrences.matrix))
    return found


def _ridge_proposals(ranker: Ranker, estimates: np.ndarray) -> sparse.csr_array:
    scores = (estimates + ranker.shares[ranker.regressed]) * estimates.any(axis=1, keepdims=True)
    return candidates.among_all(scores, ranker.regressed, len(ranker.shares))


def _fallback(field: Field | None, values: np.ndarray) -> float:
    """A table's typical value, on the common scale: the value that most rows have, or else near the median."""
    if not isinstance(field, Scalar) or field.wide or not len(values):
        return 0.0
    median = float(np.median(values))
    if len(values) < verdicts.FEWEST_VALUES or np.mean(values == median) > 0.5:
        return median
    is_skewed = field.scale.name != "plain" or abs(np.mean(values**3)) > 1
    return float(np.clip(median, -MOST_MEDIAN_SHIFT, MOST_MEDIAN_SHIFT)) * is_skewed


def _level_factors(scores: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Iterative scaling of the scores (n_rows, n_levels), until each level's probabilities add up to its count."""
    scores, factors = np.maximum(scores, 1e-4), np.ones(scores.shape[1])
    for _ in range(20):
        factors *= (values.sum(axis=0) + 1e-3) / (factors * (1 / (scores @ factors) @ scores))
    return factors / factors.max()
