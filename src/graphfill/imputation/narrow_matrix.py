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
    fields: list[Field] = []
    for name, column in zip(map(str, graph.column_names), _columns(graph).T, strict=True):
        known = column[~np.isnan(column)]
        if np.array_equal(np.unique(known), [0, 1]):
            fields.append(Category(name, levels=["0", "1"], had_gaps=len(known) < len(column)))
            continue
        values = known if len(known) else np.zeros(1)
        number = Number(
            name, centre=float(values.mean()), spread=float(values.std()) or 1.0, empty=not len(known)
        )
        number.low = float(values.min())
        number.high = float(values.max())
        number.had_gaps = len(known) < len(column)
        fields.append(number)
    return Encoding(fields, {})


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
    for own in guesses:
        field = encoding.fields[places[own.name]]
        values = own.guess.values[:, 0]
        if isinstance(field, Number):
            values = np.clip(field.in_units(values), field.low, field.high)
        elif not are_draws:
            values = chance_of(own.guess, np.ones(len(values)))
        estimates[own.rows[own.written], places[own.name]] = values[own.written]
    return estimates


def _columns(graph: Graph) -> np.ndarray:
    """The attributes in double precision, with NaN in the gaps."""
    return np.where(graph.known[:, graph.groups], blocks.dense(graph.attributes).astype(float), np.nan)
