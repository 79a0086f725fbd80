"""Write a file or a folder whole or not at all."""

import errno
import os
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from graphfill.errors import InputError

PathLike = str | os.PathLike[str]
# What a file browser leaves in a folder that it has shown.
_BROWSER_FILES = (".DS_Store", "._", "Thumbs.db", "desktop.ini", ".directory")


def _beside(target: Path) -> Path:
    """An unused hidden name in the same folder, from where a rename is atomic."""
    return target.with_name(f".{uuid.uuid4().hex}{target.suffix}")


def is_browser_file(path: Path) -> bool:
    return path.is_file() and path.name.startswith(_BROWSER_FILES)


def _are_one_file(first: Path, second: Path) -> bool:
    """Whether two paths lead to one place, or are hard links to one file."""
    if first.resolve() == second.resolve():
        return True
    return first.exists() and second.exists() and first.samefile(second)


def check_writable(path: PathLike, others: Iterable[PathLike] = ()) -> None:
    """Refuse, before any work is done, a path that cannot be written or that is one of the `others`."""
    target = Path(path).resolve()
    try:
        for other in map(Path, others):
            if _are_one_file(target, other):
                raise InputError(
                    f"Cannot write {path}: this run already reads or writes that file. Choose another name."
                )
        if target.exists() and not target.is_file():
            raise InputError(f"Cannot write {path}: it is a folder or a device, not a file.")
        if not target.parent.is_dir():
            raise InputError(f"Cannot write {path}: the folder {Path(path).parent} does not exist.")
        if target.exists() and not os.access(target, os.W_OK):
            raise InputError(f"Cannot write {path}: it is read-only.")
        probe = _beside(target)
        probe.touch(exist_ok=False)
        probe.unlink()
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None


def check_folder(path: PathLike, others: Iterable[PathLike], ours: Callable[[Path], bool]) -> Path:
    """Refuse, before any work, a folder that cannot be written or whose replacement would lose other data.

    `others` are what the run reads or also writes, and `ours` tells whether an earlier run wrote a file.
    """
    target = Path(path).expanduser().resolve()
    for other in (Path(other).expanduser().resolve() for other in others):
        if target.is_relative_to(other) or other.is_relative_to(target):
            raise InputError(f"Cannot write {path}: this run reads or writes {other}. Choose another name.")
    if not target.is_dir():
        check_writable(target)
        if target.exists() and not ours(target):
            raise InputError(f"Cannot write the folder {path}: a file has that name. Choose another.")
        return target
    for file in sorted(target.iterdir()):
        if not (is_browser_file(file) or ours(file)):
            raise InputError(
                f"Cannot replace the folder {path}: it holds {file.name!r}, which graphfill did not write "
                "or which has changed since. Choose another name."
            )
    if not all(os.access(folder, os.W_OK) for folder in (target, target.parent)):
        raise InputError(f"Cannot write {path}: it is read-only.")
    return target


def _with_users_path(error: OSError, path: PathLike) -> OSError:
    """An error of the system, such as a full disk, with the user's path in place of a scratch file's."""
    if not error.errno:
        return error
    cause = error.strerror if error.errno == errno.EIO else os.strerror(error.errno)
    return OSError(error.errno, cause, str(path))


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Give a scratch path beside `path`, and move it into place if the block succeeds.

    A file that is replaced passes its permissions on, so that a private result stays private.
    """
    check_writable(path)
    target = Path(path).resolve()
    scratch = _beside(target)
    try:
        if target.exists():
            scratch.touch()
            shutil.copymode(target, scratch)
        yield scratch
        scratch.replace(target)
    except OSError as error:
        raise _with_users_path(error, path) from None
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def replacing_folder(path: PathLike, ours: Callable[[Path], bool]) -> Iterator[Path]:
    """As `replacing`, for a folder that `check_folder` allows."""
    target = check_folder(path, (), ours)
    scratch = _beside(target)
    earlier = _beside(target)  # The folder that is replaced waits here, and comes back after a failure.
    try:
        scratch.mkdir()
        if target.is_dir():
            shutil.copymode(target, scratch)
        yield scratch
        if target.exists():
            target.rename(earlier)
        scratch.rename(target)
    except OSError as error:
        raise _with_users_path(error, path) from None
    finally:
        if earlier.exists() and not target.exists():
            earlier.rename(target)
        if earlier.is_file():
            earlier.unlink()
        for leftover in (scratch, earlier):
            shutil.rmtree(leftover, ignore_errors=True)
