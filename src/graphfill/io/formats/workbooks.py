"""Excel workbooks."""

import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import closing
from datetime import datetime, time
from functools import cache
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any

import pyarrow as pa

from graphfill.errors import InputError
from graphfill.ingest.names import some
from graphfill.io.files import MOST_DOCUMENT_BYTES, check_archive, refusing
from graphfill.io.formats.headers import Grid

MOST_ROWS, MOST_COLUMNS, MOST_CHARACTERS = 1_048_576, 16_384, 32_767
MOST_CELLS, MOST_DECIMALS = 10**8, 30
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


def check_sheet_size(n_rows: int, n_columns: int) -> None:
    if n_rows >= MOST_ROWS or n_columns > MOST_COLUMNS:
        raise InputError(
            f"A worksheet holds {MOST_ROWS - 1:,} rows and {MOST_COLUMNS:,} columns, and this result has "
            f"{n_rows:,} and {n_columns:,}. Write CSV or Parquet instead."
        )


def write_workbook(
    path: Path, names: list[str], rows: Iterable[tuple[Any, ...]], numeric: list[bool]
) -> None:
    """Text is stored as text, never as a formula or a link, unless its column is `numeric`."""
    from xlsxwriter import Workbook

    with Workbook(path, {"constant_memory": True, "use_zip64": True}) as book:
        book.set_properties({"created": datetime(2000, 1, 1)})
        page = book.add_worksheet()
        page.freeze_panes(1, 0)
        decimals = cache(lambda places: book.add_format({"num_format": "0." + "0" * places}))
        for place, name in enumerate(names):
            _write_text(page, 0, place, name)
        for number, row in enumerate(rows, 1):
            check_sheet_size(number, len(names))
            for place, text in enumerate(row):
                if text is not None and numeric[place] and _survives_as_number(text):
                    # A format shows the zeros that a bare number would lose, as in 1.50 and 0.00001.
                    zeros = re.fullmatch(r"-?(\d+\.\d*0|0\.0000\d*)", text)
                    shown = decimals(len(text.partition(".")[2])) if zeros else None
                    page.write_number(number, place, float(text), shown)
                elif text is not None:
                    _write_text(page, number, place, text)


def _survives_as_number(text: str) -> bool:
    number = float(text)
    if not (abs(number) < 1e15 and float(f"{number:.16g}") == number):
        return False
    places = len(text.partition(".")[2])
    return "e" in text or (places <= MOST_DECIMALS and f"{number + 0.0:.{places}f}" == text)


def _write_text(page: Any, row: int, column: int, text: str) -> None:
    if len(text) > MOST_CHARACTERS:
        raise InputError(
            f"Row {row} has a cell of {len(text):,} characters, too long for Excel. Write CSV or Parquet."
        )
    if text.startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter would copy such a string into the sheet as markup.
        page.write_rich_string(row, column, text[0], text[1], text[2:])
    else:
        page.write_string(row, column, text)
