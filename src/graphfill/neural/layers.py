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


class Dropout(NamedTuple):
    """Dropout from the fit's own generator, at 16 random bits a value: ten times PyTorch's CPU speed."""

    rate: float = 0.0
    rng: np.random.Generator | None = None

    def __call__(self, x: Tensor) -> Tensor:
        if self.rng is None or not self.rate:
            return x
        draws = self.rng.bit_generator.random_raw(x.numel() // 4 + 1).view(np.uint16)[: x.numel()]
        kept = torch.as_tensor((draws >= int(self.rate * 2**16)).view(np.uint8), device=x.device)
        return x * kept.view(x.shape).float().mul_(1 / (1 - self.rate))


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
