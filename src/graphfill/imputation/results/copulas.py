"""Gaussian copulas, which keep the correlation between the draws for several gaps of one row."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from graphfill.imputation.column_model import ColumnModel
from graphfill.imputation.features.feature import Recipe
from graphfill.imputation.features.store import FeatureStore
from graphfill.imputation.learners.gaussian import EM_ROWS, GaussianCompleter
from graphfill.imputation.normals import conditional_normals
from graphfill.imputation.results.predicted import Predicted

MOST_JOINED = 32
MOST_CONDITIONS = 64
CONDITIONING_BLOCKS = ("cells", "neighbours", "summary")


class Copula(NamedTuple):
    """The inverse covariance of some numbers and flags of one table, given the rest of their rows."""

    names: list[str]
    precision: np.ndarray

    def quantiles(
        self, predicted: Mapping[str, Predicted], rng: np.random.Generator
    ) -> dict[str, np.ndarray]:
        """For each column, a uniform random number for each of its gaps."""
        gaps = [predicted[name].nodes for name in self.names]
        nodes = np.unique(np.concatenate(gaps))
        is_gap = np.column_stack([np.isin(nodes, own_gaps) for own_gaps in gaps])
        uniforms = ndtr(conditional_normals(self.precision, is_gap, rng))
        return {name: uniforms[is_gap[:, place], place] for place, name in enumerate(self.names)}


def fit_copulas(store: FeatureStore, predicted: Mapping[str, Predicted]) -> list[Copula]:
    """One for each table that has gaps in two or more numbers or flags."""
    names_by_home: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for name, prediction in predicted.items():
        if _is_ordered(prediction.model):
            names_by_home[store.tables.home_of(store.tables.fields[name])].append(name)
    copulas = [
        _fit_copula(store, home, names[:MOST_JOINED])
        for home, names in names_by_home.items()
        if len(names) > 1
    ]
    return [copula for copula in copulas if copula is not None]


def _is_ordered(model: ColumnModel) -> bool:
    """Whether it is a modelled number, date or flag."""
    return model.pipeline is not None and model.reading.kind != "list" and model.reading.n_outputs == 1


def _fit_copula(store: FeatureStore, home: tuple[str, ...], names: list[str]) -> Copula | None:
    """None if fewer than two of the columns vary."""
    columns = _sampled_columns(store, home, names)
    varies = np.fmax.reduce(columns, initial=-np.inf) > np.fmin.reduce(columns, initial=np.inf)
    varying = [name for place, name in enumerate(names) if varies[place]]
    if len(varying) < 2:
        return None
    gaussian = GaussianCompleter.fit(columns[:, varies], np.zeros(varies.sum(), bool))
    return Copula(names=varying, precision=gaussian.precision[: len(varying), : len(varying)])


def _sampled_columns(store: FeatureStore, home: tuple[str, ...], names: list[str]) -> np.ndarray:
    """For a sample of rows, the named columns and then the numeric features that are given."""
    tables = store.tables
    field = tables.fields[names[0]]
    recipes = [recipe for recipe in store.plan(field) if recipe.builder in CONDITIONING_BLOCKS]
    known = tables.nodes(home).where(tables.is_known(field))
    sample = np.random.default_rng(0).permutation(known)[:EM_ROWS]
    batch = store.take(home, store.blocks(home, recipes), sample)
    joined = [Recipe("cells").name_for(name) for name in names]
    numeric = [name for place, name in enumerate(batch.names) if not batch.is_category[place]]
    return batch.columns(dict.fromkeys([*joined, *numeric[:MOST_CONDITIONS]]))
