"""Weigh a cell's estimates against each other, by the evidence that the cell has.

The *terms* are the walks' average at each level, the regression's estimate and the factors'. Each term's
weight is a linear function of the cell's *gates*, so the slopes are found by least squares.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from graphfill.compute import Block, blocks

GATES = ("constant", "log degree", "known share", "unreached", "commonness")
"""The first three belong to the node, the fourth to the node and the term, and the last to the column."""
BLEND_PENALTIES = 10.0 ** np.arange(-0.5, 4)
"""How hard slopes are pulled to their prior, in cells. Cross-validation chooses."""
DESIGN_CELLS = 2**16
LEAST_LEVEL_GAIN = 0.003
"""Where a fill is costly, longer walks must add this share to what the blend explains."""


class BlendTerm(NamedTuple):
    """One stage's estimates, and from 0 to 1 how far the shorter walks have failed to find a known value."""

    estimates: np.ndarray
    unreached: np.ndarray


class BlendTraining(NamedTuple):
    """One target's cross-validated cells. Arrays broadcast to (n_rows, n_columns).

    `terms` are the levels of the walks, the regression and the factors. `gates` is as from `node_gates`.
    """

    terms: Sequence[BlendTerm]
    gates: np.ndarray
    commonness: np.ndarray
    values: np.ndarray
    weights: np.ndarray


class GatedBlend(NamedTuple):
    """Each stage's slopes on the `GATES`. `walks` has a row of them per level."""

    walks: np.ndarray
    regression: np.ndarray
    factors: np.ndarray

    @classmethod
    def of(cls, slopes: np.ndarray) -> "GatedBlend":
        """From the slopes of all terms, in a flat array."""
        *walks, regression, factors = slopes.reshape(-1, len(GATES))
        return cls(np.array(walks), regression, factors)

    def column_slopes(self, commonness: np.ndarray) -> np.ndarray:
        """Of shape (n_terms, 4, n_columns): the last gate is folded into each column's constant."""
        slopes = np.vstack([self.walks, self.regression, self.factors])
        found = np.repeat(slopes[:, :-1, None], len(commonness), axis=2)
        found[:, 0] += slopes[:, -1:] * commonness
        return found.astype(np.float32)


class FittedBlend(NamedTuple):
    """A blend, each part's `estimates` by the other parts' blend, and what the factors add to those."""

    blend: GatedBlend
    estimates: np.ndarray
    by_factors: np.ndarray


class _NormalEquations(NamedTuple):
    """For each part: a Gram matrix of shape (n_slopes, n_slopes), and the moments with the values."""

    grams: np.ndarray
    moments: np.ndarray

    def only(self, used: np.ndarray) -> "_NormalEquations":
        """With zeros for the slopes outside the mask `used`."""
        return _NormalEquations(self.grams * np.outer(used, used), self.moments * used)

    def gain(self, solutions: np.ndarray) -> float:
        """By how much each part's row of `solutions` lowers the sum of squares there."""
        held = solutions[: len(self.grams)]
        return float(np.sum(held * (2 * self.moments - np.einsum("pij,pj->pi", self.grams, held))))

    def solve(self, priors: np.ndarray) -> np.ndarray:
        """The slopes without each part and then with all, pulled to `priors`, which broadcast to those."""
        grams = _without_each(self.grams)
        moments = _without_each(self.moments)
        priors = np.broadcast_to(priors, moments.shape)
        remainders = moments[..., None] - grams @ priors[..., None]
        candidates = []
        for penalty in BLEND_PENALTIES:
            # The second pull outweighs the rounding of a Gram matrix that was summed in single precision.
            pull = (penalty + 1e-5 * grams) * np.eye(moments.shape[1])
            candidates.append(priors + np.linalg.solve(grams + pull, remainders)[..., 0])
        return max(candidates, key=self.gain)


def node_gates(degree: Block, share: Block, *, log_degree: float) -> Block:
    """Of shape (n_rows, 3): one, the centred log degree, and the `share` of the row that is known."""
    xp = blocks.namespace(degree)
    return blocks.side_by_side(xp.ones_like(degree), xp.log1p(degree) - log_degree, share)


def weighted(sums: Block, gates: Block, unreached: Block, slopes: Block, divisor: Block = 1.0) -> Block:
    """One term, ``sums / divisor``, times its weight. `slopes` has the shape (4, n_columns)."""
    if unreached.shape[1] == 1 and getattr(divisor, "shape", (1, 1))[1] == 1:
        # All columns share a mask, so one small product does it.
        return sums * blocks.times(blocks.side_by_side(gates, unreached) / divisor, slopes)
    return sums * (blocks.times(gates, slopes[:3]) + unreached * slopes[3]) / divisor


