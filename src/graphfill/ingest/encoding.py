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
from graphfill.columns.inference import KINDS, Hints, adapt_field, infer_fields
from graphfill.errors import InputError, located
from graphfill.ingest.names import named
from graphfill.ingest.node_table import NodeTable, Part
from graphfill.ingest.options import listed
from graphfill.utils.parameters import check_choice
from graphfill.utils.wording import some

IGNORED = "ignored"
_DRAWING_COLUMNS = ("x", "y", "z", "size", "r", "g", "b", "color")


def infer_encoding(
    table: NodeTable, options: Mapping[str, Any], adjacency: sparse.csr_array | None = None
) -> tuple[Encoding, dict[str, Cells]]:
    """The fitted encoding, and the columns that it was fitted to. Each node type is judged on its own.

    `adjacency`, of shape (n_rows, n_rows), helps to tell categories from identifiers.
    """
    kinds = _asked_kinds(table, options)
    ignored = [name for wanted in listed(options.get("ignore")) for name in table.find(wanted, "--ignore")]
    fields: list[Field] = []
    columns: dict[str, Cells] = {}
    carried = {table.id_column: "the id"}
    for part in _parts(table):
        carried |= _unmodelled(part, kinds, ignored)
        cells = _own_cells(table, part)
        parsed = {
            name: Cells.of(column)
            for name, column in zip(cells.column_names, cells.columns, strict=True)
            if name not in carried
        }
        hints = replace(
            column_hints(options, _declared_kinds(part, cells, parsed) | kinds),
            own_names={name: own_name for own_name, name in part.names.items()},
            typed=part.table.typed,
        )
        links = adjacency[part.rows, part.rows] if adjacency is not None and table.parts else adjacency
        with located(part.table.name):
            found, others = infer_fields(parsed, hints, _decimals(cells, part.table, options), links)
        for field in found:
            _add_declarations(field, table, part, parsed[field.name])
            columns[field.name] = parsed[field.name].padded(part.rows, len(table.cells))
        fields += found
        carried |= others
    with located(table.name):
        return refitted(Encoding(fields, carried), table, columns), columns


def _asked_kinds(table: NodeTable, options: Mapping[str, Any]) -> dict[str, str]:
    kinds: dict[str, str] = {}
    for wanted, kind in (options.get("kinds") or {}).items():
        check_choice("--kind", kind, KINDS)
        kinds |= dict.fromkeys(table.find(wanted, "--kind"), kind)
    return kinds


def _parts(table: NodeTable) -> list[Part]:
    """A part for each type's table, or the whole table as one."""
    names = {name: name for name in table.cells.column_names}
    return list(table.parts.values()) or [Part(rows=slice(0, len(table.cells)), names=names, table=table)]


def _own_cells(table: NodeTable, part: Part) -> pa.Table:
    """A part's rows and columns, but for its id."""
    names = [name for own_name, name in part.names.items() if own_name != part.table.id_column]
    return table.cells.select([name for name in names if table.own_name(name) == name])[part.rows]


def _unmodelled(part: Part, kinds: Mapping[str, str], ignored: list[str]) -> dict[str, str]:
    """The columns that are only carried along whatever their cells hold, and why."""
    spare = dict.fromkeys(_drawing(part.table), "a position or colour in a drawing")
    spare |= part.table.bookkeeping
    reasons = {part.names[own_name]: why for own_name, why in spare.items() if own_name in part.names}
    reasons = {name: why for name, why in reasons.items() if name not in kinds}
    reasons |= dict.fromkeys(ignored, IGNORED)
    if part.table.id_column in part.names:
        reasons[part.names[part.table.id_column]] = "the id"
    return reasons


def _declared_kinds(part: Part, cells: pa.Table, parsed: Mapping[str, Cells]) -> dict[str, str]:
    coded = [name for name in parsed if _is_coded(cells[name].type, parsed[name])]
    declared = {part.names[name]: kind for name, kind in part.table.kinds.items() if name in part.names}
    return dict.fromkeys(coded, "category") | declared


def _add_declarations(field: Field, table: NodeTable, part: Part, cells: Cells) -> None:
    """Record in a new field what the table knows of its column."""
    field.node_types = table.applies.get(field.name, [])
    field.relation = table.keys[field.name].relation if field.name in table.keys else None
    field.had_gaps = not field.clean(cells).present.all()
    source = part.table.database_table
    if source is not None:
        field.generated = any(part.names.get(name) == field.name for name in source.generated)


def refitted(encoding: Encoding, table: NodeTable, columns: Mapping[str, Cells]) -> Encoding:
    """`encoding` with the levels and statistics of `columns`. A key that names no row is never a level."""
    usable = dict(columns)
    for name, key in table.keys.items():
        if key.unmatched is not None and name in columns:
            start, own = columns[name].own_rows()
            rows = slice(start, start + len(own.codes))
            matched = Cells(own.values, np.where(key.unmatched[rows], -1, own.codes))
            usable[name] = matched.padded(rows, len(key.unmatched))
    return encoding.fitted(usable)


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
    fields = {field.name: field for field in fitted.fields}
    model_names = {table.own_name(name): name for name in columns}
    for part in _parts(table):
        hints = replace(column_hints(options, {}), typed=part.table.typed)
        decimals = _decimals(_own_cells(table, part), part.table, options)
        for name in (model_names[x] for x in part.names.values() if x in model_names):
            with located(part.table.name):
                fields[name] = adapt_field(fields[name], columns[name].own_rows()[1], hints, decimals)
    absent = [name for name in names if name not in columns]
    notes = [f"The table lacks {some(absent)}."] if absent else []
    notes += [field.drift for field in fields.values() if field.drifted]
    return Encoding(fields.values(), fitted.carried, fitted.rules), columns, notes


def model_encoding(options: Mapping[str, Any]) -> Encoding | None:
    """The encoding of the option `model`, if that was fitted to a table."""
    model = options.get("model")
    if model is not None and not hasattr(model, "encoding_"):
        raise InputError(
            f"`model` must be a fitted estimator of graphfill, and this {type(model).__name__} is not."
        )
    return None if model is None else model.encoding_


def column_hints(options: Mapping[str, Any], kinds: Mapping[str, str]) -> Hints:
    """What the reading options say of the cells, with these `kinds` by column."""
    return Hints(
        kinds=kinds,
        missing=listed(options.get("missing")),
        not_missing=listed(options.get("not_missing")),
        date_order=options.get("date_order"),
    )


def _decimals(cells: pa.Table, table: NodeTable, options: Mapping[str, Any]) -> Decimals:
    return Decimals(cells, table.notation, options.get("decimal"), table.edge_decimal)


def _drawing(table: NodeTable) -> list[str]:
    """A plain table's x and y may be measurements, so they need another mark of Gephi beside them."""
    names = table.cells.column_names
    signed = "Label" in names or len(named(names, "rgb")) == 3
    drawn = len(names) < 100 and signed and len(named(names, "xy")) == 2
    return [*table.drawing, *named(names, _DRAWING_COLUMNS)] if drawn else list(table.drawing)


def _is_coded(stored: pa.DataType, cells: Cells) -> bool:
    """Whether a frame calls a column of numbers categorical. Two levels may belong to a wide block."""
    return pa.types.is_dictionary(stored) and is_numeric(stored.value_type) and len(cells.values) > 2
