"""The device and the optimisation loop that both methods share."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

from graphfill.compute.cuda.workspace import open_device
from graphfill.compute.threads import thread_count
from graphfill.errors import InputError
from graphfill.neural.layers import Weights
from graphfill.neural.operators import CARD_CHUNK
from graphfill.utils.memory import require_memory
from graphfill.utils.progress import progress

CARD_WORKSPACE = 6 * 4 * CARD_CHUNK
"""Bytes for the six float32 arrays that one chunk of a loss holds at once."""


def choose_device(name: str) -> torch.device:
    """The named device; `auto` is CUDA when there is one."""
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    kind, _, number = str(name).partition(":")
    if kind not in ("cpu", "cuda") or (number and not number.isdecimal()):
        raise InputError(f"The device must be auto, cpu, cuda or cuda:N, not {name!r}.")
    if kind == "cuda" and int(number or 0) >= torch.cuda.device_count():
        raise InputError(f"PyTorch finds no device {name}. Use --device cpu.")
    return torch.device(name)


@contextmanager
def room_for(n_bytes: float, device_name: str, job: str, remedy: str) -> Iterator[None]:
    """Refuse a job that its device has no memory for, and name the cause if a card fills up even so."""
    device = choose_device(device_name)
    if device.type == "cpu":
        # PyTorch counts the host's processors, not the container's.
        torch.set_num_threads(min(torch.get_num_threads(), thread_count(None)))
        require_memory(n_bytes, job, remedy)
    else:
        remedy = f"Use --device cpu, or a larger card. {remedy}"
        _, free_bytes = open_device(str(device))
        require_memory(n_bytes + CARD_WORKSPACE, f"On {device}, {job}", remedy, free_bytes)
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise MemoryError(f"The device {device} is full. {remedy}") from error


def minimise(
    loss: Callable[[int], Tensor],
    weights: Weights,
    *,
    description: str,
    epochs: int,
    learning_rate: float,
    weight_decay: float,
    cosine_decay: bool = False,
    mixed_precision: bool = False,
    stop: Callable[[int], bool] = lambda epoch: False,
) -> list[float]:
    """Take an Adam step on `loss(epoch)` until `epochs` are done or `stop(epoch)`; return the losses.

    With `mixed_precision`, a processor that has bfloat16 arithmetic uses it for the activations.
    """
    mixed_precision &= torch.cpu._is_avx512_bf16_supported()
    parameters = [weight.requires_grad_() for weight in weights.values()]
    optimiser = torch.optim.Adam(parameters, learning_rate, weight_decay=weight_decay, fused=True)
    losses: list[float] = []
    with progress(description, epochs) as advance, _denormals_flushed(), torch.enable_grad():
        for epoch in range(epochs):
            if cosine_decay:
                optimiser.param_groups[0]["lr"] = learning_rate * (1 + math.cos(math.pi * epoch / epochs)) / 2
            optimiser.zero_grad()
            with torch.autocast("cpu", enabled=mixed_precision, cache_enabled=False):
                value = loss(epoch)
            value.backward()
            optimiser.step()
            losses.append(value.item())
            if not math.isfinite(losses[-1]):
                raise InputError(f"{description} diverged in epoch {epoch + 1}. Lower `learning_rate`.")
            advance()
            if stop(epoch):
                break
    return losses


@contextmanager
def _denormals_flushed() -> Iterator[None]:
    """Weight decay drives unused weights into the denormal range, where arithmetic is slow."""
    # PyTorch has no getter for this setting.
    was_flushed = (torch.tensor(1e-30) * 1e-10).item() == 0
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(was_flushed)
