"""CSV, TSV and whitespace-separated lists, read as exact text by Arrow's parser."""

import io
import re
from collections import Counter
from itertools import islice
from pathlib import Path

import pyarrow as pa
from pyarrow import csv

from graphfill.columns.cells import matches
from graphfill.errors import InputError
from graphfill.io.files import MOST_LINE_BYTES, refusing
from graphfill.io.formats.headers import FOOTNOTE, Grid, names_columns

MOST_COLUMNS = 100_000
COMMENT = r"[ \t]*(?:[#%](?:[ #%\t]|\r?$)|// )"
WORD = r'"[^"]*"(?!\S)|\S+'
# What SQL clients, Spark, DOS and Markdown put around a table's rows.
_CLOSING = r"\(?\d+ rows?( affected| selected)?[).]|\+?(-+\+)+-*|\x1a|```"
_SAMPLE_CHARACTERS = 8_000


def head_lines(data: bytes) -> list[str]:
    return [line.decode() for line in islice(io.BytesIO(data), 1000)]


def find_delimiter(head: list[str], given: str | None) -> str:
    """The delimiter of a file that starts with these lines. A space stands for any whitespace."""
    if given:
        given = {"tab": "\t", "\\t": "\t", "space": " "}.get(given, given)
        if len(given.encode()) != 1 or given in '\r\n"':
            raise InputError(f"--delimiter must be one ASCII character, 'tab' or 'space', not {given!r}.")
        return given
    from clevercsv import Detector

    rows = [line for line in head if line.strip() and not re.match(COMMENT, line)]
    n_rows = max(6, min(100, _SAMPLE_CHARACTERS // max(map(len, rows[:6]), default=1)))
    sample = [line[:_SAMPLE_CHARACTERS].partition(" # ")[0].strip(" \r\n") for line in rows[:n_rows]]
    if not sample or sample[0].lower() in ("id", "name", "node", "label"):
        return ","
    text = "\n".join(sample) + "\n"
    if re.fullmatch(r"[\d.eE\s+-]+", text) and len({len(line.split()) for line in sample}) == 1:
        # Equally many numbers in each row, lined up by any mix of tabs and spaces.
        return " " if " " in text or len({line.count("\t") for line in sample}) > 1 else "\t"
    # Beside another mark in every row, a space is part of a name.
    marked = all(re.search(r"[;\t|]|\D,|,\D", re.sub(r'"[^"]*"', '""', line)) for line in sample)
    dialect = Detector().detect(text, delimiters=list(",;\t|" if marked else ",;\t| "))
    return str((dialect and dialect.delimiter) or ",")


def read_grid(path: Path, data: bytes, delimiter: str) -> Grid:
    """The rows of the UTF-8 text `data` from the first that has the table's width."""
    comment, data = COMMENT, _uncommented_header(data, delimiter)
    if delimiter == " ":
        has_hashtags = re.search(rb"(?m)^\S+ #[^\s#]", data[: 2**16])
        comment = COMMENT if has_hashtags else r"[ \t]*[#%]"
        data = _single_spaced(data, comment)
    data = _standard_quotes(path, data, delimiter)
    head = head_lines(data)
    with refusing(path, "a table", pa.ArrowInvalid):
        lone, wide = _parse("".join(head[:200]).encode(), delimiter, 1)
        rows = [row for row in wide if row.text.strip(delimiter + " ") and not re.match(comment, row.text)]
        if _lacks_a_corner(rows, delimiter):
            return read_grid(path, f'""{delimiter}'.encode() + data, delimiter)
        width = _width(rows, len(lone), delimiter)
        if width > MOST_COLUMNS:
            raise InputError(
                f"{path} has {width:,} columns, and the limit is {MOST_COLUMNS:,}. Use an .npz file."
            )
        lines = [None if re.match(comment, line) else line.strip() for line in head]
        if not any(lines):
            raise InputError(f"{path} is empty: it has only blank lines and comments.")
        first = next((row.text for row in rows if row.actual_columns == width), next(filter(None, lines)))
        top = lines.index(first.split("\n")[0].strip())
        cells, ragged = _parse(data, delimiter, width, len("".join(head[:top]).encode()))
    for row in ragged:
        if not _is_aside(data, row.text, delimiter):
            at = max(data.find(f"\n{row.text}{end}".encode()) for end in "\r\n")
            line = data.count(b"\n", 0, at + 1 if at >= 0 else len(data)) + 1
            raise InputError(
                f"{path}, line {line}: {row.actual_columns} cells where the table has {width}: "
                f"{row.text[:80]!r}. The file is ragged or cut short, or its cells are not separated by "
                f"{delimiter!r} (--delimiter)."
            )
    above = [line for line in lines[:top] if line and line[0] not in "#%" and line.strip(delimiter)]
    preamble = [[line] if delimiter == " " else line.split(delimiter) for line in above]
    return Grid(str(path), cells, preamble, "semicolons" if delimiter == ";" else "plain")


def _uncommented_header(data: bytes, delimiter: str) -> bytes:
    """NumPy, SNAP and Netzschleuder put the header in the last comment above the rows."""
    if not (found := re.match(rb"(?:#.*\n)*(# +)(.*)\n([^#].*)", data)):
        return data
    names, cells = (
        [cell.strip() for cell in line.decode().split(delimiter.strip(" ") or None)]
        for line in found.groups()[1:]
    )
    is_header = names_columns(names, first_only=True) or names[:1] == ["index"]
    fits = len(names) == len(cells) or '"' in found[3].decode()
    return data[found.end(1) :] if is_header and fits and not names_columns(cells) else data


def _parse(data: bytes, delimiter: str, width: int, start: int = 0) -> tuple[pa.Table, list[csv.InvalidRow]]:
    """The rows from byte `start` that have `width` cells, and the others."""
    others: list[csv.InvalidRow] = []
    names = list(map(str, range(width)))
    # Arrow needs a line end after a file's only row.
    body = data[start:] + b"\n" if data.find(b"\n", start) < 0 else pa.py_buffer(data)[start:]
    cells = csv.read_csv(
        pa.BufferReader(body),
        csv.ReadOptions(column_names=names, block_size=MOST_LINE_BYTES, use_threads=width > 1),
        csv.ParseOptions(
            delimiter=delimiter,
            newlines_in_values=b'"' in data,
            invalid_row_handler=lambda row: others.append(row) or "skip",  # type: ignore[func-returns-value]
        ),
        csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()), null_values=[""], strings_can_be_null=True
        ),
    )
    return cells, others


