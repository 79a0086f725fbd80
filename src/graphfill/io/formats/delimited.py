"""CSV, TSV and whitespace-separated lists, read as exact text."""

import csv
import io
import re
from collections import Counter
from itertools import islice
from pathlib import Path

import pyarrow as pa
from pyarrow import csv as arrow_csv

from graphfill.columns.cells import matches
from graphfill.errors import InputError
from graphfill.io.files import MOST_LINE_BYTES, read_utf8, refusing
from graphfill.io.formats.headers import Grid, names_columns

MOST_COLUMNS = 100_000
_HEAD_ROWS = 100
_SAMPLE_CHARACTERS = 8_000
_COMMENT = r"[ \t]*(?:[#%](?:[ #%]|\r?$)|// )"
# What SQL clients, DOS and Markdown put below a table.
_CLOSING = r"\(\d+ rows?( affected)?\)|\x1a|```"


def read_delimited(path: Path, delimiter: str | None, encoding: str | None) -> Grid:
    # Files that were joined end to end keep a byte order mark each.
    data = read_utf8(path, encoding).replace("\n\N{BYTE ORDER MARK}".encode(), b"\n")
    if b"\n" not in data:
        data = data.replace(b"\r", b"\n")
    if len(data) > MOST_LINE_BYTES and data.find(b"\n", 0, MOST_LINE_BYTES) < 0:
        raise InputError(f"{path} has a line of more than {MOST_LINE_BYTES >> 20} MB, so it is not a table.")
    delimiter = _given(delimiter) if delimiter else _detected(_head(data))
    data = _single_spaced(data) if delimiter == " " else _unpadded_quotes(data, delimiter.encode())
    data = _literal_quotes(_with_row_names(data, delimiter), delimiter.encode())
    with refusing(path, "a table", csv.Error, pa.ArrowInvalid):
        width, skipped_lines, preamble = _layout(path, data, delimiter)
        start = sum(map(len, islice(io.BytesIO(data), skipped_lines)))
        cells = _parse(path, data, start, delimiter, width)
    return Grid(str(path), cells, preamble, "semicolons" if delimiter == ";" else "plain")


def _head(data: bytes) -> list[str]:
    return [line.decode() for line in islice(io.BytesIO(data), 10 * _HEAD_ROWS)]


def _given(delimiter: str) -> str:
    delimiter = {"tab": "\t", "\\t": "\t", "space": " "}.get(delimiter, delimiter)
    if len(delimiter.encode()) != 1 or delimiter in '\r\n"':
        raise InputError(f"--delimiter must be one ASCII character, 'tab' or 'space', not {delimiter!r}.")
    return delimiter


def _detected(head: list[str]) -> str:
    from clevercsv import Detector

    sample: list[str] = []
    for line in head:
        if line.strip() and not re.match(_COMMENT, line):
            sample.append(
                re.sub(r"( \{.*\}| # .*)\s*$", "\n", line[:_SAMPLE_CHARACTERS]).strip(" \r\n") + "\n"
            )
        if len(sample) >= _HEAD_ROWS or (len(sample) > 5 and sum(map(len, sample)) > _SAMPLE_CHARACTERS):
            break
    dialect = Detector().detect("".join(sample), delimiters=list(",;\t| ")) if sample else None
    delimiter = str(dialect.delimiter) if dialect is not None and dialect.delimiter else ","
    if delimiter == " " and sample[0].strip().lower() in ("id", "name", "node", "label"):
        return ","
    # Rows of equally many numbers, lined up by any mix of tabs and spaces, are a whitespace list.
    numbers = all(re.fullmatch(r"[\d.eE\s+-]+", line) for line in sample)
    widths = {len(line.split()) for line in sample}
    tabbed = {len(line.split("\t")) for line in sample}
    uneven = delimiter == "\t" and (len(tabbed) > 1 or any(" " in line for line in sample))
    return " " if uneven and numbers and widths in ({2}, {3}) else delimiter


