"""CSV, TSV and whitespace-separated lists, read as exact text by Arrow's parser."""

import io
import re
from collections import Counter
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
from pyarrow import csv

from graphfill.errors import InputError
from graphfill.io.files import MOST_LINE_BYTES, refusing
from graphfill.io.formats.text.grid import NUMBER_CELL, Grid, names_columns
from graphfill.io.formats.text.margins import FOOTNOTE
from graphfill.io.formats.text.tidying import single_spaced, standard_quotes

COMMENT = r"[ \t]*(?:[#%](?:[ #%\t]|\r?$)|// )"
SPACED_CELL = r'"[^"]*"(?!\S)|\S+'
_MOST_TEXT_COLUMNS = 100_000
# What SQL clients, Spark, DOS and Markdown put around a table's rows.
_FRAME_LINE = r"\(?\d+ rows?( affected| selected)?[).]|\+?(-+\+)+-*|\x1a|```"
_USUAL_DELIMITERS = ",;\t|"
_SAMPLE_CHARACTERS = 8_000
_FOOTER_BYTES = 2_000


class _Parsed(NamedTuple):
    """The rows that have the width asked for, and the others."""

    cells: pa.Table
    others: list[csv.InvalidRow]


def head_lines(data: bytes) -> list[str]:
    return [line.decode() for line in islice(io.BytesIO(data), 1000)]


def content_lines(lines: Iterable[str]) -> list[str]:
    """Those that are neither blank nor comments."""
    return [line for line in lines if line.strip() and not re.match(COMMENT, line)]


def find_delimiter(head: list[str], given: str | None) -> str:
    """The delimiter of a file that starts with these lines. A space stands for any whitespace."""
    if given:
        given = {"tab": "\t", "\\t": "\t", "space": " "}.get(given, given)
        if len(given.encode()) != 1 or given in '\r\n"':
            raise InputError(f"--delimiter must be one ASCII character, 'tab' or 'space', not {given!r}.")
        return given
    rows = content_lines(head)
    n_rows = max(6, min(100, _SAMPLE_CHARACTERS // max(map(len, rows[:6]), default=1)))
    sample = [line[:_SAMPLE_CHARACTERS].partition(" # ")[0].strip(" \r\n") for line in rows[:n_rows]]
    if not sample or sample[0].lower() in ("id", "name", "node", "label"):
        return ","
    text = "\n".join(sample) + "\n"
    if re.fullmatch(r"[\d.eE\s+-]+", text) and (" " in text or "\t\t" in text):
        # Numbers, lined up by any mix of tabs and spaces. Tabs alone may also enclose a blank cell.
        has_blank_cells = "\t" in text and len({len(line.split()) for line in sample}) > 1
        if not has_blank_cells:
            return " "
    # Beside another mark in every row, a space is part of a name.
    is_marked = all(re.search(r"[;\t|]|\D,|,\D", re.sub(r'"[^"]*"', '""', line)) for line in sample)
    candidates = [
        mark for mark in (_USUAL_DELIMITERS if is_marked else _USUAL_DELIMITERS + " ") if mark in text
    ]
    if len(candidates) == 1 and candidates[0] in ",\t":
        return candidates[0]
    from clevercsv import Detector

    dialect = Detector().detect(text, delimiters=candidates or [","])
    return str((dialect and dialect.delimiter) or ",")


def read_grid(path: Path, data: bytes, delimiter: str) -> Grid:
    """The rows of the UTF-8 text `data` from the first that has the table's width."""
    data = _uncommented_header(data, delimiter)
    comment = COMMENT
    if delimiter == " ":
        has_hashtags = re.search(rb"(?m)^\S+ #[^\s#]", data[: 2**16])
        comment = COMMENT if has_hashtags else r"[ \t]*[#%]"
        data = _with_blank_weights(single_spaced(data, comment))
    data = standard_quotes(path, data, delimiter)
    head = head_lines(data)
    lines = ["" if re.match(comment, line) else line.strip() for line in head]
    if not any(lines):
        raise InputError(f"{path} is empty: it has only blank lines and comments.")
    with refusing(path, "a table", pa.ArrowInvalid):
        start = _parse("".join(head[:200]).encode(), delimiter, width=1)
        rows = [
            row for row in start.others if row.text.strip(delimiter + " ") and not re.match(comment, row.text)
        ]
        if _lacks_a_corner(rows, delimiter):
            return read_grid(path, f'""{delimiter}'.encode() + data, delimiter)
        width = _width(rows, len(start.cells), delimiter)
        if width > _MOST_TEXT_COLUMNS:
            raise InputError(
                f"{path} has {width:,} columns, and the limit is {_MOST_TEXT_COLUMNS:,}. Use an .npz file."
            )
        first_row = next((row.text for row in rows if row.actual_columns == width), next(filter(None, lines)))
        top = lines.index(first_row.split("\n")[0].strip())
        body = _parse(data, delimiter, width, start=len("".join(head[:top]).encode()))
    above = [line for line in lines[:top] if line.strip(delimiter) and line[0] not in "#%"]
    return Grid(
        name=str(path),
        cells=body.cells,
        preamble=[[line] if delimiter == " " else line.split(delimiter) for line in above],
        notation="semicolons" if delimiter == ";" else "plain",
        skipped=_asides(path, data, body.others, delimiter),
    )


def _uncommented_header(data: bytes, delimiter: str) -> bytes:
    """NumPy, SNAP and Netzschleuder put the header in the last comment above the rows."""
    found = re.match(rb"(?:#.*\n)*# +(?P<comment>.*)\n(?P<row>[^#].*)", data)
    if not found:
        return data
    separator = None if delimiter == " " else delimiter
    names = [cell.strip() for cell in found["comment"].decode().split(separator)]
    cells = [cell.strip() for cell in found["row"].decode().split(separator)]
    is_header = names_columns(names, first_only=True) or names[:1] == ["index"]
    lacks_weight = delimiter == " " and (len(cells), len(names)) == (2, 3)
    fits = len(names) == len(cells) or lacks_weight or b'"' in found["row"]
    return data[found.start("comment") :] if is_header and fits and not names_columns(cells) else data


def _with_blank_weights(data: bytes) -> bytes:
    """In a single-spaced list of two ends and a weight, a line may leave the weight out.

    Such a list has a header, or names a source twice, and lists of neighbours do neither.
    """
    rows = [words for words in map(str.split, head_lines(data)) if words]
    if {len(row) for row in rows} != {2, 3}:
        return data
    has_header = names_columns(rows[0], first_only=True)
    body = rows[1:] if has_header else rows
    weights = [row[2] for row in body if len(row) == 3]
    if has_header:
        is_weighted = len(rows[0]) == 3 and len(weights) < len(body)
    else:
        # One odd line is rather a line of counts, or a slip.
        is_weighted = 1 < len(weights) < len(rows) - 1 and len({row[0] for row in rows}) < len(rows)
    if not is_weighted or not all(map(NUMBER_CELL.fullmatch, weights)):
        return data
    return re.sub(rb"(?m)^(\S+ \S+)(?=\r?$)", rb'\1 ""', data)


def _parse(data: bytes, delimiter: str, width: int, start: int = 0) -> _Parsed:
    """Parse from byte `start` on."""
    others = []

    def set_aside(row: csv.InvalidRow) -> str:
        others.append(row)
        return "skip"

    names = list(map(str, range(width)))
    # Arrow needs a line end after a file's only row.
    body = data[start:] + b"\n" if data.find(b"\n", start) < 0 else pa.py_buffer(data)[start:]
    cells = csv.read_csv(
        pa.BufferReader(body),
        csv.ReadOptions(column_names=names, block_size=MOST_LINE_BYTES, use_threads=width > 1),
        csv.ParseOptions(delimiter=delimiter, newlines_in_values=b'"' in data, invalid_row_handler=set_aside),
        csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()), null_values=[""], strings_can_be_null=True
        ),
    )
    return _Parsed(cells, others)


