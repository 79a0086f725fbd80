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
from typing import Any

from graphfill.errors import InputError
from graphfill.io.writers.delimited import CELLS_AT_ONCE, text_rows
from graphfill.io.writers.types import DATE, DATETIME, Output

MOST_ROWS, MOST_COLUMNS, MOST_CHARACTERS, MOST_DIGITS = 1_048_576, 16_384, 32_767, 15
# A fixed date makes a rerun give the same bytes. A spreadsheet replaces it on saving.
_STAMP = datetime(2000, 1, 1)
# Excel counts a 29 February 1900.
_FIRST_DAY = datetime(1900, 3, 1)
_NUMBER = re.compile(r"(-?)(\d+)(?:\.(\d{1,30}))?(%?)", re.ASCII)


def check_sheet_size(n_rows: int, n_columns: int) -> None:
    if n_rows >= MOST_ROWS or n_columns > MOST_COLUMNS:
        raise InputError(
            f"A worksheet holds {MOST_ROWS - 1:,} rows and {MOST_COLUMNS:,} columns, and this result has "
            f"{n_rows:,} and {n_columns:,}. Write CSV or Parquet instead."
        )


def is_our_workbook(path: Path) -> bool:
    """Whether `write_workbook` wrote this file, and no spreadsheet has saved it since."""
    with suppress(zipfile.BadZipFile, KeyError), zipfile.ZipFile(path) as archive:
        return f"{_STAMP.isoformat()}Z</dcterms:modified>".encode() in archive.read("docProps/core.xml")
    return False


def write_workbook(path: Path, sheets: Mapping[str, Output]) -> None:
    """A sheet for each table. Text is stored as text, never as a formula or a link."""
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    large = sum(len(run) * run.num_columns for run in map(Output.peek, sheets.values())) > CELLS_AT_ONCE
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
            for page in book.worksheets() if large else ():
                with suppress(OSError):
                    page.row_data_fh.close()
    path.write_bytes(packed.getvalue())


def _write_sheet(page: Any, table: Output, formats: Any) -> None:
    types = table.column_types()
    page.freeze_panes(1, 0)
    for place, (name, word) in enumerate(types.items()):
        _write_text(page, 0, place, name)
        if word in ("date", "datetime"):
            page.set_column(place, place, 11 if word == "date" else 19)
    for number, row in enumerate(text_rows(table.runs), 1):
        check_sheet_size(number, len(types))
        for place, (text, word) in enumerate(zip(row, types.values(), strict=True)):
            if text is not None and (cell := _typed_cell(text, word)):
                page.write(number, place, cell[0], formats(cell[1]))
            elif text is not None:
                _write_text(page, number, place, text)


def _typed_cell(text: str, word: str) -> tuple[Any, str] | None:
    """A value and a number format that together show `text`, if Excel has such."""
    if word == "boolean" and text.lower() in ("true", "false"):
        return text.lower() == "true", ""
    if word in ("date", "datetime") and re.match(DATETIME, text):
        return _moment(text)
    return _number(text) if word in ("integer", "number", "percent") else None


def _moment(text: str) -> tuple[datetime, str] | None:
    with suppress(ValueError):
        moment = datetime.fromisoformat(text)
        if moment.tzinfo is None and moment >= _FIRST_DAY and not moment.microsecond % 1000:
            clock = " hh:mm:ss.000" if moment.microsecond else " hh:mm:ss"
            return moment, "yyyy-mm-dd" + ("" if re.match(DATE, text) else clock)
    return None


class _Exact(float):
    """XlsxWriter formats a number to sixteen digits, and a double may need seventeen."""

    def __format__(self, _: str) -> str:
        return repr(self).removesuffix(".0")


def _number(text: str) -> tuple[float, str] | None:
    if re.fullmatch(r"-?\d(\.\d+)?e[-+]\d+", text, re.ASCII):
        shortest = repr(float(text))
        return (_Exact(text), "") if text in (shortest, shortest.replace("e-0", "e-")) else None
    if not (found := _NUMBER.fullmatch(text)):
        return None
    sign, whole, fraction, percent = found.groups("")
    exact = Decimal(text.replace("%", "e-2"))
    spellings = repr(float(exact)), f"{float(exact):.{len(fraction) + 2 * len(percent)}f}"
    if len(whole) > MOST_DIGITS or set(map(Decimal, spellings)) != {exact} or (sign and not exact):
        return None
    # A format shows what a bare number would not: the zeros of 007, 1.50 and 0.00001, or a twelfth digit.
    padded = len(whole) > 1 and whole[0] == "0"
    layout = "0" * (len(whole) if padded else 1) + ("." + "0" * len(fraction)).rstrip(".") + percent
    needed = percent or padded or fraction.endswith("0") or text.startswith(("0.0000", "-0.0000"))
    return _Exact(exact), layout if needed or len(whole) > 11 else ""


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
