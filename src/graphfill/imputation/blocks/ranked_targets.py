"""Fit, check and apply the stack of a target with many levels, which scores a few candidates a cell."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from graphfill.imputation.blocks.check import verdicts
from graphfill.imputation.blocks.check.holdout import N_PARTS
from graphfill.imputation.blocks.check.importance import importances
from graphfill.imputation.blocks.check.resemblance import raked
from graphfill.imputation.blocks.check.verdicts import Check, Findings, Scores
from graphfill.imputation.blocks.features import NEIGHBOURS, Labelled
from graphfill.imputation.blocks.stages.candidates import (
    Discriminant,
    Ranker,
    co_occurrences,
    commonest,
    pairs_of,
)
from graphfill.imputation.blocks.stages.sparse_ridge import Particulars, SparseRidge
from graphfill.imputation.blocks.stages.stack import fit_stack
from graphfill.imputation.blocks.structure import DEGREE
from graphfill.imputation.blocks.targets import OTHER_COLUMNS, Examples, Inputs, TargetModel

MOST_REGRESSED_LEVELS, FEWEST_LEVEL_ROWS = 64, 3


def fit_ranked(
    examples: Examples,
    shares: np.ndarray,
    n_known: float,
    tried: np.ndarray,
    votes: Sequence[sparse.csr_array],
    clumped: bool,
    grouped: bool,
) -> tuple[TargetModel, Findings]:
    """Propose candidates for the examples at the positions `tried`, and learn to score them.

    `shares`, among `n_known` rows, has the shape (n_levels,), and each of the `votes` (len(tried), n_levels).
    `grouped` says that rows get votes through nodes of another type, as siblings do.
    """
    target, field, members, _, parts, labels, inputs, names = examples
    if len(tried) < verdicts.FEWEST_VALUES or inputs is None or names is None:
        return TargetModel(), verdicts.unchecked(target, len(tried))
    # What proposes for some rows is fitted without them, but to four fifths of all rows or more.
    sets = parts.copy() if clumped else np.full(len(parts), -1)
    sets[tried] = parts[tried] % (N_PARTS if clumped else -(-N_PARTS * len(tried) // len(parts)))
    ranker, own = _fit_ranker(inputs, members, shares, sets, tried)
    particulars, estimates, word_weights = Particulars.fit(
        inputs.words, inputs.links, ranker.ridge_values(members), sets
    )
    seen, regressed = _without_own_set(ranker, members, sets, n_known)
    ridge = [ranker.ridge_proposals(estimates[tried], regressed[sets[tried]])] if particulars else []
    pairs = pairs_of([*votes, *ridge, *own], seen, sets[tried], inputs.context[tried, 0])

    members, parts = members[tried], parts[tried]
    hits = members[pairs.rows, pairs.levels[pairs.levels >= 0]][:, None]
    kept, per_row = np.ones(pairs.features.shape[1], bool), max(1, round(len(hits) / len(tried)))
    signs = pairs.signs if grouped else None
    stack, stacked, held = fit_stack(
        pairs.pooled, pairs.features, hits, parts[pairs.rows], kept, per_row, signs
    )
    rows = np.bincount(pairs.rows, ~held) == 0

    def scores(estimates: np.ndarray, found: np.ndarray, levels: np.ndarray) -> Scores:
        missed = members.sum(axis=1) - found.sum(axis=1)
        return Scores(estimates[rows], found[rows], levels[rows], missed[rows])

    levels, chances = (np.tile(x, (len(tried), 1)) for x in commonest(shares))
    plain = scores(chances, members[:, levels[0]].toarray(), levels)
    ours = scores(pairs.arranged(stacked.estimates), pairs.arranged(hits), pairs.levels)
    check = Check(target, field, ours, plain, raked(labels, tried[rows]), members.argmax(axis=1)[rows])
    helps, curve, findings = verdicts.judge_claims(check)
    if not helps:
        return TargetModel(), findings
    sources = [NEIGHBOURS] * len(votes) + [names.heaviest(word_weights) for _ in ridge]
    sources += [OTHER_COLUMNS if np.isfinite(inputs.cells).any() else NEIGHBOURS] * len(own)
    helped = importances(Labelled(pairs.features, pairs.sources(sources, DEGREE)), stacked.estimates)
    return TargetModel(None, ranker, particulars, stack, curve=curve), verdicts.with_importances(
        findings, helped
    )


def predict_ranked(
    model: TargetModel, links: SparseRidge | None, votes: Sequence[sparse.csr_array], inputs: Inputs
) -> np.ndarray:
    """Each row's candidates and then their scores, of shape (n_rows, 2 * N_CANDIDATES)."""
    ranker, particulars, stack = model.ranker, model.particulars, model.stack
    assert ranker is not None
    ridge = (
        [ranker.ridge_proposals(particulars.predict(inputs.words, inputs.links, links))]
        if particulars
        else []
    )
    own = ranker.proposals(inputs.dense, inputs.words)
    pairs = pairs_of(
        [*votes, *ridge, *own], ranker.shares[None], np.zeros(len(inputs.context), int), inputs.context[:, 0]
    )
    scores = pairs.pooled if stack is None else stack.predict(pairs.pooled, pairs.features).estimates
    return np.hstack([pairs.levels, pairs.arranged(scores)], dtype=np.float32)


def _without_own_set(
    ranker: Ranker, members: sparse.csr_array, sets: np.ndarray, n_known: float
) -> tuple[np.ndarray, np.ndarray]:
    """For each set, the levels' shares outside it, and which levels are regressed even without its rows.

    Counts that included a held-out row would give its level away, if that is rare.
    """
    inside, counts = sets == np.arange(sets.max() + 1)[:, None], members.sum(axis=0)
    own, n_others = inside @ members, np.maximum(n_known - inside.sum(axis=1, keepdims=True), 1)
    shares = np.maximum(np.round(ranker.shares * n_known) - own, 1) / n_others
    return shares, (counts - own)[:, ranker.regressed] > np.delete(counts, ranker.regressed).max(initial=0)


def _fit_ranker(
    inputs: Inputs, members: sparse.csr_array, shares: np.ndarray, sets: np.ndarray, tried: np.ndarray
) -> tuple[Ranker, list[sparse.csr_array]]:
    """The ranker of all rows, and what those of the other sets propose for the rows `tried`."""
    counts, features, words = members.sum(axis=0), inputs.dense, inputs.words
    regressed = np.argsort(-counts, kind="stable")[
        : min(MOST_REGRESSED_LEVELS, np.sum(counts >= FEWEST_LEVEL_ROWS))
    ]

    def fitted(rows: np.ndarray) -> Ranker:
        counted = (
            co_occurrences(words[rows], members[rows]) if words.nnz and len(regressed) < len(shares) else None
        )
        return Ranker(shares, regressed, counted, Discriminant.fit(features[rows], members[rows]))

    places = [np.flatnonzero(sets[tried] == number) for number in np.unique(sets[tried])]
    pieces = [
        fitted(sets != sets[tried[x[0]]]).proposals(features[tried[x]], words[tried[x]]) for x in places
    ]
    back = np.argsort(np.concatenate(places))
    return fitted(sets >= -1), [sparse.vstack(x, format="csr")[back] for x in zip(*pieces, strict=True)]
