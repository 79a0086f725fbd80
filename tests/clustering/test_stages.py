"""Each stage of the search for a few large clusters against a dense formula or a peer."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LinearRegression
from sklearn.metrics import homogeneity_score

from graphfill import Graph
from graphfill.clustering.preparation import prepare
from graphfill.clustering.search import score
from graphfill.clustering.search.candidates import Candidate, Proposer, scores_by_count
from graphfill.clustering.search.diffusion import centred_source, diffuse
from graphfill.clustering.search.mixture import fit_gaussians, k_means, log_likelihoods, nearest
from graphfill.clustering.search.sample import draw_sample
from graphfill.clustering.search.spectrum import leading_spectrum
from graphfill.clustering.search.views import SearchView
from graphfill.clustering.search.votes import Beliefs, BlockModel, VoteRound, fit_dispersion, fit_links, vote
from graphfill.compute import blocks, place
from graphfill.datasets import planted_graph


def sample_of(graph):
    with place(graph) as space:
        rng = np.random.default_rng(0)
        return draw_sample(prepare(space, graph, None, rng)[1], np.ones(graph.n_nodes, bool), 3, rng)


@pytest.mark.parametrize("depth", [0.5, 0.93])
def test_diffusion_solves_the_dense_system(depth):
    graph = planted_graph(120, 3, degree=4).graph
    looped = graph.adjacency.toarray() + np.eye(120)
    source = np.random.default_rng(0).normal(size=(120, 3)).astype(np.float32)
    exact = np.linalg.solve(np.eye(120) - depth * looped / looped.sum(axis=1, keepdims=True), source)
    with place(graph) as space:
        found = diffuse(space, source, depth) * 2 / np.sqrt(1 - depth**2)
    assert np.linalg.norm(found - exact) < 0.04 * np.linalg.norm(exact)


def test_the_source_has_no_part_along_the_stationary_distribution():
    graph = planted_graph(200, 2, power_law=True).graph
    with place(graph) as space:
        source = centred_source(space, (graph.attributes + 5) * graph.known)
    np.testing.assert_allclose((graph.degrees + 1) @ source, 0, atol=0.01)
    assert not source[~graph.has_attributes].any()


@pytest.mark.parametrize("n_clusters", [1, 2, 6])
def test_communities_are_the_negative_eigenvalues_of_the_bethe_hessian(n_clusters):
    graph = planted_graph(400, n_clusters).graph
    degrees = graph.degrees.astype(float)
    r = np.sqrt(degrees @ degrees / degrees.sum() - 1)
    hessian = np.diag(r**2 - 1 + degrees) - r * graph.adjacency.toarray()
    with place(graph) as space:
        spectrum = leading_spectrum(space, 12, seed=0)
    assert spectrum.n_groups == (np.linalg.eigvalsh(hessian) < 0).sum() == n_clusters
    assert spectrum.has_gap


def test_held_out_fit_equals_refitting_without_the_node():
    sample = sample_of(planted_graph(300, 3, n_columns=5).graph)
    points = sample.coordinates.astype(float)
    targets = np.random.default_rng(0).normal(size=(120, 2)) + 5 * points[:, 1:3]
    for row in (0, 7):
        others = np.arange(120) != row
        expected = LinearRegression().fit(points[others], targets[others]).predict(points[[row]])[0]
        np.testing.assert_allclose(sample.held_out_fit(targets)[row], expected, atol=0.03)


def test_gaussians_give_the_posterior_of_linear_discriminant_analysis():
    rng = np.random.default_rng(0)
    labels = rng.choice(3, 5000, p=[0.6, 0.3, 0.1])
    points = (rng.normal(size=(5000, 4)) + np.eye(4)[labels]) @ rng.uniform(0, 1, (4, 4)) + rng.normal(
        size=(5000, 4)
    )
    mixture = fit_gaussians(points, np.eye(3)[labels])
    found = blocks.softmax(log_likelihoods(points, mixture=mixture) + np.log(mixture.prior))
    expected = LinearDiscriminantAnalysis(solver="lsqr").fit(points, labels).predict_proba(points)
    np.testing.assert_allclose(found, expected, atol=0.005)


def test_k_means_is_as_tight_as_scikit_learns():
    rng = np.random.default_rng(0)
    points = (rng.normal(size=(600, 5)) + 6 * np.eye(5)[rng.integers(5, size=600)]).astype(np.float32)
    centres = k_means(points, 5, rng)
    inertia = ((points - centres[nearest(points, centres)]) ** 2).sum()
    assert inertia == pytest.approx(KMeans(5, n_init=5, random_state=0).fit(points).inertia_, rel=1e-3)


def test_explained_entropy_is_homogeneity():
    rng = np.random.default_rng(0)
    own = rng.integers(4, size=500)
    said = np.where(rng.random(500) < 0.6, own, rng.integers(3, size=500))
    assert score.explained_entropy(score.contingency(own, said, 4)) == pytest.approx(
        homogeneity_score(own, said)
    )


@given(st.integers(0, 10_000))
def test_a_merge_is_the_best_of_the_pairs_that_are_most_confused(seed):
    rng = np.random.default_rng(seed)
    links, guesses = (rng.random((6, 6)) + 2 * np.diag(rng.random(6)) for _ in range(2))
    sizes = rng.dirichlet(np.ones(6))
    tables = score.Witnesses((links + links.T) / (2 * links.sum()), guesses / guesses.sum(), sizes, 0.7)

    def after(target):
        join = np.eye(6)[target]
        return score.Witnesses(*(join.T @ t @ join for t in tables[:2]), sizes @ join, 0.7).score

    def confusion(pair):
        return sum((t[pair] + t[pair[::-1]]) / np.sqrt(t.sum(axis=1)[list(pair)].prod()) for t in tables[:2])

    pairs = sorted(combinations(range(6), 2), key=confusion)[-6:]
    best = max(after(np.where(np.arange(6) == gone, kept, np.arange(6))) for kept, gone in pairs)
    assert after(tables.best_merge()) == pytest.approx(best)
    assert tables.merged(tables.best_merge()).score == pytest.approx(best)


def test_the_consensus_is_better_than_any_of_its_noisy_candidates():
    graph, truth = planted_graph(600, 4)
    sample, rng = sample_of(graph), np.random.default_rng(0)
    view = SearchView("edges", None, (np.eye(4)[truth] + rng.normal(0, 0.1, (600, 4))).astype(np.float32))
    noisy = [
        rng.permutation(4)[np.where(rng.random(600) < 0.3, rng.integers(4, size=600), truth)]
        for _ in range(9)
    ]
    found = Proposer(None, sample, 0.0, 0).consensus([Candidate(view, None, x, None) for x in noisy], 4)
    assert max(homogeneity_score(truth, labels) for labels in noisy) < 0.6
    assert homogeneity_score(truth, found.labels) == pytest.approx(1)


@given(st.integers(2, 30))
def test_the_ladder_finds_any_single_peak(peak):
    scores = scores_by_count(lambda count: 1 / (1 + abs(count - peak)), 30)
    assert max(scores, key=scores.get) == peak


def test_links_recover_the_planted_affinities():
    graph, labels = planted_graph(3000, 3)
    certain = Beliefs(30 * np.eye(3, dtype=np.float32)[labels])
    with place(graph) as space:
        links = fit_links(
            space, sample_of(graph), certain, BlockModel(np.ones((3, 3)), np.full(3, 1 / 3)), steps=3
        )
        assert fit_dispersion(space, blocks.softmax(certain.likelihoods)) < 0.01
    np.testing.assert_allclose(links.affinity, 0.4 + 0.6 * 3 * np.eye(3), atol=0.05)


def test_votes_approach_the_exact_marginals_of_a_path():
    graph = Graph(sparse.eye_array(4, k=1))
    affinity = np.array([[1.3, 0.7], [0.7, 1.3]], np.float32)
    evidence = np.array([[1, 0], [0, 0.5], [0, 0], [1.5, 0]], np.float32)
    joint = np.einsum("a,b,c,d,ab,bc,cd->abcd", *np.exp(evidence), affinity, affinity, affinity)
    exact = [np.moveaxis(joint, node, 0)[0].sum() / joint.sum() for node in range(4)]
    own = fit_gaussians(np.eye(2), np.eye(2))._replace(slopes=np.eye(2, dtype=np.float32), intercepts=0)
    parameters, beliefs = (
        VoteRound(own, BlockModel(affinity, np.full(2, 0.5, np.float32)), 0.0),
        Beliefs(evidence),
    )
    with place(graph) as space:
        for _ in range(10):
            beliefs = vote(space, beliefs, evidence, evidence, parameters)
    np.testing.assert_allclose(blocks.softmax(beliefs.likelihoods)[:, 0], exact, atol=0.01)
