"""Write Excel workbooks, in which each cell has a type and a format of its own."""

import io
import re
import traceback
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from graphfill.errors import InputError
from graphfill.io.writers.delimited import WRITTEN_CELLS, text_rows
from graphfill.io.writers.types import DATE, DATETIME, OutputTable

SHEET_ROWS = 1_048_576
SHEET_COLUMNS = 16_384
CELL_CHARACTERS = 32_767
EXCEL_DIGITS = 15
# Without a format, Excel shows a longer number with an exponent.
_PLAIN_DIGITS = 11
# A fixed date makes a rerun give the same bytes. A spreadsheet replaces it on saving.
_STAMP = datetime(2000, 1, 1)
# Excel counts a 29 February 1900.
_FIRST_DAY = datetime(1900, 3, 1)
_DECIMAL_TEXT = re.compile(r"(-?)(\d+)(?:\.(\d{1,30}))?(%?)", re.ASCII)


class _SheetCell(NamedTuple):
    """A value, and the number format that shows it as the user spelt it, or "" for Excel's own."""

    value: Any
    layout: str = ""


def check_sheet_size(n_rows: int, n_columns: int) -> None:
    if n_rows >= SHEET_ROWS or n_columns > SHEET_COLUMNS:
        raise InputError(
            f"A worksheet holds {SHEET_ROWS - 1:,} rows and {SHEET_COLUMNS:,} columns, and this result has "
            f"{n_rows:,} and {n_columns:,}. Write CSV or Parquet instead."
        )


def is_our_workbook(path: Path) -> bool:
    """Whether `write_workbook` wrote this file, and no spreadsheet has saved it since."""
    with suppress(zipfile.BadZipFile, KeyError), zipfile.ZipFile(path) as archive:
        return f"{_STAMP.isoformat()}Z</dcterms:modified>".encode() in archive.read("docProps/core.xml")
    return False


def write_workbook(path: Path, sheets: Mapping[str, OutputTable]) -> None:
    """A sheet for each table. Text is stored as text, never as a formula or a link."""
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    first_runs = [table.peek() for table in sheets.values()]
    large = sum(len(run) * run.num_columns for run in first_runs) > WRITTEN_CELLS
    # XlsxWriter cleans up after no failure, so it gets a folder of ours and a zip file in memory.
    packed = io.BytesIO()
    with TemporaryDirectory(prefix=".", dir=path.parent, ignore_cleanup_errors=True) as folder:
        book = Workbook(packed, {"constant_memory": large, "tmpdir": folder, "use_zip64": True})
        book.set_properties({"created": _STAMP})
        formats = cache(lambda layout: book.add_format({"num_format": layout}) if layout else None)
        try:
            for name, table in sheets.items():
                _write_sheet(book.add_worksheet(name), table, formats)
            book.close()
        except BaseException as error:
            cause = error.args[0] if isinstance(error, FileCreateError) else error
            # A frame holds the open zip file, which would complain if it outlived `packed`.
            traceback.clear_frames(cause.__traceback__)
            raise cause from None
        finally:
            if large:
                for page in book.worksheets():
                    with suppress(OSError):
                        page.row_data_fh.close()
    path.write_bytes(packed.getvalue())


def _write_sheet(page: Any, table: OutputTable, formats: Any) -> None:
    types = table.column_types()
    page.freeze_panes(1, 0)
    for place, (name, word) in enumerate(types.items()):
        _write_text(page, 0, place, name)
        if word in ("date", "datetime"):
            page.set_column(place, place, 11 if word == "date" else 19)
    for number, row in enumerate(text_rows(table.runs), 1):
        check_sheet_size(number, len(types))
        for place, (text, word) in enumerate(zip(row, types.values(), strict=True)):
            if text is None:
                continue
            cell = _typed_cell(text, word)
            if cell is None:
                _write_text(page, number, place, text)
            else:
                page.write(number, place, cell.value, formats(cell.layout))


def _typed_cell(text: str, word: str) -> _SheetCell | None:
    """A cell that shows `text` and has the type `word`, if Excel has such."""
    if word == "boolean" and text.lower() in ("true", "false"):
        return _SheetCell(text.lower() == "true")
    if word in ("date", "datetime") and re.match(DATETIME, text):
        return _moment(text)
    return _number(text) if word in ("integer", "number", "percent") else None


def _moment(text: str) -> _SheetCell | None:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return None
    if moment.tzinfo is not None or moment < _FIRST_DAY or moment.microsecond % 1000:
        return None
    if re.match(DATE, text):
        return _SheetCell(moment, "yyyy-mm-dd")
    return _SheetCell(moment, "yyyy-mm-dd hh:mm:ss.000" if moment.microsecond else "yyyy-mm-dd hh:mm:ss")


class _Exact(float):
    """XlsxWriter formats a number to sixteen digits, and a double may need seventeen."""

    def __format__(self, _: str) -> str:
        return repr(self).removesuffix(".0")


def _number(text: str) -> _SheetCell | None:
    if re.fullmatch(r"-?\d(\.\d+)?e[-+]\d+", text, re.ASCII):
        shortest = repr(float(text))
        return _SheetCell(_Exact(text)) if text in (shortest, shortest.replace("e-0", "e-")) else None
    found = _DECIMAL_TEXT.fullmatch(text)
    if found is None:
        return None
    sign, whole, fraction, percent = found.groups("")
    exact = Decimal(text.replace("%", "e-2"))
    places = len(fraction) + 2 if percent else len(fraction)
    double = float(exact)
    fits_double = Decimal(repr(double)) == exact and Decimal(f"{double:.{places}f}") == exact
    is_minus_zero = sign and not exact
    if len(whole) > EXCEL_DIGITS or not fits_double or is_minus_zero:
        return None
    return _SheetCell(_Exact(exact), _number_layout(whole, fraction, percent))


def _number_layout(whole: str, fraction: str, percent: str) -> str:
    """A format shows what a bare number would not: the zeros of 007, 1.50 and 0.00001, or a twelfth digit."""
    is_padded = len(whole) > 1 and whole.startswith("0")
    is_tiny = whole == "0" and fraction.startswith("0000")
    if not (percent or is_padded or is_tiny or fraction.endswith("0") or len(whole) > _PLAIN_DIGITS):
        return ""
    layout = "0" * len(whole) if is_padded else "0"
    if fraction:
        layout += "." + "0" * len(fraction)
    return layout + percent


def _write_text(page: Any, row: int, column: int, text: str) -> None:
    if len(text) > CELL_CHARACTERS:
        raise InputError(
            f"Row {row} has a cell of {len(text):,} characters, too long for Excel. Write CSV or Parquet."
        )
    if text.startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter would copy such a string into the sheet as markup.
        page.write_rich_string(row, column, text[0], text[1], text[2:])
    else:
        page.write_string(row, column, text)
