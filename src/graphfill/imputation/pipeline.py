"""Features, then learners: the one path that the check, the fit and the fill all take."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from graphfill.columns import Category, Field
from graphfill.imputation.features.derived import Derivation, find_derivations
from graphfill.imputation.features.evidence.bag_ridge import BagRidge
from graphfill.imputation.features.evidence.choosing import choose_evidence
from graphfill.imputation.features.evidence.known import Known, Recall
from graphfill.imputation.features.evidence.lookups import Lookup, SameLevel
from graphfill.imputation.features.evidence.series import Series
from graphfill.imputation.features.feature import LEARNED_ROLES, Batch, Feature
from graphfill.imputation.gap_masks import imitated_gaps, spare_gaps
from graphfill.imputation.heads.candidates import CandidateHead
from graphfill.imputation.heads.fitted import HeadFit
from graphfill.imputation.heads.levels import LevelHead
from graphfill.imputation.heads.numbers import NumberHead
from graphfill.imputation.learners.task import Task
from graphfill.imputation.readings import Guess, Reading

EvidenceSource = Lookup | SameLevel | Series | BagRidge
Head = NumberHead | LevelHead | CandidateHead

LEAST_SAME_LEVEL_SHARE = 0.2


class Rows(NamedTuple):
    """What the graph says of some rows: the `shared` blocks, and what `walks` find of the target."""

    shared: Batch
    walks: Batch

    def take(self, rows: np.ndarray | slice) -> "Rows":
        return Rows(shared=self.shared.take(rows), walks=self.walks.take(rows))


class Training(NamedTuple):
    """Known `rows` with their `values` and `task`, and some rows with `gaps`, whose lacks they imitate."""

    rows: Rows
    values: np.ndarray
    task: Task
    recall: Recall
    gaps: Rows


class Pipeline(NamedTuple):
    """A column's model.

    Attributes
    ----------
    inputs : the shared features that it reads
    names, labels, relevance
        For each feature that the head gets, its key, its source in words, and its share.
    from_known_values : boolean array: which of those need known values of the target in the graph to fill
    """

    reading: Reading
    inputs: list[str]
    derivations: list[Derivation]
    sources: list[EvidenceSource]
    names: list[str]
    labels: list[str]
    relevance: np.ndarray
    from_known_values: np.ndarray
    uses_walks: bool
    head: Head

    def describe(self, rows: Rows, target: Field) -> Batch:
        """The features that the head gets. Those that it does not use may be left unknown."""
        batch = Batch.joined(
            [
                rows.shared,
                rows.walks,
                *(derivation.derive(rows.shared, target) for derivation in self.derivations),
                *(source.evidence(rows.shared) for source in self.sources),
            ]
        )
        features = [Feature(name, label) for name, label in zip(self.names, self.labels, strict=True)]
        bags = {name: bag for name, bag in batch.bags.items() if name not in rows.shared.bags}
        return Batch(features, batch.columns(self.names), bags)

    def predict(self, described: Batch) -> Guess:
        return self.head.predict(described)

    def shares(self) -> dict[str, float]:
        """Each source's share in the estimates, by its label."""
        shares = dict.fromkeys(self.labels, 0.0)
        for label, share in zip(self.labels, self.relevance.tolist(), strict=True):
            shares[label] += share
        return shares

    def refit(self, recall: Recall) -> "Pipeline":
        """With its evidence gathered from other known rows, such as those of the graph to fill."""
        return self._replace(sources=[source.refit(recall) for source in self.sources])


