import json

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import sparse

import graphfill as gf
from graphfill import report as reports
from graphfill.datasets import planted_graph
from graphfill.report import Report, points


def titles(report):
    return {check["title"]: check["level"] for check in report.findings["checks"]}


@pytest.fixture
def no_tsne(monkeypatch):
    """Keep the sampling, but place the points at random."""

    def project(values, *, limit, seed):
        rng = np.random.default_rng(seed)
        rows = np.sort(rng.choice(len(values), min(limit, len(values)), replace=False))
        return rows, rng.random((len(rows), 2))

    monkeypatch.setattr(points, "project", project)


def test_cards_and_links_match_the_graph(clustering, table, markup):
    members = np.eye(3)[clustering.model.labels_]
    ends = members.T @ table.adjacency.toarray() @ members
    links, cards = clustering.results["links"], clustering.results["clusters"]
    np.testing.assert_allclose(links["shares"], ends / ends.sum(axis=1, keepdims=True), rtol=1e-6)
    assert np.triu(links["edges"]).sum() == table.n_edges
    assert links["inside"] == pytest.approx(np.trace(ends) / ends.sum())
    frame = table.table.set_index("id")
    for card in cards:
        own = frame[clustering.model.labels_ == card["cluster"]]
        assert (card["size"], card["observed_share"]) == pytest.approx((len(own), own[markup].notna().mean()))
        for member in card["members"]:
            assert member["name"] == own["name"].fillna("")[member["id"]]
        assert f"{markup}: $\\a$" in card["description"]
    assert clustering.findings["headline"] == "3 clusters among 150 nodes"
    assert clustering.findings["level"] == "good"
    assert [entry["k"] for entry in clustering.results["scores"]] == sorted(clustering.model.scores_)


def test_the_map_keeps_clusters_together(clustering):
    found = clustering.map["points"]
    places, groups = np.column_stack([found["x"], found["y"]]), np.array(found["group"])
    nearest = np.linalg.norm(places[:, None] - places, axis=2).argsort(axis=1)[:, 1]
    assert np.mean(groups[nearest] == groups) > 0.95
    assert found["has_attributes"] == clustering.graph.has_attributes.tolist()


def test_columns_match_the_verdicts(imputation):
    columns = imputation.results["columns"]
    assert [x["score"] for x in columns] == pytest.approx(imputation.model.verdicts_["score"].tolist())
    assert [x["gaps"] for x in columns] == [50] * 4
    assert imputation.findings["headline"] == "200 gaps filled in 4 columns"


@pytest.mark.parametrize("task", ["clustering", "imputation"])
def test_json_is_strict_and_equals_the_content(task, request, tmp_path):
    report = request.getfixturevalue(task)
    report.save(tmp_path / "report.JSON")
    text = (tmp_path / "report.JSON").read_text(encoding="utf-8")
    assert json.loads(text, parse_constant=pytest.fail) == report.to_dict()
    assert report.run["seed"] == 0
    assert report.run["versions"]["graphfill"] == gf.__version__


def test_the_same_fit_gives_the_same_page(clustering):
    again = Report(clustering.model, clustering.graph, command=clustering.command)
    assert again.to_html() == clustering.to_html()
    assert "<script" not in again._repr_html_()


def test_noise_is_not_trusted():
    graph = planted_graph(400, 3, inside=0, n_columns=2, signal=0).graph
    for model in (gf.Clusterer(n_clusters=3), gf.Imputer(), gf.NeighbourMean()):
        assert Report(model.fit(graph), graph).findings["verdict"].startswith("No.")


def test_tiny_clusters_are_not_called_clear():
    graph = planted_graph(40, 8, degree=8, inside=1, missing=0).graph
    report = Report(gf.Clusterer(n_clusters=8).fit(graph), graph)
    assert titles(report)["Tiny clusters"] == report.findings["level"] == "fair"


def test_gaps_that_are_not_random_are_pointed_out():
    graph = planted_graph(300, 2, missing=0, n_columns=2, signal=3).graph
    graph = graph.hide(graph.degrees > np.median(graph.degrees))
    assert titles(Report(gf.Diffusion().fit(graph), graph))["The gaps are not random"] == "fair"


def test_a_method_without_a_check_is_given_one(table, no_tsne):
    good, plain = (Report(model.fit(table), table) for model in (gf.NeighbourMean(), gf.ColumnMean()))
    assert [x["verdict"] for x in good.results["columns"]][:3] == ["good"] * 3
    assert {x["verdict"] for x in plain.results["columns"]} == {"none"}
    assert "states no probabilities" in good.to_html()


