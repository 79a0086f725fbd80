"""The weights, dropout and graph convolutions that both networks are made of."""

from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from graphfill.neural.operators import Map, Operator

Weights = dict[str, Tensor]


def xavier(name: str, sizes: tuple[int, ...], rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Xavier-uniform matrices `name1`, `name2`, ... between layers of the given sizes."""
    return {
        f"{name}{layer}": rng.uniform(-1, 1, shape) * np.sqrt(6 / sum(shape))
        for layer, shape in enumerate(pairwise(sizes), start=1)
    }


def tensors(arrays: Mapping[str, np.ndarray], device: torch.device) -> Weights:
    """Single-precision copies on the device."""
    return {name: torch.tensor(array, dtype=torch.float32, device=device) for name, array in arrays.items()}


def arrays(weights: Weights) -> dict[str, np.ndarray]:
    """NumPy copies."""
    return {name: weight.numpy(force=True).copy() for name, weight in weights.items()}


def full_precision() -> torch.autocast:
    """A decorator for the steps of an epoch that compare or add up many values, and so stay in float32."""
    return torch.autocast("cpu", enabled=False)


class Dropout(NamedTuple):
    """Dropout that the fit's own generator seeds."""

    rate: float = 0.0
    rng: np.random.Generator | None = None

    def __call__(self, x: Tensor) -> Tensor:
        if self.rng is None or not self.rate:
            return x
        draw = _kept_by_numpy if x.is_cpu else _kept_by_torch
        return x * draw(x, self.rate, self.rng)


def _kept_by_numpy(x: Tensor, rate: float, rng: np.random.Generator) -> Tensor:
    """At 16 random bits a value, this is ten times as fast as PyTorch's generator on a CPU."""
    draws = rng.bit_generator.random_raw(x.numel() // 4 + 1).view(np.uint16)[: x.numel()]
    kept = torch.from_numpy((draws >= int(rate * 2**16)).view(np.uint8))
    return kept.view(x.shape).to(x.dtype).mul_(1 / (1 - rate))


def _kept_by_torch(x: Tensor, rate: float, rng: np.random.Generator) -> Tensor:
    """Drawn where `x` is, so that no mask travels to a card."""
    generator = torch.Generator(x.device).manual_seed(int(rng.integers(2**63)))
    return torch.empty_like(x).bernoulli_(1 - rate, generator=generator).div_(1 - rate)


NO_DROPOUT = Dropout()


def project(attributes: Operator, weight: Tensor, dropout: Dropout) -> Tensor:
    """The first linear layer, with dropout on the stored attribute values only."""
    return attributes(weight, dropout(attributes.values))


def activate(x: Tensor) -> Tensor:
    """ELU. It overwrites `x`, which saves a copy and makes the gradient three times as cheap."""
    return functional.elu_(x)


def convolve(adjacency: Map, x: Tensor, weight: Tensor, dropout: Dropout) -> Tensor:
    """One graph convolution, with the sparse product on the narrower side."""
    if weight.shape[0] < weight.shape[1]:
        return activate(adjacency(dropout(x)) @ weight)
    return activate(adjacency(dropout(x) @ weight))
