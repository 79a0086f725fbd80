import importlib
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator

from graphfill import InputError
from graphfill.cli import main
from graphfill.datasets import planted_graph, public
from graphfill.evaluation import benchmark
from graphfill.evaluation.methods import FillThenCluster
from graphfill.evaluation.papers import planning, runs
from graphfill.evaluation.papers.published import published
from graphfill.evaluation.papers.results import as_text
from graphfill.evaluation.projection import project
from graphfill.graph import Graph
from graphfill.imputation import ColumnMean, FeaturePropagation
from graphfill.masks import protocol_split
from graphfill.metrics import clustering_scores, ranking_scores

TINY = {"epochs": 2, "hidden_size": 8, "embedding_size": 4, "device": "cpu"}


class Stripes(BaseEstimator):
    """A user's clusterer, which notes what it was given."""

    seen: ClassVar[list] = []
    interrupt_at: ClassVar[int | None] = None

    def __init__(self, n_clusters=2, random_state=None, width=1):
        self.n_clusters, self.random_state, self.width = n_clusters, random_state, width

    def fit_predict(self, graph):
        if self.random_state == self.interrupt_at:
            raise KeyboardInterrupt
        self.seen.append((self.n_clusters, self.random_state, graph))
        self.converged_ = self.random_state != 1
        return np.arange(graph.n_nodes) // (self.width + self.random_state) % self.n_clusters


@pytest.fixture(autouse=True)
def toy(monkeypatch, tmp_path):
    """A small graph under the name cora; every other graph is unavailable."""
    planted, labels = planted_graph(90, 3, inside=0.9, degree=8, signal=1, missing=0)
    graph = Graph(planted.adjacency, sparse.csr_array(planted.attributes > 1), np.ones(90, bool))
    graph.labels = labels

    def load(name):
        if name != "cora":
            raise public.UnavailableError(f"Could not download {name}.")
        return graph

    monkeypatch.setattr(planning, "load", load)
    monkeypatch.setattr(Stripes, "seen", [])
    monkeypatch.chdir(tmp_path)
    return graph


