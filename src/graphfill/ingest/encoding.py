"""Which columns of a node table are modelled, and as what: inferred, or as a fitted model had them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from graphfill.columns import Encoding, Field
from graphfill.columns.cells import Cells, is_numeric
from graphfill.columns.decimals import Decimals
from graphfill.columns.inference import KINDS, Hints, infer_fields
from graphfill.errors import InputError, located
from graphfill.ingest.names import named
from graphfill.ingest.node_table import NodeTable, Part
from graphfill.ingest.options import listed
from graphfill.utils.parameters import check_choice
from graphfill.utils.wording import some

IGNORED = "ignored"


def infer_encoding(
    table: NodeTable, options: Mapping[str, Any], adjacency: sparse.csr_array | None = None
) -> tuple[Encoding, dict[str, Cells]]:
    """The fitted encoding, and the columns that it was fitted to. Each node type is judged on its own.

    `adjacency`, of shape (n_rows, n_rows), helps to tell codes from quantities.
    """
    kinds: dict[str, str] = {}
    for wanted, kind in (options.get("kinds") or {}).items():
        check_choice("--kind", kind, KINDS)
        kinds |= dict.fromkeys(table.find(wanted, "--kind"), kind)
    ignored = [name for wanted in listed(options.get("ignore")) for name in table.find(wanted, "--ignore")]
    whole = Part(slice(0, len(table.cells)), {name: name for name in table.cells.column_names}, table)
    fields: list[Field] = []
    columns: dict[str, Cells] = {}
    carried = {table.id_column: "the id"}
    for rows, names, own in table.parts.values() or [whole]:
        spare = dict.fromkeys(_drawing(own), "a position or colour in a drawing") | dict(own.bookkeeping)
        carried |= {names[x]: reason for x, reason in spare.items() if x in names and names[x] not in kinds}
        carried |= dict.fromkeys(ignored, IGNORED) | {names.get(own.id_column, ""): "the id"}
        cells = table.cells[rows].select([y for x, y in names.items() if x != own.id_column])
        parsed = {
            name: Cells.of(column)
            for name, column in zip(cells.column_names, cells.columns, strict=True)
            if name not in carried
        }
        declared = {name: "category" for name in parsed if _is_coded(cells[name].type, parsed[name])}
        declared |= {names[name]: kind for name, kind in own.kinds.items() if name in names}
        links = adjacency if adjacency is None or not table.parts else adjacency[rows, rows]
        hints = replace(column_hints(options, declared | kinds), own_names={y: x for x, y in names.items()})
        with located(own.name):
            found, others = infer_fields(parsed, hints, _decimals(cells, own, options), links)
        fields, carried = fields + found, carried | others
        columns |= table.columns(parsed) if table.parts else parsed
    for field in fields:
        field.node_types = table.applies.get(field.name, [])
        field.relation = table.keys[field.name].relation if field.name in table.keys else None
    with located(table.name):
        return refitted(Encoding(fields, carried), table, columns), columns


def refitted(encoding: Encoding, table: NodeTable, columns: Mapping[str, Cells]) -> Encoding:
    """`encoding` with the levels and statistics of `columns`. A key that names no row is never a level."""
    usable = {
        name: Cells(columns[name].values, np.where(key.unmatched, -1, columns[name].codes))
        for name, key in table.keys.items()
        if key.unmatched is not None and name in columns
    }
    return encoding.fitted({**columns, **usable})


def adapt_encoding(
    table: NodeTable, options: Mapping[str, Any], fitted: Encoding
) -> tuple[Encoding, dict[str, Cells], list[str]]:
    """A model's encoding in this table's spelling, its columns in the table, and notes on them."""
    names = [field.name for field in fitted.fields]
    columns = table.columns(names)
    if names and not columns and table.cells.num_columns > 1:
        raise InputError(
            f"The node table has none of the columns that the model was fitted to: {some(names)}."
        )
    cells = table.cells.select([name for name in table.cells.column_names if name != table.id_column])
    own = next((part.table for part in table.parts.values() if part.table.given), table)
    with located(table.name):
        encoding, notes = fitted.adapted(columns, column_hints(options, {}), _decimals(cells, own, options))
    if absent := [name for name in names if name not in columns]:
        notes = [f"The table lacks {some(absent)}, which the model takes as unknown.", *notes]
    return encoding, columns, notes


def model_encoding(options: Mapping[str, Any]) -> Encoding | None:
    """The encoding of the option `model`, if that was fitted to a table."""
    if (model := options.get("model")) is not None and not hasattr(model, "encoding_"):
        raise InputError(
            f"`model` must be a fitted estimator of graphfill, and this {type(model).__name__} is not."
        )
    return None if model is None else model.encoding_


def column_hints(options: Mapping[str, Any], kinds: Mapping[str, str]) -> Hints:
    """What the reading options say of the cells, with these `kinds` by column."""
    return Hints(
        kinds, listed(options.get("missing")), listed(options.get("not_missing")), options.get("date_order")
    )


def _decimals(cells: pa.Table, table: NodeTable, options: Mapping[str, Any]) -> Decimals:
    return Decimals(cells, table.notation, options.get("decimal"), table.edge_decimal)


def _drawing(table: NodeTable) -> list[str]:
    """A plain table's x and y may be measurements, so they need another mark of Gephi beside them."""
    names = table.cells.column_names
    signed = "Label" in names or len(named(names, "rgb")) == 3
    drawn = len(names) < 100 and signed and len(named(names, "xy")) == 2
    return [*table.drawing, *(named(names, ("x", "y", "z", "size", "r", "g", "b", "color")) if drawn else ())]


def _is_coded(stored: pa.DataType, cells: Cells) -> bool:
    """Whether a frame calls a column of numbers categorical. Two levels may belong to a wide block."""
    return pa.types.is_dictionary(stored) and is_numeric(stored.value_type) and len(cells.values) > 2
