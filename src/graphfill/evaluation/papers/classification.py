"""SAGA's node classification protocol: how well a GCN learns the classes from filled attributes."""

import numpy as np
import torch
from scipy import sparse
from sklearn.model_selection import KFold
from torch import Tensor
from torch.nn import functional

from graphfill.neural.layers import NO_DROPOUT, Dropout, activate, convolve, tensors, xavier
from graphfill.neural.operators import Operator, normalised, unit_weights
from graphfill.neural.training import minimise

GCN_FOLDS = 5
GCN_WIDTH = 64
GCN_EPOCHS = 1000
GCN_PATIENCE = 100


def classification_scores(
    adjacency: sparse.csr_array, attributes: np.ndarray, labels: np.ndarray, seed: int = 0
) -> dict[str, float]:
    """Five-fold accuracy of a two-layer GCN, in the published way and without its leak.

    `best epoch` is each fold's highest held-out accuracy over all epochs, as the paper reports it.
    For `leak-free`, each half of a fold is scored at the epoch that the other half chose.
    """
    rng = np.random.default_rng(seed)
    operator = Operator(normalised(unit_weights(adjacency)), torch.device("cpu"), symmetric=True)
    convolved = operator(torch.as_tensor(attributes, dtype=torch.float32))
    classes = torch.as_tensor(np.unique(labels, return_inverse=True)[1])
    best = []
    leak_free = []
    for training, held_out in KFold(GCN_FOLDS, shuffle=True, random_state=seed).split(labels):
        halves = np.array_split(rng.permutation(held_out), 2)
        hits, losses = _learning_curves(
            operator, convolved, classes, training=training, halves=halves, rng=rng
        )
        best.append(hits.sum(axis=1).max() / len(held_out))
        leak_free.append(cross_chosen_hits(hits, losses) / len(held_out))
    return {"best epoch": float(np.mean(best)), "leak-free": float(np.mean(leak_free))}


def cross_chosen_hits(hits: np.ndarray, losses: np.ndarray) -> int:
    """Both halves' hits, each at the epoch that the other's losses choose. Rows are epochs."""
    first_half = hits[chosen_epoch(losses[:, 1]), 0]
    second_half = hits[chosen_epoch(losses[:, 0]), 1]
    return int(first_half + second_half)


def chosen_epoch(losses: np.ndarray) -> int:
    """The lowest loss before the first stall, so that epochs run for the other half's sake do not count."""
    stalls = np.flatnonzero(_epochs_since_best(losses) >= GCN_PATIENCE)
    if len(stalls):
        losses = losses[: stalls[0]]
    return int(losses.argmin())


def _epochs_since_best(losses: np.ndarray) -> np.ndarray:
    epochs = np.arange(len(losses))
    is_new_best = np.diff(np.minimum.accumulate(losses), prepend=np.inf) < 0
    best_epoch_so_far = np.maximum.accumulate(np.where(is_new_best, epochs, 0))
    return epochs - best_epoch_so_far


def _learning_curves(
    adjacency: Operator,
    convolved: Tensor,
    classes: Tensor,
    *,
    training: np.ndarray,
    halves: list[np.ndarray],
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Train one classifier; return each epoch's hits and summed loss on each half of the held-out nodes."""
    n_classes = int(classes.max()) + 1
    biases = {"bias1": np.zeros(GCN_WIDTH), "bias3": np.zeros(n_classes)}
    weights = tensors(
        xavier("layer", (convolved.shape[1], GCN_WIDTH, GCN_WIDTH, n_classes), rng) | biases,
        torch.device("cpu"),
    )
    hits = []
    losses = []

    def logits(first: Tensor, dropout: Dropout) -> Tensor:
        second = convolve(adjacency, first, weights["layer2"], dropout)
        return torch.addmm(weights["bias3"], dropout(second), weights["layer3"])

    def loss(epoch: int) -> Tensor:
        first = activate(torch.addmm(weights["bias1"], convolved, weights["layer1"]))
        with torch.no_grad():
            scores = logits(first, NO_DROPOUT)
            errors = functional.cross_entropy(scores, classes, reduction="none").numpy()
            correct = (scores.argmax(dim=1) == classes).numpy()
        hits.append([correct[half].sum() for half in halves])
        losses.append([errors[half].sum() for half in halves])
        return functional.cross_entropy(logits(first, Dropout(0.5, rng))[training], classes[training])

    def stalled(epoch: int) -> bool:
        return all(_epochs_since_best(curve).max() >= GCN_PATIENCE for curve in np.array(losses).T)

    minimise(
        loss,
        weights,
        description="Classifier",
        epochs=GCN_EPOCHS,
        learning_rate=0.005,
        weight_decay=1e-5,
        mixed_precision=True,
        stop=stalled,
    )
    return np.array(hits), np.array(losses)
