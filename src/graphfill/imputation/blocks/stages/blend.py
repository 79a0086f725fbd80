"""Weigh a cell's linear estimates against each other, by the evidence that the cell has."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from graphfill.compute import Block, blocks
from graphfill.utils.records import saved_as

PENALTIES = 10.0 ** np.arange(-0.5, 4)
"""How hard weights are pulled to their prior, in examples; cross-validation chooses."""
CELLS_AT_ONCE = 2**16
GATES = ("constant", "size", "share", "unreached", "commonness")
RARE = 0.1
LEVEL_GAIN = 0.003
"""Where a fill is costly, longer walks must add this share to what the blend explains."""
PLAIN_SUM = np.array([1, 0, 1], np.float32)


class Term(NamedTuple):
    """One stage's estimates, and from 0 to 1 how far the shorter walks have failed to find a known value."""

    estimates: np.ndarray
    unreached: np.ndarray


class Training(NamedTuple):
    """One target's held-out cells. Arrays broadcast to (n_rows, n_columns).

    `gates` has the shape (n_rows, 3): one, the centred log degree, and the share of the row that is known.
    """

    walks: Sequence[Term]
    regression: Term
    factors: Term
    gates: np.ndarray
    commonness: np.ndarray
    values: np.ndarray
    weights: np.ndarray

    @property
    def terms(self) -> list[Term]:
        return [*self.walks, self.regression, self.factors]


class Blended(NamedTuple):
    """Out-of-part estimates of shape (n_rows, n_columns): the whole blend, and what two stages add to it."""

    estimates: np.ndarray
    walks: np.ndarray
    factors: np.ndarray


@saved_as("walks", "regression", "factors", "joint")
class Blend(NamedTuple):
    """Each stage's weight, as slopes on the `GATES`. `walks` has a row of them per level.

    `joint` holds least-squares weights for rare attributes, among which a neighbour's counts for more if it
    suits the surroundings. With w for the walks' sum and r for the other two
    stages', its terms are w, w tanh r and r.
    """

    walks: np.ndarray
    regression: np.ndarray
    factors: np.ndarray
    joint: np.ndarray = PLAIN_SUM

    @classmethod
    def _of(cls, flat: np.ndarray) -> "Blend":
        *walks, regression, factors = flat.reshape(-1, len(GATES))
        return cls(np.array(walks), regression, factors)

    @property
    def _flat(self) -> np.ndarray:
        return np.concatenate([*self.walks, self.regression, self.factors])

    def per_column(self, commonness: np.ndarray) -> "Blend":
        """With a last axis over the columns, and the gate "commonness" folded into the constant."""

        def spread(slopes: np.ndarray) -> np.ndarray:
            found = np.repeat(slopes[..., :-1, None], len(commonness), axis=-1)
            found[..., 0, :] += slopes[..., -1:] * commonness
            return found.astype(np.float32)

        joint = np.repeat(self.joint[:, None], len(commonness), axis=1)
        return Blend(spread(self.walks), spread(self.regression), spread(self.factors), joint)


def fit_blends(
    targets: Sequence[Training], parts: np.ndarray, is_costly: bool
) -> list[tuple[Blend, Blended]]:
    """For each target, its blend and the estimates of each of the `parts` (n_rows,) by the others' blend.

    A target's weights are pulled to those that suit all targets. Those are pulled in turn to a plain rule:
    the shortest walks that find a known value, plus what the own cells add.
    """
    plain = Blend._of(np.zeros(len(targets[0].terms) * len(GATES)))
    plain.walks[:, GATES.index("unreached")] = plain.factors[GATES.index("constant")] = 1
    systems = [_normal_equations(target, parts) for target in targets]
    grams, moments = (np.sum(x, axis=0) for x in zip(*systems, strict=True))
    if is_costly and len(targets) == 1:
        used = _needed_terms(grams, moments, plain)
        grams, moments, plain = grams * used * used[:, None], moments * used, Blend._of(plain._flat * used)
    common = _solve(grams, moments, np.tile(plain._flat, (len(grams) + 1, 1)))
    solutions = [_solve(*system, common) for system in systems] if len(systems) > 1 else [common]
    return [_checked(*pair, parts) for pair in zip(targets, solutions, strict=True)]


def weighted(estimates: Block, gates: Block, unreached: Block, slopes: Block, divisor: Block = 1.0) -> Block:
    """One term of the blend, of shape (n_rows, n_columns). `slopes` has the shape (4, n_columns)."""
    if unreached.shape[1] == 1 and getattr(divisor, "shape", (1, 1))[1] == 1:
        return estimates * blocks.times(blocks.side_by_side(gates, unreached) / divisor, slopes)
    return estimates * (blocks.times(gates, slopes[:3]) + unreached * slopes[3]) / divisor


