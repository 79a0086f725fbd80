"""Refuse a job that cannot fit in memory before it starts."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from graphfill.errors import InputError

MEMBERSHIP = Path("/proc/self/cgroup")
CGROUPS = Path("/sys/fs/cgroup")
# By controller name, which is empty in version 2: the limit, the use, and the part of it that is idle cache.
_CGROUP_FILES = {
    "": ("memory.max", "memory.current", "inactive_file"),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
}


def available_memory() -> int:
    """Bytes that this process can still allocate, within its container's limit if it has one."""
    return min([int(psutil.virtual_memory().available), *_room_in_cgroups()])


def require_memory(needed: float, job: str, remedy: str, available: float | None = None) -> None:
    """Raise an `InputError` with the estimate if `needed` bytes exceed `available`, by default our own."""
    available = available_memory() if available is None else available
    if needed > available:
        raise InputError(
            f"{job} needs about {needed / 1e9:.1f} GB of memory "
            f"and {available / 1e9:.1f} GB is free. {remedy}"
        )


def _room_in_cgroups() -> Iterator[int]:
    """What is left under the limit of this process's control group and of each group above it."""
    for line in MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else ():
        _, controller, name = line.split(":", 2)
        if controller not in _CGROUP_FILES:
            continue
        limit, used, cache = _CGROUP_FILES[controller]
        group = Path(name.lstrip("/"))
        for folder in (CGROUPS / controller / level for level in (group, *group.parents)):
            # A container sees only some levels, and an unlimited one reads "max".
            with suppress(OSError, ValueError):
                counts = dict(row.split() for row in (folder / "memory.stat").read_text().splitlines())
                room = int((folder / limit).read_text()) - int((folder / used).read_text())
                yield max(0, room + int(counts.get(cache, 0)))
