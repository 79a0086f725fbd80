"""Find the Parquet files of a Delta Lake table's latest version."""

from pathlib import Path

from pyarrow import dataset, fs

from graphfill.errors import InputError, require_extra


def is_delta_table(folder: Path) -> bool:
    return (folder / "_delta_log").is_dir()


def delta_dataset(folder: Path) -> dataset.FileSystemDataset:
    """The table with the schema that its log gives. Its files' paths start at `folder`."""
    require_extra("delta", "deltalake", "Reading a Delta Lake table")
    from deltalake import DeltaTable
    from deltalake.exceptions import DeltaError, DeltaProtocolError

    inside = fs.SubTreeFileSystem(str(folder), fs.LocalFileSystem())
    try:
        return DeltaTable(folder).to_pyarrow_dataset(filesystem=inside)
    except DeltaProtocolError as error:
        cause = str(error).partition(" but ")[0]
        raise InputError(
            f"{folder} is a Delta Lake table that cannot be read here. {cause}. Export it as plain Parquet."
        ) from None
    except (DeltaError, OSError) as error:
        cause = " ".join(str(error).split())[:300]
        raise InputError(f"Cannot read {folder} as a Delta Lake table: {cause}") from None
