"""Hold out one part of the known rows after another, until the cases are enough to judge by."""

from typing import NamedTuple

import numpy as np

from graphfill.imputation.check.calibration import skill_z
from graphfill.imputation.check.cases import Cases, try_cases
from graphfill.imputation.check.examples import Examples, Trial
from graphfill.imputation.check.kinds import N_LACKS
from graphfill.imputation.check.pattern import Region
from graphfill.imputation.check.reading_choice import fit_best_reading
from graphfill.imputation.check.runs import FEWEST_UNITS
from graphfill.imputation.readings import Reading
from graphfill.imputation.significance import effective_count, z_score

N_PARTS = 5
MANY_EXAMPLES = 1500
"""With this many, the learners do without the held-out part, and the checked pipeline is the final one."""
MOST_PARTS = 11
ENOUGH_IF_UNSURE = 200
CLEAR_SKILL = 2.3
NO_USE_BELOW = 0.5
"""In standard errors of skill. A model that shows less gives way to a constant."""
ENOUGH_OF_RARE_LEVEL = 40


class Checked(NamedTuple):
    """The cases, if the known rows are enough for any, and the pipeline to use."""

    cases: Cases | None
    final: Trial


def check_and_fit(examples: Examples) -> Checked:
    nobody = np.zeros(examples.count, bool)
    if len(np.unique(examples.ranks)) < FEWEST_UNITS:
        return Checked(cases=None, final=fit_best_reading(examples, nobody))
    is_large = examples.count >= MANY_EXAMPLES and examples.apartness is None
    n_parts = int(np.clip(examples.count // ENOUGH_IF_UNSURE, N_PARTS, MOST_PARTS)) if is_large else N_PARTS
    parts = examples.ranks % n_parts
    trial = fit_best_reading(examples, parts == 0)
    reading = trial.pipeline.reading
    cases = try_cases(examples, trial, parts == 0, at_edge=False)
    for part in range(1, N_PARTS):
        has_model = bool(trial.pipeline.relevance.any())
        if _are_enough(cases, reading, examples.settings.enough_cases, has_model=has_model):
            break
        trial = examples.fit(reading, parts == part)
        cases = Cases.joined([cases, try_cases(examples, trial, parts == part, at_edge=False)])

    are_gaps_among_known = (examples.gap_regions == Region.AMONG_KNOWN).all()
    if are_gaps_among_known and _show_no_use(cases):
        return Checked(cases=cases, final=examples.without_features().fit(reading, nobody))
    if Region.BEYOND in examples.gap_regions:
        is_hidden = examples.at_edge()
        is_held = is_hidden[: examples.count]
        if min(is_held.sum(), (~is_held).sum()) >= FEWEST_UNITS:
            edge = examples.fit(reading, is_held, is_hidden)
            cases = Cases.joined([cases, try_cases(examples, edge, is_held, at_edge=True)])
    return Checked(cases=cases, final=trial if is_large else examples.fit(reading, nobody))


def _show_no_use(cases: Cases) -> bool:
    """Judged by the cases that lack least. Their weights are left out, as they would only add noise."""
    own = cases.take(cases.kinds == cases.kinds.min())
    return z_score(own.gains, np.ones(len(own.gains)), own.units) < NO_USE_BELOW


def _are_enough(cases: Cases, reading: Reading, enough: int, *, has_model: bool) -> bool:
    """Judged by the kind with the most cases in each region."""
    regions = cases.kinds // N_LACKS
    for region in np.unique(regions):
        commonest_kind = np.bincount(cases.kinds[regions == region]).argmax()
        own = cases.take(cases.kinds == commonest_kind)
        count = effective_count(own.weights, own.units)
        if count < enough or (has_model and count < ENOUGH_IF_UNSURE and skill_z(own) < CLEAR_SKILL):
            return False
        if has_model and _has_few_of_a_level(own, reading):
            return bool(skill_z(own) > 2 * CLEAR_SKILL)
    return True


def _has_few_of_a_level(cases: Cases, reading: Reading) -> bool:
    if reading.kind != "category" or len(reading.levels) != 2:
        return False
    return bool(np.bincount(cases.actual.astype(int), minlength=2).min() < ENOUGH_OF_RARE_LEVEL)
