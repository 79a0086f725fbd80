"""Refuse a job that cannot fit in memory before it starts."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from graphfill.errors import InputError

CGROUP_MEMBERSHIP = Path("/proc/self/cgroup")
CGROUP_ROOT = Path("/sys/fs/cgroup")


class _CgroupNames(NamedTuple):
    """What one version of Linux's control groups calls its figures."""

    limit_file: str
    usage_file: str
    idle_cache: str


_CGROUP_NAMES_BY_CONTROLLER = {
    "": _CgroupNames("memory.max", "memory.current", "inactive_file"),  # Version 2 names no controller.
    "memory": _CgroupNames("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
}


def available_memory() -> int:
    """Bytes that this process can still allocate, within its container's limit if it has one."""
    return min([int(psutil.virtual_memory().available), *_room_in_cgroups()])


def require_memory(needed: float, job: str, remedy: str, available: float | None = None) -> None:
    """Raise an `InputError` with the estimate if `needed` bytes exceed `available`, by default our own."""
    if available is None:
        available = available_memory()
    if needed > available:
        raise InputError(
            f"{job} needs about {needed / 1e9:.1f} GB of memory "
            f"and {available / 1e9:.1f} GB is free. {remedy}"
        )


def _room_in_cgroups() -> Iterator[int]:
    """What is left under the limit of this process's control group and of each group above it."""
    if not CGROUP_MEMBERSHIP.exists():
        return
    for line in CGROUP_MEMBERSHIP.read_text().splitlines():
        _, controller, name = line.split(":", 2)
        if controller not in _CGROUP_NAMES_BY_CONTROLLER:
            continue
        group = Path(name.lstrip("/"))
        for level in (group, *group.parents):
            # A container sees only some levels, and an unlimited one reads "max".
            with suppress(OSError, ValueError):
                yield _room_in(CGROUP_ROOT / controller / level, _CGROUP_NAMES_BY_CONTROLLER[controller])


def _room_in(folder: Path, names: _CgroupNames) -> int:
    limit = int((folder / names.limit_file).read_text())
    used = int((folder / names.usage_file).read_text())
    statistics = dict(row.split() for row in (folder / "memory.stat").read_text().splitlines())
    reclaimable = int(statistics.get(names.idle_cache, 0))
    return max(0, limit - used + reclaimable)
