"""Open a file within the size limits, and turn its bytes into UTF-8."""

import bz2
import codecs
import gzip
import io
import lzma
import math
import os
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes

from graphfill.errors import InputError
from graphfill.utils.memory import require_memory
from graphfill.utils.parameters import check_path

MOST_BYTES = 16 * 10**9
MOST_DOCUMENT_BYTES = 2 * 10**9
MOST_LINE_BYTES = 2**24
COMPRESSORS: dict[str, Any] = {".gz": gzip, ".bz2": bz2, ".xz": lzma}
PARQUET = (".parquet", ".parq", ".pq")
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def existing(path: str | os.PathLike[str]) -> Path:
    """`path` with `~` expanded. One that does not exist is refused."""
    check_path(path)
    found = Path(path).expanduser()
    if not found.exists():
        # The rest of a URL is not shown, since it may hold a password or a token.
        url = re.match(r"([a-zA-Z][\w+]+):/", os.fspath(path))
        if url:
            raise InputError(
                f"{url[1]}:// is a remote URL, which is not read. Download the file, and name that."
            )
        raise InputError(f"{found} does not exist.")
    return found


def format_of(path: Path) -> str:
    """The suffix that tells the format: `.csv` for `Edges.CSV.gz`."""
    name = Path(path.name.lower())
    return (name.with_suffix("") if name.suffix in COMPRESSORS else name).suffix


@contextmanager
def refusing(path: Path, what: str, *errors: type[BaseException]) -> Iterator[None]:
    """Turn a parser's `errors` into a message that names the file."""
    damage: tuple[type[BaseException], ...] = (
        OSError,
        EOFError,
        zlib.error,
        lzma.LZMAError,
        zipfile.BadZipFile,
        RecursionError,
        *errors,
    )
    try:
        yield
    except InputError:
        raise
    except PermissionError:
        raise InputError(f"{path} cannot be read: permission denied.") from None
    except damage as error:
        detail = " ".join(str(error).split())[:200] or type(error).__name__
        raise InputError(f"{path} is damaged, cut short or not {what}: {detail}") from None


def check_size(path: Path, size: int, limit: int) -> None:
    if size > limit:
        raise InputError(f"{path} holds more than {limit / 1e9:g} GB, the limit for its format. Use Parquet.")
    if size > 2**27:
        require_memory(2 * size, f"Reading {path}", "Use a machine with more memory.")


def check_archive(path: Path, limit: int) -> None:
    """Refuse a zip file, such as a workbook, that would unpack to more than `limit` bytes."""
    with zipfile.ZipFile(path) as archive:
        check_size(path, sum(member.file_size for member in archive.infolist()), limit)


def _compressor(path: Path) -> Any:
    return gzip if path.suffix.lower() == ".graphmlz" else COMPRESSORS.get(path.suffix.lower())


def first_bytes(path: Path) -> bytes:
    """The start of a file's content, decompressed. A pipe, which can be read only once, has none."""
    if not path.is_file():
        return b""
    with refusing(path, "what its name says"), (_compressor(path) or io).open(path, "rb") as file:
        return bytes(file.read(4096))


def read_bytes(path: Path, limit: int = MOST_BYTES) -> bytes:
    """A file's content, decompressed."""
    check_size(path, path.stat().st_size, limit)
    compressor = _compressor(path)
    with refusing(path, "what its name says"):
        if compressor is None:
            data = path.read_bytes()
        else:
            parts: list[bytes] = []
            with compressor.open(path) as file:
                while part := file.read(MOST_LINE_BYTES):
                    parts.append(part)
                    check_size(path, len(parts) * MOST_LINE_BYTES, limit)
                    if len(part) == MOST_LINE_BYTES and not part.strip(part[:1]):
                        raise InputError(f"{path} unpacks to one byte repeated, not to data.")
            data = b"".join(parts)
    if not data or data.isspace():
        raise InputError(f"{path} is empty.")
    return data


def read_utf8(path: Path, encoding: str | None, limit: int = MOST_BYTES) -> bytes:
    """A text file's content in UTF-8, without a byte order mark."""
    data = read_bytes(path, limit)
    unreadable = InputError(
        f"{path} is a binary file, or text in an unusual encoding. "
        "Give it the suffix of its format, or pass --encoding."
    )
    try:
        data = _detected_as_utf8(data) if encoding is None else data.decode(encoding).encode()
    except LookupError:
        raise InputError(f"--encoding {encoding} is not an encoding that Python knows.") from None
    except UnicodeError:
        raise unreadable from None
    if b"\0" in data:
        raise unreadable
    return data.removeprefix(codecs.BOM_UTF8)


def _detected_as_utf8(data: bytes) -> bytes:
    # Ids and numbers are no prose to judge by, so the sample is kept too small to outweigh valid UTF-8.
    match = from_bytes(
        data, cp_isolation=_ENCODINGS, steps=1, chunk_size=1, threshold=math.inf, preemptive_behaviour=False
    ).best()
    if match is None:
        raise UnicodeError
    return data if match.encoding == "utf_8" else str(match).encode()