def joined(walked: Block, regressed: Block, joint: Block) -> Block:
    """The blend, from the walks' sum and the other two stages' sum, of shape (n_rows, n_columns)."""
    tanh = blocks.namespace(walked).tanh
    return walked * (joint[0] + joint[1] * tanh(regressed)) + joint[2] * regressed


def _checked(target: Training, solutions: np.ndarray, parts: np.ndarray) -> tuple[Blend, Blended]:
    """`solutions` has a row without each part, and then the one of all parts."""
    walked, regressed, own = np.zeros((3, *target.values.shape), np.float32)
    for part, solution in enumerate(solutions[:-1]):
        rows, blend = np.flatnonzero(parts == part), Blend._of(solution).per_column(target.commonness)
        pairs = zip(target.terms, [*blend.walks, blend.regression, blend.factors], strict=True)
        *walks, regressed[rows], own[rows] = (
            weighted(term.estimates[rows], target.gates[rows], term.unreached[rows], x) for term, x in pairs
        )
        walked[rows] = sum(walks)
    given = walked, regressed + own
    joint = _fit_joint(*given, target.values, target.weights)
    blended = Blended(joined(*given, joint), walked, own)
    return Blend._of(solutions[-1])._replace(joint=joint), blended


def _needed_terms(grams: np.ndarray, moments: np.ndarray, plain: Blend) -> np.ndarray:
    """Which weights to keep. Each level doubles the time of a fill, so the last ones must earn it."""
    masks, gains = [], []
    for n_levels in range(len(plain.walks), 0, -1):
        walks = np.ones_like(plain.walks) * (np.arange(len(plain.walks)) < n_levels)[:, None]
        masks.append(used := Blend(walks, *np.ones((2, len(GATES))))._flat)
        held = _solve(
            grams * used * used[:, None], moments * used, np.tile(plain._flat * used, (len(grams) + 1, 1))
        )[:-1]
        gains.append(np.sum(held * (2 * moments - np.einsum("kj,kij->ki", held, grams))))
    return masks[np.flatnonzero(np.array(gains) >= max(gains) - LEVEL_GAIN * abs(max(gains)))[-1]]


def _normal_equations(target: Training, parts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The Gram matrix and the moments of each part."""
    n_terms, n_parts, width = len(target.terms) * len(GATES), 1 + parts.max(initial=0), target.values.shape[1]
    gram, moments = np.zeros((n_parts, n_terms, n_terms)), np.zeros((n_parts, n_terms))
    for part in range(n_parts):
        members = np.flatnonzero((parts == part) & target.weights.any(axis=1))
        for rows in np.array_split(members, 1 + len(members) * width // CELLS_AT_ONCE):
            root = np.sqrt(target.weights[rows], dtype=np.float32)
            terms = np.empty((len(target.terms), len(GATES), len(rows), width), np.float32)
            _, size, share = target.gates[rows].T[:, :, None]
            for out, (estimates, unreached) in zip(terms, target.terms, strict=True):
                np.multiply(estimates[rows], root, out=out[0])
                for number, gate in enumerate((size, share, unreached[rows], target.commonness), start=1):
                    np.multiply(out[0], gate, out=out[number])
            flat = terms.reshape(n_terms, -1)
            gram[part] += flat @ flat.T
            moments[part] += flat @ (target.values[rows] * root).ravel()
    return gram, moments


def _fit_joint(
    walked: np.ndarray, regressed: np.ndarray, values: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Anything but a block of rare attributes gets the plain sum."""
    weights = np.broadcast_to(weights, values.shape)
    if values.shape[1] == 1 or np.sum((values > 0) * weights) >= RARE * weights.sum():
        return PLAIN_SUM
    terms = np.stack([walked, walked * np.tanh(regressed), regressed], dtype=float)
    terms = terms.reshape(len(PLAIN_SUM), -1)
    scaled, pull = terms * weights.ravel(), 30 * np.eye(len(terms))
    joint = np.linalg.solve(scaled @ terms.T + pull, scaled @ values.ravel() + pull @ PLAIN_SUM)
    return joint.astype(np.float32)


def _solve(grams: np.ndarray, moments: np.ndarray, priors: np.ndarray) -> np.ndarray:
    """The weights without each part and then with all, each pulled to its row of `priors`."""
    others, targets = (x.sum(axis=0) - np.concatenate([x, 0 * x[:1]]) for x in (grams, moments))
    # The second pull outweighs the rounding of a Gram matrix summed in single precision.
    pulls = (PENALTIES[:, None, None, None] + 1e-5 * others) * np.eye(priors.shape[1])
    steps = np.linalg.solve(others + pulls, targets[..., None] - others @ priors[..., None])
    weights = priors + steps[..., 0]
    held = weights[:, :-1]
    errors = np.sum(held * (np.einsum("pkj,kij->pki", held, grams) - 2 * moments), axis=(1, 2))
    return weights[errors.argmin()]
