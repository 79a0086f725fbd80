"""Rewrite loosely written text as the standard that Arrow's parser reads."""

import re
from pathlib import Path

import pyarrow as pa

from graphfill.columns.cells import matches
from graphfill.errors import InputError


def single_spaced(data: bytes, comment: str) -> bytes:
    """A whitespace list with one space between cells, and no comments."""
    comment_line = f"(?:{comment}).*".encode()
    # Most lists have comments only at the top, and searching all lines is slow.
    heading = re.match(rb"(?m)(?:%b\n)*" % comment_line, data)
    assert heading is not None
    data = b"\n" * heading[0].count(b"\n") + data[heading.end() :]
    if b"#" in data or b"%" in data or b"// " in data:
        data = re.sub(b"(?m)^" + comment_line, b"", data)
        if b" # " in data:
            data = re.sub(rb'("[^"\n]*")| # .*', rb"\1", data)
    if b'"' in data:
        data = re.sub(rb'((?<!\S)"[^"\n]*"(?!\S))|\t[ \t]*| [ \t]+', lambda found: found[1] or b" ", data)
    else:
        data = data.replace(b"\t", b" ")
        while b"  " in data:
            data = data.replace(b"  ", b" ")
    return data.replace(b" \r", b"\r").replace(b" \n", b"\n").replace(b"\n ", b"\n").strip(b" ")


def standard_quotes(path: Path, data: bytes, delimiter: str) -> bytes:
    """`data` as RFC 4180 quotes it, so that the parser swallows no rows. A clean file is not copied.

    Padding around a quoted cell goes, Spark's backslash before a quote becomes a second quote, and a cell
    that only starts with a quote, like `"Weird Al" Yankovic`, is text.
    """
    if b'"' not in data:
        return data
    mark = f"\\x{ord(delimiter):02x}"
    inside = rf"[^{mark}\r\n]"
    end = rf" *(?!{inside})"
    cell = rf'(?:"(?:[^"]|"")*"| *(?:[^" {mark}\r\n]{inside}*)?)'
    # Arrow's regular expressions are much faster than Python's, so it is handed the file as one value.
    _, offsets = pa.array([0, len(data)], pa.int64()).buffers()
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
