"""The Clusterer on real graphs."""

from itertools import combinations

import networkx as nx
import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics import adjusted_mutual_info_score
from sklearn.metrics import adjusted_rand_score as ari

from graphfill import Clusterer, Graph, read
from graphfill.masks import cell_mask, protocol_split
from graphfill.metrics import clustering_scores, matched_labels

PUBLISHED_AMGC = {
    "cora": (66.65, 47.99, 43.40, 61.02),
    "citeseer": (60.92, 32.93, 33.73, 57.33),
    "coauthor_cs": (72.61, 73.91, 64.62, 68.34),
    "coauthor_physics": (77.68, 62.77, 69.00, 67.58),
}


def masked(graph, seed=0):
    return graph.hide(protocol_split(graph.n_nodes, seed).observed)


def nmi(graph, truth):
    """The mean over four seeds."""
    models = (Clusterer(n_clusters=int(truth.max()) + 1, random_state=seed) for seed in range(4))
    return np.mean([clustering_scores(truth, model.fit_predict(graph))["NMI"] for model in models])


@pytest.mark.parametrize("name", PUBLISHED_AMGC)
def test_it_beats_amgc_and_knows_where_it_is_right(real_graph, name):
    graph, truth = real_graph(name)
    scores = []
    for seed in range(3):
        model = Clusterer(n_clusters=int(truth.max()) + 1).fit(masked(graph, seed))
        scores.append(list(clustering_scores(truth, model.labels_).values()))
        correct = matched_labels(truth, model.labels_) == truth
        unsure, sure = np.array_split(correct[np.argsort(model.probabilities_.max(axis=1))], 2)
        assert sure.mean() > unsure.mean() + 0.08
    assert (100 * np.mean(scores, axis=0) > PUBLISHED_AMGC[name]).all()


def test_where_neighbours_differ_it_is_no_worse_than_the_attributes_alone(real_graph):
    graph, truth = real_graph("wisconsin")
    gains = []
    for seed in range(4):
        observed = protocol_split(graph.n_nodes, seed).observed
        ours = Clusterer(n_clusters=5).fit_predict(graph.hide(observed))[observed]
        words = TfidfTransformer().fit_transform(graph.attributes[observed])
        alone = KMeans(5, n_init=10, random_state=0).fit_predict(words)
        gains.append(np.subtract(*(clustering_scores(truth[observed], x)["NMI"] for x in (ours, alone))))
    assert np.mean(gains) > 0


def test_other_gaps_and_noise_are_no_worse_than_the_edges_alone(real_graph):
    graph, truth = real_graph("cora")
    edges_alone = nmi(Graph(graph.adjacency), truth)
    shuffled = graph.attributes[np.random.default_rng(0).permutation(graph.n_nodes)]
    assert edges_alone > 0.4
    assert nmi(masked(Graph(graph.adjacency, shuffled)), truth) > edges_alone - 0.01
    assert nmi(graph.hide(graph.degrees > 3), truth) > edges_alone + 0.03
    assert nmi(graph.hide(cell_mask(graph.attributes.shape, missing=0.6)), truth) > edges_alone + 0.08


def test_shuffling_rows_matters_no_more_than_the_seed(real_graph):
    graph = masked(real_graph("cora")[0])
    first = Clusterer(n_clusters=7).fit_predict(graph)
    reseeded, shuffled = [], []
    for seed in range(1, 6):
        order = np.random.default_rng(seed).permutation(graph.n_nodes)
        moved = Graph(graph.adjacency[order][:, order], graph.attributes[order], graph.observed[order])
        shuffled.append(ari(first[order], Clusterer(n_clusters=7).fit_predict(moved)))
        reseeded.append(ari(first, Clusterer(n_clusters=7, random_state=seed).fit_predict(graph)))
    assert np.mean(shuffled) > np.mean(reseeded) - 0.08


def test_a_few_coarse_attributes_do_not_outvote_clear_communities(files_folder):
    graph, leaning = read(files_folder / "polblogs.gml").take_labels("value")
    linked = graph.degrees > 0
    for shown in (graph, masked(graph)):
        labels = Clusterer(n_clusters=2).fit_predict(shown)
        assert clustering_scores(leaning[linked].astype(str), labels[linked])["ACC"] > 0.94


def test_confidence_is_about_the_share_that_another_mask_and_seed_keep(real_graph):
    graph, _ = real_graph("wiki")
    models = [Clusterer(n_clusters=17, random_state=seed).fit(masked(graph, seed)) for seed in range(3)]
    kept = [np.mean(matched_labels(a.labels_, b.labels_) == a.labels_) for a, b in combinations(models, 2)]
    assert np.mean([model.confidence_.mean() for model in models]) == pytest.approx(np.mean(kept), abs=0.12)


@pytest.mark.parametrize(
    ("name", "column", "least"), [("football", "conference", 0.86), ("flights", "country", 0.7)]
)
def test_tables_get_their_many_classes(tables_folder, name, column, least):
    graph = read(tables_folder / name / "edges.csv.gz", tables_folder / name / "nodes.csv.gz")
    graph, truth = graph.take_labels(column)
    assert adjusted_mutual_info_score(truth.astype(str), Clusterer().fit_predict(masked(graph))) > least


def test_small_historical_networks_have_structure(files_folder):
    quakers = read(*sorted((files_folder / "quakers").glob("*.csv")))
    for graph in (
        Graph(quakers.adjacency),
        Graph(nx.to_scipy_sparse_array(nx.karate_club_graph(), weight=None)),
    ):
        model = Clusterer().fit(graph)
        assert model.has_structure_
        assert 2 <= model.n_clusters_ <= graph.n_nodes / 5


@pytest.mark.parametrize(
    ("name", "size"),
    [
        ("one-heavy-edge", 300),
        ("count-weights", 300),
        ("one-hub", 2000),
        ("two-small-groups", 4),
        ("twelve-groups", 10),
        ("ring-of-cliques", 5),
        ("giant-plus-small", 9000),
    ],
)
def test_cases_that_once_failed(cases_folder, name, size):
    graph = read(*sorted((cases_folder / name).glob("*.csv*")))
    truth, model = graph.ids.astype(int) // size, Clusterer().fit(graph)
    assert model.n_clusters_ == len(set(truth))
    assert ari(truth, model.labels_) > 0.98
