import io
import sys

import pytest

from graphfill.utils import memory, progress


@pytest.mark.parametrize(
    ("membership", "folder", "files"),
    [
        ("0::/jobs/one", "jobs", ("memory.max", "memory.current", "inactive_file")),
        (
            "5:cpu:/\n4:memory:/not/mounted",
            "memory",
            ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
        ),
    ],
)
def test_a_container_limit_counts(tmp_path, monkeypatch, membership, folder, files):
    monkeypatch.setattr(memory, "CGROUP_MEMBERSHIP", tmp_path / "cgroup")
    monkeypatch.setattr(memory, "CGROUP_ROOT", tmp_path)
    memory.CGROUP_MEMBERSHIP.write_text(membership)
    group = tmp_path / folder
    group.mkdir()
    (group / files[0]).write_text("5000\n")
    (group / files[1]).write_text("3000\n")
    (group / "memory.stat").write_text(f"anon 2300\n{files[2]} 700\n")
    assert memory.available_memory() == 2700
    (group / files[0]).write_text("max\n")
    assert memory.available_memory() > 10**6


def test_a_log_gets_lines_only_from_a_long_run(monkeypatch, capsys):
    now = [0]
    monkeypatch.setattr(progress, "monotonic", lambda: now[0])
    with progress.progress("Diffusing", 4) as advance:
        for now[0] in (1, 2, 40, 41):
            advance()
    assert capsys.readouterr().err == "Diffusing: 3 of 4\n"


def test_bars_nest_on_a_terminal(monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    terminal = Terminal()
    monkeypatch.setattr(sys, "stderr", terminal)
    monkeypatch.setenv("TERM", "xterm")
    with progress.progress("Outer", 2), progress.progress("Inner [/]", 2) as advance:
        advance()
    assert "Outer" in terminal.getvalue()
    assert "Inner [/]" in terminal.getvalue()
