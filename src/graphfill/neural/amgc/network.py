"""AMGC's equations, numbered as in the paper."""

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional

from graphfill.graph import Graph
from graphfill.neural.layers import NO_DROPOUT, Dropout, Weights, activate, convolve, project
from graphfill.neural.neighbours import nearest_in_groups
from graphfill.neural.operators import Operator, gathering, normalised, unit_weights
from graphfill.neural.pairs import pair_loss
from graphfill.neural.scaling import Scaling


class Encoder:
    """The two-layer graph convolution of Eqs. 1 and 2 on one graph, for any weights."""

    def __init__(self, graph: Graph, scaling: Scaling, fill: str, steps: int, device: torch.device) -> None:
        adjacency = normalised(unit_weights(graph.adjacency))
        self.adjacency = Operator(adjacency, device, symmetric=True)
        self._attributes = Operator(scaling.apply(graph), device)
        self._fill = fill
        self._steps = steps
        if fill == "propagation":
            group_sizes = np.bincount(graph.groups, minlength=graph.known.shape[1])
            known_share = graph.known @ group_sizes / graph.n_columns
            self._into_gaps = Operator(sparse.diags_array(1 - known_share, format="csr") @ adjacency, device)

    def __call__(self, weights: Weights, adjacency: Operator, dropout: Dropout = NO_DROPOUT) -> Tensor:
        # The fill commutes with the first linear layer; done after it, the attributes stay sparse.
        filled = self._filled(project(self._attributes, weights["encoder1"], dropout))
        return convolve(adjacency, activate(adjacency(filled)), weights["encoder2"], dropout)

    def _filled(self, rows: Tensor) -> Tensor:
        if self._fill == "propagation":
            return self._into_gaps.series(rows, self._steps)
        if self._fill == "smoothing":
            return self.adjacency.power(rows, self._steps)
        return rows

    @torch.no_grad()
    def whole_graph(self, weights: Weights) -> Tensor:
        """Eq. 2: the embedding from all edges."""
        return self(weights, self.adjacency)


def cluster_oriented_imputation(
    z: Tensor, labels: np.ndarray, missing: np.ndarray, count: int, rng: np.random.Generator
) -> Tensor:
    """Eq. 4: add to each missing node's row the mean of its nearest rows in the same cluster."""
    nearest = nearest_in_groups(z.detach(), labels, missing, count, rng)
    found = nearest >= 0
    shares = found / np.maximum(found.sum(axis=1, keepdims=True), 1)
    return Operator(gathering(nearest, shares), z.device).series(z, 1)


def cluster_centres(z: Tensor, members: sparse.csr_array) -> Tensor:
    """Eqs. 5 and 6: unit-length weighted sums; `members` has a row of node weights per cluster."""
    return functional.normalize(Operator(members, z.device)(z))


def dual_non_contrastive_loss(target: Tensor, online: Tensor, rivals: np.ndarray) -> Tensor:
    """Eq. 7: pull a cluster's two centres together, push one rival centre away."""
    cosines = target @ online.T
    push = cosines[np.arange(len(rivals)), rivals].mean() if len(rivals) else 0
    return push - cosines.diagonal().mean()


def random_rivals(n_clusters: int, rng: np.random.Generator) -> np.ndarray:
    """Another cluster for each one; none if there is no other."""
    if n_clusters < 2:
        return np.zeros(0, int)
    return (np.arange(n_clusters) + rng.integers(1, n_clusters, n_clusters)) % n_clusters


def edge_loss(z: Tensor, weights: Weights, edges: np.ndarray, non_edges: np.ndarray) -> Tensor:
    """Eqs. 8 and 9: the decoder's mean cross-entropy on the edges, plus that on the non-edges."""
    counts = [edges.shape[1], non_edges.shape[1]]
    signs = z.new_tensor(np.repeat([1, -1], counts), dtype=torch.float32)
    shares = signs.new_tensor(np.repeat(1 / np.maximum(counts, 1), counts))

    def cross_entropy(product: Tensor, span: slice) -> Tensor:
        hidden = torch.addmm(weights["decoder_bias1"], product, weights["decoder1"]).relu_()
        logits = (hidden @ weights["decoder2"])[:, 0] + weights["decoder_bias2"]
        return (shares[span] * functional.softplus(-signs[span] * logits)).sum()

    return pair_loss(z, np.hstack([edges, non_edges]), cross_entropy)


@torch.no_grad()
def follow(target: Weights, online: Weights, momentum: float) -> None:
    """Eq. 10: move the momentum encoder's weights towards the online ones."""
    for name, weight in target.items():
        weight.lerp_(online[name], 1 - momentum)
