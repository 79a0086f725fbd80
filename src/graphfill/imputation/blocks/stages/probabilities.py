"""Turn a binary column's scores into probabilities, by a logistic curve that keeps their order."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from graphfill.compute import Block, blocks

CURVE_FIT_CELLS = 20_000
LOG_SOFTNESS = 0.003
NEAR_IDENTITY = np.array([-0.5, 0.9, 2.5])
"""A curve that leaves scores about as they are. A fit is pulled to it."""
CURVE_PENALTY = 0.1


def curve_probability(score: Block, curve: Block) -> Block:
    """The log odds are linear in the score and its logarithm. `curve` has the three coefficients."""
    xp = blocks.namespace(score)
    log_odds = curve[0] + curve[1] * _soft_log(score) + curve[2] * score
    return 1 / (1 + xp.exp(xp.clip(-log_odds, -30.0, 30.0)))


def fit_curve(scores: np.ndarray, hits: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """By logistic regression of the booleans `hits`. All three arrays have the shape (n_cells,)."""
    # Ones are rare in a bag of words, so all of them are kept and only the zeros are thinned.
    step = 1 + len(scores) // CURVE_FIT_CELLS
    always = hits & (hits.sum() < CURVE_FIT_CELLS)
    kept = always | (np.random.default_rng(0).integers(step, size=len(hits)) == 0)
    weights = np.where(always, weights, step * weights)[kept]
    scores = scores[kept].astype(float)
    hits = hits[kept]
    terms = np.column_stack([np.ones(len(scores)), _soft_log(scores), scores])

    def loss_and_gradient(curve: np.ndarray) -> tuple[float, np.ndarray]:
        log_odds = terms @ curve
        away = curve - NEAR_IDENTITY
        loss = weights @ (np.logaddexp(0, log_odds) - hits * log_odds) + CURVE_PENALTY * away @ away
        return loss, (weights * (expit(log_odds) - hits)) @ terms + 2 * CURVE_PENALTY * away

    rising = [(None, None), (0.05, None), (0, None)]
    return minimize(
        loss_and_gradient, NEAR_IDENTITY, jac=True, method="L-BFGS-B", bounds=rising, options={"ftol": 1e-13}
    ).x


def _soft_log(score: Block) -> Block:
    """The logarithm of a score, continued smoothly below zero."""
    xp = blocks.namespace(score)
    half = xp.abs(score) / (2 * LOG_SOFTNESS)
    # This is asinh, whose library version is several times slower.
    return xp.copysign(xp.log(half + xp.sqrt(half * half + 1)), score) + float(np.log(LOG_SOFTNESS))
