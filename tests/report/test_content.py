import base64
import json
import re
from copy import copy

import numpy as np
import pandas as pd
import pytest
from markupsafe import escape
from matplotlib.figure import Figure
from scipy import sparse

import graphfill as gf
from graphfill import report as reports
from graphfill.datasets import planted_graph
from graphfill.report import Report
from graphfill.report.fills.distributions import level_bins, number_bins


def titles(report):
    return {check["title"]: check["level"] for check in report.findings["checks"]}


def test_cards_and_links_match_the_graph(clustering, table, markup):
    members = np.eye(3)[clustering.model.labels_]
    ends = members.T @ table.adjacency.toarray() @ members
    links = clustering.results["links"]
    cards = clustering.results["clusters"]
    np.testing.assert_allclose(links["shares"], ends / ends.sum(axis=1, keepdims=True), rtol=1e-6)
    assert np.triu(links["edges"]).sum() == table.n_edges
    assert links["inside"] == pytest.approx(np.trace(ends) / ends.sum())
    frame = table.table.set_index("id")
    for card in cards:
        own = frame[clustering.model.labels_ == card["cluster"]]
        assert (card["size"], card["observed_share"]) == pytest.approx((len(own), own[markup].notna().mean()))
        for member in card["members"]:
            assert member["name"] == own["name"].fillna("")[member["id"]]
        assert any(x["label"] == markup and x["level"].startswith("$\\a$") for x in card["attributes"])
    assert clustering.findings["headline"] == "3 clusters among 150 nodes"
    assert clustering.findings["level"] == "good"
    assert [entry["k"] for entry in clustering.results["scores"]] == sorted(clustering.model.scores_)


def test_the_map_keeps_clusters_together(clustering):
    found = clustering.map["points"]
    places = np.column_stack([found["x"], found["y"]])
    groups = np.array(found["group"])
    nearest = np.linalg.norm(places[:, None] - places, axis=2).argsort(axis=1)[:, 1]
    assert np.mean(groups[nearest] == groups) > 0.95
    assert found["has_attributes"] == clustering.graph.has_attributes.tolist()


def test_columns_match_the_verdicts(imputation):
    columns = {column["name"]: column for column in imputation.results["columns"]}
    for name, score in imputation.model.verdicts_["score"].items():
        assert columns[name]["score"] == pytest.approx(score)
        assert columns[name]["gaps"] == 50
    assert columns["name"]["blank"] == 50
    n_filled = 250 - imputation.model.transform(imputation.graph).isna().sum().sum()
    assert imputation.findings["headline"] == f"{n_filled} gaps filled in 4 columns"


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


