"""Simple and published imputers, to compare with. None of them tunes itself or rates its fills."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from graphfill.compute import Block, Tall, Workspace, blocks
from graphfill.graph import Graph
from graphfill.imputation.strips import (
    Moments,
    Strip,
    column_moments,
    strip_mask,
    strip_values,
    strip_width,
    strips,
)
from graphfill.imputation.stripwise import STRIPS_IN_MEMORY, StripwiseImputer
from graphfill.utils.memory import require_memory
from graphfill.utils.parameters import check_count, check_number

LEAST_WEIGHT = 1e-30
"""A smaller weight counts as none, so that nothing is divided by it."""


class Baseline(StripwiseImputer):
    """A rule that fills each column from its own known values.

    Each takes `n_jobs`, `device` and `client` as `Imputer` does, and a `random_state` that none needs.
    """

    def _fit(self, graph: Graph) -> None:
        _check_settings(self.get_params())
        with self._place(graph) as space:
            self._moments = column_moments(space, graph.groups)

    def _state(self) -> dict[str, Any]:
        return self._moments._asdict()

    def _restore(self, state: dict[str, Any]) -> None:
        self._moments = Moments(**state)

    def _strips(self, space: Workspace, graph: Graph) -> Iterator[tuple[Strip, Tall]]:
        for strip in strips(graph.groups, self._width(graph)):
            values = space.map(_values, space.attributes, strip=strip)
            mask = space.map(_mask, space.known, strip=strip)
            mean = self._moments.mean[strip.start : strip.stop].astype(np.float32)
            yield strip, self._moments.bounded(space, self._estimate(space, values, mask, mean), strip)

    def _width(self, graph: Graph) -> int:
        return strip_width(graph.n_nodes)

    def _estimate(self, space: Workspace, values: Tall, mask: Tall, mean: np.ndarray) -> Tall:
        """A strip's estimates, from its `values` (zero in the gaps), its `mask` and its columns' means."""
        raise NotImplementedError


class ColumnMean(Baseline):
    """Fill with each column's mean, or a category's mode. The graph is not used."""

    def _estimate(self, space: Workspace, values: Tall, mask: Tall, mean: np.ndarray) -> Tall:
        return space.map(lambda x, mean: 0 * x + mean, values, mean=mean)


class NeighbourMean(Baseline):
    """Fill with the weighted mean of the neighbours' known values, or the column's mean if there are none."""

    def _estimate(self, space: Workspace, values: Tall, mask: Tall, mean: np.ndarray) -> Tall:
        return space.map(_ratio, space.product(values), space.product(mask), mean=mean)


class FeaturePropagation(Baseline):
    """Start from zeros, and repeat: multiply by the normalised adjacency, then put the known values back.

    The method of Rossi et al. (2022), "On the unreasonable effectiveness of feature propagation in
    learning on graphs with missing node features". A node that no known value reaches stays at zero.

    Parameters
    ----------
    n_steps : int, default 40
    """

    def __init__(
        self,
        *,
        n_steps: int = 40,
        random_state: Any = 0,
        n_jobs: int | None = None,
        device: str = "cpu",
        client: Any = None,
    ) -> None:
        super().__init__(random_state=random_state, n_jobs=n_jobs, device=device, client=client)
        self.n_steps = n_steps

    def _estimate(self, space: Workspace, values: Tall, mask: Tall, mean: np.ndarray) -> Tall:
        root = _inverse_root(space)
        state = values
        for _ in range(self.n_steps):
            state = space.map(_reset, _normalised_step(space, state, root), values, mask, keep=0.0)
        return state


class Diffusion(Baseline):
    """Diffuse the known values and their mask alike, and divide one by the other.

    Both follow ``H = alpha S H + (1 - alpha) X``, with S the normalised adjacency.

    Parameters
    ----------
    alpha : float, default 0.9
    n_steps : int, default 30
    """

    def __init__(
        self,
        *,
        alpha: float = 0.9,
        n_steps: int = 30,
        random_state: Any = 0,
        n_jobs: int | None = None,
        device: str = "cpu",
        client: Any = None,
    ) -> None:
        super().__init__(random_state=random_state, n_jobs=n_jobs, device=device, client=client)
        self.alpha = alpha
        self.n_steps = n_steps

    def _estimate(self, space: Workspace, values: Tall, mask: Tall, mean: np.ndarray) -> Tall:
        root = _inverse_root(space)
        step = space.map(lambda x, alpha: alpha * x * x, root, alpha=float(self.alpha))

        def diffused(start: Tall) -> Tall:
            # The state is H over the root of the degree, a factor that the ratio cancels.
            source = space.map(_scaled, start, root)
            state = source
            for _ in range(self.n_steps):
                state = space.product(state, step, [(1.0 - self.alpha, source)])
            return state

        return space.map(_ratio, diffused(values), diffused(mask), mean=mean)


class ARB(Baseline):
    """AttriReBoost: feature propagation with a pull to the column's mean, and known values reset in part.

    Each step is ``Z = alpha S Z + (1 - alpha) mean(Z)``, then ``Z = beta Z + (1 - beta) X`` where known.

    Parameters
    ----------
    alpha : float, default 0.98
    beta : float, default 0.7
    n_steps : int, default 30
    """

    def __init__(
        self,
        *,
        alpha: float = 0.98,
        beta: float = 0.7,
        n_steps: int = 30,
        random_state: Any = 0,
        n_jobs: int | None = None,
        device: str = "cpu",
        client: Any = None,
    ) -> None:
        super().__init__(random_state=random_state, n_jobs=n_jobs, device=device, client=client)
        self.alpha = alpha
        self.beta = beta
        self.n_steps = n_steps

    def _estimate(self, space: Workspace, values: Tall, mask: Tall, mean: np.ndarray) -> Tall:
        root = _inverse_root(space)
        state = values
        for _ in range(self.n_steps):
            moved = _normalised_step(space, state, root)
            pulled = space.map(_pulled, moved, centre=_centre(space, state), alpha=float(self.alpha))
            state = space.map(_reset, pulled, values, mask, keep=float(self.beta))
        return state


class PCFI(Baseline):
    """Diffuse from confident nodes to less confident ones, then let correlated columns correct each other.

    The method of Um et al. (2023), "Confidence-based feature imputation for graphs with partially known
    features". A cell's confidence is `alpha` to the power of its distance from a known value in its column.
    A node that no known value reaches gets the column's mean. The second stage needs the whole dense result
    and a d x d matrix, so unlike the other baselines it does not suit very wide attributes.

    Parameters
    ----------
    alpha : float, default 0.9
    beta : float, default 0.01
        The weight of the correction between columns.
    n_steps : int, default 40
    """

    def __init__(
        self,
        *,
        alpha: float = 0.9,
        beta: float = 0.01,
        n_steps: int = 40,
        random_state: Any = 0,
        n_jobs: int | None = None,
        device: str = "cpu",
        client: Any = None,
    ) -> None:
        super().__init__(random_state=random_state, n_jobs=n_jobs, device=device, client=client)
        self.alpha = alpha
        self.beta = beta
        self.n_steps = n_steps

    def _width(self, graph: Graph) -> int:
        width = max(1, graph.n_columns)
        needed = 4.0 * STRIPS_IN_MEMORY * width * (graph.n_nodes + 2 * width)
        require_memory(needed, "PCFI", "The default method and the other baselines need far less.")
        return width

    def _estimate(self, space: Workspace, values: Tall, mask: Tall, mean: np.ndarray) -> Tall:
        confidence = self._confidence(space, mask)
        weight = space.product(confidence)
        state = values
        for _ in range(self.n_steps):
            moved = space.product(space.map(_scaled, state, confidence))
            state = space.map(_pseudo_step, moved, weight, values, mask, mean=mean)
        centred = space.map(lambda x, centre: x - centre, state, centre=_centre(space, state))
        mixing = (self.beta * _correlations(space, centred)).astype(np.float32)
        return space.map(_between_columns, state, centred, confidence, mixing=mixing)

    def _confidence(self, space: Workspace, mask: Tall) -> Tall:
        """By a breadth-first search from each column's known values."""
        confidence = mask
        for distance in range(1, self.n_steps + 1):
            level = max(float(self.alpha) ** distance, LEAST_WEIGHT)
            confidence = space.map(_reach, confidence, space.product(confidence), level=level)
        return confidence


