"""A kernel is compiled once, and runs wherever graphfill is installed."""

import runpy

import numba
import pytest

SOURCE = """
from graphfill.compute.jit import compiled

@compiled
def double(x):
    return 2 * x
"""


@pytest.fixture
def new_process(tmp_path, monkeypatch):
    """Give a function that defines the kernel anew, runs it, and says whether it came from the cache."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home"))
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "doubling.py").write_text(SOURCE)

    def run():
        kernel = runpy.run_path(str(tmp_path / "doubling.py"), run_name="graphfill")["double"]
        assert kernel(21) == 42
        return bool(kernel.stats.cache_hits)

    return run


def test_a_second_run_does_not_compile(new_process):
    assert [new_process(), new_process()] == [False, True]


def test_a_read_only_install_uses_the_users_cache(new_process, tmp_path):
    # A file in the folder's place stops even an administrator.
    (tmp_path / "__pycache__").touch()
    assert [new_process(), new_process()] == [False, True]


def test_where_nothing_can_be_written_each_process_compiles(new_process, tmp_path):
    (tmp_path / "__pycache__").touch()
    (tmp_path / "home").touch()
    assert [new_process(), new_process()] == [False, False]
