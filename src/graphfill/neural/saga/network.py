"""SAGA's equations, numbered as in the paper."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional

from graphfill.graph import Graph
from graphfill.neural.layers import NO_DROPOUT, Dropout, Weights, activate, convolve, project
from graphfill.neural.neighbours import most_similar
from graphfill.neural.operators import Operator, gathering, normalised, unit_weights, without_entries
from graphfill.neural.pairs import Edges, pair_loss
from graphfill.neural.training import choose_device

EDGES_PER_NODE = 4


class Latent(NamedTuple):
    """The paper's Z_f, and its Z_s if hidden structure refining is on."""

    fused: Tensor
    structure: Tensor | None


class Network:
    """The encoder, DCA, HSR and the decoder on one graph, for any weights.

    Only the rows of `values` that `observed` marks are its input.
    """

    def __init__(self, model: Any, graph: Graph, values: sparse.csr_array, observed: np.ndarray) -> None:
        device = choose_device(model.device)
        self.model = model
        self.adjacency = Operator(normalised(unit_weights(graph.adjacency)), device, symmetric=True)
        self.attributes = Operator(
            without_entries(values, np.repeat(~observed, np.diff(values.indptr))), device
        )
        self._observed = self.adjacency.values.new_tensor(observed[:, None])
        self._similar: tuple[Operator, ...] = ()

    def encode(self, weights: Weights, dropout: Dropout = NO_DROPOUT) -> Latent:
        """Eqs. 1 to 6 and 11."""
        spread, hidden, z = self._plain(weights, dropout)
        if self.model.dca:
            anywhere, nearby = self._similar
            z = torch.lerp(nearby(z), anywhere(z), weights["alpha"])  # Eq. 2
        if not self.model.hsr:
            return Latent(z, None)
        encoder = "encoder" if self.model.siamese else "twin"
        if not self.model.siamese:
            spread = self.adjacency(project(self.attributes, weights["twin1"], dropout))
            hidden = activate(spread.clone())
        structure = attend(self._paths(spread, hidden, weights[f"{encoder}2"], dropout), weights)
        return Latent(torch.lerp(structure, z, weights["beta"]), structure)  # Eq. 11

    def decode(self, z: Tensor, weights: Weights, dropout: Dropout = NO_DROPOUT) -> Tensor:
        """Eq. 12, short of its last linear layer, which is only ever applied to a few rows at a time."""
        return self.adjacency(dropout(convolve(self.adjacency, z, weights["decoder1"], dropout)))

    @torch.no_grad()
    def find_similar(self, weights: Weights, rng: np.random.Generator) -> None:
        """Eq. 3 and its two filters: rebuild DCA's neighbour matrices from the current embedding."""
        if self.model.dca:
            z = self._plain(weights, NO_DROPOUT)[2]
            found = most_similar(z, self.adjacency, self.model.hops, self.model.n_neighbours - 1, rng)
            self._similar = tuple(Operator(similarity_matrix(z, others), z.device) for others in found)

    def masked_power(self, x: Tensor, order: int) -> Tensor:
        """The product with A^order, less that matrix's entries between attribute-missing nodes."""
        whole, from_observed = x, x * self._observed
        for _ in range(order):
            whole, from_observed = self.adjacency(whole), self.adjacency(from_observed)
        return torch.lerp(from_observed, whole, self._observed)

    def _plain(self, weights: Weights, dropout: Dropout) -> tuple[Tensor, Tensor, Tensor]:
        """Eq. 1: the first layer before and after its activation, and Z."""
        spread = self.adjacency(project(self.attributes, weights["encoder1"], dropout))
        hidden = activate(spread.clone())
        return spread, hidden, convolve(self.adjacency, hidden, weights["encoder2"], dropout)

    def _paths(self, spread: Tensor, hidden: Tensor, weight: Tensor, dropout: Dropout) -> list[Tensor]:
        """Eq. 4. Missing rows of the input are zero, so the first layer needs no mask."""
        paths = []
        for order in range(1, self.model.orders + 1):
            if order > 1:
                spread = self.adjacency(spread)
                hidden = activate(spread.clone())
            paths.append(convolve(partial(self.masked_power, order=order), hidden, weight, dropout))
        return paths


def similarity_matrix(z: Tensor, others: np.ndarray) -> sparse.csr_array:
    """A softmax over each node's cosines with itself and with the `others` kept for it.

    Only positive cosines count. A zero row, which no attribute reaches, ties with all and gathers none.
    """
    unit = functional.normalize(z).numpy(force=True)
    kept = np.column_stack([np.arange(len(unit)), others])
    cosines = np.column_stack([np.einsum("ij,ij->i", unit, unit[nodes]) for nodes in kept.T])
    kept[:, 1:][cosines[:, 1:] <= 0] = -1
    shares = np.exp(cosines) * (kept >= 0)
    return gathering(kept, shares / shares.sum(axis=1, keepdims=True))


def attend(paths: list[Tensor], weights: Weights) -> Tensor:
    """Eqs. 5 and 6: each node's own softmax-weighted mix of the paths."""
    scores = torch.stack([path @ vector for path, vector in zip(paths, weights["attention1"], strict=True)])
    shares = torch.softmax(scores + weights["attention_bias"][:, None], dim=0)
    first, *rest = (share[:, None] * path for share, path in zip(shares, paths, strict=True))
    return sum(rest, first)


def structure_loss(z: Tensor, pairs: np.ndarray, linked: np.ndarray, weights: np.ndarray) -> Tensor:
    """Eqs. 7, 8 and 10: the weighted cross-entropy of sigmoid(z_i . z_j) over the given pairs."""
    signs, shares = z.new_tensor(np.where(linked, 1, -1)), z.new_tensor(weights)
    return pair_loss(
        z, pairs, lambda product, span: shares[span] @ functional.softplus(-signs[span] * product.sum(dim=1))
    )


def structure_sample(
    edges: Edges, missing: np.ndarray, gamma: float, balanced: bool, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Sampled edges and as many non-edges, which of them are linked, and their weights under Eqs. 9 and 10.

    Balanced, each half weighs the same. Otherwise each weighs its share of all pairs, as in Eq. 10.
    """
    linked, most = edges.pairs, EDGES_PER_NODE * edges.n_nodes
    if len(edges) > most:
        linked = linked[:, np.sort(rng.integers(len(edges), size=most))]
    unlinked = edges.non_edges(max(linked.shape[1], 1), rng)
    pairs, counts = np.hstack([linked, unlinked]), [linked.shape[1], unlinked.shape[1]]
    density = 0.5 if balanced else len(edges) / max(edges.n_nodes * (edges.n_nodes - 1) / 2, 1)
    shares = np.repeat(np.array([density, 1 - density]) / np.maximum(counts, 1), counts)
    return pairs, np.repeat([True, False], counts), shares * np.where(missing[pairs].all(axis=0), gamma, 1)
