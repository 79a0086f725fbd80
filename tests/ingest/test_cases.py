"""Each case of GRAPHFILL_CASES that is about reading gives the counts and kinds in its case.json."""

import json
import os
import re
from pathlib import Path

import pytest

from graphfill import read
from graphfill.cli import main


def reading_cases():
    folder = os.environ.get("GRAPHFILL_CASES")
    files = sorted(Path(folder).glob("*/case.json")) if folder else []
    return [file.parent.name for file in files if json.loads(file.read_bytes())["args"][0] == "inspect"]


@pytest.mark.parametrize("name", reading_cases() or ["none"])
def test_case(cases_folder, name, monkeypatch, capsys):
    monkeypatch.chdir(cases_folder / name)
    case = json.loads(Path("case.json").read_bytes())
    with pytest.raises(SystemExit) as end:
        main(case["args"])
    printed = capsys.readouterr()
    if end.value.code == 2 and "a refusal naming" in case["expected"]:
        assert re.findall(r"[A-Z]{3,}", case["expected"])[0] in printed.err
        return
    assert end.value.code == 0, printed.err
    account, keys = json.loads(printed.out), case.keys() - {"args", "expected"}
    assert keys
    assert {key: account[key] for key in keys} == {key: case[key] for key in keys}


def test_row_numbers_beside_the_id(cases_folder):
    graph = read(cases_folder / "row-number-id/e.csv", cases_folder / "row-number-id/n.csv")
    assert (graph.ids.name, graph.n_nodes, (~graph.has_attributes).sum()) == ("member", 44, 18)


def test_a_weight_by_another_name(cases_folder):
    path = cases_folder / "weight-by-another-name/links.txt"
    found, told = read(path).adjacency, read(path, weight="combined_score").adjacency
    assert ((found != told).nnz, found.max() > 1) == (0, True)
