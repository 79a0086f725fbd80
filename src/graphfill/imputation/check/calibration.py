"""What the cases of each kind show: whether there is skill, and how to correct the model's doubt.

The model's intervals and probabilities come from its out-of-fold errors. The held-out cases, which it has not
seen, correct them by as much as they show beyond chance.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit

from graphfill.imputation.check.cases import Cases
from graphfill.imputation.check.kinds import N_KINDS, N_LACKS
from graphfill.imputation.check.pattern import Region
from graphfill.imputation.check.runs import FEWEST_UNITS
from graphfill.imputation.readings import Guess, Reading
from graphfill.imputation.significance import effective_count, standard_error, z_score
from graphfill.imputation.verdicts import COVERAGE

SURE_OF_SKILL = 1.65
"""In standard errors. The model has passed a like test on its own rows, or it would be a constant."""
CHANCE_ERRORS = 1.5
GREATEST_GROWTH = float(np.log(4))
GREATEST_CORRECTION = 7.0


class Support(IntEnum):
    """What the check says of a kind of gap."""

    SKILL = 0
    NO_SKILL = 1
    NO_CASES = 2


class Calibration(NamedTuple):
    """For each kind of gap: the kind whose cases stand for it, their `Support`, and their correction.

    A correction is the log of a factor for the intervals, or a shift of the log odds of being right.
    Where no case was stated as likely to be right, the kind's ceiling keeps any gap from being so.
    """

    stand_ins: np.ndarray
    support: np.ndarray
    corrections: np.ndarray
    ceilings: np.ndarray

    @classmethod
    def without_cases(cls) -> "Calibration":
        return cls(
            stand_ins=np.arange(N_KINDS),
            support=np.full(N_KINDS, Support.NO_CASES),
            corrections=np.zeros(N_KINDS),
            ceilings=np.ones(N_KINDS),
        )

    @classmethod
    def fit(cls, cases: Cases, reading: Reading) -> "Calibration":
        calibration = cls.without_cases()
        for kind in reversed(range(N_KINDS)):
            own = cases.take(cases.kinds == kind)
            if effective_count(own.weights, own.units) < FEWEST_UNITS - 0.5:
                # Cases that lack more may stand in, since they err on the safe side.
                if (kind + 1) % N_LACKS:
                    for array in calibration:
                        array[kind] = array[kind + 1]
                continue
            calibration.support[kind] = Support.SKILL if skill_z(own) >= SURE_OF_SKILL else Support.NO_SKILL
            unsolved = own.take(~own.is_exact)
            if effective_count(unsolved.weights) >= FEWEST_UNITS:
                correction = _odds_shift(unsolved) if reading.has_levels else _log_stretch(unsolved, reading)
                is_harm = correction < 0 if reading.has_levels else correction > 0
                if kind // N_LACKS == Region.BEYOND:
                    # The gaps lie further out than the cases, and what went wrong there may go on.
                    growth = np.clip(2 * correction, -GREATEST_GROWTH, GREATEST_GROWTH)
                    correction = correction + growth if is_harm else 0
                calibration.corrections[kind] = correction
                if reading.has_levels and shifted(unsolved.confidence, correction).max() < 0.5:
                    calibration.ceilings[kind] = 0.49
        return calibration


def skill_z(cases: Cases) -> float:
    return z_score(cases.gains, cases.weights, cases.units)


def corrected(guess: Guess, reading: Reading, calibration: Calibration, kinds: np.ndarray) -> Guess:
    """With the correction of each row's kind."""
    corrections = calibration.corrections[kinds]
    if not reading.has_levels:
        return guess._replace(certainty=guess.certainty * np.exp(corrections)[:, None].astype(np.float32))
    chances = np.where(guess.values >= 0, shifted(guess.certainty, corrections[:, None]), 0)
    chances = np.minimum(chances, calibration.ceilings[kinds, None])
    if reading.kind == "category":
        # The other levels share what the best one leaves, as they did before.
        chances[:, 1:] = (
            guess.certainty[:, 1:] * (1 - chances[:, :1]) / np.maximum(1 - guess.certainty[:, :1], 1e-6)
        )
        chances[:, 1:] = np.minimum(chances[:, 1:], np.minimum(1 - chances[:, :1], 0.999 * chances[:, :1]))
    return guess._replace(certainty=chances.astype(np.float32))


def shifted(chances: np.ndarray, shift: np.ndarray | float) -> np.ndarray:
    return expit(logit(np.clip(chances.astype(float), 1e-6, 1 - 1e-6)) + shift)


def needed_stretch(cases: Cases, reading: Reading) -> np.ndarray:
    """For each case, the least factor by which its interval holds the true value.

    The fill is always inside.
    """
    errors = reading.errors(cases.actual, cases.estimates)
    stretch = errors / np.where(errors < 0, cases.below, cases.above)
    return np.where(np.abs(reading.errors(cases.actual, cases.written)) < 1e-5, 0, stretch)


def _log_stretch(cases: Cases, reading: Reading) -> float:
    """Split conformal prediction, with weights."""
    stretches = needed_stretch(cases, reading)
    count = effective_count(cases.weights, cases.units)
    wanted = min(COVERAGE * (count + 1) / count, 1)
    factor = np.quantile(stretches, wanted, weights=cases.weights, method="inverted_cdf")
    covered = (stretches <= 1).astype(float)
    error = max(
        standard_error(covered, cases.weights, cases.units), np.sqrt(COVERAGE * (1 - COVERAGE) / len(covered))
    )
    shortfall = COVERAGE - np.average(covered, weights=cases.weights)
    correction = np.clip(np.log(factor + 1e-12), -1, GREATEST_CORRECTION)
    return float(correction * _beyond_chance(shortfall, error)) if correction * shortfall > 0 else 0.0


def _odds_shift(cases: Cases) -> float:
    """That which makes the mean stated chance the share of right fills, with half a case of doubt."""
    count = effective_count(cases.weights)
    accuracy = (np.average(cases.right, weights=cases.weights) * count + 0.25) / (count + 0.5)

    def excess(shift: float) -> float:
        return float(np.average(shifted(cases.confidence, shift), weights=cases.weights) - accuracy)

    if excess(-GREATEST_CORRECTION) > 0:
        return -GREATEST_CORRECTION
    if excess(GREATEST_CORRECTION) < 0:
        return 0.0
    shift = brentq(excess, -GREATEST_CORRECTION, GREATEST_CORRECTION, xtol=1e-3)
    return shift * _beyond_chance(
        excess(0), standard_error(cases.confidence - cases.right, cases.weights, cases.units)
    )


def _beyond_chance(overconfidence: float, error: float) -> float:
    """The share of a difference that is not chance (James and Stein)."""
    return max(0.0, 1 - (CHANCE_ERRORS * error) ** 2 / (overconfidence**2 + 1e-12))
