"""Write a file whole or not at all."""

import os
import shutil
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from graphfill.errors import InputError


def check_writable(path: str | os.PathLike[str], others: Iterable[str | os.PathLike[str]] = ()) -> None:
    """Refuse, before any work is done, a path that cannot be written or that is one of the `others`."""
    target = Path(path).resolve()
    try:
        for other in map(Path, others):
            if target == other.resolve() or (target.exists() and other.exists() and target.samefile(other)):
                raise InputError(
                    f"Cannot write {path}: this run already reads or writes that file. Choose another name."
                )
        if target.exists() and not target.is_file():
            raise InputError(f"Cannot write {path}: it is a folder or a device, not a file.")
        if not target.parent.is_dir():
            raise InputError(f"Cannot write {path}: the folder {Path(path).parent} does not exist.")
        if target.exists() and not os.access(target, os.W_OK):
            raise InputError(f"Cannot write {path}: it is read-only.")
        tempfile.TemporaryFile(dir=target.parent).close()
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Give a scratch path beside `path`, and move it into place if the block succeeds.

    A file that is replaced passes its permissions on, so that a private result stays private.
    """
    check_writable(path)
    target = Path(path).resolve()
    scratch = target.with_name(f".{uuid.uuid4().hex}{target.suffix}")
    try:
        if target.exists():
            scratch.touch()
            shutil.copymode(target, scratch)
        yield scratch
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)
