"""The learners in a chain, each of which improves on the one before, and their blend."""

from collections.abc import Sequence
from typing import Any, NamedTuple, get_args

import numpy as np

from graphfill.imputation.learners.blend import Blend, constant, losses
from graphfill.imputation.learners.boosting import Boosting
from graphfill.imputation.learners.forest import Forest
from graphfill.imputation.learners.gaussian import GaussianCompleter
from graphfill.imputation.learners.linear import Linear
from graphfill.imputation.learners.link import LogisticLink
from graphfill.imputation.learners.random_trees import grow_trees
from graphfill.imputation.learners.smooth import Smooth
from graphfill.imputation.learners.task import Inputs, Layout, Task, as_shares
from graphfill.imputation.significance import z_score

Learner = Linear | LogisticLink | Smooth | Boosting | Forest
"""In the order in which they run. To add one, write a record with `fit` and `predict`, and name it here."""

FEWEST_LEARNED_ROWS = 5
MOST_FEATURES = 48
SCREENED_ROWS = 3000
SURE_OF_GAIN = 1.5
"""The standard errors by which the blend must beat a constant, or else the constant is the estimate."""
SURE_OF_LEARNER = 0.3
EXACT_LOSS = 1e-4


class Stack(NamedTuple):
    """`features` are the columns in use. Without a `completer` the estimate is the blend's centre."""

    features: np.ndarray
    completer: GaussianCompleter | None
    models: list[Learner]
    blend: Blend

    def predict(self, features: np.ndarray) -> np.ndarray:
        """Of shape (n_rows, n_outputs), from float32 features with NaN where unknown."""
        centre = np.tile(self.blend.centre, (len(features), 1))
        if self.completer is None or not len(features):
            return centre
        own = features[:, self.features]
        inputs = Inputs(features=own, completed=self.completer.transform(own), estimate=centre)
        estimates = []
        for model in self.models:
            estimates.append(model.predict(inputs))
            inputs = inputs._replace(estimate=estimates[-1])
        return self.blend.predict(estimates)


class StackFit(NamedTuple):
    """A stack, its out-of-fold `estimates` of some `rows`, the last learner's, and each feature's share."""

    stack: Stack
    rows: np.ndarray
    estimates: np.ndarray
    last_estimates: np.ndarray
    relevance: np.ndarray


def fit_stack(
    features: np.ndarray, is_category: np.ndarray, task: Task, learners: Sequence[Any] = get_args(Learner)
) -> StackFit:
    """Learn the task's outputs from `features` (n_rows, n_features), whose rows are in random order."""
    centre = constant(task)
    used = np.flatnonzero(
        np.fmax.reduce(features, initial=-np.inf) > np.fmin.reduce(features, initial=np.inf)
    )
    if not len(used) or len(features) < FEWEST_LEARNED_ROWS or len(np.unique(task.folds)) < 3:
        return _constant_fit(features, centre)
    if len(used) > MOST_FEATURES:
        used = used[_screened(features[:, used], is_category[used], task)]
    chain = _Chain(features[:, used], is_category[used], task, centre)
    for learner in learners:
        chain.extend(learner)
    if not chain.models:
        return _constant_fit(features, centre)

    blend = chain.shortest_blend()
    n_models = len(blend.weights)
    estimates = blend.predict(chain.estimates[:n_models])
    gains = losses(np.broadcast_to(centre, estimates.shape), chain.task, centre) - losses(
        estimates, chain.task, centre
    )
    if z_score(gains, np.ones(len(gains))) < SURE_OF_GAIN:
        return _constant_fit(features, centre)
    relevance = np.zeros(features.shape[1])
    relevance[used] = as_shares((blend.weights + 1e-9) @ np.array(chain.relevances[:n_models]))
    return StackFit(
        stack=Stack(features=used, completer=chain.completer, models=chain.models[:n_models], blend=blend),
        rows=chain.rows,
        estimates=estimates,
        last_estimates=chain.estimates[-1],
        relevance=relevance,
    )


class _Chain:
    """The learners so far, and their out-of-fold estimates of the `rows` for which all of them have one."""

    def __init__(self, features: np.ndarray, is_category: np.ndarray, task: Task, centre: np.ndarray) -> None:
        self.task = task
        self.rows = np.arange(len(features))
        self.completer = GaussianCompleter.fit(features, is_category)
        self.models: list[Learner] = []
        self.estimates: list[np.ndarray] = []
        self.relevances: list[np.ndarray] = []
        self._centre = centre
        self._layout = Layout(
            is_category, origins=self.completer.origins, relevance=np.zeros(len(is_category))
        )
        self._inputs = Inputs(
            features=features,
            completed=self.completer.transform(features),
            estimate=np.tile(centre, (len(features), 1)),
        )

    def extend(self, learner: Any) -> None:
        if losses(self._inputs.estimate, self.task, self._centre).mean() < EXACT_LOSS:
            return
        fitted = learner.fit(self._inputs, self.task, self._layout)
        if fitted is None:
            return
        self.models.append(fitted.model)
        self.estimates.append(fitted.estimates)
        self.relevances.append(fitted.relevance)
        self._layout = self._layout._replace(relevance=fitted.relevance)
        self._inputs = self._inputs._replace(estimate=fitted.estimates)
        kept = np.flatnonzero(~np.isnan(fitted.estimates[:, 0]))
        if len(kept) < len(self.rows):
            self.rows = self.rows[kept]
            self.task = self.task.take(kept)
            self.estimates = [estimates[kept] for estimates in self.estimates]
            self._inputs = self._inputs.take(kept)

    def shortest_blend(self) -> Blend:
        """The blend without the last learners, as long as those gain next to nothing.

        They would slow the fill.
        """
        best = Blend.fit(self.estimates, self.task, self._centre)
        least_losses = self._losses(best)
        while len(best.weights) > 1:
            shorter = Blend.fit(self.estimates[: len(best.weights) - 1], self.task, self._centre)
            if z_score(self._losses(shorter) - least_losses, self.task.weights) > SURE_OF_LEARNER:
                break
            best = shorter
        return best

    def _losses(self, blend: Blend) -> np.ndarray:
        estimates = blend.predict(self.estimates[: len(blend.weights)])
        return losses(estimates, self.task, self._centre)


def _constant_fit(features: np.ndarray, centre: np.ndarray) -> StackFit:
    blend = Blend(centre=centre, weights=np.zeros(0), atoms=np.zeros(0, np.float32))
    stack = Stack(features=np.zeros(0, int), completer=None, models=[], blend=blend)
    estimates = stack.predict(features)
    return StackFit(
        stack=stack,
        rows=np.arange(len(features)),
        estimates=estimates,
        last_estimates=estimates,
        relevance=np.zeros(features.shape[1]),
    )


def _screened(features: np.ndarray, is_category: np.ndarray, task: Task) -> np.ndarray:
    """The features on which a forest gains most. Unlike a correlation, that sees bends and interactions."""
    some = slice(SCREENED_ROWS)
    grown = grow_trees(
        features[some], is_category, task.outputs[some], task.folds[some], smallest_leaf=8, seed=task.seed
    )
    return np.sort(np.argsort(-grown.gains, kind="stable")[:MOST_FEATURES])
