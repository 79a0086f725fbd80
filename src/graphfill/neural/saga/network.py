"""SAGA's equations, numbered as in the paper."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional

from graphfill.graph import Graph
from graphfill.neural.layers import NO_DROPOUT, Dropout, Weights, activate, convolve, full_precision, project
from graphfill.neural.neighbours import most_similar
from graphfill.neural.operators import (
    Operator,
    gathering,
    normalised,
    sampled_products,
    unit_weights,
    with_gradient,
    without_entries,
)
from graphfill.neural.pairs import Edges
from graphfill.neural.saga.settings import SagaSettings
from graphfill.neural.training import choose_device

EDGES_PER_NODE = 4
"""The most edges that an epoch samples for the structure loss."""


class Latent(NamedTuple):
    """The paper's Z_f, and its Z_s if hidden structure refining is on."""

    fused: Tensor
    structure: Tensor | None


class _MaskedPowers:
    """Products with the powers of the adjacency, less their entries between attribute-missing nodes.

    A product carries two signals, one above the other: all rows', and the observed rows' alone. At the end,
    observed nodes read the first and missing nodes the second.
    """

    def __init__(self, adjacency: sparse.csr_array, observed: np.ndarray, device: torch.device) -> None:
        known = sparse.diags_array(observed.astype(np.float32), format="csr")
        missing = sparse.diags_array((~observed).astype(np.float32), format="csr")

        def operator(matrix: sparse.sparray, symmetric: bool = False) -> Operator:
            return Operator(sparse.csr_array(matrix), device, symmetric=symmetric)

        self._only_step = operator(adjacency - missing @ adjacency @ missing, symmetric=True)
        self._first_step = operator(sparse.vstack([adjacency, adjacency @ known]))
        self._middle_step = operator(sparse.block_diag([adjacency, adjacency]), symmetric=True)
        self._last_step = operator(sparse.hstack([known @ adjacency, missing @ adjacency]))

    def __call__(self, x: Tensor, order: int) -> Tensor:
        if order == 1:
            return self._only_step(x)
        x = self._first_step(x)
        for _ in range(order - 2):
            x = self._middle_step(x)
        return self._last_step(x)


class Network:
    """The encoder, DCA, HSR and the decoder on one graph, for any weights.

    Only the rows of `values` that `observed` marks are its input.
    """

    def __init__(
        self, model: SagaSettings, graph: Graph, values: sparse.csr_array, observed: np.ndarray
    ) -> None:
        device = choose_device(model.device)
        self.model = model
        self.adjacency = Operator(normalised(unit_weights(graph.adjacency)), device, symmetric=True)
        in_missing_row = np.repeat(~observed, np.diff(values.indptr))
        self.attributes = Operator(without_entries(values, in_missing_row), device)
        self._masked_powers = _MaskedPowers(self.adjacency.matrix, observed, device)
        self._similar: tuple[Operator, ...] = ()

    def encode(self, weights: Weights, dropout: Dropout = NO_DROPOUT) -> Latent:
        """Eqs. 1 to 6 and 11."""
        smoothed, hidden, z = self._plain(weights, dropout)
        if self.model.dca:
            anywhere, nearby = self._similar
            z = torch.lerp(nearby(z), anywhere(z), weights["alpha"].to(z.dtype))  # Eq. 2
        if not self.model.hsr:
            return Latent(z, None)
        encoder = "encoder" if self.model.siamese else "twin"
        if not self.model.siamese:
            smoothed = self.adjacency(project(self.attributes, weights["twin1"], dropout))
            hidden = activate(smoothed.clone())
        structure = attend(self._paths(smoothed, hidden, weights[f"{encoder}2"], dropout), weights)
        return Latent(torch.lerp(structure, z, weights["beta"].to(z.dtype)), structure)  # Eq. 11

    def decode(self, z: Tensor, weights: Weights, dropout: Dropout = NO_DROPOUT) -> Tensor:
        """Eq. 12, short of its last linear layer, which is only ever applied to a few rows at a time."""
        return self.adjacency(dropout(convolve(self.adjacency, z, weights["decoder1"], dropout)))

    @torch.no_grad()
    @full_precision()
    def find_similar(self, weights: Weights, rng: np.random.Generator) -> None:
        """Eq. 3 and its two filters: rebuild DCA's neighbour matrices from the current embedding."""
        if self.model.dca:
            _, _, z = self._plain(weights, NO_DROPOUT)
            found = most_similar(z, self.adjacency, self.model.hops, self.model.n_neighbours - 1, rng)
            self._similar = tuple(Operator(similarity_matrix(z, others), z.device) for others in found)

    def _plain(self, weights: Weights, dropout: Dropout) -> tuple[Tensor, Tensor, Tensor]:
        """Eq. 1: the first layer before and after its activation, and Z."""
        smoothed = self.adjacency(project(self.attributes, weights["encoder1"], dropout))
        hidden = activate(smoothed.clone())
        return smoothed, hidden, convolve(self.adjacency, hidden, weights["encoder2"], dropout)

    def _paths(self, smoothed: Tensor, hidden: Tensor, weight: Tensor, dropout: Dropout) -> list[Tensor]:
        """Eq. 4. Missing rows of the input are zero, so the first layer needs no mask."""
        paths = []
        for order in range(1, self.model.orders + 1):
            if order > 1:
                smoothed = self.adjacency(smoothed)
                hidden = activate(smoothed.clone())
            paths.append(convolve(partial(self._masked_powers, order=order), hidden, weight, dropout))
        return paths


