"""A workspace on a CUDA device. Tall arrays stay on the card until they are asked for."""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from itertools import chain
from typing import Any

import numpy as np
import torch
from scipy import sparse

from graphfill.compute.cpu.workspace import CpuWorkspace
from graphfill.compute.cuda.tensors import SparseTensor, csr_tensor, stacked, taken, to_device, to_host
from graphfill.compute.rows import spans, stream_rows, width
from graphfill.compute.workspace import AddedTerm, Block, Tall
from graphfill.errors import InputError

CARD_BLOCK_CELLS = 2**25
"""Large enough to fill a card, small enough that a function's temporaries do not."""


def open_device(name: str) -> tuple[torch.device, int]:
    """The card that `name` ("cuda" or "cuda:N") stands for, and its free memory in bytes."""
    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if not count:
        cause = (
            "PyTorch finds no CUDA device" if torch.version.cuda else "this PyTorch was built without CUDA"
        )
        raise InputError(f"Cannot use the device {name!r}: {cause}. Use --device cpu.")
    number = torch.cuda.current_device() if name == "cuda" else int(name.removeprefix("cuda:"))
    if number >= count:
        raise InputError(f"There is no device {name!r}: the cards are numbered from 0 to {count - 1}.")
    # Memory that PyTorch has reserved from an earlier fit is free to this one.
    idle = torch.cuda.memory_reserved(number) - torch.cuda.memory_allocated(number)
    return torch.device("cuda", number), torch.cuda.mem_get_info(number)[0] + idle


class CudaWorkspace(CpuWorkspace):
    """Arrays are tensors on one device. The host keeps the edges too, for the operations that run there."""

    def __init__(self, *arguments: Any, device: torch.device, **keywords: Any) -> None:
        self._device = device
        super().__init__(*arguments, **keywords)

    def _use_edges(self, matrix: sparse.csr_array, are_weights: bool) -> None:
        super()._use_edges(matrix, are_weights)
        self._adjacency_on_card = csr_tensor(self._adjacency.matrix, self._device)

    def each_on_graph(self, function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        """One job at a time, so that the card holds the arrays of only one."""
        return list(map(function, items))

    def map_on_host(self, function: Callable[..., Block], *arrays: Tall, **small: Any) -> Tall:
        return to_device(super().map(function, *map(to_host, arrays), **small), self._device)

    def map_edges(
        self, function: Callable[..., Block], neighbours: Sequence[Tall], *arrays: Tall, **small: Any
    ) -> Tall:
        out = super().map_edges(function, list(map(to_host, neighbours)), *map(to_host, arrays), **small)
        return to_device(out, self._device)

    def total_edges(
        self, function: Callable[..., Block], neighbours: Sequence[Tall], *arrays: Tall, **small: Any
    ) -> Any:
        return super().total_edges(function, list(map(to_host, neighbours)), *map(to_host, arrays), **small)

    def put_all(self, values: np.ndarray) -> Tall:
        return to_device(values, self._device)

    def group_sums(self, labels: Tall, x: Tall, n_groups: int) -> np.ndarray:
        return super().group_sums(to_host(labels), to_host(x), n_groups)

    def contracted(self, labels: Tall, n_groups: int) -> sparse.csr_array:
        return super().contracted(to_host(labels), n_groups)

    def map(self, function: Callable[..., Block], *arrays: Tall, **small: Any) -> Tall:
        parts = self._blocks(function, arrays, small, _block_rows(arrays))
        first = next(parts)
        if first.shape[0] == self.n_nodes:
            return first
        if isinstance(first, SparseTensor):
            return stacked([first, *parts])
        out = first.new_empty((self.n_nodes, *first.shape[1:]))
        start = 0
        for part in chain([first], parts):
            out[start : start + len(part)] = part
            start += len(part)
        return out

    def total(self, function: Callable[..., Block], *arrays: Tall, **small: Any) -> np.ndarray:
        parts = self._blocks(function, arrays, small, _block_rows(arrays))
        doubles = (torch.asarray(part, dtype=torch.float64, device=self._device) for part in parts)
        return to_host(reduce(torch.add, doubles))

    def product(
        self, x: Tall, scale: Tall | None = None, plus: Sequence[AddedTerm] = (), rough: bool = False
    ) -> Tall:
        x = x.float().contiguous()
        is_empty = not self._adjacency.matrix.nnz or not x.numel()
        out = torch.zeros_like(x) if is_empty else self._adjacency_on_card @ x
        if scale is not None:
            out *= scale
        for factor, array in plus:
            if isinstance(factor, torch.Tensor):
                out.addcmul_(factor, array)
            else:
                out.add_(array, alpha=float(factor))
        return out

    def take(self, x: Tall, rows: np.ndarray) -> Any:
        numbers = to_device(np.asarray(rows, np.int64), self._device)
        return to_host(taken(x, numbers) if isinstance(x, SparseTensor) else x[numbers])

    def put(self, rows: np.ndarray, values: np.ndarray) -> Tall:
        numbers = to_device(np.asarray(rows, np.int64), self._device)
        given = to_device(values, self._device)
        out = given.new_zeros((self.n_nodes, *values.shape[1:]))
        out[numbers] = given
        return out

    def stream(self, function: Callable[..., Block], *arrays: Tall, **small: Any) -> Iterator[np.ndarray]:
        return map(to_host, self._blocks(function, arrays, small, stream_rows(self.n_columns, arrays)))

    def result(self, x: Tall) -> np.ndarray:
        return to_host(x)

    def _blocks(
        self, function: Callable[..., Block], arrays: Sequence[Tall], small: dict[str, Any], rows: int
    ) -> Iterator[Block]:
        small = to_device(small, self._device)
        return (function(*(x[span] for x in arrays), **small) for span in spans(self.n_nodes, rows))


def _block_rows(arrays: Sequence[Tall]) -> int:
    widest = max(64, *map(width, arrays))
    return max(1024, CARD_BLOCK_CELLS // widest)
