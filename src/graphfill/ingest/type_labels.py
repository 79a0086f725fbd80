"""Cells that name a type of node or of edge, and the rows that --node-type and --edge-type keep."""

import re
from collections.abc import Sequence
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphfill.columns.cells import Cells
from graphfill.errors import InputError
from graphfill.ingest.names import TYPE_NAMES, named
from graphfill.ingest.table import Table
from graphfill.utils.wording import some


def folded_texts(texts: pa.Array) -> pa.Array:
    """One spelling for the names that differ only in case or Unicode form."""
    return pc.utf8_lower(pc.utf8_normalize(texts.cast(pa.string()), "NFKC"))


def folded(cells: Cells) -> Cells:
    """The cells as text, with those that differ only in case or Unicode form spelt as the commonest."""
    groups = Cells.of(folded_texts(cells.texts)).codes
    return Cells(commonest_spellings(cells.texts, groups, cells.counts), cells.spread(groups, -1))


def commonest_spellings(texts: pa.Array, groups: np.ndarray, counts: np.ndarray) -> pa.Array:
    """For each group 0, 1, 2, ..., the one of its `texts` that has the highest count."""
    order = np.argsort(-counts, kind="stable")
    _, firsts = np.unique(groups[order], return_index=True)
    return texts.take(order[firsts])


def labels_in(text: str) -> list[str]:
    """The types in one cell, such as `Person;Actor`, `:Person:Actor` or `["Person", "Actor"]`."""
    parts = re.split(r"[;:|,]" if text.startswith("[") else r"[;:|]", text)
    labels = [part.strip(" []'\"") for part in parts]
    return [label for label in labels if label] or [text]


def without_other_types(table: Table, wanted: Sequence[str], element: Literal["node", "edge"]) -> Table:
    """`table` with only the rows of the types that --node-type or --edge-type wants, if it wants any."""
    if not wanted:
        return table
    return table.without_rows(
        rows_of_other_types(table, wanted, f"--{element}-type"), f"another {element} type"
    )


def rows_of_other_types(table: Table, wanted: Sequence[str], flag: str) -> np.ndarray:
    """True for each row that has none of the types wanted, each given as VALUE or COLUMN=VALUE."""
    keep = np.zeros(len(table.cells), bool)
    for choice in wanted:
        keep |= _rows_of_type(table, choice, flag)
    return ~keep


def _rows_of_type(table: Table, choice: str, flag: str) -> np.ndarray:
    column, has_column, value = choice.partition("=")
    if not has_column:
        value = choice
    columns = [table.column(column, flag)] if has_column and column else named(table.names, TYPE_NAMES)
    if not columns:
        raise InputError(f"{table.name} has no type column. Name it: {flag} COLUMN={value}.")
    wanted = value.strip().lower()
    for name in columns:
        cells = Cells.of(table.cells[name])
        texts = [text.lower() for text in cells.texts.to_pylist()]
        hits = np.array([wanted == text or wanted in labels_in(text) for text in texts], bool)
        if hits.any():
            return cells.spread(hits, False)
    present = Cells.of(table.cells[columns[0]]).texts[:11].to_pylist()
    raise InputError(
        f"{table.name} has no row of type {value!r} ({flag}). Column {columns[0]!r} has {some(present, 10)}."
    )
