"""Multiple imputation: draw each gap from its predictive distribution."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import repeat
from typing import NamedTuple

import numpy as np

from graphfill.imputation.estimates import ColumnGuess
from graphfill.imputation.heads.numbers import NumberHead
from graphfill.imputation.learners.spread import CHANCES
from graphfill.imputation.readings import Guess
from graphfill.imputation.results.copulas import Copula, fit_copulas
from graphfill.imputation.results.outcome import Outcome
from graphfill.imputation.results.predicted import Predicted
from graphfill.matrices import Matrix
from graphfill.utils.parameters import check_count

UNDRAWN_WEIGHT = 0.4
"""A drawn level scores one. The others keep this much of their chance, in case a rule forbids that one."""
LEAST_EXPLAINED_VARIANCE = 0.05


class Draw(NamedTuple):
    """One completed data set: the columns that have models of their own, and the wide model's blocks."""

    guesses: list[ColumnGuess]
    wide: Iterator[Matrix] | None


def make_draws(outcome: Outcome, n_draws: int) -> Iterator[Draw]:
    """Each is made when it is read, and does not depend on how many are asked for."""
    n_draws = check_count("The number of draws (--draws)", n_draws)
    copulas = []
    if len(outcome.predicted) > 1:
        with outcome.open_store() as store:
            copulas = fit_copulas(store, outcome.predicted)
    seeds = np.random.SeedSequence(outcome.seed).spawn(n_draws)
    wide_draws = repeat(None, n_draws) if outcome.wide is None else outcome.wide.draws(n_draws)
    return (
        Draw(guesses=_drawn_guesses(outcome.predicted, copulas, np.random.default_rng(seed)), wide=wide)
        for seed, wide in zip(seeds, wide_draws, strict=True)
    )


def _drawn_guesses(
    predicted: Mapping[str, Predicted], copulas: Sequence[Copula], rng: np.random.Generator
) -> list[ColumnGuess]:
    """What is unsure about a whole column is drawn once, and shared by its cells."""
    quantiles: dict[str, np.ndarray] = {}
    for copula in copulas:
        quantiles |= copula.quantiles(predicted, rng)
    guesses = []
    for name, prediction in predicted.items():
        n_gaps = len(prediction.nodes)
        reading = prediction.model.reading
        if name not in quantiles:
            quantiles[name] = rng.random(n_gaps)
        if reading.kind == "list":
            guess = _drawn_lists(prediction, rng)
        elif reading.kind == "category":
            guess = _drawn_levels(prediction, quantiles[name], rng)
        else:
            guess = _drawn_numbers(prediction, quantiles[name], rng)
        guesses.append(
            ColumnGuess(
                name=name, reading=reading, rows=prediction.nodes, guess=guess, written=np.ones(n_gaps, bool)
            )
        )
    return guesses


def _drawn_numbers(predicted: Predicted, quantiles: np.ndarray, rng: np.random.Generator) -> Guess:
    model = predicted.model
    guess = predicted.judged.guess
    if model.pipeline is None or not isinstance(model.pipeline.head, NumberHead):
        return guess._replace(values=np.interp(quantiles, CHANCES, model.marginal)[:, None])
    estimates = guess.values[:, 0]
    errors = model.pipeline.head.errors
    noise = errors.error_at(quantiles, estimates, guess.certainty[:, 0])

    # The fit's own intercept and slope are unsure, as in a regression. Encoded values have a variance of one.
    residual_variance = np.pi / 2 * np.mean(guess.certainty) ** 2
    explained_variance = max(1 - residual_variance, LEAST_EXPLAINED_VARIANCE)
    intercept, slope = rng.normal(scale=np.sqrt(residual_variance / errors.n_rows), size=2)
    shift = intercept + slope * estimates / np.sqrt(explained_variance)
    return guess._replace(values=(estimates + noise + shift)[:, None])


def _drawn_lists(predicted: Predicted, rng: np.random.Generator) -> Guess:
    guess = predicted.judged.guess
    chances = _perturbed_chances(predicted, rng)
    is_drawn = rng.random(chances.shape) < chances
    return guess._replace(certainty=np.where(is_drawn, 1, UNDRAWN_WEIGHT * guess.certainty))


def _drawn_levels(predicted: Predicted, quantiles: np.ndarray, rng: np.random.Generator) -> Guess:
    guess = predicted.judged.guess
    chances = _perturbed_chances(predicted, rng)

    # What the candidates leave goes to a level that is drawn by its share.
    counts = _level_counts(predicted)
    other_level = rng.choice(len(counts), len(chances), p=counts / counts.sum())
    left_over = np.maximum(1 - guess.certainty.sum(axis=1), 0)
    levels = np.column_stack([guess.values.astype(int), other_level])
    chances = np.column_stack([chances, left_over])
    chances /= chances.sum(axis=1, keepdims=True)

    # In the order of the levels, a higher quantile draws a higher one, as the copula assumes.
    order = np.argsort(levels, axis=1, kind="stable")
    levels = np.take_along_axis(levels, order, axis=1)
    cumulative = np.cumsum(np.take_along_axis(chances, order, axis=1), axis=1)
    places = np.sum(cumulative[:, :-1] < quantiles[:, None], axis=1)
    drawn = np.take_along_axis(levels, places[:, None], axis=1)
    return Guess(
        values=np.hstack([drawn, guess.values]),
        certainty=np.hstack([np.ones(drawn.shape), UNDRAWN_WEIGHT * guess.certainty]),
    )


def _perturbed_chances(predicted: Predicted, rng: np.random.Generator) -> np.ndarray:
    """The candidates' chances, scaled as if each level's share were drawn from its posterior."""
    guess = predicted.judged.guess
    counts = _level_counts(predicted)
    factors = rng.gamma(counts) / counts
    return guess.certainty * factors[guess.values.astype(int)]


def _level_counts(predicted: Predicted) -> np.ndarray:
    """The examples of each level, with Jeffreys' prior."""
    return predicted.model.marginal * predicted.model.n_examples + 0.5
