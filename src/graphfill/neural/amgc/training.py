"""AMGC's Algorithm 1."""

import math
from collections import deque
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse
from torch import Tensor
from torch.nn import functional

from graphfill.graph import Graph
from graphfill.neural.amgc import network
from graphfill.neural.amgc.settings import AmgcSettings
from graphfill.neural.centres import Centres, matching
from graphfill.neural.layers import Dropout, arrays, full_precision, tensors, xavier
from graphfill.neural.operators import Operator, normalised, unit_weights
from graphfill.neural.pairs import Edges
from graphfill.neural.scaling import Scaling
from graphfill.neural.training import choose_device, minimise


class AmgcResult(NamedTuple):
    """The momentum encoder, each epoch's loss, and the share of nodes that changed cluster lately."""

    weights: dict[str, np.ndarray]
    losses: list[float]
    moved: float


def train(
    model: AmgcSettings, graph: Graph, scaling: Scaling, rng: np.random.Generator, recent_epochs: int
) -> AmgcResult:
    """Optionally pre-train on edges, then alternate clustering and imputation, as `model` is set to."""
    run = AmgcRun(model, graph, scaling, rng, recent_epochs)
    optimise = partial(
        minimise,
        weights=run.online,
        mixed_precision=model.mixed_precision,
        learning_rate=model.learning_rate,
        weight_decay=model.weight_decay,
    )
    if model.pretrain_epochs:
        optimise(run.pretraining_loss, description="AMGC's pre-training", epochs=model.pretrain_epochs)
        network.follow(run.target, run.online, momentum=0)
    losses = optimise(run.loss, description="AMGC", epochs=model.epochs, cosine_decay=True)
    run.cluster()
    moved = float(np.mean(run.labels != run.history[0]))
    return AmgcResult(weights=arrays(run.target), losses=losses, moved=moved)


def embed(model: AmgcSettings, graph: Graph, scaling: Scaling, weights: dict[str, np.ndarray]) -> np.ndarray:
    """The unit rows of the momentum encoder's output."""
    encoder = _encoder(model, graph, scaling)
    return _unit_rows(encoder.whole_graph(tensors(weights, encoder.adjacency.device)))


class AmgcRun:
    """What one fit carries from epoch to epoch."""

    labels: np.ndarray

    def __init__(
        self,
        model: AmgcSettings,
        graph: Graph,
        scaling: Scaling,
        rng: np.random.Generator,
        recent_epochs: int,
    ) -> None:
        assert model.n_clusters is not None
        self.model = model
        self.n_clusters = model.n_clusters
        self.rng = rng
        self.encoder = _encoder(model, graph, scaling)
        self.device = self.encoder.adjacency.device
        self.edges = Edges(unit_weights(graph.adjacency))
        self.missing = ~graph.has_attributes
        encoder = xavier("encoder", (graph.n_columns, model.hidden_size, model.embedding_size), rng)
        decoder = xavier("decoder", (model.embedding_size, model.decoder_size, 1), rng)
        biases = {"decoder_bias1": np.zeros(model.decoder_size), "decoder_bias2": np.zeros(1)}
        self.online = tensors(encoder | decoder | biases, self.device)
        self.target = tensors(encoder, self.device)
        self.centres: Centres | None = None
        self.history: deque[np.ndarray] = deque(maxlen=math.ceil(recent_epochs / model.cluster_every))

    def loss(self, epoch: int) -> Tensor:
        """Lines 3 to 10 of Algorithm 1."""
        model = self.model
        network.follow(self.target, self.online, model.momentum)
        if epoch % model.cluster_every == 0:
            self.cluster()
            self.history.append(self.labels)
        z, hidden_edges = self._masked_view()
        if model.cluster_imputation:
            z = network.cluster_oriented_imputation(
                z, self.labels, self.missing, model.n_neighbours, self.rng
            )
        loss = self._edge_loss(z, hidden_edges)
        if model.cluster_loss:
            loss = loss + self._cluster_loss(z)
        return loss

    def pretraining_loss(self, epoch: int) -> Tensor:
        """The edge loss alone."""
        return self._edge_loss(*self._masked_view())

    @full_precision()
    def cluster(self) -> None:
        """Eqs. 2, 3 and 5: pseudo-labels and target centres from the momentum encoder."""
        z = self.encoder.whole_graph(self.target)
        points = _unit_rows(z)
        self.centres = Centres.of(points, self.n_clusters, self.rng, self.centres)
        probabilities = self.centres.probabilities(points)
        self.labels = probabilities.argmax(axis=1)
        self.members = self._members(probabilities)
        self.target_centres = network.cluster_centres(z, self.members)

    def _masked_view(self) -> tuple[Tensor, np.ndarray]:
        """Eq. 1, and the edges that were hidden from it."""
        hidden = self.rng.random(len(self.edges)) < self.model.edge_mask
        remaining = Operator(normalised(self.edges.without(hidden)), self.device, symmetric=True)
        z = self.encoder(self.online, remaining, Dropout(self.model.dropout, self.rng))
        return z, self.edges.pairs[:, hidden]

    def _edge_loss(self, z: Tensor, edges: np.ndarray) -> Tensor:
        return network.edge_loss(z, self.online, edges, self.edges.non_edges(edges.shape[1], self.rng))

    @full_precision()
    def _cluster_loss(self, z: Tensor) -> Tensor:
        z = z.float()
        members = self._reclustered(z) if self.model.recluster else self.members
        occupied = np.flatnonzero((np.diff(members.indptr) > 0) & (np.diff(self.members.indptr) > 0))
        online = network.cluster_centres(z, members[occupied])
        rivals = network.random_rivals(len(occupied), self.rng)
        return network.dual_non_contrastive_loss(self.target_centres[occupied], online, rivals)

    def _reclustered(self, z: Tensor) -> sparse.csr_array:
        """The members of `z`'s own clusters, each in the row of the pseudo-label that it overlaps."""
        points = _unit_rows(z)
        informed = self.members @ points.any(axis=1, keepdims=True)
        start = Centres(self.members @ points / np.maximum(informed, 1e-12), variance=1)
        probabilities = Centres.of(points, self.n_clusters, self.rng, start).probabilities(points)
        order = matching(self.labels, probabilities.argmax(axis=1), self.n_clusters)
        return self._members(probabilities)[order]

    def _members(self, probabilities: np.ndarray) -> sparse.csr_array:
        """A row per cluster, with the weights of its members."""
        nodes = np.arange(len(probabilities))
        weights = probabilities.max(axis=1) if self.model.posterior_weights else np.ones(len(nodes))
        return sparse.csr_array((weights, (probabilities.argmax(axis=1), nodes)), probabilities.T.shape)


def _encoder(model: AmgcSettings, graph: Graph, scaling: Scaling) -> network.Encoder:
    return network.Encoder(
        graph, scaling, model.initial_fill, model.smoothing_steps, choose_device(model.device)
    )


def _unit_rows(z: Tensor) -> np.ndarray:
    return functional.normalize(z.detach()).numpy(force=True)