def test_degrees_are_compared_within_a_type(given):
    orders = pd.DataFrame(
        {"order_id": np.arange(600), "buyer_id": np.arange(600) // 10, "total": np.arange(600.0)}
    )
    buyers = pd.DataFrame(
        {"buyer_id": np.arange(60), "age": np.where(np.arange(60) % 2, np.arange(60.5, 120), None)}
    )
    graph = gf.Graph.from_tables({"orders": orders, "buyers": buyers.astype({"age": float})})
    labels = np.arange(graph.n_nodes)[:, None] % 2
    assert "The gaps are not random" not in titles(Report(given(graph, labels, 0), graph))


def test_the_tables_of_a_folder_are_named_without_it(shop, tmp_path, no_tsne):
    folder = tmp_path / "private" / "shop"
    folder.mkdir(parents=True)
    for name, table in shop.table.items():
        table.to_csv(folder / f"{name}.csv", index=False)
    graph = gf.read(folder)
    report = Report(gf.Clusterer(n_clusters=3).fit(graph), graph)
    assert report.load["files"] == ["shop"]
    assert "private" not in json.dumps(report.to_dict())


def test_a_method_without_a_check_is_given_one(table, no_tsne):
    good = Report(gf.NeighbourMean().fit(table), table)
    plain = Report(gf.ColumnMean().fit(table), table)
    assert [column["verdict"] for column in good.results["columns"]][:3] == ["good"] * 3
    assert {column["verdict"] for column in plain.results["columns"] if column["filled"]} == {"none"}
    assert plain.results["columns"][-1]["why_blank"] == [
        {"reason": "this method does not fill it", "count": 50}
    ]
    assert "states no probabilities" in good.to_html()


@pytest.mark.parametrize("settings", [{}, {"min_confidence": 0.9}])
def test_a_wide_matrix_is_one_block_whose_blanks_are_counted(settings):
    graph, groups = planted_graph(200, 2, missing=0)
    words = np.random.default_rng(0).random((200, 60)) < np.where(
        groups[:, None] == np.arange(60) % 2, 0.5, 0.03
    )
    graph = gf.Graph(graph.adjacency, words.astype(float), np.arange(200) % 4 > 0)
    model = gf.Imputer(**settings).fit(graph)
    report = Report(model, graph)
    (block,) = report.results["columns"]
    assert block["gaps"] == 50 * 60
    assert block["blank"] == np.isnan(model.transform(graph)).sum()
    assert block["name"] in report.to_html()


def test_a_loaded_model_has_a_report_without_its_cases(members, tmp_path):
    members.model.save(tmp_path / "model.gf")
    report = Report(gf.load(tmp_path / "model.gf"), members.graph)
    assert report.findings["headline"] == members.findings["headline"]
    assert not any(column["by_fill"] or column["cells"] for column in report.results["columns"])
    assert "Main reasons" in report.to_html()


def test_the_neural_methods_have_reports(table, no_tsne):
    pytest.importorskip("torch")
    small = {"epochs": 3, "hidden_size": 16, "embedding_size": 8}
    amgc = Report(gf.AMGC(n_clusters=3, **small).fit(table), table)
    saga = Report(gf.SAGA(**small).fit(table), table)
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
        page = report.to_html()
        assert report.findings["headline"] in page
        assert not re.search(r"(?<![\d,.])1 (isolated |smaller )?(node|edge|row|cluster|gap|column)s", page)
        assert len(report.map["points"]["id"]) == graph.n_nodes


def test_another_graph_is_refused(clustering):
    with pytest.raises(gf.InputError, match="fitted to"):
        Report(clustering.model, planted_graph(150, 3).graph)


def test_ignored_names_folders_and_passwords_stay_out(tmp_path, no_tsne):
    folder = tmp_path / "private"
    folder.mkdir()
    (folder / "edges.csv").write_text("source,target\n" + "".join(f"n{x},n{x + 1}\n" for x in range(59)))
    rows = "".join(f"n{x},private {'ab'[x % 2]}name of n{x},{30 + x}\n" for x in range(60))
    (folder / "nodes.csv").write_text(f"id,name,age\n{rows}")
    graph = gf.read(folder / "edges.csv", nodes=folder / "nodes.csv", ignore=["name"])
    command = (
        "run 'postgresql://ann:private @word@localhost/shop' postgresql://localhost/shop?password=private"
    )
    report = Report(gf.Clusterer().fit(graph), graph, command=command)
    assert "private" not in report.to_html() + json.dumps(report.to_dict())
    assert report.run["command"] == "run 'postgresql://ann@localhost/shop' postgresql://localhost/shop"


def test_a_page_of_long_random_text_and_many_clusters_stays_under_ten_megabytes(given, no_tsne):
    rng = np.random.default_rng(0)
    rows = np.arange(24_000)
    ids = [base64.b85encode(rng.bytes(236)).decode() for _ in rows]
    graph = gf.Graph(sparse.eye_array(len(rows), k=1), rng.normal(size=(len(rows), 80)), ids=ids)
    report = Report(given(graph, np.column_stack([rows // 200, rows // 4]), 0), graph)
    assert 5_000_000 < len(report.to_html().encode()) < 10_000_000
    assert len(report.results["clusters"]) == 120
    assert report.results["clusters_left_out"] == 6000 - len(report.results["other_clusters"]) > 0


def test_a_clear_yes_needs_confidence_and_no_large_cluster_with_clear_parts(given):
    graph, groups = planted_graph(400, 4, degree=12, inside=0.95, missing=0)
    assert Report(given(graph, groups[:, None], 0), graph).findings["level"] == "good"
    assert Report(given(graph, groups[:, None], 0, confidence=0.7), graph).findings["level"] == "fair"
    lumped = given(graph, np.column_stack([groups == 3, groups]).astype(int), 0)
    asked = given(graph, lumped.levels_[:, :1], 0).set_params(n_clusters=2)
    for report in (Report(lumped, graph), Report(asked, graph)):
        assert titles(report)["One cluster hides several"] == report.findings["level"] == "fair"


def test_a_relation_without_weight_is_not_held_against_the_clusters(given):
    rows = np.arange(100)
    edges = {
        "source": [*rows, *rows],
        "target": [*(rows // 50 * 50 + (rows + 1) % 50), *(rows * 7 + 50) % 100],
        "relation": ["friend"] * 100 + ["spam"] * 100,
    }
    graph = gf.Graph.from_frames(pd.DataFrame(edges), pd.DataFrame({"id": rows}))
    model = given(graph, rows[:, None] // 50, 0)
    model.relation_weights_ = {"friend": 1.0, "spam": 0.0}
    report = Report(model, graph)
    assert (report.results["links"]["inside"], report.findings["level"]) == (1, "good")
    assert "It does not use spam." in str(report)


def test_one_type_and_added_nodes_have_reports(shop, given, no_tsne):
    labels = np.full((shop.n_nodes, 1), -1)
    labels[shop.node_types == "buyers", 0] = np.arange(22) // 6 % 3
    report = Report(given(shop, labels, 0), shop)
    assert "3 clusters among 22 rows" in report.to_html()
    assert set(report.map["points"]["type"]) == {"buyers"}
    lumped = Report(given(shop, np.hstack([labels // 2, labels]), 0), shop)
    assert titles(lumped)["One cluster hides several"] == "fair"
    table = pd.DataFrame({"street": np.repeat(["Elm", "Oak"], 30), "price": [np.nan, *np.arange(59) + 0.5]})
    graph = gf.Graph.from_table(table, link_by=["street"])
    for model, headline in ((gf.Clusterer(n_clusters=2), "among 60 nodes"), (gf.Imputer(), "1 gap filled")):
        report = Report(model.fit(graph), graph)
        assert headline in report.to_html()
        assert len(report.map["points"]["id"]) == 60


def test_fills_are_counted_and_binned_per_type(shop, markup):
    report = Report(gf.Imputer().fit(shop), shop)
    assert report.findings["headline"] == "72 gaps filled in 2 columns"
    assert report.findings["basis"].startswith("Left blank: 4 of 76 gaps.")
    columns = {column["name"]: column for column in report.results["columns"]}
    bins = columns["orders.shop_id"]["distribution"]
    assert {x["label"]: (x["known"], x["filled"]) for x in bins} == dict.fromkeys(
        ["North", "South", markup], pytest.approx((1 / 3, 1 / 3))
    )
    assert columns["orders.total"]["importances"]
    assert "Tables and keys" in report.to_html()


def test_gaps_that_stay_blank_are_not_called_filled(shop):
    only = Report(gf.Imputer(columns=["total"]).fit(shop), shop)
    assert only.findings["headline"] == "36 gaps filled in 1 column"
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"coin": rng.choice(["heads", "tails", None], 300), "x": rng.random(300)})
    graph = gf.Graph.from_table(table)
    findings = Report(gf.Imputer(min_confidence=0.95).fit(graph), graph).findings
    assert findings["headline"] == "No gaps filled"
    assert f"{table.coin.isna().sum()} gaps" in findings["basis"]


def test_rules_are_listed():
    rng = np.random.default_rng(0)
    net, tax = rng.integers(100, 900, (2, 200))
    table = pd.DataFrame(
        {"net": net, "tax": tax, "gross": np.where(rng.random(200) < 0.2, np.nan, net + tax)}
    )
    graph = gf.Graph.from_table(table)
    model = gf.Imputer().fit(graph)
    assert model.rules_
    assert all(f"<li>{escape(rule)}</li>" in Report(model, graph).to_html() for rule in model.rules_[:1])


def test_bins_suit_the_scale_and_years_have_no_separator():
    def labels(known, logarithmic=False):
        bins = number_bins(known, known[::2], logarithmic=logarithmic)
        assert [sum(getattr(x, part) for x in bins) for part in ("known", "filled")] == pytest.approx([1, 1])
        return [x.label for x in bins]

    assert labels(np.arange(1950.0, 2020))[:2] == ["under 1960", "1960 to under 1970"]
    assert labels(np.geomspace(3, 3e6, 200), True)[1:3] == ["10 to under 100", "100 to under 1000"]
    assert labels(np.arange(60.0) // 4, True)[:4] == ["under 1", "1", "2", "3 to 4"]
    assert labels(np.array([1.0, 2, 2, 5])) == ["1", "2", "5"]
    assert re.fullmatch(
        r"before \d{4}", labels(np.arange("2001", "2019", dtype="datetime64[D]").astype("M8[s]"))[0]
    )
    shares = np.arange(12, 0, -1) / 78
    assert vars(level_bins(list("abcdefghijkl"), shares, shares, exclusive=True)[-1]) == pytest.approx(
        {"label": "4 others", "known": 10 / 78, "filled": 10 / 78}
    )


def drawn(plot, *arguments):
    return plot(*arguments, ax=Figure().add_subplot())


def test_the_plots_of_a_clustering_are_functions(clustering, table):
    assert sum(len(dots.get_offsets()) for dots in drawn(reports.plot_map, clustering).collections) == 150
    shares = drawn(reports.plot_links, clustering).collections[0].get_array()
    np.testing.assert_allclose(shares, clustering.results["links"]["shares"])
    searched = copy(clustering.model)
    searched.scores_ = {2: 0.4, 3: 0.7, 4: 0.5}
    assert dict(drawn(reports.plot_scores, Report(searched, table)).lines[0].get_xydata()) == searched.scores_


def test_the_plots_of_fills_are_functions(members):
    verdicts = members.model.verdicts_
    cases = members.model.held_out_.query("column == 'spend' and written")
    pairs = set(
        zip(cases["actual"].astype(float).round(2), cases["predicted"].astype(float).round(2), strict=True)
    )
    dots = drawn(reports.plot_held_out, members, "spend").collections[0].get_offsets()
    assert len(dots) == min(300, len(cases))
    assert {tuple(dot) for dot in dots.round(2).tolist()} <= pairs

    right_bars, _ = drawn(reports.plot_held_out, members, "plan").containers
    assert sum(right_bars.datavalues) == pytest.approx(verdicts.loc["plan", "score"], rel=1e-5)
    diamonds = drawn(reports.plot_calibration, members).lines[-1]
    assert diamonds.get_ydata() == pytest.approx([verdicts.loc["spend", "coverage"]])
    plan = members.results["columns"][0]
    ring = drawn(reports.plot_thresholds, members).lines[1]
    assert ring.get_xydata()[0] == pytest.approx([plan["filled"] / 400, plan["score"]], rel=1e-5)
    with pytest.raises(gf.InputError, match="no links"):
        reports.plot_links(members)
