"""Multiple imputation: draw each gap from its predictive distribution."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from graphfill.imputation.estimates import ColumnGuess
from graphfill.imputation.features.feature import Recipe
from graphfill.imputation.features.store import FeatureStore
from graphfill.imputation.heads.numbers import NumberHead
from graphfill.imputation.learners.gaussian import EM_ROWS, GaussianCompleter
from graphfill.imputation.learners.spread import CHANCES
from graphfill.imputation.normals import conditional_normals
from graphfill.imputation.readings import Guess
from graphfill.imputation.results.predicted import Predicted

MOST_JOINED = 32
MOST_CONDITIONS = 64


class Copula(NamedTuple):
    """The inverse covariance of some numbers and flags of one table, given the rest of their rows."""

    names: list[str]
    precision: np.ndarray


def fit_copulas(store: FeatureStore, predicted: Mapping[str, Predicted]) -> list[Copula]:
    tables = store.tables
    by_home: dict[tuple[str, ...], list[str]] = {}
    for name, own in predicted.items():
        if (
            own.model.reading.kind in ("number", "category")
            and own.model.reading.n_outputs == 1
            and own.model.pipeline
        ):
            by_home.setdefault(tables.home_of(tables.fields[name]), []).append(name)
    copulas = []
    for home, names in by_home.items():
        if len(names) < 2:
            continue
        names = names[:MOST_JOINED]
        field = tables.fields[names[0]]
        recipes = [
            recipe for recipe in store.plan(field) if recipe.builder in ("cells", "neighbours", "summary")
        ]
        nodes = tables.nodes(home).where(tables.is_known(field))
        nodes = np.random.default_rng(0).permutation(nodes)[:EM_ROWS]
        batch = store.take(home, store.blocks(home, recipes), nodes)
        own_cells = [Recipe("cells").name_for(name) for name in names]
        others = [
            name for name, is_category in zip(batch.names, batch.is_category, strict=True) if not is_category
        ]
        columns = batch.columns(dict.fromkeys([*own_cells, *others[:MOST_CONDITIONS]]))
        varies = np.fmax.reduce(columns, initial=-np.inf) > np.fmin.reduce(columns, initial=np.inf)
        names = [name for name, is_varied in zip(names, varies, strict=False) if is_varied]
        if len(names) > 1:
            precision = GaussianCompleter.fit(columns[:, varies], np.zeros(varies.sum(), bool)).precision
            copulas.append(Copula(names=names, precision=precision[: len(names), : len(names)]))
    return copulas


def draw_guesses(
    predicted: Mapping[str, Predicted], copulas: Sequence[Copula], rng: np.random.Generator
) -> Iterator[ColumnGuess]:
    """One completed data set. What is unsure about a whole column is drawn once, and shared by its cells."""
    chances: dict[str, np.ndarray] = {}
    for copula in copulas:
        nodes = np.unique(np.concatenate([predicted[name].nodes for name in copula.names]))
        is_gap = np.column_stack([np.isin(nodes, predicted[name].nodes) for name in copula.names])
        uniforms = ndtr(conditional_normals(copula.precision, is_gap, rng))
        chances |= {name: uniforms[is_gap[:, place], place] for place, name in enumerate(copula.names)}
    for name, own in predicted.items():
        chance = chances[name] if name in chances else rng.random(len(own.nodes))
        draw = _drawn_levels if own.model.reading.has_levels else _drawn_numbers
        yield ColumnGuess(
            name, own.model.reading, own.nodes, draw(own, chance, rng), np.ones(len(own.nodes), bool)
        )


def _drawn_numbers(predicted: Predicted, chance: np.ndarray, rng: np.random.Generator) -> Guess:
    model = predicted.model
    guess = predicted.judged.guess
    if model.pipeline is None or not isinstance(model.pipeline.head, NumberHead):
        return guess._replace(values=np.interp(chance, CHANCES, model.marginal)[:, None])
    estimates = guess.values[:, 0]
    errors = model.pipeline.head.errors
    drawn = errors.error_at(chance, estimates, guess.certainty[:, 0])
    # The fit's own level and slope are unsure, as in a regression. Encoded values have a variance of one.
    variance = np.pi / 2 * np.mean(guess.certainty) ** 2
    level, slope = rng.normal(scale=np.sqrt(variance / errors.n_rows), size=2)
    shift = level + slope * estimates / np.sqrt(max(1 - variance, 0.05))
    return guess._replace(values=(estimates + drawn + shift)[:, None])


def _drawn_levels(predicted: Predicted, chance: np.ndarray, rng: np.random.Generator) -> Guess:
    """A drawn level scores one. The others keep a little, in case a rule forbids that one."""
    model = predicted.model
    guess = predicted.judged.guess
    counts = model.marginal * model.n_examples + 0.5
    levels = guess.values.astype(int)
    chances = guess.certainty * (rng.gamma(counts) / counts)[levels]
    if model.reading.kind == "list":
        is_drawn = rng.random(chances.shape) < chances
        return guess._replace(certainty=np.where(is_drawn, 1, 0.4 * guess.certainty))

    # What the candidates leave goes to a level that is drawn by its share.
    other = rng.choice(len(counts), len(levels), p=counts / counts.sum())
    levels = np.column_stack([levels, other])
    chances = np.column_stack([chances, np.maximum(1 - guess.certainty.sum(axis=1), 0)])
    # In the order of the levels, a higher chance draws a higher one, as the copula assumes.
    order = np.argsort(levels, axis=1, kind="stable")
    levels = np.take_along_axis(levels, order, axis=1)
    chances = np.take_along_axis(chances / chances.sum(axis=1, keepdims=True), order, axis=1)
    places = np.minimum(np.sum(np.cumsum(chances, axis=1) < chance[:, None], axis=1), levels.shape[1] - 1)
    drawn = np.take_along_axis(levels, places[:, None], axis=1)
    return Guess(
        values=np.hstack([drawn, guess.values]),
        certainty=np.hstack([np.ones(drawn.shape), 0.4 * guess.certainty]),
    )