def test_the_neural_methods_have_reports(table, no_tsne):
    pytest.importorskip("torch")
    small = {"epochs": 3, "hidden_size": 16, "embedding_size": 8}
    amgc, saga = (Report(x.fit(table), table) for x in (gf.AMGC(n_clusters=3, **small), gf.SAGA(**small)))
    assert all(0.5 < card["stability"] <= 1 for card in amgc.results["clusters"])
    assert "not calibrated" in amgc.to_html()
    assert "Not converged" in saga.to_html()


@pytest.mark.parametrize(
    "graph",
    [
        gf.Graph([[0]], [[1.0]]),
        gf.Graph([[0, 1], [1, 0]], [[1.5], [np.nan]]),
        gf.Graph(np.ones((12, 12))),
        gf.Graph(np.zeros((12, 12)), np.ones((12, 2))),
        gf.Graph(np.eye(12, k=1), np.full((12, 2), np.nan)),
        gf.Graph(np.eye(30, k=1), sparse.eye_array(30, 40), np.arange(30) % 3 > 0),
    ],
    ids=["one node", "two nodes", "no attributes", "no edges", "nothing known", "words"],
)
def test_awkward_graphs_have_reports(graph):
    for model in (
        gf.Clusterer(),
        gf.Clusterer(n_clusters=min(2, graph.n_nodes)),
        gf.Imputer(),
        gf.ColumnMean(),
    ):
        report = Report(model.fit(graph), graph)
        assert report.findings["headline"] in report.to_html()
        assert len(report.map["points"]["id"]) == graph.n_nodes


def test_another_graph_is_refused(clustering):
    with pytest.raises(gf.InputError, match="fitted to"):
        Report(clustering.model, planted_graph(150, 3).graph)


def test_ignored_columns_and_folders_stay_out(tmp_path, no_tsne):
    folder = tmp_path / "private"
    folder.mkdir()
    (folder / "edges.csv").write_text("source,target\na,b\nb,c\n")
    (folder / "nodes.csv").write_text("id,name,age\na,private 1,30\nb,private 2,31\nc,private 3,\n")
    graph = gf.read(folder / "edges.csv", nodes=folder / "nodes.csv", ignore=["name"])
    assert "private" not in Report(gf.Clusterer().fit(graph), graph).to_html()


def test_a_million_nodes_and_a_thousand_clusters_stay_under_ten_megabytes(no_tsne):
    n_nodes, n_clusters, worst = 1_000_000, 1000, "<" * 80
    ids = pd.Series(np.arange(n_nodes)).astype("string[pyarrow]") + worst
    graph = gf.Graph(sparse.eye_array(n_nodes, k=1), np.ones((n_nodes, 1)), ids=ids, column_names=[worst])
    model = gf.Clusterer(n_clusters=2).fit(planted_graph(60, 2, n_columns=1).graph)
    model.n_clusters_, model.labels_ = n_clusters, np.arange(n_nodes) % n_clusters
    model.embedding_ = model.probabilities_ = np.ones((n_nodes, 1), np.float32)
    mark = {"name": worst, "inside": 1.0, "outside": 0.5, "effect": 1.0}
    profile = {"size": 1000, "observed_share": 1.0, "stability": 0.5, "members": ids[:5].tolist()}
    model.profiles_ = [profile | {"cluster": x, "attributes": [mark] * 6} for x in range(n_clusters)]
    assert 1_000_000 < len(Report(model, graph).to_html().encode()) < 10_000_000


def test_the_plots_are_functions(clustering, imputation):
    def drawn(plot, *arguments):
        return plot(*arguments, ax=Figure().add_subplot())

    assert sum(len(x.get_offsets()) for x in drawn(reports.plot_map, clustering).collections) == 150
    shares = drawn(reports.plot_links, clustering).collections[0].get_array()
    np.testing.assert_allclose(shares, clustering.results["links"]["shares"])
    assert dict(drawn(reports.plot_scores, clustering).lines[0].get_xydata()) == pytest.approx(
        clustering.model.scores_
    )
    name = imputation.model.verdicts_.index[1]
    held_out = imputation.model.held_out_.set_index("column").loc[name, ["actual", "predicted"]]
    np.testing.assert_allclose(
        drawn(reports.plot_held_out, imputation, name).lines[1].get_xydata(),
        held_out.astype(float),
        rtol=1e-5,
    )
    assert drawn(reports.plot_calibration, imputation).lines[-1].get_ydata() == pytest.approx(
        imputation.model.verdicts_["coverage"].dropna().tolist()
    )
    with pytest.raises(gf.InputError, match="no links"):
        reports.plot_links(imputation)