def _single_spaced(data: bytes) -> bytes:
    """A whitespace list with one space between cells and no comments. A clean file is not copied."""
    if b"#" in data or b"%" in data:
        hashtags = re.search(rb"(?m)^\S+ #[^\s#]", data[: 2**16])
        comment = _COMMENT.encode() if hashtags else rb"[#%]"
        data = re.sub(rb"(?m)\n" + comment + rb"[^\n]*", b"\n", b"\n" + data)[1:]
    if b" {" in data:
        # NetworkX's edge lists end each line with a dict.
        weighted = b"'weight': " in data
        data = re.sub(rb" \{(?:.*'weight': (?:np\.\w+\()?([^,)}]+))?.*\}", rb" \1" * weighted, data)
        data = b"source target weight\n" * weighted + re.sub(rb"(?m) (?=\r?$)", b" 1" * weighted, data)
    if b" " in (data[:1], data[-1:]) or any(
        mark in data for mark in (b"  ", b"\t", b" \n", b" \r", b"\n ", b" # ")
    ):
        padding = rb'(?m)("[^"\n]*")|^[ \t]+|[ \t]+(?:# .*)?(?=\r?$)|([ \t])[ \t]*'
        data = re.sub(padding, lambda match: match[1] or b" " * bool(match[2]), data)
    return data


def _unpadded_quotes(data: bytes, delimiter: bytes) -> bytes:
    """Without the spaces around quoted cells, which would make their quotes part of the text."""
    if b'"' not in data or not re.search(re.escape(delimiter) + b' +"', data):
        return data
    inside = b"[^" + re.escape(delimiter) + rb"\r\n]"
    return re.sub(b"(?<!" + inside + rb') *("(?:[^"]|"")*+") *(?!' + inside + b")", rb"\1", data)


def _with_row_names(data: bytes, delimiter: str) -> bytes:
    """R's `write.table` quotes its header, and gives the first column, of row names, no place in it."""
    lines = [line.rstrip() for line in _head(data)[:_HEAD_ROWS]]
    if len(lines) < 2 or not re.fullmatch(f'("[^"]+"{re.escape(delimiter)})+"[^"]+"', lines[0]):
        return data
    widths = [re.sub('"[^"]*"', "", line).count(delimiter) for line in lines]
    named = all(line.startswith('"') for line in lines) and set(widths[1:]) == {widths[0] + 1}
    return f'""{delimiter}'.encode() + data if named else data


def _literal_quotes(data: bytes, delimiter: bytes) -> bytes:
    """With each cell quoted that only starts with a quote, like `"Weird Al" Yankovic`.

    The parser would drop such quotes, and with them every row up to the next one.
    """
    if b'"' not in data or _is_well_quoted(data, delimiter[0]):
        return data
    mark = re.escape(delimiter)
    quoted = rb'(?<![^%b\n])"[^"]*+(?:""[^"]*+)*+(?:"(?= *(?:[%b\r\n]|\Z))|\Z)' % (mark, mark)
    sound = re.compile(rb'(?:[^"]++|%b|(?<=[^%b\n])")*+([^%b\r\n]*)' % (quoted, mark, mark))
    parts, start = [], 0
    for found in sound.finditer(data):
        if found[1]:
            parts += [data[start : found.start(1)], b'"%b"' % found[1].replace(b'"', b'""')]
            start = found.end()
    return b"".join([*parts, data[start:]]) if parts else data


def _is_well_quoted(data: bytes, delimiter: int) -> bool:
    """One pass of Arrow's regular expressions, which are several times as fast as Python's."""
    mark = f"\\x{delimiter:02x}"
    cell = f'(?:"(?:[^"]|"")*"|[^"{mark}\\r\\n][^{mark}\\r\\n]*)?'
    buffers = [None, pa.array([0, len(data)], pa.int64()).buffers()[1], pa.py_buffer(data)]
    whole = pa.Array.from_buffers(pa.large_binary(), 1, buffers)
    return bool(matches(whole, f"^{cell}(?:[{mark}\\r\\n]{cell})*$")[0])