def test_a_user_s_clusterer_gets_the_protocol_and_never_the_answers(toy):
    summary = benchmark("clustering", datasets="cora", methods=[Stripes()], runs=3).set_index("metric")
    for number, (n_clusters, seed, graph) in enumerate(Stripes.seen):
        assert (n_clusters, seed, graph.labels) == (3, number, None)
        np.testing.assert_array_equal(graph.observed, protocol_split(90, 72 + number).observed)
        assert graph.attributes[~graph.observed].nnz == 0
    scores = [clustering_scores(toy.labels, np.arange(90) // width % 3)["NMI"] for width in (1, 2, 3)]
    row = summary.loc["NMI"]
    assert (row["mean"], row["spread"]) == pytest.approx((np.mean(scores), np.std(scores, ddof=1)))
    assert (row["published"], row["runs"], row["unconverged"]) == (0.4799, 3, 1)
    assert "3 (1*)" in as_text(summary.reset_index())
    assert len(pd.read_csv("benchmark-results/clustering-runs.csv")) == 12


def test_profiling_scores_the_test_nodes(toy):
    summary = benchmark("profiling", datasets="cora", methods=["mean", ColumnMean(n_jobs=1)], runs=1)
    split = protocol_split(90)
    means = np.tile(toy.attributes[split.observed].sum(axis=0), (45, 1))
    expected = list(ranking_scores(toy.attributes[split.test], means).values())
    np.testing.assert_allclose(summary["mean"], expected * 2)


def test_an_interrupted_experiment_resumes(monkeypatch):
    monkeypatch.setattr(Stripes, "interrupt_at", 2)
    with pytest.raises(KeyboardInterrupt):
        benchmark("clustering", datasets="cora", methods=[Stripes()], runs=4)
    monkeypatch.setattr(Stripes, "interrupt_at", None)
    benchmark("clustering", datasets="cora", methods=[Stripes()], runs=4)
    assert [seed for _, seed, _ in Stripes.seen] == [0, 1, 2, 3]


def test_runs_are_shared_only_if_nothing_differs(toy):
    once = {"datasets": "cora", "runs": 1}
    benchmark("clustering", methods=[Stripes()], **once)
    benchmark("missing-rate", methods=[Stripes()], coarse=True, **once)
    assert [graph.observed.sum() for *_, graph in Stripes.seen] == [36, 81, 9]
    benchmark("clustering", methods=[Stripes()], settings={"width": 5}, **once)
    toy.labels = toy.labels[::-1]
    benchmark("clustering", methods=[Stripes()], **once)
    assert len(Stripes.seen) == 5


def test_a_method_redefined_in_a_notebook_is_run_again(toy):
    scores = []
    for labels in ("np.arange(90) % 3", "toy.labels"):
        cell = {"__name__": "__main__", "np": np, "toy": toy, "BaseEstimator": BaseEstimator}
        exec(f"class Mine(BaseEstimator):\n    def fit_predict(self, graph):\n        return {labels}", cell)
        scores.append(benchmark("clustering", datasets="cora", methods=cell["Mine"](), runs=1)["mean"][0])
    assert scores[0] < scores[1] == 1


def test_a_method_whose_helper_module_changed_is_run_again(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "mine.py").write_text(
        "import runpy\nfrom sklearn.base import BaseEstimator\nclass Mine(BaseEstimator):\n"
        "    def fit_predict(self, graph):\n        return runpy.run_path('helper.py')['labels']"
    )
    scores = []
    for labels in ("[0] * 90", "list(range(90))"):
        (tmp_path / "helper.py").write_text(f"labels = {labels}")
        method = importlib.import_module("mine").Mine()
        scores.append(benchmark("clustering", datasets="cora", methods=method, runs=1)["mean"][0])
    assert scores == pytest.approx([30 / 90, 3 / 90])


def test_a_researcher_s_own_graph_scores_as_it_would_by_name(toy):
    settings = {"methods": "diffusion", "runs": 1}
    by_name = benchmark("clustering", datasets="cora", **settings)
    for datasets, name in (([toy], "graph 1"), (toy, "graph 1"), ({"../mine": toy}, "../mine")):
        summary = benchmark("clustering", datasets=datasets, **settings)
        assert set(summary["dataset"]) == {name}
        assert summary["published"].isna().all()
        np.testing.assert_array_equal(summary["mean"], by_name["mean"])


def test_filling_first_does_not_cluster_by_what_was_known(real_graph):
    graph, truth = real_graph("cora")
    known = protocol_split(graph.n_nodes).observed
    labels = FillThenCluster(imputer=FeaturePropagation(), n_clusters=7).fit_predict(graph.hide(known))
    assert clustering_scores(known, labels)["NMI"] < 0.03
    assert clustering_scores(truth, labels)["NMI"] > 0.4


def test_filling_first_keeps_a_class_of_half_the_graph_whole(real_graph):
    graph, truth = real_graph("coauthor_physics")
    hidden = graph.hide(protocol_split(graph.n_nodes).observed)
    labels = FillThenCluster(imputer=FeaturePropagation(), n_clusters=5).fit_predict(hidden)
    assert clustering_scores(truth, labels)["ACC"] > 0.8


def test_a_slow_fit_serves_later_tasks(monkeypatch):
    pytest.importorskip("torch")
    monkeypatch.setattr(runs, "SECONDS_WORTH_KEEPING", 0)
    monkeypatch.setattr("graphfill.evaluation.papers.classification.GCN_EPOCHS", 40)
    benchmark("profiling", datasets="cora", methods="diffusion", runs=1)
    monkeypatch.delattr(runs, "_fit")
    summary = benchmark("classification", datasets="cora", methods="diffusion", runs=1)
    best, leak_free = summary["mean"]
    assert best >= leak_free > 0.7
    np.testing.assert_array_equal(summary["published"], [0.8513, np.nan])


@pytest.mark.parametrize(
    ("experiment", "rows"), [("ablation", 4 + 5), ("sensitivity", 6 + 9), ("embedding", 2)]
)
def test_the_neural_experiments_write_their_rows_and_plot(experiment, rows, tmp_path, monkeypatch):
    pytest.importorskip("torch")
    monkeypatch.setattr("graphfill.evaluation.papers.classification.GCN_EPOCHS", 2)
    summary = benchmark(
        experiment, datasets="cora", methods=["amgc", "saga"], runs=1, settings=TINY, coarse=True
    )
    assert len(summary.drop_duplicates(["method", "parameter", "value"])) == rows
    assert summary["mean"].notna().all()
    assert (tmp_path / "benchmark-results" / f"{experiment}.png").read_bytes().startswith(b"\x89PNG")


def test_the_command_prints_ours_beside_the_paper_s_and_skips_unavailable_graphs(capsys):
    with pytest.raises(SystemExit) as stop:
        main(
            [
                "benchmark",
                "clustering",
                "--method",
                "diffusion",
                "--method",
                "auto",
                "--runs",
                "1",
                "--set",
                "alpha=0.5",
            ]
        )
    out, err = capsys.readouterr()
    assert stop.value.code == 0
    assert [line.split("  ")[0] for line in out.splitlines()[2:]] == [
        "diffusion + k-means",
        "auto",
        "AMGC, published",
    ]
    assert out.split()[-4:] == ["66.65", "47.99", "43.40", "61.02"]
    assert "pubmed is left unmeasured" in err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"experiment": "speed"}, "no experiment called 'speed'"),
        ({"methods": "gcn"}, "must be one of auto, amgc, .* not 'gcn'"),
        ({"methods": "amgc"}, "amgc has no part in the profiling experiment"),
        ({"methods": [object()]}, "needs get_params"),
        ({"datasets": "pubmed"}, "Could not download pubmed"),
        ({"runs": 0}, "--runs must be at least 1"),
        ({"settings": {"epoch": 3}}, "parameter called 'epoch'"),
    ],
)
def test_bad_requests_are_refused_before_any_work(arguments, message, tmp_path):
    with pytest.raises(InputError, match=message):
        benchmark(**{"experiment": "profiling", "datasets": "cora", "methods": "mean"} | arguments)
    assert not list(tmp_path.iterdir())


def test_an_ablation_is_compared_with_its_own_published_figure():
    assert published("citeseer", "ACC", "base") == 0.4882
    assert published("citeseer", "NDCG@50", "+DCA") == 0.2858
    assert np.isnan(published("wiki", "ACC"))


def test_the_map_is_seeded_sampled_and_keeps_groups_apart():
    groups = np.arange(200) % 2
    embedding = np.random.default_rng(0).normal(size=(200, 5)) + 8 * groups[:, None]
    rows, points = project(embedding, limit=120)
    np.testing.assert_array_equal(project(embedding, limit=120)[1], points)
    distances = np.linalg.norm(points[:, None] - points, axis=2) + np.diag(np.full(120, np.inf))
    np.testing.assert_array_equal(groups[rows][distances.argmin(axis=1)], groups[rows])
    for awkward in (np.ones((50, 3)), embedding[:1], embedding[:3], embedding[:12, :1]):
        assert np.isfinite(project(awkward)[1]).sum() == 2 * len(awkward)
