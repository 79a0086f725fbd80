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
from graphfill.io.formats.headers import Grid
from graphfill.io.formats.request import EDGE_NAMES, NODE_NAMES, Request, Tables
from graphfill.io.formats.text import grid_tables
from graphfill.utils.wording import some

MOST_CELLS = 10**8
# Excel escapes only what XML cannot hold, and the underscore of text that looks like an escape.
_ESCAPE = re.compile(r"_x(00[01][0-9A-F]|005F|FFF[EF])_")


def read_workbook(request: Request) -> Tables:
    """The sheets of edges and nodes if the user or their names say which they are, or else every sheet."""
    path, options = request.path, request.options
    with (
        refusing(path, "an Excel workbook", KeyError, ValueError, TypeError, SyntaxError),
        warnings.catch_warnings(action="ignore"),
        _open(path) as book,
    ):
        nodes = _find(path, book, options.get("node_sheet"), NODE_NAMES)
        nodes = nodes if nodes and (options.get("node_sheet") or _has_cells(nodes)) else None
        edges = _find(path, book, options.get("sheet"), EDGE_NAMES)
        pages = [page for page in book.worksheets if page.sheet_state == "visible" and _has_cells(page)]
        if not pages:
            raise InputError(f"{path} is empty.")
        if request.role == "nodes":
            return _read_sheet(nodes or pages[0], request)
        if not (others := [page for page in pages if page is not nodes]):
            return _read_sheet(nodes, replace(request, role="nodes"))
        if nodes and (edges or len(others) == 1 or options.get("node_sheet") or _names_one(request)):
            chosen = {"edges": edges or others[0], "nodes": nodes}
        elif len(pages) == 1 or _names_one(request):
            return _read_sheet(edges or others[0], request)
        else:
            chosen = {page.title: page for page in pages}
        return read_collection(request, {name: partial(_read_sheet, page) for name, page in chosen.items()})


def _names_one(request: Request) -> bool:
    """Whether the options are those of a single edge list or table."""
    return any(map(request.options.get, ("sheet", "source", "target", "nodes", "no_edges")))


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


def _read_sheet(page: Any, request: Request) -> Tables:
    page.reset_dimensions()
    path = request.path
    rows, width = [], 0
    valueless = set()
    held: dict[int, Counter[str]] = defaultdict(Counter)
    for row in page.iter_rows():
        texts: list[str | None] = [None] * len(row)
        for place, cell in enumerate(row):
            if cell.value not in (None, ""):
                texts[place], kind = _text(cell)
                held[place][kind] += 1
            elif cell.data_type == "n" and hasattr(cell, "coordinate"):
                # A blank that has a format, or a formula that no spreadsheet has computed.
                valueless.add(cell.coordinate)
        while texts and texts[-1] is None:
            texts.pop()
        if texts:
            rows.append(texts)
            if len(rows) * (width := max(width, len(texts))) > MOST_CELLS:
                raise InputError(
                    f"{path} has more than {MOST_CELLS:,} cells in a sheet, the limit for a workbook."
                )
    if valueless:
        _refuse_uncomputed(path, page.title, valueless)
    cells = pa.table({str(at): pa.array(column, pa.string()) for at, column in enumerate(zip_longest(*rows))})
    name = f"{path} (sheet {page.title})" if len(page.parent.worksheets) > 1 else str(path)
    types = [_stored_type(held[at]) for at in range(width)]
    return grid_tables(request, Grid(name, cells, notation="typed", stored_types=types))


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
    layout, text = re.sub(r'"[^"]*"|\\.', "", cell.number_format or ""), str(value)
    if "%" in layout:
        return f"{value * 100:.15g}%", "percent"
    if digits := re.fullmatch(r"(0+)(?:\.(0+))?", layout):
        places = len(digits[2] or "")
        shown = f"{value:0{len(digits[1]) + places + bool(places)}.{places}f}"
        text = shown if float(shown) == value else text
    return text, "integer" if text.lstrip("-").isdigit() else "number"
