"""Open a SQLite file for reading, and leave nothing beside it."""

import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import quote

from graphfill.errors import InputError

# The header's byte that gives the version of the format that a reader needs, which is 2 in WAL mode.
_READ_VERSION = slice(19, 20)


def is_sqlite_file(path: Path) -> bool:
    try:
        return path.is_file() and _header(path).startswith(b"SQLite format 3\0")
    except (OSError, ValueError):
        return False


def sidecar(path: Path, ending: str) -> Path:
    """One of the files that SQLite keeps beside a database: "journal", "wal" or "shm"."""
    return path.with_name(f"{path.name}-{ending}")


def file_state(path: Path) -> list[tuple[int, int]]:
    """The times and sizes of the database and its log, which a committed transaction changes."""
    states = [file.stat() for file in (path, sidecar(path, "wal")) if file.exists()]
    return [(state.st_mtime_ns, state.st_size) for state in states if state.st_size]


@contextmanager
def read_only(path: Path) -> Iterator[sqlite3.Connection]:
    """A connection in a read transaction.

    A reader in WAL mode would create the log and its index, and could not remove them. If it is another
    user, the owner can then no longer write. So without an index, the file is read without locks.
    """
    has_log = sidecar(path, "wal").exists()
    has_index = has_log and sidecar(path, "shm").exists()
    is_unlocked = _header(path)[_READ_VERSION] == b"\2" and not has_index
    state = file_state(path)
    with ExitStack() as stack:
        if is_unlocked and has_log:
            folder = Path(stack.enter_context(TemporaryDirectory()))
            shutil.copyfile(path, folder / "copy")
            shutil.copyfile(sidecar(path, "wal"), folder / "copy-wal")
            uri = _uri(folder / "copy", "mode=ro")
        else:
            uri = _uri(path, "immutable=1" if is_unlocked else "mode=ro")
        connection = stack.enter_context(closing(sqlite3.connect(uri, uri=True, isolation_level=None)))
        connection.execute("BEGIN")
        connection.execute("SELECT count(*) FROM sqlite_master").fetchall()
        yield connection
    if is_unlocked and file_state(path)[:1] != state[:1]:
        raise InputError(f"Another program wrote to {path} while it was read. Try again.")


@contextmanager
def explaining(path: Path, shown: str) -> Iterator[None]:
    """Turn the errors of reading the database at `path` into a message that calls it `shown`."""
    try:
        yield
    except (sqlite3.Error, FileNotFoundError) as error:
        if getattr(error, "sqlite_errorname", "") == "SQLITE_READONLY_ROLLBACK":
            raise InputError(
                f"Cannot read {shown}: a program stopped while it wrote, and left the journal "
                f"{sidecar(path, 'journal').name}. Do not delete that. Open the database once to undo the "
                f"unfinished change, as with: sqlite3 {shown} .tables"
            ) from None
        cause = " ".join(str(error).split())[:300]
        raise InputError(f"Cannot read {shown}: {cause.rstrip('.')}.") from None


def _uri(path: Path, parameter: str) -> str:
    r"""Slashes are escaped too, or SQLite would take the server in \\server\share for a host, and refuse."""
    return f"file:{quote(os.fsencode(path), safe='')}?{parameter}"


def _header(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(100)
