"""The files of a table that was written in parts, as Spark, Hive, Dask and Delta Lake do."""

import re
from pathlib import Path
from urllib.parse import unquote

PartitionValues = dict[str, str | None]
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
    return sorted(files, key=natural_order)


def is_declared_table(folder: Path, files: list[Path]) -> bool:
    """Whether a folder is marked as one table, by a file such as `_SUCCESS` or by KEY=VALUE folders."""
    if any(any(folder.glob(mark)) for mark in ("_SUCCESS", "_metadata", "_delta_log", *VERSIONED.values())):
        return True
    return all(file.parent != folder and _is_partitioned(folder, file) for file in files)


def are_named_as_parts(folder: Path, files: list[Path]) -> bool:
    """Whether the files' names differ only by a number, or are those that parts are given."""
    if not all(_is_partitioned(folder, file) for file in files):
        return False
    differ_by_number = len({re.sub(r"\d+", "", file.name) for file in files}) == 1
    return differ_by_number or all(_PART.match(file.name) or file.parent != folder for file in files)


def _is_partitioned(folder: Path, file: Path) -> bool:
    return all("=" in step for step in file.relative_to(folder).parent.parts)


def partition(folder: Path, file: Path) -> PartitionValues:
    """The exact text of the columns that folders named KEY=VALUE give to a file's rows."""
    steps = (step.partition("=") for step in file.relative_to(folder).parent.parts if "=" in step)
    return {
        unquote(key): None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
        for key, _, value in steps
    }


def stacking_notes(folder: Path, n_files: int) -> list[str]:
    """What the summary says of a table that came in this many files."""
    return [f"The files in {folder} are read as one table."] if n_files > 1 else []


def natural_order(path: Path) -> list[str | int]:
    return [int(run) if place % 2 else run for place, run in enumerate(re.split(r"(\d+)", path.as_posix()))]
