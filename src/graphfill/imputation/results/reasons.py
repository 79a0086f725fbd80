"""The main reasons for each fill: the sources without which its guess would change most (occlusion)."""

import numpy as np

from graphfill.imputation.check.cases import chance_of
from graphfill.imputation.features.feature import Batch
from graphfill.imputation.pipeline import Pipeline
from graphfill.imputation.prediction import Predictor
from graphfill.imputation.results.ledger import ColumnLedger
from graphfill.imputation.results.outcome import Outcome
from graphfill.imputation.target import Target

TRIED_SOURCES = 6
MOST_REASONS = 3
LEAST_EFFECT = 0.15
"""As a share of the row's greatest."""
TIE_BREAK = 0.02
"""Where other sources make up for each one, this much of its share in the model counts as its effect."""
EXPLAINED_ROWS_AT_ONCE = 2**15
NO_SOURCE = -1
WITHOUT_EVIDENCE = "the column's typical value"


def reasons_for_fills(outcome: Outcome, ledger: ColumnLedger) -> np.ndarray:
    """For each gap, the rules that solved it or the main reasons for its guess; None if it has neither."""
    reasons = np.full(len(ledger.nodes), None, object)
    field = ledger.field
    if field is None or field.name not in outcome.predicted:
        return reasons
    rules = [rule for rule in outcome.encoding.rules if field.name in rule.columns]
    # An order solves a cell only where both of its bounds meet.
    solving = [rule for rule in rules if rule.kind != "order"] or rules
    reasons[ledger.is_exact] = "; ".join(str(rule) for rule in solving[:MOST_REASONS])

    is_guessed = ledger.is_filled & ~ledger.is_exact
    if is_guessed.any():
        with outcome.open_store() as store:
            predictor = Predictor(outcome.predicted[field.name].model, Target(store, field))
            reasons[is_guessed] = _main_reasons(predictor, ledger.nodes[is_guessed])
    return reasons


def _main_reasons(predictor: Predictor, nodes: np.ndarray) -> np.ndarray:
    """For each node, up to three sources in one text, the weightiest first."""
    pipeline = predictor.model.pipeline
    if pipeline is None or not pipeline.relevance.any():
        return np.full(len(nodes), WITHOUT_EVIDENCE, object)
    shares = pipeline.shares()
    by_share = sorted(shares, key=lambda source: -shares[source])
    sources = [source for source in by_share[:TRIED_SOURCES] if shares[source]]

    effects = np.empty((len(nodes), len(sources)))
    for start in range(0, len(nodes), EXPLAINED_ROWS_AT_ONCE):
        batch = slice(start, start + EXPLAINED_ROWS_AT_ONCE)
        described = pipeline.describe(predictor.rows(nodes[batch]), predictor.target.field)
        effects[batch] = _effects(pipeline, described, sources)

    ranked = np.argsort(-effects, axis=1, kind="stable")[:, :MOST_REASONS]
    ranked_effects = np.take_along_axis(effects, ranked, axis=1)
    ranked[ranked_effects <= LEAST_EFFECT * ranked_effects[:, :1]] = NO_SOURCE
    # Many rows have the same reasons, so each distinct list is worded once.
    distinct, list_of_row = np.unique(ranked, axis=0, return_inverse=True)
    texts = ["; ".join(sources[place] for place in places if place != NO_SOURCE) for places in distinct]
    return np.array([text or WITHOUT_EVIDENCE for text in texts], object)[list_of_row.ravel()]


def _effects(pipeline: Pipeline, described: Batch, sources: list[str]) -> np.ndarray:
    """Of shape (n_rows, n_sources): how far a number moves, or a level's chance falls, without each."""
    guess = pipeline.predict(described)
    best = guess.values[:, 0]
    effects = []
    for source in sources:
        is_hidden = np.array(pipeline.labels) == source
        without = pipeline.predict(described.without(is_hidden))
        if pipeline.reading.has_levels:
            effect = guess.certainty[:, 0] - chance_of(without, best)
        else:
            effect = np.abs(pipeline.reading.errors(best, without.values[:, 0]))
        effect = np.maximum(effect, TIE_BREAK * pipeline.relevance[is_hidden].sum())
        is_absent = np.isnan(described.values[:, is_hidden]).all(axis=1)
        effects.append(np.where(is_absent, 0, effect))
    return np.column_stack(effects)