def fit_blends(targets: Sequence[BlendTraining], parts: np.ndarray, is_costly: bool) -> list[FittedBlend]:
    """Each target's blend, cross-validated over the `parts` (n_rows,), which are numbered from zero.

    A target's slopes are pulled to those that suit all targets. Those are pulled in turn to a plain rule:
    the shortest walks that find a known value, plus what the factors add.
    """
    plain = np.zeros((len(targets[0].terms), len(GATES)))
    plain[:-2, GATES.index("unreached")] = 1
    plain[-1, GATES.index("constant")] = 1
    systems = [_normal_equations(target, parts) for target in targets]
    pooled = _NormalEquations(
        grams=np.sum([system.grams for system in systems], axis=0),
        moments=np.sum([system.moments for system in systems], axis=0),
    )
    used = _needed_slopes(pooled, plain) if is_costly else np.ones(plain.size, bool)
    common = pooled.only(used).solve(plain.ravel() * used)
    fitted = []
    for target, system in zip(targets, systems, strict=True):
        solutions = common if len(targets) == 1 else system.only(used).solve(common)
        fitted.append(_cross_validated(target, solutions, parts))
    return fitted


def _normal_equations(target: BlendTraining, parts: np.ndarray) -> _NormalEquations:
    n_slopes = len(target.terms) * len(GATES)
    n_parts = 1 + parts.max()
    grams = np.zeros((n_parts, n_slopes, n_slopes))
    moments = np.zeros((n_parts, n_slopes))
    for part in range(n_parts):
        members = np.flatnonzero((parts == part) & target.weights.any(axis=1))
        for rows in np.array_split(members, 1 + len(members) * target.values.shape[1] // DESIGN_CELLS):
            root = np.sqrt(target.weights[rows], dtype=np.float32)
            design = _design(target, rows, root)
            grams[part] += design @ design.T
            moments[part] += design @ (target.values[rows] * root).ravel()
    return _NormalEquations(grams, moments)


def _design(target: BlendTraining, rows: np.ndarray, root: np.ndarray) -> np.ndarray:
    """Each term times each gate, times the `root` of the weights: the shape is (n_slopes, n_cells)."""
    design = np.empty((len(target.terms), len(GATES), len(rows), target.values.shape[1]), np.float32)
    log_degree = target.gates[rows, 1:2]
    share = target.gates[rows, 2:3]
    for products, term in zip(design, target.terms, strict=True):
        estimates = np.multiply(term.estimates[rows], root, out=products[0])
        for number, gate in enumerate([log_degree, share, term.unreached[rows], target.commonness], start=1):
            np.multiply(estimates, gate, out=products[number])
    return design.reshape(len(target.terms) * len(GATES), -1)


def _needed_slopes(system: _NormalEquations, plain: np.ndarray) -> np.ndarray:
    """Which slopes to keep. Each level doubles the time of a fill, so the last ones must earn it."""
    masks = []
    for n_levels in range(1, len(plain) - 1):
        used = np.ones(plain.shape, bool)
        used[n_levels:-2] = False
        masks.append(used.ravel())
    gains = np.array([system.gain(system.only(used).solve(plain.ravel() * used)) for used in masks])
    return masks[np.argmax(gains >= gains.max() - LEAST_LEVEL_GAIN * abs(gains.max()))]


def _cross_validated(target: BlendTraining, solutions: np.ndarray, parts: np.ndarray) -> FittedBlend:
    estimates = np.zeros(target.values.shape, np.float32)
    by_factors = np.zeros_like(estimates)
    for part, solution in enumerate(solutions[:-1]):
        rows = np.flatnonzero(parts == part)
        gates = target.gates[rows]
        slopes = GatedBlend.of(solution).column_slopes(target.commonness)
        contributions = [
            weighted(term.estimates[rows], gates, term.unreached[rows], own)
            for term, own in zip(target.terms, slopes, strict=True)
        ]
        estimates[rows] = sum(contributions)
        by_factors[rows] = contributions[-1]
    return FittedBlend(GatedBlend.of(solutions[-1]), estimates=estimates, by_factors=by_factors)


def _without_each(by_part: np.ndarray) -> np.ndarray:
    """The sum without each part, and then the whole sum."""
    total = by_part.sum(axis=0, keepdims=True)
    return np.concatenate([total - by_part, total])