def fit_pipeline(training: Training, target: Field, reading: Reading) -> tuple[Pipeline, HeadFit]:
    """The model, and its head's out-of-fold guesses at the training rows."""
    shared = training.rows.shared
    own = shared.only({feature.name for feature in shared.features if feature.role in LEARNED_ROLES})
    own = Batch(own.features, own.values)
    derivations = [] if reading.is_sparse else find_derivations(shared, target, training.values)
    derived = [derivation.derive(shared, target) for derivation in derivations]
    evidence = list(_fit_sources(training, target, reading))
    batch = Batch.joined([own, training.rows.walks, *derived, *(found for _, found in evidence)])

    unportable = {name for source, found in evidence if not source.is_portable for name in found.names}
    pipeline = Pipeline(
        reading=reading,
        inputs=shared.names,
        derivations=derivations,
        sources=[source for source, _ in evidence],
        names=batch.names,
        labels=[feature.source for feature in batch.features],
        relevance=np.zeros(0),
        from_known_values=np.isin(batch.names, [*unportable, *training.rows.walks.names]),
        uses_walks=True,
        head=None,  # type: ignore[arg-type]
    )
    rng = np.random.default_rng(training.task.seed)
    gaps = np.isnan(pipeline.describe(training.gaps, target).values)
    hidden = imitated_gaps(np.isnan(batch.values), gaps, rng)
    hidden |= spare_gaps(pipeline.from_known_values, len(batch), has_gaps=len(gaps) > 0, rng=rng)
    fitted = _head_for(reading).fit(batch.without(hidden), training.task, reading)

    used = {name for name, is_used in zip(batch.names, fitted.is_used, strict=True) if is_used}
    derivations = [x for x, found in zip(derivations, derived, strict=True) if used.intersection(found.names)]
    sources = [source for source, found in evidence if used.intersection(found.names)]
    used.update(name for step in (*derivations, *sources) for name in step.inputs)
    pipeline = pipeline._replace(
        inputs=[name for name in shared.names if name in used],
        derivations=derivations,
        sources=sources,
        relevance=fitted.relevance,
        uses_walks=bool(used.intersection(training.rows.walks.names)),
        head=fitted.head,
    )
    return pipeline, fitted


def _head_for(reading: Reading) -> type[Head]:
    if reading.is_sparse:
        return CandidateHead
    return LevelHead if reading.has_levels else NumberHead


def _fit_sources(
    training: Training, target: Field, reading: Reading
) -> Iterator[tuple[EvidenceSource, Batch]]:
    """Each source of evidence that promises something, with its out-of-fold evidence on the training rows."""
    shared = training.rows.shared
    folds = training.task.folds
    choices = choose_evidence(
        shared, training.values, folds, is_nominal=reading.has_levels, is_sparse=reading.is_sparse
    )
    for name in choices.lookups:
        known = training.recall([name])
        lookup = Lookup.fit(name, known)
        yield lookup, lookup.out_of_fold(known, len(shared))
    for axis, group in choices.series:
        known = training.recall([axis] if group is None else [axis, group])
        series = Series.fit(axis, group, known)
        yield series, series.out_of_fold(known, len(shared))

    examples = Known(batch=shared, outputs=training.task.outputs, folds=folds)
    for name in shared.bags:
        ridge = BagRidge.cross_fit(name, examples)
        if ridge is not None:
            yield ridge
        if reading.is_sparse or (ridge is not None and shared.feature(name).names_nodes):
            lookup = Lookup.fit(name, examples)
            yield lookup, lookup.out_of_fold(examples, len(shared))
    if reading.is_sparse and isinstance(target, Category):
        yield from ((same, same.evidence(shared)) for same in _same_levels(shared, target, training.values))


def _same_levels(batch: Batch, target: Category, values: np.ndarray) -> Iterator[SameLevel]:
    """The categories that often spell the target's own level."""
    places = {level: place for place, level in enumerate(target.levels)}
    for feature in batch.features:
        if isinstance(feature.column, Category) and feature.distance is not None:
            levels = np.array([places.get(level, -1) for level in feature.column.levels], int)
            codes = batch.column(feature.name)
            known = ~np.isnan(codes)
            agreeing = np.sum(levels[codes[known].astype(int)] == values[known])
            if agreeing > LEAST_SAME_LEVEL_SHARE * known.sum():
                yield SameLevel(feature=feature.name, levels=levels, n_levels=target.width)
