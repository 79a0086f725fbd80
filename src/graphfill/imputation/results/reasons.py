"""The main reasons for each fill: the sources without which its guess would change most (occlusion)."""

import numpy as np

from graphfill.imputation.check.cases import chance_of
from graphfill.imputation.prediction import Predictor

TRIED_SOURCES = 6
MOST_REASONS = 3
LEAST_EFFECT = 0.15
"""As a share of the row's greatest."""
ROWS_AT_ONCE = 2**15


def main_reasons(predictor: Predictor, nodes: np.ndarray) -> np.ndarray:
    """For each node, up to three sources in one text, the weightiest first."""
    pipeline = predictor.model.pipeline
    if pipeline is None or not len(nodes) or not pipeline.relevance.any():
        return np.full(len(nodes), "", object)
    shares = pipeline.shares()
    sources = [
        source
        for source in sorted(shares, key=shares.__getitem__, reverse=True)[:TRIED_SOURCES]
        if shares[source]
    ]
    effects = np.vstack(
        [
            _effects(predictor, nodes[start : start + ROWS_AT_ONCE], sources)
            for start in range(0, len(nodes), ROWS_AT_ONCE)
        ]
    )
    order = np.argsort(-effects, axis=1, kind="stable")[:, :MOST_REASONS]
    largest = np.take_along_axis(effects, order, axis=1)
    order[largest <= np.maximum(LEAST_EFFECT * largest[:, :1], 0)] = -1
    lists, places = np.unique(order, axis=0, return_inverse=True)
    texts = ["; ".join(sources[source] for source in own if source >= 0) for own in lists]
    return np.array(texts, object)[places.ravel()]


def _effects(predictor: Predictor, nodes: np.ndarray, sources: list[str]) -> np.ndarray:
    """Of shape (n_nodes, n_sources): how far a number or a level's chance moves without each."""
    pipeline = predictor.model.pipeline
    assert pipeline is not None
    reading = pipeline.reading
    described = pipeline.describe(predictor.rows(nodes), predictor.target.field)
    guess = pipeline.predict(described)
    effects = []
    for source in sources:
        hidden = np.array(pipeline.labels) == source
        without = pipeline.predict(described.without(hidden))
        if reading.has_levels:
            effect = guess.certainty[:, 0] - chance_of(without, guess.values[:, 0])
        else:
            effect = np.abs(reading.errors(guess.values[:, 0], without.values[:, 0]))
        # Where other sources make up for each one, the model's order decides among the row's own.
        is_present = ~np.isnan(described.values[:, hidden]).all(axis=1)
        effects.append(np.where(is_present, np.maximum(effect, 1e-4 * pipeline.relevance[hidden].sum()), 0))
    return np.column_stack(effects)
