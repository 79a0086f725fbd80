import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone, is_clusterer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale

import graphfill as gf
from graphfill.cli import main
from graphfill.compute import place
from graphfill.datasets import planted_graph
from graphfill.embedding.structure import fit_spectrum

GRAPH, GROUPS = planted_graph(400, 4, degree=10, n_columns=8)


def accuracy(features, truth):
    return cross_val_score(LogisticRegression(C=0.1), scale(features.astype(float)), truth, cv=3).mean()


def frames(**columns):
    sources, targets = sparse.triu(GRAPH.adjacency).coords
    noise = np.random.default_rng(0).normal(size=400).round(3)
    nodes = pd.DataFrame({"id": range(400), "noise": noise, **columns})
    return pd.DataFrame({"source": sources, "target": targets}), nodes


@pytest.mark.parametrize(
    "graph",
    [GRAPH, gf.Graph(GRAPH.adjacency), gf.Graph(np.zeros((3, 3)), [[1.0], [2], [4]]), gf.Graph([[0]])],
    ids=["both", "edges", "attributes", "nothing"],
)
@pytest.mark.parametrize("width", [1, 20])
def test_the_width_is_fixed(graph, width):
    features = gf.Embedder(n_dimensions=width).fit_transform(graph)
    assert features.shape == (graph.n_nodes, width)
    assert np.isfinite(features).all()


def test_the_spectrum_is_the_dense_one():
    adjacency = planted_graph(200, 4, inside=0.95).graph.adjacency.toarray()
    degree = adjacency.sum(axis=1)
    damping = (degree + degree.mean()) ** -0.25
    values = np.linalg.eigvalsh(damping[:, None] * adjacency * damping)
    with place(gf.Graph(adjacency)) as space:
        np.testing.assert_allclose(fit_spectrum(space, 4, 0).values, values[::-1][:4], rtol=1e-3)


def test_it_holds_communities_own_attributes_and_degree():
    own = np.random.default_rng(1).normal(size=(400, 3))
    features = gf.Embedder().fit_transform(gf.Graph(GRAPH.adjacency, own))
    assert accuracy(features, GROUPS) > 0.9
    assert accuracy(features, own[:, 0] > 0) > 0.9
    assert accuracy(features, GRAPH.degrees > np.median(GRAPH.degrees)) > 0.8


def test_it_tells_the_sides_of_a_two_mode_graph():
    links = sparse.random_array((150, 150), density=0.05, rng=0) > 0
    graph = gf.Graph(sparse.block_array([[None, links], [links.T, None]]))
    assert accuracy(gf.Embedder(n_dimensions=8).fit_transform(graph), np.arange(300) < 150) > 0.95


def test_a_saved_model_places_new_nodes_in_any_order(tmp_path):
    def part(rows):
        return gf.Graph(
            GRAPH.adjacency[rows][:, rows], GRAPH.attributes[rows], GRAPH.observed[rows], ids=rows
        )

    model = gf.Embedder(n_dimensions=16).fit(part(np.arange(340)))
    model.save(tmp_path / "model")
    loaded = gf.load(tmp_path / "model")
    np.testing.assert_allclose(loaded.transform(part(np.arange(340))), model.embedding_, atol=1e-6)
    grown = loaded.transform(part(np.arange(400)[::-1]))[::-1]
    classifier = LogisticRegression().fit(model.embedding_, GROUPS[:340])
    assert classifier.score(grown[340:], GROUPS[340:]) > 0.85


def test_another_graph_under_the_same_ids_is_refused():
    with pytest.raises(gf.InputError, match="under the same ids"):
        gf.Embedder().fit(GRAPH).transform(planted_graph(400, 4, degree=10, n_columns=8, seed=1).graph)


def test_threads_do_not_change_the_features():
    np.testing.assert_array_equal(*(gf.Embedder(n_jobs=n).fit_transform(GRAPH) for n in (1, 2)))


@pytest.mark.parametrize("as_number", [False, True])
def test_a_named_target_does_not_leak(as_number):
    coins = np.random.default_rng(2).random(400)
    graph = gf.Graph.from_frames(*frames(churn=coins if as_number else np.where(coins > 0.5, "yes", "no")))
    assert accuracy(gf.Embedder().fit_transform(graph), coins > 0.5) > 0.85
    assert accuracy(gf.Embedder(target="churn").fit_transform(graph), coins > 0.5) < 0.58


def test_a_node_s_features_do_not_depend_on_its_own_target_but_its_neighbours_do():
    teams = np.array(list("abcd"))[GROUPS]
    model = gf.Embedder(target="team").fit(gf.Graph.from_frames(*frames(team=teams)))
    teams[7] = "a" if teams[7] != "a" else "b"
    moved = np.abs(model.transform(gf.Graph.from_frames(*frames(team=teams))) - model.embedding_).max(axis=1)
    assert moved[7] < 1e-6
    assert np.median(moved[GRAPH.adjacency[[7]].indices]) > 1e-2
    assert accuracy(model.embedding_[:, -8:], GROUPS) > 0.85


def test_it_works_in_a_pipeline_with_frames_out():
    graph = gf.Graph(GRAPH.adjacency, ids=[f"n{node}" for node in range(400)])
    steps = make_pipeline(gf.Embedder(n_dimensions=8), StandardScaler()).set_output(transform="pandas")
    features = (fitted := clone(steps)).fit_transform(graph)
    assert list(features) == list(fitted.get_feature_names_out()) == [f"dim_{n}" for n in range(8)]
    assert features.index.equals(graph.ids)
    polars = gf.Embedder(n_dimensions=8).set_output(transform="polars").fit_transform(graph)
    np.testing.assert_allclose(scale(polars.to_numpy()), features, atol=1e-4)
    assert make_pipeline(gf.Embedder(), LogisticRegression()).fit(graph, GROUPS).score(graph, GROUPS) > 0.9


def test_scikit_learn_knows_which_are_clusterers():
    models = gf.Clusterer(), gf.AMGC(), make_pipeline(gf.Clusterer()), gf.Imputer(), gf.Embedder()
    assert [is_clusterer(model) for model in models] == [True, True, True, False, False]


def test_the_command_writes_the_features_and_predict_repeats_them(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, frame in zip(
        ("edges.csv", "nodes.csv"), frames(team=np.array(list("abcd"))[GROUPS]), strict=True
    ):
        frame.to_csv(name, index=False)
    for line in (
        "embed edges.csv --nodes nodes.csv --dimensions 12 --labels Team --save m.gf -o a.csv",
        "predict m.gf edges.csv --nodes nodes.csv -o b.csv",
    ):
        with pytest.raises(SystemExit) as stop:
            main(line.split())
        assert stop.value.code == 0
    expected = gf.Embedder(n_dimensions=12, target="team").fit_transform(gf.read("edges.csv", "nodes.csv"))
    for name in ("a.csv", "b.csv"):
        np.testing.assert_allclose(pd.read_csv(name, index_col="id"), expected, atol=1e-5)


def test_cora_s_features_classify_well(real_graph):
    graph, truth = real_graph("cora")
    features = gf.Embedder().fit_transform(graph.hide(gf.masks.protocol_split(graph.n_nodes).observed))
    assert accuracy(features, truth) > 0.8
