"""A node table with its encoding and the numbers that it gives, and the ways to derive one from another."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from graphfill.columns import Encoding
from graphfill.columns.cells import Cells
from graphfill.errors import InputError
from graphfill.ingest.encoding import adapt_encoding, infer_encoding, refitted
from graphfill.ingest.node_table import NodeTable
from graphfill.matrices import Values
from graphfill.utils.wording import some


@dataclass(frozen=True)
class EncodedTable:
    """`values` has a row for each row of `table`. `notes` say how the table differs from a model's."""

    table: NodeTable
    encoding: Encoding
    values: Values
    notes: Sequence[str] = ()


def _encoded(table: NodeTable, encoding: Encoding, columns: Mapping[str, Cells]) -> EncodedTable:
    return EncodedTable(table, encoding, encoding.encode(columns, len(table.cells)))


def inferred_table(table: NodeTable, options: Mapping[str, Any], adjacency: sparse.csr_array) -> EncodedTable:
    """`table` under a new encoding, inferred from its cells."""
    encoding, columns = infer_encoding(table, options, adjacency)
    return _encoded(table, encoding, columns)


def adapted_table(
    table: NodeTable,
    options: Mapping[str, Any],
    fitted: Encoding,
    type_names: Sequence[str],
    current: EncodedTable | None = None,
) -> EncodedTable:
    """`table` encoded as a model's was. Its `current` numbers are used again if the fields are the same."""
    fitted_types = list(dict.fromkeys(name for field in fitted.fields for name in field.node_types))
    if fitted_types and set(fitted_types).isdisjoint(type_names):
        raise InputError(
            f"The model was fitted to the node types {some(fitted_types)}, and this graph has "
            f"{some(type_names)}. Read it with model=, and name its tables as at the fit."
        )
    encoding, columns, notes = adapt_encoding(table, options, fitted)
    if current is not None and current.encoding.fields == encoding.fields:
        return EncodedTable(table, encoding, current.values, notes)
    return replace(_encoded(table, encoding, columns), notes=notes)


def with_cells_hidden(table: NodeTable, encoding: Encoding, keep: Mapping[str, np.ndarray]) -> EncodedTable:
    """`table` with only the rows that `keep` marks in each field, encoded anew from those alone."""
    blanked = table.blanked(keep)
    absent = Cells.of(pa.nulls(len(table.cells)))
    columns = dict.fromkeys(keep, absent) | blanked.columns(keep)
    return _encoded(blanked, refitted(encoding, blanked, columns), columns)


def without_column(table: NodeTable, encoding: Encoding, name: str) -> EncodedTable:
    """`table` with the column `name` neither modelled nor, unless it is the id, present."""
    fields = [field for field in encoding.fields if table.own_name(field.name) != name]
    columns = table.columns(field.name for field in fields)
    if name != table.id_column:
        table = replace(table, cells=table.cells.drop_columns(name))
    return _encoded(table, Encoding(fields, encoding.carried), columns)
