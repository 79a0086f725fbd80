"""Excel workbooks."""

import re
import warnings
from collections import Counter, defaultdict
from contextlib import closing
from dataclasses import replace
from datetime import datetime, time
from functools import partial
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any

import pyarrow as pa

from graphfill.errors import InputError
from graphfill.io.files import MOST_DOCUMENT_BYTES, check_archive, refusing
from graphfill.io.formats.collection import read_collection
from graphfill.io.formats.request import EDGE_NAMES, NODE_NAMES, NamedTables, ReadRequest, with_notes
from graphfill.io.formats.text.grid import Grid
from graphfill.io.formats.text.layouts import grid_tables
from graphfill.utils.wording import some

_MOST_SHEET_CELLS = 10**8
# Excel escapes only what XML cannot hold, and the underscore of text that looks like an escape.
_ESCAPE = re.compile(r"_x(00[01][0-9A-F]|005F|FFF[EF])_")


def read_workbook(request: ReadRequest) -> NamedTables:
    """The sheets of edges and nodes if the user or their names say which they are, or else every sheet."""
    path = request.path
    with (
        refusing(path, "an Excel workbook", KeyError, ValueError, TypeError, SyntaxError),
        warnings.catch_warnings(action="ignore"),
        _open(path) as book,
    ):
        filled = [page for page in book.worksheets if _has_cells(page)]
        pages = _chosen_sheets(request, book, filled)
        if len(pages) > 1:
            tables = read_collection(
                request, {name: partial(_read_sheet, page) for name, page in pages.items()}
            )
        else:
            [(name, page)] = pages.items()
            tables = _read_sheet(page, replace(request, role="nodes") if name == "nodes" else request)
        others = [page.title for page in filled if page not in pages.values()]
    if others:
        return with_notes(tables, f"Sheets of {path} that are not read: {some(others, len(others))}.")
    return tables


def _chosen_sheets(request: ReadRequest, book: Any, filled: list[Any]) -> dict[str, Any]:
    """The sheets to read, as "edges" and "nodes" if they are known to be, and else by their titles."""
    options = request.options
    visible = [page for page in filled if page.sheet_state == "visible"]
    nodes = _find(request.path, book, options.get("node_sheet"), NODE_NAMES)
    if nodes not in filled and not options.get("node_sheet"):
        nodes = None
    edges = _find(request.path, book, options.get("sheet"), EDGE_NAMES)
    if not visible:
        raise InputError(f"{request.path} is empty.")
    others = [page for page in visible if page is not nodes]
    if request.role == "nodes" or not others:
        return {"nodes": nodes or visible[0]}
    wants_one_table = request.with_nodes or any(map(options.get, ("sheet", "source", "target", "no_edges")))
    if nodes and (edges or len(others) == 1 or options.get("node_sheet") or wants_one_table):
        return {"edges": edges or others[0], "nodes": nodes}
    if len(visible) == 1 or wants_one_table:
        return {"edges": edges or others[0]}
    return {page.title: page for page in visible}


def _has_cells(page: Any) -> bool:
    page.reset_dimensions()
    return any(cell not in (None, "") for row in page.iter_rows(values_only=True) for cell in row)


def _open(path: Path, formulas: bool = False) -> Any:
    from openpyxl import load_workbook

    check_archive(path, MOST_DOCUMENT_BYTES)
    return closing(load_workbook(path, read_only=True, data_only=not formulas))


def _find(path: Path, book: Any, given: str | None, usual: tuple[str, ...]) -> Any:
    wanted = usual if given is None else (given.strip().lower(),)
    page = next((page for page in book.worksheets if page.title.strip().lower() in wanted), None)
    if page is None and given is not None:
        raise InputError(f"{path} has no sheet {given!r}. Its sheets are {some(book.sheetnames, 20)}.")
    return page


def _read_sheet(page: Any, request: ReadRequest) -> NamedTables:
    path = request.path
    rows = []
    width = 0
    # A blank that has a format, or a formula that no spreadsheet has computed.
    valueless = set()
    held: dict[int, Counter[str]] = defaultdict(Counter)
    page.reset_dimensions()
    for row in page.iter_rows():
        texts: list[str | None] = [None] * len(row)
        for place, cell in enumerate(row):
            if cell.value not in (None, ""):
                texts[place], kind = _text(cell)
                held[place][kind] += 1
            elif cell.data_type == "n" and hasattr(cell, "coordinate"):
                valueless.add(cell.coordinate)
        while texts and texts[-1] is None:
            texts.pop()
        if texts:
            rows.append(texts)
        width = max(width, len(texts))
        if len(rows) * width > _MOST_SHEET_CELLS:
            raise InputError(
                f"{path} has more than {_MOST_SHEET_CELLS:,} cells in a sheet, the limit for a workbook."
            )
    if valueless:
        _refuse_uncomputed(path, page.title, valueless)
    grid = Grid(
        name=f"{path} (sheet {page.title})" if len(page.parent.worksheets) > 1 else str(path),
        cells=pa.table(
            {str(place): pa.array(own, pa.string()) for place, own in enumerate(zip_longest(*rows))}
        ),
        notation="typed",
        stored_types=[_stored_type(held[place]) for place in range(width)],
    )
    return grid_tables(request, grid)


def _stored_type(held: Counter[str]) -> str:
    """The type of most of a column's cells, its header and a title aside."""
    for narrow, wide in (("integer", "number"), ("date", "datetime")):
        if held[wide]:
            held[wide] += held.pop(narrow, 0)
    held["text"] -= 2
    return max(held, key=lambda kind: (held[kind], kind != "text"))


def _refuse_uncomputed(path: Path, title: str, places: set[str]) -> None:
    with _open(path, formulas=True) as book:
        page = book[title]
        page.reset_dimensions()
        for cell in chain.from_iterable(page.iter_rows()):
            if cell.data_type == "f" and cell.coordinate in places:
                raise InputError(
                    f"{path}, cell {cell.coordinate}: a formula that was saved without its value. "
                    "Open the workbook in a spreadsheet, and save it again."
                )


def _text(cell: Any) -> tuple[str, str]:
    """A cell's text, with the zeros and percent sign that its format shows but not rounded, and its type."""
    value = cell.value
    if isinstance(value, bool):
        return str(value).upper(), "boolean"
    if isinstance(value, datetime):
        return (str(value.date()), "date") if value.time() == time() else (str(value), "datetime")
    if not isinstance(value, int | float):
        return _ESCAPE.sub(lambda code: chr(int(code[1], 16)), str(value)), "text"
    layout = re.sub(r'"[^"]*"|\\.', "", cell.number_format or "")
    if "%" in layout:
        return f"{value * 100:.15g}%", "percent"
    text = str(value)
    if re.fullmatch(r"0+(\.0+)?", layout):
        n_decimals = len(layout.partition(".")[2])
        shown = f"{value:0{len(layout)}.{n_decimals}f}"
        text = shown if float(shown) == value else text
    return text, "integer" if text.lstrip("-").isdigit() else "number"
