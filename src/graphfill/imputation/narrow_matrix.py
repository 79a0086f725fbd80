"""A matrix of a few columns as a table, so that each column gets a model of its own."""

from collections.abc import Iterable
from copy import copy

import numpy as np
import pyarrow as pa

from graphfill.columns import Category, Encoding, Field
from graphfill.columns.fields import Number
from graphfill.compute import blocks
from graphfill.graph import Graph
from graphfill.imputation.check.cases import chance_of
from graphfill.imputation.estimates import ColumnGuess
from graphfill.ingest.names import distinct_names
from graphfill.ingest.node_table import NodeTable

MOST_NARROW_COLUMNS = 32


def matrix_encoding(graph: Graph) -> Encoding:
    """A column of zeros and ones is a flag, and any other a number on the plain scale."""
    columns = zip(graph.column_names, _columns(graph).T, strict=True)
    return Encoding([_field_of(str(name), column) for name, column in columns], {})


def _field_of(name: str, column: np.ndarray) -> Field:
    known = column[~np.isnan(column)]
    had_gaps = len(known) < len(column)
    if np.array_equal(np.unique(known), [0, 1]):
        return Category(name, levels=["0", "1"], had_gaps=had_gaps)
    if not len(known):
        return Number(name, centre=0.0, spread=1.0, low=0.0, high=0.0, had_gaps=had_gaps)
    return Number(
        name,
        centre=float(known.mean()),
        spread=float(known.std()) or 1.0,
        low=float(known.min()),
        high=float(known.max()),
        had_gaps=had_gaps,
    )


def as_table(graph: Graph, encoding: Encoding) -> Graph:
    """The graph with its columns as a node table under `matrix_encoding`."""
    names = [field.name for field in encoding.fields]
    id_name = distinct_names([*names, "row"])[-1]
    cells = {id_name: pa.array(np.arange(graph.n_nodes))}
    for field, column in zip(encoding.fields, _columns(graph).T, strict=True):
        values = pa.array(column, from_pandas=True)
        cells[field.name] = values.cast(pa.string()) if field.levels else values
    table = copy(graph)
    table.node_table = NodeTable(pa.table(cells), id_name, added=(id_name,), typed=True)
    table.encoding = encoding
    table.attributes, table.known, table.groups = encoding.encode(
        table.node_table.columns(names), graph.n_nodes
    )
    return table


def matrix_estimates(
    encoding: Encoding, guesses: Iterable[ColumnGuess], n_rows: int, *, are_draws: bool
) -> np.ndarray:
    """Of shape (n_rows, n_columns): a number within its known range, a flag's chance or draw, or NaN."""
    places = {field.name: place for place, field in enumerate(encoding.fields)}
    estimates = np.full((n_rows, len(places)), np.nan)
    for column in guesses:
        place = places[column.name]
        field = encoding.fields[place]
        values = column.guess.values[:, 0]
        if isinstance(field, Number):
            values = np.clip(field.in_units(values), field.low, field.high)
        elif not are_draws:
            values = chance_of(column.guess, np.ones(len(values)))
        estimates[column.rows[column.written], place] = values[column.written]
    return estimates


def _columns(graph: Graph) -> np.ndarray:
    """The attributes in double precision, with NaN in the gaps."""
    return np.where(graph.known[:, graph.groups], blocks.dense(graph.attributes).astype(float), np.nan)
