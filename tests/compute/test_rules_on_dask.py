"""A partitioned table has the rules of the same table on one machine."""

import numpy as np
import pandas as pd
import pytest

import graphfill as gf
from graphfill.graph.rules import find_rules

pytestmark = pytest.mark.distributed


@pytest.mark.parametrize("typed", [False, True])
def test_rules_are_checked_in_every_partition(inline_client, save, tmp_path, monkeypatch, typed):
    monkeypatch.setattr("graphfill.rules.finding.search.RULE_SAMPLE_ROWS", 100)
    a, b, town = np.random.default_rng(0).integers(10, 30, (3, 400))
    columns = {"a": a, "b": b, "sum": a + b, "nearly": a - b + (np.arange(400) == 397)}
    nodes = pd.DataFrame({"id": range(400), **columns, "town": [f"t{x}" for x in town], "odd": town % 2})
    edges = pd.DataFrame({"shop": np.arange(400) % 50, "sale": range(400)})
    tables = {"shop": pd.DataFrame({"id": range(50)}), "sale": nodes} if typed else {"sale": nodes}
    if not typed:
        edges.columns = ["source", "target"]
    folders = {name: save(tmp_path / name, table) for name, table in tables.items()}
    paths = save(tmp_path / "edges", edges), folders if typed else folders["sale"]
    found = list(map(str, find_rules(gf.read_partitioned(*paths, client=inline_client))))
    assert found == list(map(str, find_rules(gf.read(*paths))))
    assert [x.replace("sale.", "") for x in found if "never" not in x] == [
        "a + b = sum",
        "town determines odd",
    ]
