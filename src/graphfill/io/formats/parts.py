"""The files of a table that was written in parts, as Spark, Hive, Dask and Delta Lake do."""

import json
import re
from pathlib import Path
from urllib.parse import unquote

from pyarrow import dataset

from graphfill.errors import InputError
from graphfill.io.files import refusing

Partition = dict[str, str | None]
# The marks of table formats whose logs are not read.
VERSIONED = {"an Iceberg": "metadata/*.metadata.json", "a Hudi": ".hoodie"}
_PART = re.compile(r"(?i)(part|data|chunk|shard)?[-_.]?\d|[0-9a-f]{8}-?[0-9a-f]{4}")


def visible_files(folder: Path) -> list[Path]:
    """The files at any depth, with part 9 before part 10, and without the likes of `_SUCCESS` and `.crc`."""
    files = [
        file
        for file in folder.rglob("*")
        if file.is_file()
        and not any(re.fullmatch(r"(\.|~\$).*|_[^=]*", step) for step in file.relative_to(folder).parts)
    ]
    return sorted(files, key=_natural_order)


def is_in_parts(folder: Path, files: list[Path]) -> bool:
    """Whether the names alone show that `files` are one table."""
    if any(any(folder.glob(mark)) for mark in ("_SUCCESS", "_metadata", "_delta_log", *VERSIONED.values())):
        return True
    if not all("=" in step for file in files for step in file.relative_to(folder).parent.parts):
        return False
    return len({re.sub(r"\d+", "", file.name) for file in files}) == 1 or all(
        _PART.match(file.name) or file.parent != folder for file in files
    )


def partition(folder: Path, file: Path) -> Partition:
    """The exact text of the columns that folders named KEY=VALUE give to a file's rows."""
    steps = (step.partition("=") for step in file.relative_to(folder).parent.parts if "=" in step)
    return {
        unquote(key): None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
        for key, _, value in steps
    }


def delta_files(folder: Path) -> dict[Path, Partition]:
    """The files of a Delta Lake table's latest version: its last checkpoint, then the later commits."""
    log, files, configuration = folder / "_delta_log", {}, {}
    with refusing(log, "a Delta Lake log", ValueError, KeyError, TypeError):
        checkpoints = sorted(log.glob("*.checkpoint*.parquet"))
        version = int(checkpoints[-1].name[:20]) if checkpoints else -1
        latest = [str(file) for file in checkpoints if int(file.name[:20]) == version]
        actions = dataset.dataset(latest).to_table().to_pylist() if latest else []
        for commit in sorted(log.glob("[0-9]" * 20 + ".json")):
            if int(commit.stem) > version:
                if int(commit.stem) != (version := version + 1):
                    raise ValueError(f"version {version} is missing")
                entries = [json.loads(line) for line in commit.read_bytes().splitlines() if line.strip()]
                # One commit may remove a file and add it again.
                actions += sorted(entries, key=lambda entry: "add" in entry)
        for action in actions:
            if added := action.get("add"):
                files[added["path"]] = added
            elif removed := action.get("remove"):
                files.pop(removed["path"], None)
            elif metadata := action.get("metaData"):
                configuration = dict(metadata.get("configuration") or {})
    unread = {
        "deletion vectors": any(added.get("deletionVector") for added in files.values()),
        "column mapping": configuration.get("delta.columnMapping.mode", "none") != "none",
        "sidecar files": any(action.get("sidecar") for action in actions),
        "files outside its folder": any(re.match(r"\w+:/|/|\.\./", unquote(name)) for name in files),
    }
    for feature, used in unread.items():
        if used:
            raise InputError(f"{folder} is a Delta Lake table with {feature}. Export it as plain Parquet.")
    paths = {
        folder / unquote(name): dict(added.get("partitionValues") or {}) for name, added in files.items()
    }
    return {path: paths[path] for path in sorted(paths, key=_natural_order)}


def _natural_order(path: Path) -> list[str | int]:
    return [int(run) if place % 2 else run for place, run in enumerate(re.split(r"(\d+)", path.as_posix()))]
