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
from graphfill.imputation.stripwise import ARRAYS_AT_ONCE, StripwiseImputer
from graphfill.utils.memory import require_memory
from graphfill.utils.parameters import check_count, check_number

TINY = 1e-30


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
            values = space.map(
                lambda x, strip: blocks.floats(strip_values(x, strip)), space.attributes, strip=strip
            )
            mask = space.map(lambda x, strip: blocks.floats(strip_mask(x, strip)), space.known, strip=strip)
            mean = self._moments.mean[strip.start : strip.stop].astype(np.float32)
            yield strip, self._estimate(space, values, mask, mean)

    def _width(self, graph: Graph) -> int:
        return strip_width(graph.n_nodes)

    def _estimate(self, space: Workspace, values: Tall, mask: Tall, mean: np.ndarray) -> Tall:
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
        root, state = _inverse_root(space), values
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
            state = source = space.map(_scaled, start, root)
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
        root, state = _inverse_root(space), values

        def update(
            moved: Block, values: Block, mask: Block, *, pull: Block, alpha: float, beta: float
        ) -> Block:
            return _reset(alpha * moved + (1 - alpha) * pull, values, mask, keep=beta)

        for _ in range(self.n_steps):
            pull = space.total(lambda x: blocks.namespace(x).sum(x, axis=0), state) / space.n_nodes
            settings = {"pull": pull.astype(np.float32), "alpha": float(self.alpha), "beta": float(self.beta)}
            state = space.map(update, _normalised_step(space, state, root), values, mask, **settings)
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
        needed = 4.0 * ARRAYS_AT_ONCE * width * (graph.n_nodes + 2 * width)
        require_memory(needed, "PCFI", "The default method and the other baselines need far less.")
        return width

    def _estimate(self, space: Workspace, values: Tall, mask: Tall, mean: np.ndarray) -> Tall:
        confidence = mask
        for distance in range(1, self.n_steps + 1):
            level = max(float(self.alpha) ** distance, TINY)
            confidence = space.map(_reach, confidence, space.product(confidence), level=level)
        weight, state = space.product(confidence), values
        for _ in range(self.n_steps):
            moved = space.product(space.map(_scaled, state, confidence))
            state = space.map(_pseudo_step, moved, weight, values, mask, mean=mean)
        centre = space.total(lambda x: blocks.namespace(x).sum(x, axis=0), state) / space.n_nodes
        centred = space.map(lambda x, centre: x - centre, state, centre=centre.astype(np.float32))
        scatter = space.total(lambda x: blocks.cross(x, x), centred)
        length = np.sqrt(np.maximum(scatter.diagonal(), TINY))
        correlation = scatter / np.outer(length, length) * (1 - np.eye(len(length)))
        mixing = (self.beta * correlation).astype(np.float32)
        return space.map(_between_columns, state, centred, confidence, mixing=mixing)


def _check_settings(settings: dict[str, Any]) -> None:
    check_count("n_steps", settings.get("n_steps", 1))
    for name in ("alpha", "beta"):
        check_number(name, settings.get(name, 0), most=1)


def _inverse_root(space: Workspace) -> Tall:
    def inverse_root(degree: Block) -> Block:
        return blocks.namespace(degree).where(degree > 0, degree, 1.0) ** -0.5

    return space.map(inverse_root, space.degree)


def _normalised_step(space: Workspace, state: Tall, root: Tall) -> Tall:
    return space.product(space.map(_scaled, state, root), root)


def _scaled(block: Block, factor: Block) -> Block:
    return block * factor


def _ratio(values: Block, weight: Block, *, mean: Block) -> Block:
    xp = blocks.namespace(values)
    return xp.where(weight > TINY, values / xp.where(weight > TINY, weight, 1.0), mean)


def _reset(state: Block, values: Block, mask: Block, *, keep: float) -> Block:
    return state * (1 - (1 - keep) * mask) + (1 - keep) * values


def _reach(confidence: Block, nearby: Block, *, level: float) -> Block:
    return blocks.namespace(confidence).where((confidence == 0) & (nearby > 0), level, confidence)


def _pseudo_step(moved: Block, weight: Block, values: Block, mask: Block, *, mean: Block) -> Block:
    return _reset(_ratio(moved, weight, mean=mean), values, mask, keep=0.0)


def _between_columns(state: Block, centred: Block, confidence: Block, *, mixing: Block) -> Block:
    return state + (1 - confidence) * blocks.times(confidence * centred, mixing)
