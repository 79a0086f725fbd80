"""--save, --report, predict and evaluate, from files to files."""

import json
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from graphfill import write
from graphfill.datasets import planted_graph

FILES = "edges.csv --nodes nodes.csv"
GROWN = "more_edges.csv --nodes more_nodes.csv"
NEURAL = pytest.mark.skipif(find_spec("torch") is None, reason="PyTorch is not installed")


def text(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False).set_index("id")


@pytest.fixture
def grown(labels):
    """The files in another order, with three new nodes beside each group: unseen values, blank, no row."""
    edges, nodes = (
        pd.read_csv(name, dtype=str, keep_default_na=False) for name in ("edges.csv", "nodes.csv")
    )
    links = [
        {"From": f"{kind}{group}", "To": f"{node:03}"}
        for group in range(2)
        for kind in ("unseen", "blank", "absent")
        for node in np.flatnonzero(labels == group)[:8]
    ]
    rows = [{"id": f"unseen{x}", "cluster": "c", "tags": "q", "pay": f"${33 + 30 * x},000"} for x in range(2)]
    rows += [{"id": f"blank{x}"} for x in range(2)]
    pd.concat([edges, pd.DataFrame(links)])[::-1].to_csv("more_edges.csv", index=False)
    pd.concat([nodes, pd.DataFrame(rows)]).iloc[::-1, ::-1].to_csv("more_nodes.csv", index=False)


@pytest.mark.parametrize("method", ["auto", pytest.param("amgc --epochs 5", marks=NEURAL)])
def test_new_nodes_join_their_neighbours_cluster(run, labels, grown, method):
    run(f"cluster {FILES} -k 2 --method {method} -o fit.csv --save model.gf")
    run(f"predict model.gf {FILES} -o same.csv")
    assert Path("same.csv").read_bytes() == Path("fit.csv").read_bytes()
    assert "2 of the values of 'cluster' are new" in run(f"predict model.gf {GROWN} -o new.csv").err
    fit, new = text("fit.csv"), text("new.csv")
    assert (new["cluster"][fit.index] == fit["cluster"]).mean() > 0.97
    for group in range(2):
        added = new.loc[[f"{kind}{group}" for kind in ("unseen", "blank", "absent")]]
        assert set(added["cluster"]) == {fit["cluster"][f"{np.argmax(labels == group):03}"]}
        assert added["evidence"].tolist() == ["attributes", "neighbours", "neighbours"]


@pytest.mark.parametrize("method", ["auto", "diffusion", pytest.param("saga --epochs 30", marks=NEURAL)])
def test_new_nodes_are_filled_and_keep_their_own_values(run, grown, method):
    run(f"impute {FILES} --method {method} -o fit.csv --trust fit_trust.csv --save model.gf")
    run(f"predict model.gf {FILES} -o same.csv --trust same_trust.csv")
    for name in ("", "_trust"):
        assert Path(f"same{name}.csv").read_bytes() == Path(f"fit{name}.csv").read_bytes()
    run(f"predict model.gf {GROWN} -o new.csv")
    new = text("new.csv")
    assert new.loc["unseen1", ["cluster", "tags", "pay"]].tolist() == ["c", "q", "$63,000"]
    assert new.loc[["blank0", "absent0", "blank1", "absent1"], "cluster"].tolist() == list("aabb")
    assert (new.drop(columns="about") != "").all(axis=None)


def test_a_matrix_model_writes_arrays(run):
    write(planted_graph(60, 2, n_columns=3, signal=2).graph, "graph.npz")
    run("impute graph.npz -o fit.npy --save model.gf")
    run("predict model.gf graph.npz -o same.npy")
    np.testing.assert_array_equal(np.load("same.npy"), np.load("fit.npy"))


def test_predict_reads_as_the_fit_did(run):
    edges = pd.read_csv("edges.csv", dtype=str)
    edges.assign(calls=1 + np.arange(len(edges)) % 9).to_csv("edges.csv", index=False)
    fit = run(f"impute {FILES} --weight calls --method neighbours --save model.gf").out
    again = run(f"predict model.gf {FILES}")
    assert again.out == fit
    assert "--weight=calls" in again.err
    assert (
        run(f"predict model.gf {FILES} --no-saved-flags").out
        == run(f"predict model.gf {FILES} --weight none").out
        != fit
    )


def test_default_models_need_no_torch(run):
    run(f"cluster {FILES} -k 2 --save clusters.gf")
    run(f"impute {FILES} --save fills.gf")
    script = (
        "import sys, graphfill as gf; graph = gf.read('edges.csv', nodes='nodes.csv');"
        "gf.load('clusters.gf').predict(graph); gf.load('fills.gf').transform(graph);"
        "import graphfill.report, graphfill.evaluation.holdout; assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_predict_refuses_what_it_cannot_use(run):
    run(f"cluster {FILES} -k 2 --save model.gf")
    before = Path("model.gf").read_bytes()
    Path("cut.gf").write_bytes(before[:-40])
    Path("model.csv").write_bytes(before)
    for line, message in {
        f"cut.gf {FILES}": "damaged",
        f"edges.csv {FILES}": "not a graphfill model",
        "model.gf edges.csv": "--nodes",
        f"model.gf {FILES} --top-k 2": "clustering model",
        f"model.csv {FILES} -o model.csv": "already reads",
    }.items():
        assert message in run(f"predict {line}", 2).err
    assert Path("model.csv").read_bytes() == before


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--save nodes.csv", "already reads"),
        ("-o out.csv --save out.csv", "already reads"),
        ("--report a.html --save a.html", "already reads"),
        ("--report nowhere/a.html", "does not exist"),
        ("--report a.pdf", ".html or .json"),
    ],
)
@pytest.mark.parametrize("command", ["cluster", "impute"])
def test_bad_paths_stop_the_run_before_any_work(run, command, flags, message):
    printed = run(f"{command} {FILES} {flags}", 2).err
    assert message in printed
    assert "rows read" not in printed


@pytest.mark.parametrize("command", ["cluster -k 2", "impute"])
def test_reports_record_their_command(run, command):
    line = f"{command} {FILES} --seed 7 -o out.csv --report report.html --report report.json"
    run(line)
    content = json.loads(Path("report.json").read_text(encoding="utf-8"))
    assert (content["run"]["command"], content["run"]["seed"]) == (f"graphfill {line}", 7)
    assert content["findings"]["headline"] in Path("report.html").read_text(encoding="utf-8")


def test_evaluate_prints_both_tasks(run):
    table = run(f"evaluate {FILES} --labels cluster --method auto --method mean,kmeans --repeats 2").out
    rows = {line.split()[0]: line.split()[1:] for line in table.splitlines() if line}
    assert (rows["Clustering"], rows["Imputation"]) == (["auto", "kmeans"], ["auto", "mean"])
    assert rows["ACC"][:3] == ["1.000", "±", "0.000"]
    assert {"pay", "score", "tags", "since"} <= rows.keys()
    assert "cluster" not in rows


def test_evaluate_as_json(run):
    content = json.loads(run(f"evaluate {FILES} --method mean --by cells --hide 0.5 --repeats 1 --json").out)
    assert (content["settings"]["by"], content["settings"]["hide"]) == ("cells", 0.5)
    assert [row["mean"] for row in content["summary"]] == [row["value"] for row in content["scores"]]
    assert "--labels" in run(f"evaluate {FILES} --labels nothing", 2).err