def _layout(path: Path, data: bytes, delimiter: str) -> tuple[int, int, list[list[str]]]:
    """The table's width, the number of lines above it, and the rows among those that are not comments."""
    lines = _head(data)
    reader = csv.reader((line.replace("\r", "") for line in lines), delimiter=delimiter)
    csv.field_size_limit(max(csv.field_size_limit(), MOST_LINE_BYTES))
    rows, line = [], 0
    for row in reader:
        if any(cell.strip() for cell in row) and not re.match(_COMMENT, lines[line]):
            rows.append((line, row))
        line = reader.line_num
        if len(rows) == _HEAD_ROWS:
            break
    if not rows:
        raise InputError(f"{path} is empty: it has only blank lines and comments.")
    widths = Counter(len(row) for _, row in rows)
    usual = max(widths, key=lambda width: (widths[width], width))
    width = next(
        (len(row) for _, row in rows[:20] if len(row) > 1 and names_columns(row, delimiter == " ")), usual
    )
    if width > MOST_COLUMNS:
        raise InputError(
            f"{path} has {width:,} columns, and the limit is {MOST_COLUMNS:,}. Use an .npz file."
        )
    first = next(number for number, (_, row) in enumerate(rows) if len(row) == width)
    above = [row for _, row in rows[:first] if not row[0].startswith(("#", "%"))]
    return width, rows[first][0], [[" ".join(row)] if delimiter == " " else row for row in above]


def _parse(path: Path, data: bytes, start: int, delimiter: str, width: int) -> pa.Table:
    ragged = []
    # Arrow needs a line end after a file's only row.
    body = data[start:] + b"\n" if data.find(b"\n", start) < 0 else pa.py_buffer(data)[start:]

    def on_ragged(row: arrow_csv.InvalidRow) -> str:
        if (
            not row.text.strip(delimiter + " \t\r")
            or row.text.lstrip().startswith("#")
            or re.fullmatch(_CLOSING, row.text.strip())
            or _is_footnote(data, row.text)
        ):
            return "skip"
        ragged.append(row)
        return "error"

    names = [str(number) for number in range(width)]
    try:
        cells = arrow_csv.read_csv(
            pa.BufferReader(body),
            arrow_csv.ReadOptions(column_names=names, block_size=MOST_LINE_BYTES),
            arrow_csv.ParseOptions(
                delimiter=delimiter, newlines_in_values=b'"' in data, invalid_row_handler=on_ragged
            ),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), null_values=[""], strings_can_be_null=True
            ),
        )
    except pa.ArrowInvalid:
        if not ragged:
            raise
        row = ragged[0]
        found = re.search(
            b"(?m)^" + re.escape(row.text.encode()[:999]) + rb"\r?$" * (len(row.text) < 200), data
        )
        line = data.count(b"\n", 0, found.start() if found else len(data)) + 1
        raise InputError(
            f"{path}, line {line}: {row.actual_columns} cells where the table has {width}: "
            f"{row.text[:80]!r}. "
            f"The file is ragged or cut short, or its cells are not separated by {delimiter!r} (--delimiter)."
        ) from None
    last = cells[names[-1]][-1].as_py() or ""
    if last and data.endswith(f'{delimiter}"'.encode() + last.replace('"', '""').encode()):
        raise InputError(f"{path} is cut short, or the quote before {last[:40]!r} is never closed.")
    return cells


def _is_footnote(data: bytes, text: str) -> bool:
    """Whether a line is in a last paragraph of words, set off from the table by a blank line."""
    *table, footer = re.split(rb"\n[ \t\r]*\n", data[-2000:].rstrip())
    return (
        bool(table)
        and text.encode() in footer
        and footer.count(b"\n") < 5
        and bool(re.search(r"[^\W\d] \w", text))
    )
