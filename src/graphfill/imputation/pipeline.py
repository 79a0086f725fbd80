"""Features, then learners: the one path that the check, the fit and the fill all take."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from graphfill.columns import Category, Field
from graphfill.columns.fields import Scalar
from graphfill.imputation.features.derived import Derivation, find_derivations
from graphfill.imputation.features.evidence.bag_ridge import BagRidge
from graphfill.imputation.features.evidence.choosing import choose_evidence
from graphfill.imputation.features.evidence.known import Known, Recall
from graphfill.imputation.features.evidence.lookups import Lookup, SameLevel
from graphfill.imputation.features.evidence.series import Series
from graphfill.imputation.features.feature import LEARNED_ROLES, Batch, Feature
from graphfill.imputation.gap_masks import Dependence, imitated_gaps
from graphfill.imputation.heads.candidates import CandidateHead
from graphfill.imputation.heads.fitted import HeadFit
from graphfill.imputation.heads.levels import LevelHead
from graphfill.imputation.heads.numbers import NumberHead
from graphfill.imputation.learners.task import Task
from graphfill.imputation.readings import Guess, Reading

EvidenceSource = Lookup | SameLevel | Series | BagRidge
Head = NumberHead | LevelHead | CandidateHead

LEAST_SAME_LEVEL_SHARE = 0.2
SPARE_WEIGHT = 0.05


class Rows(NamedTuple):
    """What the graph says of some rows: the `shared` blocks, and what `walks` find of the target."""

    shared: Batch
    walks: Batch

    def take(self, rows: np.ndarray | slice) -> "Rows":
        return Rows(shared=self.shared.take(rows), walks=self.walks.take(rows))


class Training(NamedTuple):
    """Known `rows` with their `values` and `task`, and some rows with `gaps`, whose lacks they imitate.

    `own_cells` names the shared features that are made from the row's own cells.
    """

    rows: Rows
    values: np.ndarray
    task: Task
    recall: Recall
    gaps: Rows
    own_cells: Collection[str]


class Pipeline(NamedTuple):
    """A column's model.

    Attributes
    ----------
    inputs : the shared features that it reads
    names, labels, relevance
        For each feature that the head gets, its key, its source in words, and its share.
    """

    reading: Reading
    inputs: list[str]
    derivations: list[Derivation]
    sources: list[EvidenceSource]
    names: list[str]
    labels: list[str]
    relevance: np.ndarray
    dependence: Dependence
    uses_walks: bool
    head: Head

    def describe(self, rows: Rows, target: Field) -> Batch:
        """The features that the head gets. Those that it does not use may be left unknown."""
        batch = _all_features(rows, target, self.derivations, self.sources)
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
    learned = shared.only({feature.name for feature in shared.features if feature.role in LEARNED_ROLES})
    derivations = [] if reading.is_sparse else find_derivations(shared, target, training.values)
    made = [_Made(step=step, features=step.derive(shared, target)) for step in derivations]
    made += _fit_sources(training, target, reading)
    sources = [own.step for own in made if isinstance(own.step, EvidenceSource)]
    batch = Batch.joined([learned.without_bags(), training.rows.walks, *(own.features for own in made)])

    dependence = _dependence(batch.names, made, training)
    gaps = np.isnan(_all_features(training.gaps, target, derivations, sources).columns(batch.names))
    rng = np.random.default_rng(training.task.seed)
    hidden = imitated_gaps(np.isnan(batch.values), gaps, rng)
    spare = dependence.spare_gaps(len(batch), has_gaps=len(gaps) > 0, rng=rng)
    task = training.task
    if len(gaps):
        # The spare rows are like none of these gaps, so their errors must not widen the intervals.
        task = task._replace(weights=np.where(spare.any(axis=1), SPARE_WEIGHT, 1) * task.weights)
    fitted = _head_for(reading).fit(batch.without(hidden | spare), task, reading)

    used = {name for name, is_used in zip(batch.names, fitted.is_used, strict=True) if is_used}
    steps = [own.step for own in made if used.intersection(own.features.names)]
    used.update(name for step in steps for name in step.inputs)
    pipeline = Pipeline(
        reading=reading,
        inputs=[name for name in shared.names if name in used],
        derivations=[step for step in steps if isinstance(step, Derivation)],
        sources=[step for step in steps if isinstance(step, EvidenceSource)],
        names=batch.names,
        labels=[feature.source for feature in batch.features],
        relevance=fitted.relevance,
        dependence=dependence,
        uses_walks=bool(used.intersection(training.rows.walks.names)),
        head=fitted.head,
    )
    return pipeline, fitted


class _Made(NamedTuple):
    """A step, and the features that it makes for the training rows."""

    step: Derivation | EvidenceSource
    features: Batch


def _all_features(
    rows: Rows, target: Field, derivations: list[Derivation], sources: list[EvidenceSource]
) -> Batch:
    derived = [derivation.derive(rows.shared, target) for derivation in derivations]
    evidence = [source.evidence(rows.shared) for source in sources]
    return Batch.joined([rows.shared, rows.walks, *derived, *evidence])


def _dependence(names: list[str], made: list[_Made], training: Training) -> Dependence:
    own_cells = set(training.own_cells)
    known_values = set(training.rows.walks.names)
    for step, features in made:
        if own_cells.intersection(step.inputs):
            own_cells.update(features.names)
        if isinstance(step, EvidenceSource) and not step.is_portable:
            known_values.update(features.names)
    return Dependence(
        own_cells=np.array([name in own_cells for name in names], bool),
        known_values=np.array([name in known_values for name in names], bool),
    )


def _head_for(reading: Reading) -> type[Head]:
    if reading.is_sparse:
        return CandidateHead
    return LevelHead if reading.has_levels else NumberHead


def _fit_sources(training: Training, target: Field, reading: Reading) -> Iterator[_Made]:
    """Each source of evidence that promises something, with its out-of-fold evidence on the training rows."""
    shared = training.rows.shared
    folds = training.task.folds
    targets = training.values
    if reading.kind == "number" and isinstance(target, Scalar):
        targets = _with_tails(targets, target)
    choices = choose_evidence(
        shared, targets, folds, is_nominal=reading.has_levels, is_sparse=reading.is_sparse
    )
    for name in choices.lookups:
        known = training.recall([name])
        lookup = Lookup.fit(name, known)
        yield _Made(step=lookup, features=lookup.out_of_fold(known, len(shared)))
    for axis, group in choices.series:
        known = training.recall([axis] if group is None else [axis, group])
        series = Series.fit(axis, group, known)
        yield _Made(step=series, features=series.out_of_fold(known, len(shared)))

    examples = Known(batch=shared, outputs=training.task.outputs, folds=folds)
    for name in shared.bags:
        ridge = BagRidge.cross_fit(name, examples)
        if ridge is not None:
            model, evidence = ridge
            yield _Made(step=model, features=evidence)
        if reading.is_sparse or (ridge is not None and shared.feature(name).names_nodes):
            lookup = Lookup.fit(name, examples)
            yield _Made(step=lookup, features=lookup.out_of_fold(examples, len(shared)))
    if reading.is_sparse and isinstance(target, Category):
        for same in _same_levels(shared, target, training.values):
            yield _Made(step=same, features=same.evidence(shared))


def _with_tails(cells: np.ndarray, target: Scalar) -> np.ndarray:
    """The encoded values plus those in the user's units, where a few may be most of the error."""
    in_units = target.in_units(cells)
    in_units -= np.median(in_units)
    return cells + in_units / (np.abs(in_units).mean() + 1e-30)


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
