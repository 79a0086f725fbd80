"""Make confidence mean reproducibility: the chance that a node keeps its cluster in another fit."""

from collections.abc import Callable

import numpy as np

from graphfill.clustering.agreement import jaccard_stability, kept_cluster
from graphfill.clustering.likelihood import OBSERVED
from graphfill.clustering.model import Model
from graphfill.clustering.moves import ROUGHLY_SETTLED, contract, merge, move
from graphfill.clustering.placing import Placer, log_odds, tempered
from graphfill.compute import Tall, Workspace, blocks

# Whole branches of the hierarchy with about this many edges are fitted again.
REFITTED_EDGES = 50_000
HOTTEST = 1000.0


def temperatures(confidence: Callable[[np.ndarray], np.ndarray], targets: np.ndarray) -> np.ndarray:
    """The least temperatures, from one up, at which `confidence` is no more than `targets`, by bisection."""
    low, high = np.zeros(len(targets)), np.full(len(targets), np.log(HOTTEST))
    for _ in range(12):
        middle = (low + high) / 2
        too_sure = confidence(np.exp(middle)) > targets
        low, high = np.where(too_sure, middle, low), np.where(too_sure, high, middle)
    return np.exp(low).astype(np.float32)


def cooled(model: Model, likelihoods: np.ndarray, labels: np.ndarray, others: list[np.ndarray]) -> Model:
    """`model` with temperatures at which each cluster's confidence is the share of it that other fits keep.

    `likelihoods`, `labels` and each of `others` have a row for each of the same sampled nodes.
    """
    kept = np.mean([kept_cluster(labels, other) for other in others], axis=0)
    informed = likelihoods.any(axis=1)
    logs = (likelihoods[informed] + np.log(model.mixture.prior))[:, model.order]
    own, count = logs.argmax(axis=1), len(model.order)
    sizes = np.bincount(own, minlength=count)
    # One draw of a cluster's fate says little, so its share is averaged with that of all clusters.
    targets = (np.bincount(own, kept[informed], count) / np.maximum(sizes, 1) + kept[informed].mean()) / 2

    def confidence(heat: np.ndarray) -> np.ndarray:
        return np.bincount(own, blocks.softmax(logs / heat[own, None]).max(axis=1), count) / np.maximum(
            sizes, 1
        )

    return model._replace(temperatures=temperatures(confidence, targets))


def refit_communities(
    space: Workspace,
    mass: Tall,
    placer: Placer,
    labels: np.ndarray,
    order: np.ndarray,
    rng: np.random.Generator,
) -> tuple[float, np.ndarray]:
    """A temperature, and the stability of each community that a second fit covers, NaN for the others.

    That fit starts afresh and sees half of the known rows. On a large graph it takes the first communities
    of `order`, in which related ones lie together.
    """
    count = len(placer.totals)
    volumes = placer.totals[order, 0]
    chosen = np.zeros(count, bool)
    chosen[order[np.cumsum(volumes) - volumes < 2 * REFITTED_EDGES]] = True
    rows = np.flatnonzero(chosen[labels] & (space.take_all(space.degree)[:, 0] > 0))
    stability = np.full(count, np.nan)
    if np.count_nonzero(chosen) < 2 or len(rows) > 4 * REFITTED_EDGES:
        return 1.0, stability
    places = np.full(len(labels), len(rows), np.int32)
    places[rows] = np.arange(len(rows))
    links, own, points = (
        space.contracted(space.put_all(places), len(rows)),
        labels[rows],
        space.take(mass, rows),
    )
    part, halved = space.beside(links), points.copy()
    halved[rng.random(len(rows)) < 0.5, OBSERVED:] = 0
    start = move(
        part, halved, np.arange(len(rows), dtype=np.int32), placer.likelihood, rng, settled=ROUGHLY_SETTLED
    )
    merged = merge(space, contract(part, halved, start), placer.likelihood, rng).labels
    again = move(part, halved, merged, placer.likelihood, rng)
    odds = log_odds(links, own, own, points, placer, 2 * space.origin_edges)[1]
    share = kept_cluster(own, again).mean(keepdims=True)
    [temperature] = temperatures(lambda heat: tempered(odds, count, heat)[:, 0].mean(keepdims=True), share)
    stability[chosen] = jaccard_stability(own, [again], count)[chosen]
    return float(temperature), stability
