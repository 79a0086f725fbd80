"""The saved-model file: a zip of one JSON document and its NumPy arrays. Nothing in it is ever run."""

import json
import math
import os
import tokenize
import zipfile
import zlib
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from graphfill.errors import InputError
from graphfill.utils.atomic import replacing
from graphfill.utils.memory import require_memory

FORMAT_NAME = "graphfill model"
VERSION = 3
MANIFEST_ENTRY = "model.json"
# We store entries uncompressed. Another tool may repack them, but no model shrinks by this much.
MOST_ZIP_RATIO = 200
MEMORY_PER_JSON_BYTE = 30
# What zipfile, json and NumPy raise for bytes that they cannot parse, and what a wrong layout raises.
SIGNS_OF_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    tokenize.TokenError,
    ArithmeticError,
    AttributeError,
    EOFError,
    LookupError,
    MemoryError,
    OSError,
    RuntimeError,
    SyntaxError,
    TypeError,
    ValueError,
)

KeyPath = list[str | int]
"""The keys and positions that lead to a value in nested dicts and lists."""


def write_archive(path: str | os.PathLike[str], content: dict[str, Any]) -> None:
    """Write nested dicts and lists of scalars and arrays, atomically. Equal content gives equal bytes."""
    arrays: list[tuple[KeyPath, np.ndarray]] = []
    document = _without_arrays(content, [], arrays)
    manifest = {"format": FORMAT_NAME, "version": VERSION, "written_by": version("graphfill"), **document}
    manifest["arrays"] = [keys for keys, _ in arrays]
    with replacing(Path(path).expanduser()) as scratch, scratch.open("wb") as stream:
        with zipfile.ZipFile(stream, "w") as file:
            file.writestr(zipfile.ZipInfo(MANIFEST_ENTRY), json.dumps(manifest, allow_nan=False))
            for number, (_, array) in enumerate(arrays):
                with file.open(zipfile.ZipInfo(_entry(number)), "w", force_zip64=True) as entry:
                    np.lib.format.write_array(entry, array, allow_pickle=False)
        stream.flush()
        os.fsync(stream.fileno())


def read_archive(path: str | os.PathLike[str]) -> dict[str, Any]:
    """What `write_archive` wrote, with tuples as lists. Any other file raises an `InputError`."""
    try:
        stream = Path(path).expanduser().open("rb")
    except OSError as error:
        raise InputError(f"Cannot read the model {path}: {error.strerror}.") from None
    with stream:
        try:
            if stream.read(2) != b"PK":
                raise _not_a_model(path)
            with zipfile.ZipFile(stream) as file:
                _check_size(path, file, os.fstat(stream.fileno()).st_size)
                content = _read_manifest(path, file)
                for number, keys in enumerate(content.pop("arrays")):
                    _put(content, keys, _read_array(file, _entry(number)))
                return content
        except InputError:
            raise
        except SIGNS_OF_DAMAGE as error:
            raise damaged(path) from error


def damaged(path: str | os.PathLike[str]) -> InputError:
    return InputError(f"The model {path} is damaged or incomplete. Copy it again, or fit and save a new one.")


def _not_a_model(path: str | os.PathLike[str]) -> InputError:
    return InputError(f"{path} is not a graphfill model. Make one with --save, or with model.save(path).")


def _entry(number: int) -> str:
    return f"arrays/{number}.npy"


def _without_arrays(value: Any, keys: KeyPath, arrays: list[tuple[KeyPath, np.ndarray]]) -> Any:
    """`value` as JSON. What JSON cannot hold exactly leaves a null, and joins `arrays` with its path."""
    if isinstance(value, dict):
        return {key: _without_arrays(item, [*keys, key], arrays) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_without_arrays(item, [*keys, index], arrays) for index, item in enumerate(value)]
    is_not_finite = isinstance(value, float) and not math.isfinite(value)
    if is_not_finite or isinstance(value, np.ndarray | np.number | np.bool_):
        arrays.append((keys, np.asarray(value)))
        return None
    # A node's id may be any object.
    return value if isinstance(value, int | float | None) else str(value)


def _put(content: Any, keys: KeyPath, value: Any) -> None:
    for key in keys[:-1]:
        content = content[key]
    content[keys[-1]] = value


def _check_size(path: str | os.PathLike[str], file: zipfile.ZipFile, n_bytes: int) -> None:
    if MANIFEST_ENTRY not in file.namelist():
        raise _not_a_model(path)
    unpacked = sum(entry.file_size for entry in file.infolist())
    if unpacked > MOST_ZIP_RATIO * n_bytes:
        raise InputError(
            f"{path} would unpack to over {MOST_ZIP_RATIO} times its size, which no graphfill model does."
        )
    needed = unpacked + MEMORY_PER_JSON_BYTE * file.getinfo(MANIFEST_ENTRY).file_size
    require_memory(needed, f"The model {path}", "Open it on a machine with more.")


def _read_manifest(path: str | os.PathLike[str], file: zipfile.ZipFile) -> dict[str, Any]:
    manifest = json.loads(file.read(MANIFEST_ENTRY))
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT_NAME:
        raise _not_a_model(path)
    if manifest["version"] > VERSION:
        raise InputError(
            f"The model {path} was saved by a newer graphfill, in format {manifest['version']}. "
            f"This is graphfill {version('graphfill')}, which reads formats up to {VERSION}: upgrade it."
        )
    return manifest


def _read_array(file: zipfile.ZipFile, name: str) -> Any:
    with file.open(name) as entry:
        array = np.lib.format.read_array(entry, allow_pickle=False)
        # The checksum is compared only once an entry has been read to its end.
        if entry.read(1) or array.dtype.itemsize == 0:
            raise ValueError(f"{name} does not match its header")
    return array if array.ndim else array[()]
