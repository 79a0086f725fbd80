import os
import runpy
import shlex
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from scipy import sparse

from graphfill import Graph
from graphfill.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


def _folder(variable):
    if not os.environ.get(variable):
        pytest.skip(f"{variable} does not name a folder of real data")
    return Path(os.environ[variable]).resolve()


@pytest.fixture(scope="session")
def data_folder():
    return _folder("GRAPHFILL_DATA")


@pytest.fixture(scope="session")
def files_folder():
    return _folder("GRAPHFILL_FILES")


@pytest.fixture(scope="session")
def tables_folder():
    return _folder("GRAPHFILL_TABLES")


@pytest.fixture(scope="session")
def cases_folder():
    return _folder("GRAPHFILL_CASES")


@pytest.fixture(scope="session")
def real_graph(data_folder):
    """Load a benchmark graph, with nothing hidden, and its labels."""

    def load(name):
        with np.load(data_folder / f"{name}.npz") as file:
            adjacency, attributes = (
                sparse.csr_array(
                    tuple(file[f"{part}_{key}"] for key in ("data", "indices", "indptr")),
                    shape=tuple(file[f"{part}_shape"]),
                )
                for part in ("adj", "attr")
            )
            return Graph(adjacency, attributes, np.ones(adjacency.shape[0], bool)), file["labels"]

    return load


@pytest.fixture
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run(capsys):
    """Run a command line, check its exit status, and give what it printed."""

    def run(line, status=0):
        with pytest.raises(SystemExit) as end:
            main(shlex.split(line))
        printed = capsys.readouterr()
        assert end.value.code == status, printed.err
        return printed

    return run


@pytest.fixture
def shop(in_scratch_folder):
    """Write shop.sqlite, and give its rows without the gaps."""
    return runpy.run_path(Path(__file__).parents[1] / "examples/make_shop.py")["make_shop"]()


@pytest.fixture(scope="session")
def corpus_folder():
    return _folder("GRAPHFILL_CORPUS")
