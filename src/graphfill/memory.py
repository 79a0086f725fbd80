"""Refuse a job that cannot fit in memory before it starts."""

import psutil

from graphfill.errors import InputError


def available_memory() -> int:
    """Bytes that this process can still allocate."""
    return int(psutil.virtual_memory().available)


def require_memory(needed: float, job: str, remedy: str) -> None:
    """Raise an `InputError` with the estimate if `needed` bytes are not available."""
    available = available_memory()
    if needed > available:
        raise InputError(
            f"{job} needs about {needed / 1e9:.1f} GB of memory "
            f"and {available / 1e9:.1f} GB is free. {remedy}"
        )
