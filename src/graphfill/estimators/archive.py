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

FORMAT = "graphfill model"
VERSION = 3
MANIFEST = "model.json"
# We store entries uncompressed. Another tool may repack them, but no model shrinks by this much.
MOST_EXPANSION = 200
MEMORY_PER_JSON_BYTE = 30
# What zipfile, json and NumPy raise for bytes that they cannot parse, and what a wrong layout raises.
DAMAGE = (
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

Place = list[str | int]


def write_archive(path: str | os.PathLike[str], content: dict[str, Any]) -> None:
    """Write nested dicts and lists of scalars and arrays, atomically. Equal content gives equal bytes."""
    arrays: list[tuple[Place, np.ndarray]] = []
    document = _without_arrays(content, [], arrays)
    manifest = {"format": FORMAT, "version": VERSION, "written_by": version("graphfill"), **document}
    manifest["arrays"] = [place for place, _ in arrays]
    with replacing(Path(path).expanduser()) as scratch, scratch.open("wb") as stream:
        with zipfile.ZipFile(stream, "w") as file:
            file.writestr(zipfile.ZipInfo(MANIFEST), json.dumps(manifest, allow_nan=False))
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
                for number, (*parents, last) in enumerate(content.pop("arrays")):
                    holder = content
                    for key in parents:
                        holder = holder[key]
                    holder[last] = _read_array(file, _entry(number))
                return content
        except InputError:
            raise
        except DAMAGE as error:
            raise damaged(path) from error


def damaged(path: str | os.PathLike[str]) -> InputError:
    return InputError(f"The model {path} is damaged or incomplete. Copy it again, or fit and save a new one.")


def _not_a_model(path: str | os.PathLike[str]) -> InputError:
    return InputError(f"{path} is not a graphfill model. Make one with --save, or with model.save(path).")


def _entry(number: int) -> str:
    return f"arrays/{number}.npy"


def _without_arrays(value: Any, place: Place, arrays: list[tuple[Place, np.ndarray]]) -> Any:
    """`value` as JSON. What JSON cannot hold exactly leaves a null, and joins `arrays` with its place."""
    if isinstance(value, dict):
        return {key: _without_arrays(item, [*place, key], arrays) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_without_arrays(item, [*place, index], arrays) for index, item in enumerate(value)]
    if isinstance(value, np.ndarray | np.number | np.bool_) or (
        isinstance(value, float) and not math.isfinite(value)
    ):
        arrays.append((place, np.asarray(value)))
        return None
    # A node's id may be any object.
    return value if isinstance(value, int | float | None) else str(value)


def _check_size(path: str | os.PathLike[str], file: zipfile.ZipFile, n_bytes: int) -> None:
    if MANIFEST not in file.namelist():
        raise _not_a_model(path)
    unpacked = sum(entry.file_size for entry in file.infolist())
    if unpacked > MOST_EXPANSION * n_bytes:
        raise InputError(
            f"{path} would unpack to over {MOST_EXPANSION} times its size, which no graphfill model does."
        )
    needed = unpacked + MEMORY_PER_JSON_BYTE * file.getinfo(MANIFEST).file_size
    require_memory(needed, f"The model {path}", "Open it on a machine with more.")


def _read_manifest(path: str | os.PathLike[str], file: zipfile.ZipFile) -> dict[str, Any]:
    manifest = json.loads(file.read(MANIFEST))
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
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
