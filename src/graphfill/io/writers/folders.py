"""Write a folder with a file for each table, and a list of those files by which a later run knows them."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from graphfill.utils.atomic import replacing_folder

LISTING = ".graphfill"


def _entry(file: Path) -> str:
    with file.open("rb") as content:
        return f"{hashlib.file_digest(content, 'sha256').hexdigest()}  {file.name}\n"


def is_our_file(file: Path) -> bool:
    """Whether a file is as `writing_folder` left it."""
    listing = file.with_name(LISTING)
    if not (listing.is_file() and file.is_file()):
        return False
    return file == listing or _entry(file).encode() in listing.read_bytes()


@contextmanager
def writing_folder(path: Path) -> Iterator[Path]:
    with replacing_folder(path, is_our_file) as scratch:
        yield scratch
        (scratch / LISTING).write_bytes("".join(map(_entry, sorted(scratch.iterdir()))).encode())


def safe_names(names: Iterable[str], longest: int) -> list[str]:
    """Names that any system takes for a file and Excel for a sheet, distinct even without their case."""
    safe = []
    taken = set()
    for name in names:
        plain = _plain_name(name, longest)
        candidate = plain
        count = 1
        while candidate.lower() in taken:
            count += 1
            ending = f"_{count}"
            candidate = plain[: longest - len(ending)] + ending
        taken.add(candidate.lower())
        safe.append(candidate)
    return safe


def _plain_name(name: str, longest: int) -> str:
    """No reserved character, no dot at the start, no quote at either end, and none of Windows' devices."""
    name = re.sub(r"""[\x00-\x1f\\/:*?"<>|\[\]]|^[.']|^$""", "_", name)[:longest]
    name = re.sub("'$", "_", name)
    return re.sub(r"(?i)^(con|prn|aux|nul|com\d|lpt\d)$", r"\1_", name)
