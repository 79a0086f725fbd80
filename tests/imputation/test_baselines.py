"""Each baseline against its dense formula or a peer."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse.csgraph import shortest_path

import graphfill as gf
from graphfill.imputation import ARB, PCFI, ColumnMean, Diffusion, FeaturePropagation, NeighbourMean
from graphfill.masks import cell_mask


@pytest.fixture(params=[1, 4], ids=["rows", "cells"])
def case(request):
    """A connected weighted graph, its values with zeros in the gaps, and its mask."""
    rng = np.random.default_rng(1)
    links = np.triu((rng.random((30, 30)) < 0.06) | np.eye(30, k=1, dtype=bool), 1) * rng.uniform(
        1, 3, (30, 30)
    )
    links = (links + links.T) / links[links > 0].mean()
    known = np.broadcast_to(cell_mask((30, request.param), missing=0.6), (30, 4))
    return links, np.where(known, rng.normal(size=(30, 4)), 0), known


def check(model, case, expected):
    links, values, known = case
    assert_allclose(
        model.fit_transform(gf.Graph(links, values, known)), np.where(known, values, expected), atol=2e-5
    )


def normalised(links):
    return links / np.sqrt(np.outer(links.sum(axis=1), links.sum(axis=1)))


def test_column_mean(case):
    _, values, known = case
    check(ColumnMean(), case, values.sum(axis=0) / known.sum(axis=0))


def test_neighbour_mean_by_hand():
    links = [[0, 1, 3, 0], [1, 0, 0, 0], [3, 0, 0, 0], [0, 0, 0, 0]]
    filled = NeighbourMean().fit_transform(gf.Graph(links, [np.nan, 2, 6, np.nan]))
    assert_allclose(filled.ravel(), [5, 2, 6, 4], rtol=1e-6)


@pytest.mark.filterwarnings("ignore")
def test_feature_propagation_equals_pyg(case):
    geometric, torch = pytest.importorskip("torch_geometric"), pytest.importorskip("torch")
    links, values, known = case
    data = geometric.data.Data(
        x=torch.tensor(values).float(),
        edge_index=torch.tensor(np.array(links.nonzero())),
        edge_weight=torch.tensor(links[links > 0]).float(),
    )
    check(
        FeaturePropagation(),
        case,
        geometric.transforms.FeaturePropagation(torch.tensor(~known))(data).x.numpy(),
    )


def test_diffusion_converges_to_its_closed_form(case):
    links, values, known = case
    kernel = np.linalg.inv(np.eye(30) - 0.7 * normalised(links))
    check(Diffusion(alpha=0.7, n_steps=60), case, kernel @ values / (kernel @ known))


def test_arb(case):
    links, values, known = case
    state = values
    for _ in range(7):
        state = 0.8 * normalised(links) @ state + 0.2 * state.mean(axis=0)
        state = np.where(known, 0.3 * state + 0.7 * values, state)
    check(ARB(alpha=0.8, beta=0.3, n_steps=7), case, state)


def test_pcfi(case):
    links, values, known = case
    hops = shortest_path(links, unweighted=True)
    distance = np.column_stack([hops[:, mask].min(axis=1) for mask in known.T])
    state = values.copy()
    for column, own in enumerate(distance.T):
        weights = links * 0.8 ** (own[None, :] - own[:, None])
        for _ in range(20):
            moved = weights @ state[:, column] / weights.sum(axis=1)
            state[:, column] = np.where(known[:, column], values[:, column], moved)
    confidence = 0.8**distance
    correction = confidence * (state - state.mean(axis=0)) @ (np.corrcoef(state.T) - np.eye(4))
    check(PCFI(alpha=0.8, beta=0.5, n_steps=20), case, state + 0.5 * (1 - confidence) * correction)


@pytest.mark.parametrize("model", [ARB(alpha=2), PCFI(beta="x"), Diffusion(n_steps=0)])
def test_bad_settings_are_named(model):
    with pytest.raises(gf.InputError, match="must be"):
        model.fit(gf.Graph([[0]], [1.0]))
