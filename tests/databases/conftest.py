import runpy
import shlex
from pathlib import Path

import pytest

from graphfill.cli import main

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def shop():
    """Write shop.sqlite, and give its rows without the gaps."""
    return runpy.run_path(ROOT / "examples/make_shop.py")["make_shop"]()


@pytest.fixture
def run(capsys):
    def run(line, status=0):
        with pytest.raises(SystemExit) as end:
            main(shlex.split(line))
        printed = capsys.readouterr()
        assert end.value.code == status, printed.err
        return printed

    return run
