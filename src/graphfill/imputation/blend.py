"""Weigh a cell's estimates against each other, by the evidence that the cell has."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from graphfill.compute import Block, blocks

PULLS = 10.0 ** np.arange(-0.5, 4)
"""How hard weights are pulled to their prior, in examples; cross-validation chooses."""
CELLS_AT_ONCE = 2**16
N_GATES = 5
RARE = 0.1
PLAIN_SUM = np.array([1, 0, 1], np.float32)


class Cells(NamedTuple):
    """Held-out cells of one target. Arrays broadcast to (n_rows, n_columns), after any leading axis.

    Attributes
    ----------
    estimates : the walk averages, shortest first, then those from the surroundings and from the own cells
    unreached : for each estimate, from 0 to 1: how far the shorter walks have failed to find a known value
    size, share : the node's centred log degree, and the share of its row that is known
    commonness : the column's centred log variance, within a block
    """

    estimates: Sequence[np.ndarray]
    unreached: Sequence[np.ndarray]
    size: np.ndarray
    share: np.ndarray
    commonness: np.ndarray


class Equations(NamedTuple):
    """The normal equations of the weights, for each part of the rows."""

    gram: np.ndarray
    moments: np.ndarray


def equations(cells: Cells, values: np.ndarray, weights: np.ndarray, parts: np.ndarray) -> Equations:
    """Each estimate's weight is linear in five gates: 1, size, share, unreached and commonness."""
    n_terms, n_parts = len(cells.estimates) * N_GATES, 1 + parts.max(initial=0)
    gram, moments = np.zeros((n_parts, n_terms, n_terms)), np.zeros((n_parts, n_terms))
    for part in range(n_parts):
        members = np.flatnonzero(parts == part)
        for rows in np.array_split(members, 1 + len(members) * values.shape[1] // CELLS_AT_ONCE):
            root = np.sqrt(weights[rows], dtype=np.float32)
            terms = np.empty((len(cells.estimates), N_GATES, len(rows), values.shape[1]), np.float32)
            for out, estimate, unreached in zip(terms, cells.estimates, cells.unreached, strict=True):
                np.multiply(estimate[rows], root, out=out[0])
                gates = cells.size[rows], cells.share[rows], unreached[rows], cells.commonness
                for number, gate in enumerate(gates, start=1):
                    np.multiply(out[0], gate, out=out[number])
            flat = terms.reshape(n_terms, -1)
            gram[part] += flat @ flat.T
            moments[part] += flat @ (values[rows] * root).ravel()
    return Equations(gram, moments)


def fit_weights(systems: Sequence[Equations]) -> list[np.ndarray]:
    """Weights of shape (n_estimates, 5) per target, pulled to those that suit the other targets.

    Those are pulled in turn to a plain rule: the shortest walks that find a known value, plus what the
    own cells add.
    """
    rule = np.zeros((systems[0].moments.shape[1] // N_GATES, N_GATES))
    rule[:-2, 3] = rule[-1, 0] = 1
    gram, moments = (sum(x) for x in zip(*systems, strict=True))
    common = _solve(Equations(np.asarray(gram), np.asarray(moments)), rule.ravel())
    if len(systems) == 1:
        return [common.reshape(rule.shape)]
    return [_solve(system, common).reshape(rule.shape) for system in systems]


def column_weights(weights: np.ndarray, commonness: np.ndarray) -> np.ndarray:
    """Per column, of shape (n_estimates, 4, n_columns): the last gate is folded into the first."""
    spread = np.repeat(weights[:, :4, None], len(commonness), axis=2)
    spread[:, 0] += weights[:, 4:] * commonness
    return spread.astype(np.float32)


def weighted(estimate: Block, gates: Block, unreached: Block, weights: Block, divisor: Block = 1.0) -> Block:
    """One term of the blend. `gates` holds 1, size and share; `weights` has the shape (4, n_columns)."""
    if unreached.shape[1] == 1:
        return estimate * blocks.times(blocks.side_by_side(gates, unreached) / divisor, weights)
    return estimate * (blocks.times(gates, weights[:3]) + unreached * weights[3]) / divisor


def halves(cells: Cells, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The blend of held-out cells: what the walks give, and what the two other estimates give."""
    gates = np.hstack([np.ones_like(cells.size), cells.size, cells.share])
    inputs = zip(cells.estimates, cells.unreached, column_weights(weights, cells.commonness), strict=True)
    terms = [weighted(estimate, gates, unreached, own) for estimate, unreached, own in inputs]
    return np.asarray(sum(terms[:-2])), terms[-2] + terms[-1]


def joined(walked: Block, regressed: Block, joint: Block) -> Block:
    """The sum of both halves, in which a neighbour's word counts for more if it suits the surroundings."""
    return walked * (joint[0] + joint[1] * blocks.namespace(walked).tanh(regressed)) + joint[2] * regressed


def fit_joint(
    walked: np.ndarray, regressed: np.ndarray, values: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """The three numbers of `joined`. Anything but a block of rare attributes gets the plain sum."""
    if values.shape[1] == 1 or np.mean(values > 0) > RARE:
        return PLAIN_SUM
    terms = np.stack([walked, walked * np.tanh(regressed), regressed]).reshape(3, -1).astype(float)
    scaled, pull = terms * weights.ravel(), 30 * np.eye(3)
    return np.linalg.solve(scaled @ terms.T + pull, scaled @ values.ravel() + pull @ PLAIN_SUM).astype(
        np.float32
    )


def _solve(system: Equations, prior: np.ndarray) -> np.ndarray:
    gram, moments = system.gram.sum(axis=0), system.moments.sum(axis=0)
    pulls = PULLS[:, None, None] * np.eye(len(prior))

    def solved(gram: np.ndarray, moments: np.ndarray) -> np.ndarray:
        # The second pull outweighs the rounding of a Gram matrix summed in single precision.
        steadied = gram + pulls + 1e-5 * np.diag(gram.diagonal())
        return prior + np.linalg.solve(steadied, moments - gram @ prior)

    errors = np.zeros(len(PULLS))
    for part_gram, part_moments in zip(*system, strict=True):
        weights = solved(gram - part_gram, moments - part_moments)
        errors += np.sum(weights * (weights @ part_gram - 2 * part_moments), axis=1)
    return solved(gram, moments)[errors.argmin()]