def similarity_matrix(z: Tensor, others: np.ndarray) -> sparse.csr_array:
    """A softmax over each node's cosines with itself and with the `others` kept for it.

    Only positive cosines count. A zero row, which no attribute reaches, ties with all and gathers none.
    """
    unit = functional.normalize(z).numpy(force=True)
    kept = np.column_stack([np.arange(len(unit)), others])
    cosines = np.column_stack([np.einsum("ij,ij->i", unit, unit[nodes]) for nodes in kept.T])
    kept[:, 1:][cosines[:, 1:] <= 0] = -1
    shares = np.where(kept >= 0, np.exp(cosines), 0)
    return gathering(kept, shares / shares.sum(axis=1, keepdims=True))


def attend(paths: list[Tensor], weights: Weights) -> Tensor:
    """Eqs. 5 and 6: each node's own softmax-weighted mix of the paths."""
    vectors = weights["attention1"].to(paths[0].dtype)
    bias = weights["attention_bias"].to(paths[0].dtype)
    return _Attention.apply(vectors, bias, *paths)


class _Attention(torch.autograd.Function):
    """With its gradient written out, each path is passed over half as often."""

    @staticmethod
    def forward(context: Any, vectors: Tensor, bias: Tensor, *paths: Tensor) -> Tensor:
        scores = torch.stack([path @ vector for path, vector in zip(paths, vectors, strict=True)])
        shares = torch.softmax(scores + bias[:, None], dim=0)
        mix = shares[0, :, None] * paths[0]
        for share, path in zip(shares[1:], paths[1:], strict=True):
            mix.addcmul_(share[:, None], path)
        context.save_for_backward(vectors, shares, *paths)
        return mix

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, ...]:
        vectors, shares, *paths = context.saved_tensors
        by_share = torch.stack([torch.linalg.vecdot(gradient, path) for path in paths])
        by_score = shares * (by_share - (shares * by_share).sum(dim=0))
        by_path = (
            (share[:, None] * gradient).addcmul_(score[:, None], vector)
            for share, score, vector in zip(shares, by_score, vectors, strict=True)
        )
        by_vector = torch.stack([score @ path for score, path in zip(by_score, paths, strict=True)])
        return by_vector, by_score.sum(dim=1), *by_path


@full_precision()
def structure_loss(z: Tensor, pairs: np.ndarray, linked: np.ndarray, weights: np.ndarray) -> Tensor:
    """Eqs. 7, 8 and 10: the weighted cross-entropy of sigmoid(z_i . z_j) over the given pairs."""
    z = z.float()
    # A pair drawn twice is one entry, with its weights added. Their sign tells edges from non-edges.
    signed = sparse.csr_array((np.where(linked, weights, -weights), tuple(pairs)), shape=(len(z), len(z)))
    entries = Operator(signed, z.device)
    margins = entries.values.sign() * sampled_products(signed, z, z)
    slopes = -entries.values * torch.sigmoid(-margins)
    gradient = entries.times(z, slopes).add_(entries.transposed_times(z, slopes))
    return with_gradient(entries.values.abs() @ functional.softplus(-margins), (z, gradient))


def structure_sample(
    edges: Edges, missing: np.ndarray, gamma: float, balanced: bool, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Sampled edges and as many non-edges, which of them are linked, and their weights under Eqs. 9 and 10.

    Balanced, each half weighs the same. Otherwise each weighs its share of all pairs, as in Eq. 10.
    """
    linked = edges.pairs
    most = EDGES_PER_NODE * edges.n_nodes
    if len(edges) > most:
        linked = linked[:, np.sort(rng.integers(len(edges), size=most))]
    unlinked = edges.non_edges(max(linked.shape[1], 1), rng)
    pairs = np.hstack([linked, unlinked])
    counts = [linked.shape[1], unlinked.shape[1]]
    density = 0.5 if balanced else len(edges) / max(edges.n_nodes * (edges.n_nodes - 1) / 2, 1)
    shares = np.repeat(np.array([density, 1 - density]) / np.maximum(counts, 1), counts)
    weights = shares * np.where(missing[pairs].all(axis=0), gamma, 1)
    return pairs, np.repeat([True, False], counts), weights