def _check_settings(settings: dict[str, Any]) -> None:
    check_count("n_steps", settings.get("n_steps", 1))
    for name in ("alpha", "beta"):
        check_number(name, settings.get(name, 0), most=1)


def _values(attributes: Block, *, strip: Strip) -> Block:
    return blocks.floats(strip_values(attributes, strip))


def _mask(known: Block, *, strip: Strip) -> Block:
    return blocks.floats(strip_mask(known, strip))


def _centre(space: Workspace, state: Tall) -> np.ndarray:
    """Each column's mean over all nodes."""
    sums = space.total(lambda x: blocks.namespace(x).sum(x, axis=0), state)
    return (sums / space.n_nodes).astype(np.float32)


def _correlations(space: Workspace, centred: Tall) -> np.ndarray:
    """Between different columns: the diagonal is zero."""
    scatter = space.total(lambda x: blocks.cross(x, x), centred)
    length = np.sqrt(np.maximum(scatter.diagonal(), LEAST_WEIGHT))
    return scatter / np.outer(length, length) * (1 - np.eye(len(length)))


def _pulled(state: Block, *, centre: Block, alpha: float) -> Block:
    return alpha * state + (1 - alpha) * centre


def _inverse_root(space: Workspace) -> Tall:
    def inverse_root(degree: Block) -> Block:
        return blocks.namespace(degree).where(degree > 0, degree, 1.0) ** -0.5

    return space.map(inverse_root, space.degree)


def _normalised_step(space: Workspace, state: Tall, root: Tall) -> Tall:
    return space.product(space.map(_scaled, state, root), root)


def _scaled(block: Block, factor: Block) -> Block:
    return block * factor


def _ratio(values: Block, weight: Block, *, mean: Block) -> Block:
    """A weighted mean, or the column's `mean` where there is no weight."""
    xp = blocks.namespace(values)
    return xp.where(weight > LEAST_WEIGHT, values / xp.where(weight > LEAST_WEIGHT, weight, 1.0), mean)


def _reset(state: Block, values: Block, mask: Block, *, keep: float) -> Block:
    """Put the known values back, but for the share `keep` of the state."""
    return state * (1 - (1 - keep) * mask) + (1 - keep) * values


def _reach(confidence: Block, nearby: Block, *, level: float) -> Block:
    """Give the confidence `level` to the cells that the search reaches for the first time."""
    return blocks.namespace(confidence).where((confidence == 0) & (nearby > 0), level, confidence)


def _pseudo_step(moved: Block, weight: Block, values: Block, mask: Block, *, mean: Block) -> Block:
    return _reset(_ratio(moved, weight, mean=mean), values, mask, keep=0.0)


def _between_columns(state: Block, centred: Block, confidence: Block, *, mixing: Block) -> Block:
    return state + (1 - confidence) * blocks.times(confidence * centred, mixing)
