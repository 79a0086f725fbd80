"""Held-out rows as cases: each lacks what some gap lacks, and is filled as the user would get it."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np
from scipy.stats import rankdata

from graphfill.imputation.check.examples import Examples, Trial
from graphfill.imputation.check.kinds import N_LACKS, kinds_of, lacks_of
from graphfill.imputation.check.pattern import Region
from graphfill.imputation.check.writing import as_written
from graphfill.imputation.gap_masks import imitated_gaps
from graphfill.imputation.heads.levels import best_first
from graphfill.imputation.heads.numbers import NumberHead
from graphfill.imputation.learners.blend import constant, losses
from graphfill.imputation.learners.task import Task
from graphfill.imputation.readings import Guess, Reading
from graphfill.imputation.verdicts import COVERAGE
from graphfill.matrices import Matrix

MOST_HELD_ROWS = 3000
NATURAL_SHARE = 0.3
"""If fewer rows than this lack as much as some gaps do, all are tried again without what those gaps lack."""
N_LATER_GAPS = 40


@dataclass
class Cases:
    """Arrays with an entry for each case. Values are those of the `Reading`.

    Attributes
    ----------
    units : cases of one unit are not independent
    gains : by how much each is better than the baseline
    actual, written, typical : the true value, the fill after rounding and rules, and the baseline's
    is_exact, is_refused : whether a rule solved it, or left it blank
    estimates, below, above : of a number, the unrounded estimate, and its interval's ends less that
    confidence, right, typical_right
        Of levels, the stated chance, and whether the fill and the baseline are right.
    second_chance : of two levels, the chance of the second
    """

    units: np.ndarray
    weights: np.ndarray
    kinds: np.ndarray
    gains: np.ndarray
    actual: np.ndarray
    written: np.ndarray
    typical: np.ndarray
    is_exact: np.ndarray
    is_refused: np.ndarray
    estimates: np.ndarray
    below: np.ndarray
    above: np.ndarray
    confidence: np.ndarray
    right: np.ndarray
    typical_right: np.ndarray
    second_chance: np.ndarray

    @classmethod
    def joined(cls, parts: Sequence["Cases"]) -> "Cases":
        return cls(**{x.name: np.concatenate([getattr(part, x.name) for part in parts]) for x in fields(cls)})

    def take(self, rows: np.ndarray) -> "Cases":
        return Cases(**{x.name: getattr(self, x.name)[rows] for x in fields(self)})


def try_cases(examples: Examples, trial: Trial, is_held: np.ndarray, at_edge: bool) -> Cases:
    """Predict the held-out examples of a trial. Those `at_edge` stand for the gaps beyond all known rows."""
    pipeline = trial.pipeline
    reading = pipeline.reading
    field = examples.target.field
    rng = np.random.default_rng(examples.settings.seed)
    places, lacking = _lacking_variants(trial, examples.has_gaps, rng)
    rows = np.flatnonzero(is_held)[places]
    described = trial.held_out.take(places).without(lacking)
    guess = pipeline.predict(described)
    written = as_written(examples, reading, guess, rows=rows, is_held=is_held, described=described)

    regions = np.full(len(rows), Region.BEYOND) if at_edge else examples.regions[rows]
    unused = np.full(len(rows), np.nan)
    cases = Cases(
        units=examples.ranks[rows],
        weights=np.ones(len(rows)) if at_edge else examples.weights[rows],
        kinds=kinds_of(regions, lacks_of(lacking, pipeline.relevance)),
        gains=unused,
        actual=reading.values(examples.cells[rows], field),
        written=written.values,
        typical=unused,
        is_exact=written.is_exact,
        is_refused=written.is_refused,
        estimates=guess.values[:, 0],
        below=unused,
        above=unused,
        confidence=unused,
        right=unused,
        typical_right=unused,
        second_chance=unused,
    )
    # At the edge the known rows' typical value is far off, and beating it would show nothing.
    baseline = reading.outputs(examples.cells[is_held if at_edge else ~is_held], field)
    if isinstance(pipeline.head, NumberHead):
        return _scored_numbers(cases, pipeline.head, guess, reading, _task(baseline, examples, reading))
    return _scored_levels(cases, guess, reading, reading.outputs(examples.cells[rows], field), baseline)


def _lacking_variants(
    trial: Trial, has_gaps: bool, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """For each case its place among the held-out rows, and the features that it lacks."""
    pipeline = trial.pipeline
    own = np.isnan(trial.held_out.values[:MOST_HELD_ROWS])
    gaps = np.isnan(trial.gaps.values)
    natural = own | imitated_gaps(own, gaps, rng)
    natural_lacks = lacks_of(natural, pipeline.relevance)
    later = pipeline.dependence.later_gaps(N_LATER_GAPS, has_gaps=has_gaps, rng=rng)
    donors = np.vstack([gaps, later])
    donor_lacks = lacks_of(donors, pipeline.relevance)
    places = []
    masks = []
    for lack in range(N_LACKS):
        lacking = natural
        if np.mean(natural_lacks == lack) < NATURAL_SHARE and (donor_lacks == lack).any():
            lacking = own | rng.choice(donors[donor_lacks == lack], len(own))
        places.append(np.flatnonzero(lacks_of(lacking, pipeline.relevance) == lack))
        masks.append(lacking[places[-1]])
    return np.concatenate(places), np.vstack(masks)


def _task(outputs: Matrix, examples: Examples, reading: Reading) -> Task:
    wants_typical = examples.settings.wants_typical and reading.kind == "number"
    return Task(outputs=outputs, folds=np.zeros(0), weights=np.zeros(0), wants_typical=wants_typical, seed=0)


def _scored_numbers(cases: Cases, head: NumberHead, guess: Guess, reading: Reading, baseline: Task) -> Cases:
    centre = constant(baseline)
    typical = np.full(len(cases.actual), centre[0] if len(centre) == 1 else np.arctan2(centre[1], centre[0]))
    deviations = reading.errors(cases.actual, typical)[:, None]
    errors = reading.errors(cases.actual, cases.written)[:, None]
    task = baseline._replace(outputs=deviations)
    zero = np.zeros(1)
    below, above = interval_offsets(head, guess)
    gains = losses(0 * deviations, task, zero) - losses(deviations - errors, task, zero)
    return replace(cases, gains=gains, typical=typical, below=below, above=above)


def interval_offsets(head: NumberHead, guess: Guess) -> tuple[np.ndarray, np.ndarray]:
    """The ends of each interval, less its estimate. They lie on either side of zero."""
    spreads = guess.certainty[:, 0]
    below = head.errors.error_at((1 - COVERAGE) / 2, guess.values[:, 0], spreads)
    above = head.errors.error_at((1 + COVERAGE) / 2, guess.values[:, 0], spreads)
    return np.minimum(below, -0.02 * spreads), np.maximum(above, 0.02 * spreads)


def _scored_levels(cases: Cases, guess: Guess, reading: Reading, truth: Matrix, baseline: Matrix) -> Cases:
    shares = level_shares(baseline, reading)
    commonest = best_first(np.arange(len(shares)), shares[None, :])
    prior = Guess(*(np.tile(x[:, : guess.values.shape[1]], (len(cases.actual), 1)) for x in commonest))
    prior_hits = prior.hits(truth)
    hits = guess.hits(truth)
    gains = _brier(prior, prior_hits) - _brier(guess, hits)
    confidence = guess.confidence(reading)
    second_chance = chance_of(guess, np.ones(len(cases.actual)))
    if reading.kind == "list":
        listed = guess.listed(reading)
        right = np.sum(hits * listed, axis=1) / listed.sum(axis=1)
    else:
        right = (cases.written == cases.actual).astype(float)
        confidence = chance_of(guess, cases.written)
        if len(shares) == 2 and shares.min() < 0.2:
            # A rare label is of use if it ranks well, which the squared error would be slow to show.
            gains = (rankdata(second_chance) / (len(right) + 1) - 0.5) * (cases.actual - cases.actual.mean())
    return replace(
        cases,
        gains=np.where(cases.is_exact, np.abs(gains).max(initial=0), gains),
        typical=prior.values[:, 0],
        confidence=np.where(cases.is_exact, 1, confidence),
        right=right,
        typical_right=prior_hits[:, 0].astype(float),
        second_chance=second_chance,
    )


def chance_of(guess: Guess, levels: np.ndarray) -> np.ndarray:
    """The chance of one level in each row, which a rule may have chosen over the best."""
    is_level = guess.values == levels[:, None]
    return np.where(is_level, guess.certainty, 0).sum(axis=1)


def level_shares(outputs: Matrix, reading: Reading) -> np.ndarray:
    """The share of the rows that have each level."""
    means = np.asarray(outputs.sum(axis=0)) / max(outputs.shape[0], 1)
    if reading.is_sparse or reading.n_outputs > 1:
        return means
    return np.array([1 - means[0], means[0]])[: len(reading.levels)]


def _brier(guess: Guess, hits: np.ndarray) -> np.ndarray:
    """The Brier score, less the number of true levels."""
    return np.sum(guess.certainty * (guess.certainty - 2 * hits), axis=1)
