"""A run finishes though nobody reads its messages."""

import os
import subprocess
import sys
from pathlib import Path

COMMAND = [sys.executable, "-m", "graphfill", "impute", "edges.csv", "--method", "mean"]


def with_closed_pipe(*arguments):
    """The exit status when stderr is a pipe whose reader has gone."""
    reader, writer = os.pipe()
    os.close(reader)
    buffered = os.environ | {"PYTHONUNBUFFERED": ""}
    with os.fdopen(writer) as pipe:
        return subprocess.run([*COMMAND, *arguments], stderr=pipe, env=buffered).returncode


def test_the_result_is_written_after_the_reader_has_gone():
    assert with_closed_pipe("--nodes", "nodes.csv", "-o", "out.csv") == 0
    assert len(Path("out.csv").read_text().splitlines()) == 91


def test_bad_input_still_exits_with_2():
    assert with_closed_pipe("--nodes", "absent.csv") == 2


def test_without_stderr_no_message_joins_the_result(run, monkeypatch):
    line = "impute edges.csv --nodes nodes.csv --method mean"
    expected = run(line).out
    monkeypatch.setattr(sys, "stderr", None)
    assert run(line).out == expected
