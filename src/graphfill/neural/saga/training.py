"""SAGA's Algorithm 1."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from graphfill.graph import Graph
from graphfill.neural.layers import Dropout, arrays, tensors, xavier
from graphfill.neural.pairs import Edges
from graphfill.neural.saga import network
from graphfill.neural.saga.attribute_loss import AttributeLoss, CrossEntropy
from graphfill.neural.saga.settings import SagaSettings
from graphfill.neural.scaling import Scaling
from graphfill.neural.training import choose_device, minimise

CHECK_EVERY = 10
FEWEST_WATCHED_ROWS = 10
LEAST_IMPROVEMENT = 1e-4


class SagaResult(NamedTuple):
    """The best weights and their epoch, each epoch's loss, and whether the error had stopped falling."""

    weights: dict[str, np.ndarray]
    best_epoch: int
    losses: list[float]
    converged: bool


def train(model: SagaSettings, graph: Graph, scaling: Scaling, rng: np.random.Generator) -> SagaResult:
    """Minimise Eq. 13 until the error on held-out known rows, or else on all of them, stops falling."""
    run = SagaRun(model, graph, scaling, rng)
    losses = minimise(
        run.loss,
        run.weights,
        description="SAGA",
        epochs=model.epochs,
        learning_rate=model.learning_rate,
        weight_decay=model.weight_decay,
        mixed_precision=model.mixed_precision,
        stop=run.stalled,
    )
    converged = len(losses) - run.best_epoch >= model.patience
    return SagaResult(weights=run.best_weights, best_epoch=run.best_epoch, losses=losses, converged=converged)


@torch.no_grad()
def rebuild(
    model: SagaSettings, graph: Graph, scaling: Scaling, weights: dict[str, np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """The fused embedding, and the input of the decoder's last linear layer."""
    layers = network.Network(model, graph, scaling.apply(graph), graph.has_attributes)
    trained = tensors(weights, layers.adjacency.device)
    layers.find_similar(trained, np.random.default_rng(0))
    fused = layers.encode(trained).fused
    return fused.numpy(force=True), layers.decode(fused, trained).numpy(force=True)


class SagaRun:
    """What one fit carries from epoch to epoch."""

    best_weights: dict[str, np.ndarray]

    def __init__(self, model: SagaSettings, graph: Graph, scaling: Scaling, rng: np.random.Generator) -> None:
        self.model = model
        self.rng = rng
        device = choose_device(model.device)
        held_out = _held_out(graph.has_attributes, model.validation_fraction, rng)
        self.edges = Edges(graph.adjacency)
        self.missing = held_out | ~graph.has_attributes
        values = scaling.apply(graph)
        self.layers = network.Network(model, graph, values, ~self.missing)
        error = CrossEntropy if model.cross_entropy else AttributeLoss
        self.error = error(graph, values, np.flatnonzero(~self.missing), device)
        watched = np.flatnonzero(held_out)
        self.watched_error = error(graph, values, watched, device) if len(watched) else self.error
        self.weights = tensors(_initial_weights(model, self.error.column_means, rng), device)
        self.best_error = np.inf
        self.best_epoch = 0

    def loss(self, epoch: int) -> Tensor:
        """Lines 3 to 11 of Algorithm 1, and Eq. 13."""
        model = self.model
        dropout = Dropout(model.dropout, self.rng)
        if epoch % model.neighbours_every == 0:
            self.layers.find_similar(self.weights, self.rng)
        fused, structure = self.layers.encode(self.weights, dropout)
        hidden = self.layers.decode(fused, self.weights, dropout)
        loss = model.attribute_weight * self.error(hidden, self.weights)
        if structure is None:
            return loss
        pairs, linked, pair_weights = network.structure_sample(
            self.edges, self.missing, model.gamma, model.balanced_pairs, self.rng
        )
        return loss + network.structure_loss(structure, pairs, linked, pair_weights)

    @torch.no_grad()
    def stalled(self, epoch: int) -> bool:
        """Keep the best weights so far, and say whether `patience` epochs have failed to better them."""
        done = epoch + 1
        if done % CHECK_EVERY and done < self.model.epochs:
            return False
        hidden = self.layers.decode(self.layers.encode(self.weights).fused, self.weights)
        error = self.watched_error(hidden, self.weights).item()
        if not self.best_epoch or error < self.best_error * (1 - LEAST_IMPROVEMENT):
            self.best_error = error
            self.best_epoch = done
            self.best_weights = arrays(self.weights)
        return bool(done - self.best_epoch >= self.model.patience)


def _held_out(has_attributes: np.ndarray, fraction: float, rng: np.random.Generator) -> np.ndarray:
    """A random share of the known rows; none if they would be too few to judge by."""
    known = np.flatnonzero(has_attributes)
    held_out = np.zeros_like(has_attributes)
    count = int(fraction * len(known))
    if count >= FEWEST_WATCHED_ROWS:
        held_out[rng.choice(known, count, replace=False)] = True
    return held_out


def _initial_weights(
    model: SagaSettings, column_means: np.ndarray, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    sizes = (len(column_means), model.hidden_size, model.embedding_size)
    weights = xavier("encoder", sizes, rng) | xavier("decoder", sizes[::-1], rng)
    weights |= xavier("attention", (model.orders, model.embedding_size), rng)
    if not model.siamese:
        weights |= xavier("twin", sizes, rng)
    half = np.array(0.5)
    return weights | {
        "column_means": column_means,
        "attention_bias": np.zeros(model.orders),
        "alpha": half,
        "beta": half,
    }
