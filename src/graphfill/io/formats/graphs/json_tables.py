"""Tables in JSON: lists of records or of rows, and the layouts of pandas' `to_json`."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from graphfill.errors import InputError
from graphfill.ingest.names import named_ends
from graphfill.ingest.table import Table
from graphfill.io.formats.records import ENDS, Record, records_table
from graphfill.io.formats.request import OtherTables, no_other_tables
from graphfill.io.formats.text.grid import names_columns, occur

# The keys under which an element keeps its values.
_WRAPPERS = ("data", "attributes", "properties", "metadata")


def flat_record(record: Mapping[str, Any], prefix: str = "") -> Record:
    """Nested objects become dotted names, and a wrapper is left out of a name where that hides no other."""
    flat = {}
    for key, value in record.items():
        if isinstance(value, dict):
            is_bare_wrapper = not prefix and key in _WRAPPERS and record.keys().isdisjoint(value)
            flat.update(flat_record(value, "" if is_bare_wrapper else f"{prefix}{key}."))
        else:
            flat[prefix + key] = value
    return flat


def are_records(rows: Any) -> bool:
    return isinstance(rows, list) and all(isinstance(row, dict) for row in rows)


def list_table(path: Path, rows: Any) -> Table:
    """The table in a list of records, or in a list of lists whose first may be a header."""
    if are_records(rows):
        return records_table(str(path), map(flat_record, rows), () if rows else ENDS)
    if not isinstance(rows, list) or not all(isinstance(row, list) for row in rows):
        raise InputError(f"{path} must hold a list of records, or an object from each id to a list.")
    header, *body = rows
    if all(type(cell) is str for cell in header) and names_columns(header, first_only=True):
        return records_table(str(path), (dict(zip(header, row, strict=True)) for row in body), header)
    records = ({f"column{number}": cell for number, cell in enumerate(row, 1)} for row in rows)
    return replace(records_table(str(path), records), has_header=False)


def unwrapped_rows(content: Any, beside: OtherTables = no_other_tables) -> Any:
    """The records in an object that only wraps them, or in a layout of pandas; else `content`.

    `beside` has the edges, whose ids tell the rows from the columns.
    """
    if not isinstance(content, dict) or not content:
        return content
    if isinstance(content.get("columns"), list) and isinstance(content.get("data"), list):
        return _split_rows(content)
    for key in ("nodes", "data") if len(content) > 1 else content:
        if content.get(key) and are_records(content[key]):
            return content[key]
    if names_columns(list(content)):
        return _rows_of_columns(content)
    return _rows_by_id(content, beside) if _are_alike_objects(content) else content


def _split_rows(content: Record) -> list[Record]:
    """pandas' layout "split". Its index is kept if no column is an id or an end."""
    rows = [dict(zip(content["columns"], row, strict=True)) for row in content["data"]]
    if "index" not in content or names_columns(list(map(str, content["columns"]))):
        return rows
    return [{"index": label} | row for label, row in zip(content["index"], rows, strict=True)]


def _rows_of_columns(content: Record) -> Any:
    """An object whose keys name columns, and whose values are cells, lists of them or objects of them."""
    columns = list(content.values())
    if not any(isinstance(column, list | dict) for column in columns):
        return [content]
    if all(isinstance(column, list) and len(column) == len(columns[0]) for column in columns):
        return [dict(zip(content, row, strict=True)) for row in zip(*columns, strict=True)]
    return list(_transposed(content).values()) if _are_alike_objects(content) else content


def _rows_by_id(content: Record, beside: OtherTables) -> Any:
    """An object of objects, whose inner keys may be ids, the names of an edge's ends, or other columns."""
    inner_keys = list(next(iter(content.values())))
    if any(occur(inner_keys, table.cells) and not occur(list(content), table.cells) for table in beside()):
        return _transposed(content)
    return list(content.values()) if named_ends(inner_keys) else content


def _are_alike_objects(content: Record) -> bool:
    first = next(iter(content.values()))
    return all(isinstance(value, dict) and value.keys() == first.keys() for value in content.values())


def _transposed(content: Record) -> Record:
    inner_keys = next(iter(content.values()))
    return {inner: {outer: values[inner] for outer, values in content.items()} for inner in inner_keys}
