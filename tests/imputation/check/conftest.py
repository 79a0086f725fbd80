from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

from graphfill import Imputer


class Filled(NamedTuple):
    """A column's row of the verdicts, and its rows of `cells()` with the `true` value of each."""

    verdict: pd.Series
    cells: pd.DataFrame

    @property
    def written(self):
        return self.cells[self.cells["value"].notna()]

    @property
    def share_written(self):
        return len(self.written) / len(self.cells)

    @property
    def errors(self):
        return (self.written["value"] - self.written["true"]).to_numpy(float)

    @property
    def true_r2(self):
        return 1 - np.mean(self.errors**2) / self.written["true"].to_numpy(float).var()

    @property
    def true_accuracy(self):
        return np.mean(self.written["value"] == self.written["true"])

    @property
    def true_coverage(self):
        written = self.written
        return np.mean((written["low"] <= written["true"]) & (written["true"] <= written["high"]))


@pytest.fixture(scope="session")
def fill():
    """Fill a graph in which one column has gaps. `truth` is that column's true values, indexed by key."""

    def run(graph, truth, **options):
        imputer = Imputer(n_jobs=1, **options).fit(graph)
        cells = imputer.fill(graph).cells()
        cells = cells[cells["column"] == truth.name]
        (name,) = (name for name in imputer.verdicts_.index if name.split(".")[-1] == truth.name)
        return Filled(
            verdict=imputer.verdicts_.loc[name], cells=cells.assign(true=truth.loc[cells["key"]].to_numpy())
        )

    return run
