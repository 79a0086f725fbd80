"""Excel workbooks."""

import re
import warnings
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime, time
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any

import pyarrow as pa

from graphfill.errors import InputError
from graphfill.ingest.names import some
from graphfill.io.files import MOST_DOCUMENT_BYTES, check_archive, refusing
from graphfill.io.formats.headers import Grid

MOST_CELLS = 10**8
EDGE_SHEETS = ("edges", "links", "relationships", "connections")
NODE_SHEETS = ("nodes", "vertices", "elements")


def _open(path: Path, formulas: bool = False) -> Any:
    from openpyxl import load_workbook

    check_archive(path, MOST_DOCUMENT_BYTES)
    return closing(load_workbook(path, read_only=True, data_only=not formulas))


def read_workbook(
    path: Path, sheet: str | None, usual: tuple[str, ...], required: bool = True
) -> Grid | None:
    """The sheet asked for, or one with a `usual` name, or if one is `required`, the first with cells."""
    with (
        refusing(path, "an Excel workbook", KeyError, ValueError, TypeError, SyntaxError),
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("ignore")
        with _open(path) as book:
            wanted = usual if sheet is None else (sheet.lower(),)
            chosen = [page for page in book.worksheets if page.title.strip().lower() in wanted]
            if sheet is not None and not chosen:
                raise InputError(
                    f"{path} has no sheet {sheet!r}. Its sheets are {some(book.sheetnames, 20)}."
                )
            for page in chosen or book.worksheets * required:
                if rows := list(_rows(path, page)):
                    columns = [pa.array(column, pa.string()) for column in zip_longest(*rows)]
                    name = f"{path} (sheet {page.title})" if len(book.worksheets) > 1 else str(path)
                    cells = pa.table(columns, names=list(map(str, range(len(columns)))))
                    return Grid(name, cells, notation="typed")
    if required:
        raise InputError(f"{path} is empty.")
    return None


def _rows(path: Path, page: Any) -> Iterator[list[str | None]]:
    page.reset_dimensions()
    height = width = 0
    valueless = set()
    for row in page.iter_rows():
        texts = [_text(cell) for cell in row]
        if None in texts:
            valueless |= {cell.coordinate for cell in row if _is_stored_without_value(cell)}
        while texts and texts[-1] is None:
            texts.pop()
        if texts:
            height, width = height + 1, max(width, len(texts))
            if height * width > MOST_CELLS:
                raise InputError(
                    f"{path} has more than {MOST_CELLS:,} cells in a sheet, the limit for a workbook."
                )
            yield texts
    if valueless:
        _refuse_uncomputed(path, page.title, valueless)


def _is_stored_without_value(cell: Any) -> bool:
    """Such a cell is a blank that has a format, or a formula that no spreadsheet has computed."""
    return cell.value is None and cell.data_type == "n" and hasattr(cell, "coordinate")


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


def _text(cell: Any) -> str | None:
    """A cell as text, with the zeros and the percent sign that its format shows, but never rounded."""
    value = cell.value
    if value is None or isinstance(value, str):
        return re.sub(r"_x([0-9A-F]{4})_", lambda code: chr(int(code[1], 16)), value) if value else None
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime):
        return str(value.date() if value.time() == time() else value)
    if not isinstance(value, int | float):
        return str(value)
    layout = re.sub(r'"[^"]*"|\\.', "", cell.number_format or "")
    if "%" in layout:
        return f"{value * 100:.15g}%"
    if digits := re.fullmatch(r"(0+)(?:\.(0+))?", layout):
        places = len(digits[2] or "")
        shown = f"{value:0{len(digits[1]) + places + bool(places)}.{places}f}"
        return shown if float(shown) == value else str(value)
    return str(value)