def _width(rows: list[csv.InvalidRow], n_lone: int, delimiter: str) -> int:
    """That of the header, or else the commonest. `rows` have several cells, and `n_lone` more have one."""
    for row in rows[:20]:
        cells = [cell.strip(' "') for cell in row.text.split(delimiter, 60)]
        if names_columns(cells, first_only=delimiter == " "):
            return int(row.actual_columns)
    widths = Counter(row.actual_columns for row in rows)
    if n_lone > 3 or not rows:
        widths[1] = n_lone
    return int(max(widths, key=lambda width: (widths[width], width)))


def _lacks_a_corner(rows: list[csv.InvalidRow], delimiter: str) -> bool:
    """R's `write.table` gives the first column, of row names, no place in the header."""
    if len(rows) < 2 or {row.actual_columns for row in rows[1:]} != {rows[0].actual_columns + 1}:
        return False
    if all(row.text.startswith('"') for row in rows):
        return bool(rows[0].text.endswith('"'))
    header = rows[0].text.split(delimiter)
    labels = [row.text.partition(delimiter)[0] for row in rows[1:]]
    are_numbered = labels == list(map(str, range(1, len(labels) + 1))) and header[0][:1].isalpha()
    return len(labels) > 2 and (are_numbered or labels == header[: len(labels)])


def _asides(path: Path, data: bytes, rows: list[csv.InvalidRow], delimiter: str) -> list[str]:
    """The text of the rows of another width that are comments or notes. Any other is refused."""
    rows = [row for row in rows if row.text.strip(delimiter + " \t\r")]
    for row in rows:
        if not _is_aside(row, data[-_FOOTER_BYTES:]):
            position = max(data.find(f"\n{row.text}{end}".encode()) for end in "\r\n")
            line = 1 + data.count(b"\n", 0, position + 1 if position >= 0 else len(data))
            raise InputError(
                f"{path}, line {line}: {row.actual_columns} cells where the table has "
                f"{row.expected_columns}: {row.text[:80]!r}. The file is ragged or cut short, or its cells "
                f"are not separated by {delimiter!r} (--delimiter). If a line is a node and its neighbours, "
                "pass --layout lists."
            )
    # Threads find the rows in any order.
    return sorted(row.text.strip() for row in rows)


def _is_aside(row: csv.InvalidRow, ending: bytes) -> bool:
    """Whether a row is a comment, or a note in the file's `ending`: cited, or a phrase that stands apart."""
    if re.fullmatch(rf"(?s)#.*|{_FRAME_LINE}", row.text.strip()):
        return True
    if FOOTNOTE.match(row.text):
        return row.text.encode() in ending
    *earlier, last_paragraph = re.split(rb"\n[ \t\r]*\n", ending.rstrip())
    is_phrase = row.actual_columns == 1 and len(row.text.split()) >= 3
    return bool(is_phrase and earlier and row.text.encode() in last_paragraph)
