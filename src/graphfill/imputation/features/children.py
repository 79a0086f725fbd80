"""Summaries of the rows of another table that a path reaches: counts, means, extremes, sums and shares."""

from collections.abc import Callable, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import sparse

from graphfill.columns import Field
from graphfill.columns.fields import Number, Scalar
from graphfill.imputation.features.cells import ROLE_OF_KIND, first_neighbour, units_of
from graphfill.imputation.features.feature import Feature, FeatureBlock, Recipe, Role
from graphfill.imputation.features.tables import Tables, Types, end_of

STATISTICS = ("mean", "least", "greatest", "sum")
"""In the order of the kernel's result."""
MOST_MULTIPLIED = 3
"""A child table with this few numbers also gives sums of products, as of a price and a quantity."""


class Term(NamedTuple):
    """A statistic of some of a row's cells: of one, of whether it has a `level`, or of their product.

    `places` are among the cells. With none, the term is one, and its sum counts the rows.
    """

    places: tuple[int, ...]
    statistic: str
    level: int | None = None


def summary_block(tables: Tables, home: Types, recipe: Recipe) -> FeatureBlock:
    """Over several steps, a mean is a mean of means."""
    end = end_of(home, recipe.path)
    fields = [tables.fields[name] for name in recipe.columns]
    terms = _terms(fields, with_sums=len(recipe.path) == 1)
    if recipe.path[-1].is_single:
        terms = terms[1:]  # The path without its last step has counted these rows.
    # Statistics of one cell share its column until the first summary.
    inputs = list(dict.fromkeys(map(_input_of, terms)))
    nodes = tables.nodes(end)
    values = nodes.map(term_columns, tables.cells(end, recipe.columns), terms=inputs, fields=fields)
    places = np.array([inputs.index(_input_of(term)) for term in terms], int)
    statistics = np.array([STATISTICS.index(term.statistic) for term in terms], int)
    for step, edges in tables.edges_back(home, recipe.path):
        if step.is_single:
            values = edges.map(first_neighbour, [values])
        else:
            values = edges.map(_summaries, [values], places=places, statistics=statistics)
            places = np.arange(len(terms))
    if terms and not terms[0].places:
        values = tables.nodes(home).map(_with_logged_count, values)
    return FeatureBlock([term_feature(term, fields, recipe) for term in terms], values)


def edge_value_block(tables: Tables, home: Types, recipe: Recipe) -> FeatureBlock:
    """Summaries of a column of the edges themselves, such as ratings."""
    (step,) = recipe.path
    side = {"out": "outgoing ", "in": "incoming "}[step.way] if step.ends == home else ""
    label = f"{step.relations[0]}.{step.values}"
    features = [
        Feature(recipe.name_for(name), f"{label} ({side}{name})", units=np.asarray) for name in STATISTICS
    ]
    return FeatureBlock(features, tables.typed.edges(home, step).map(_edge_summaries, []))


def mean_terms(fields: Sequence[Field]) -> list[Term]:
    """The mean of each number and date, and the share of each level. Of two levels, one is enough."""
    terms = []
    for place, field in enumerate(fields):
        if field.kind == "category":
            levels = [1] if field.width == 2 else range(field.width)
            terms += [Term((place,), "mean", level) for level in levels]
        else:
            terms.append(Term((place,), "mean"))
    return terms


def term_columns(cells: np.ndarray, *, terms: Sequence[Term], fields: Sequence[Field]) -> np.ndarray:
    """Each row's value of each term.

    Sums are taken in the user's units, and the rest on the columns' scales.
    """
    columns = np.ones((len(cells), len(terms)), np.float32)
    for column, term in zip(columns.T, terms, strict=True):
        for place in term.places:
            field = fields[place]
            values = cells[:, place]
            if term.level is not None:
                values = np.where(np.isnan(values), np.nan, values == term.level)
            elif term.statistic == "sum" and isinstance(field, Scalar):
                values = field.in_units(values)
            column *= values
    return columns


def term_feature(term: Term, fields: Sequence[Field], recipe: Recipe) -> Feature:
    own = [fields[place] for place in term.places]
    name = recipe.name_for(*(field.name for field in own), term.statistic, str(term.level))
    if not own:
        table = recipe.path[-1].ends[0] or recipe.path[-1].relations[0]
        return Feature(name, f"{table} (count){recipe.via}", units=np.expm1)
    if term.level is not None:
        return Feature(name, f"{own[0].name} (shares){recipe.via}", column=own[0])
    source = f"{' × '.join(field.name for field in own)} ({term.statistic}){recipe.via}"  # noqa: RUF001
    units: Callable[[np.ndarray], np.ndarray] | None = units_of(own[0])
    if term.statistic == "sum":
        return Feature(name, source, Role.NUMBER, column=own[0], units=np.asarray)
    return Feature(name, source, ROLE_OF_KIND[own[0].kind], column=own[0], units=units)


def _terms(fields: Sequence[Field], with_sums: bool) -> list[Term]:
    terms = [Term((), "sum"), *mean_terms(fields)]
    for place, field in enumerate(fields):
        if isinstance(field, Scalar):
            terms += [Term((place,), "least"), Term((place,), "greatest")]
    if with_sums:
        numbers = [place for place, field in enumerate(fields) if isinstance(field, Number)]
        terms += [Term((place,), "sum") for place in numbers]
        if len(numbers) <= MOST_MULTIPLIED:
            terms += [Term(pair, "sum") for pair in combinations(numbers, 2)]
    return terms


def _input_of(term: Term) -> Term:
    return term if term.statistic == "sum" else term._replace(statistic="mean")


def _summaries(
    edges: sparse.csr_array, values: np.ndarray, *, places: np.ndarray, statistics: np.ndarray
) -> np.ndarray:
    return _summarise(edges.indptr, edges.indices, values)[:, statistics, places]


def _edge_summaries(edges: sparse.csr_array) -> np.ndarray:
    return _summarise(edges.indptr, np.arange(edges.nnz), edges.data[:, None])[:, :, 0]


def _summarise(indptr: np.ndarray, indices: np.ndarray, values: np.ndarray) -> np.ndarray:
    from graphfill.imputation.features.summary_kernel import summarise

    return summarise(
        indptr.astype(np.int64), indices.astype(np.int64), np.ascontiguousarray(values, np.float32)
    )


def _with_logged_count(values: np.ndarray) -> np.ndarray:
    return np.column_stack([np.log1p(values[:, 0]), values[:, 1:]])
