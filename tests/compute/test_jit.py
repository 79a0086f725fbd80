"""A kernel runs whatever the state of Numba's cache."""

import errno
import runpy

import numba
import pytest
from numba.core import caching

SOURCE = """
from graphfill.compute.jit import compiled

@compiled
def double(x):
    return 2 * x
"""


@pytest.fixture
def new_process(tmp_path, monkeypatch):
    """Give a function that defines the kernel anew, runs it, and says whether it came from the cache."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "doubling.py").write_text(SOURCE)

    def run():
        kernel = runpy.run_path(str(tmp_path / "doubling.py"), run_name="graphfill")["double"]
        assert kernel(21) == 42
        return bool(kernel.stats.cache_hits)

    return run


def zeroed_code(data):
    start = data.index(b"\x7fELF") + 16 if b"\x7fELF" in data else len(data) // 4
    return data[:start] + bytes(400) + data[start + 400 :]


@pytest.mark.parametrize(
    ("suffix", "damage"),
    [
        ("nbi", lambda data: b""),
        ("nbi", lambda data: data[::-1]),
        ("nbc", lambda data: data[:99]),
        ("nbc", zeroed_code),
    ],
)
def test_a_damaged_entry_is_replaced(new_process, tmp_path, suffix, damage):
    new_process()
    (path,) = tmp_path.rglob(f"*.{suffix}")
    path.write_bytes(damage(path.read_bytes()))
    assert [new_process(), new_process()] == [False, True]


def test_a_full_disk_only_costs_the_compilation(new_process, monkeypatch):
    def full(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(caching.IndexDataCacheFile, "_open_for_write", full)
    assert [new_process(), new_process()] == [False, False]


def test_no_folder_can_be_written(new_process, monkeypatch):
    def refuse(*arguments):
        raise PermissionError

    monkeypatch.setattr(caching._CacheLocator, "ensure_cache_path", refuse)
    assert not new_process()
