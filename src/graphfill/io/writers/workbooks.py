"""Write Excel workbooks."""

import re
from collections.abc import Iterable
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any

from graphfill.errors import InputError

MOST_ROWS, MOST_COLUMNS, MOST_CHARACTERS, MOST_DECIMALS = 1_048_576, 16_384, 32_767, 30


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