def _width(rows: list[csv.InvalidRow], n_lone: int, delimiter: str) -> int:
    """That of the header, or else the commonest. `rows` have several cells, and `n_lone` more have one."""
    for row in rows[:20]:
        cells = [cell.strip(' "') for cell in row.text.split(delimiter, 60)]
        if names_columns(cells, first_only=delimiter == " "):
            return int(row.actual_columns)
    widths = Counter(row.actual_columns for row in rows)
    if n_lone > 3 or not rows:
        widths[1] = n_lone
    return int(max(widths, key=lambda width: (widths[width], width), default=1))


def _lacks_a_corner(rows: list[csv.InvalidRow], delimiter: str) -> bool:
    """R's `write.table` gives the first column, of row names, no place in the header."""
    if len(rows) < 2 or {row.actual_columns for row in rows[1:]} != {rows[0].actual_columns + 1}:
        return False
    header, labels = rows[0].text.split(delimiter), [row.text.partition(delimiter)[0] for row in rows[1:]]
    if all(row.text.startswith('"') for row in rows):
        return rows[0].text.endswith('"')
    counted = list(map(str, range(1, len(labels) + 1)))
    return len(labels) > 2 and (
        labels == header[: len(labels)] or (labels == counted and header[0][:1].isalpha())
    )


def _single_spaced(data: bytes, comment: str) -> bytes:
    """A whitespace list with one space between cells, and no comments."""
    start = len(re.match(rf"(?m)(?:(?:{comment}).*\n)*".encode(), data)[0])  # type: ignore[index]
    data = b"\n" * data.count(b"\n", 0, start) + data[start:]
    if b"#" in data or b"%" in data or b"// " in data:
        data = re.sub(f"(?m)^(?:{comment}).*".encode(), b"", data)
        data = re.sub(rb'("[^"\n]*")| # .*', rb"\1", data) if b" # " in data else data
    if b'"' in data:
        data = re.sub(rb'((?<!\S)"[^"\n]*"(?!\S))|\t[ \t]*| [ \t]+', lambda found: found[1] or b" ", data)
    else:
        data = data.replace(b"\t", b" ")
        while len(shorter := data.replace(b"  ", b" ")) < len(data):
            data = shorter
    return data.replace(b" \r", b"\r").replace(b" \n", b"\n").replace(b"\n ", b"\n").strip(b" ")


def _standard_quotes(path: Path, data: bytes, delimiter: str) -> bytes:
    """`data` as RFC 4180 quotes it, so that the parser swallows no rows. A clean file is not copied.

    Padding around a quoted cell goes, Spark's backslash before a quote becomes a second quote, and a cell
    that only starts with a quote, like `"Weird Al" Yankovic`, is text.
    """
    if b'"' not in data:
        return data
    mark = f"\\x{ord(delimiter):02x}"
    inside, end = rf"[^{mark}\r\n]", rf" *(?![^{mark}\r\n])"
    cell = rf'(?:"(?:[^"]|"")*"| *(?:[^" {mark}\r\n]{inside}*)?)'
    offsets = pa.array([0, len(data)], pa.int64()).buffers()[1]
    whole = pa.Array.from_buffers(pa.large_binary(), 1, [None, offsets, pa.py_buffer(data)])
    if matches(whole, rf"^{cell}(?:[{mark}\r\n]{cell})*$")[0]:
        return data

    def requoted(found: re.Match[bytes]) -> bytes:
        if found["open"] is not None:
            start = found["open"][:40].decode(errors="ignore")
            raise InputError(f"{path} is cut short, or the quote before {start!r} is never closed.")
        text = found["stray"] or re.sub(rb'\\(["\\])', rb"\1", found["escaped"] or b"")
        return found["sound"] or b'"%b"' % text.replace(b'"', b'""')

    forms = (
        rf'(?P<sound>"(?:[^"]|"")*+"){end}',
        rf'"(?P<escaped>(?:[^"\\]|\\.)*+)"{end}',
        r'"(?P<open>[^"]*+)\Z',
        rf'(?P<stray>"{inside}*)',
    )
    return re.sub(f"(?<!{inside}) *+(?:{'|'.join(forms)})".encode(), requoted, data)


def _is_aside(data: bytes, line: str, delimiter: str) -> bool:
    """Whether a line of another width is blank, a comment, a footnote, or in a last short paragraph."""
    if not line.strip(delimiter + " \t\r") or re.fullmatch(rf"(?s)#.*|{_CLOSING}", line.strip()):
        return True
    if FOOTNOTE.match(line) and line.encode() in data[-2000:]:
        return True
    *table, footer = re.split(rb"\n[ \t\r]*\n", data[-2000:].rstrip())
    return bool(
        table and line.encode() in footer and footer.count(b"\n") < 5 and re.search(r"[^\W\d] \w", line)
    )
