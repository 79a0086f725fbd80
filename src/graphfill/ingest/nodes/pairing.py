"""By what a node table knows the nodes that a graph file or a matrix lists: id, name, number or order."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphfill.columns.cells import flags, matches, positions_in
from graphfill.errors import InputError
from graphfill.ingest.heads import MOST_CANDIDATES, counts_rows, is_unique, row_numbers
from graphfill.ingest.ids import id_texts, loosely
from graphfill.ingest.names import plain
from graphfill.ingest.nodes.id_column import NoMatchError, id_column, own_id_column
from graphfill.ingest.nodes.numbering import node_ids
from graphfill.ingest.nouns import is_key
from graphfill.ingest.table import Table
from graphfill.utils.wording import some


class Naming(NamedTuple):
    """A name for each of the file's nodes, from a `column` of the file or, if that is None, made up."""

    ids: pa.Array
    column: str | None


class Pairing(NamedTuple):
    """The user's `table`, whose id column has the file's nodes under this `naming`."""

    table: Table
    naming: Naming


@dataclass(frozen=True)
class _NamingTrial:
    """A naming, the table's column that matches it best, and the row of that column for each node, or -1."""

    naming: Naming
    key: str
    rows: np.ndarray

    @property
    def n_found(self) -> int:
        return int((self.rows >= 0).sum())


def pair_nodes(own: Table, table: Table, options: Mapping[str, Any]) -> Pairing:
    """Find the file's `own` nodes in the user's `table`. Anything but a match by id gets a note."""
    by_id = Naming(id_texts(node_ids(own)), own.id_column)
    recounted = _counted_from_other_base(own)
    namings = [by_id, recounted] if recounted else [by_id, *_names(own)]
    try:
        trial = _best_trial(own, _trials(own, namings, table, options), table)
    except NoMatchError:
        if recounted is None or len(table.cells) != len(own.cells):
            raise
        return _in_their_order(own, table, by_id, options)
    table = replace(table, id_column=trial.key)
    naming = trial.naming
    if recounted is not None:
        naming, doubt = _first_number(own, table, naming, namings, options)
        table = table.with_notes(*doubt)
    if naming is not by_id:
        how = f"by {naming.column!r}" if naming.column else f"counted from {naming.ids[0]}"
        table = table.with_notes(f"Column {trial.key!r} of {table.name} has the nodes of {own.name} {how}.")
    return Pairing(table, naming)


def no_match_error(own: Table, table: Table) -> NoMatchError:
    ids = some(own.cells[str(own.id_column)][:3].to_pylist())
    return NoMatchError(f"{table.name} does not match {own.name}, which has the ids {ids}. Check the files.")


def _counted_from_other_base(own: Table) -> Naming | None:
    """A matrix's nodes are bare numbers, which a table may count from 1 in place of 0, or the reverse."""
    numbers = own.cells[str(own.id_column)].combine_chunks()
    if (
        len(own.names) > 1
        or not pa.types.is_integer(numbers.type)
        or numbers[:1].to_pylist() not in ([0], [1])
    ):
        return None
    return Naming(id_texts(pc.add(numbers, 1 if numbers[0].as_py() == 0 else -1)), None)


def _names(own: Table) -> list[Naming]:
    """The file's other columns that tell its nodes apart, and hold words or are called a name."""
    found = []
    for name in own.names[:MOST_CANDIDATES]:
        texts = id_texts(own.cells[name])
        is_called_so = plain(name) in ("label", "name") or is_key(name)
        if name != own.id_column and (is_called_so or matches(texts, r"\pL{2}").all()) and is_unique(texts):
            found.append(Naming(texts, name))
    return found


def _trials(
    own: Table, namings: list[Naming], table: Table, options: Mapping[str, Any]
) -> list[_NamingTrial]:
    """A trial for each naming that some column of the table matches."""
    trials = []
    doubts = []
    for naming in namings:
        try:
            key = id_column(table, naming.ids, options)
        except NoMatchError:
            continue
        except InputError as error:
            doubts.append(error)
            continue
        rows = positions_in(loosely(naming.ids), loosely(id_texts(table.cells[key])))
        trials.append(_NamingTrial(naming, key, rows))
    if not trials:
        raise doubts[0] if doubts else no_match_error(own, table)
    # A count that is off by one matches nearly all rows, so only a whole match settles a doubt.
    is_whole = max(trial.n_found for trial in trials) >= min(len(own.cells), len(table.cells))
    if doubts and not is_whole and counts_rows(own.cells[str(own.id_column)]):
        raise doubts[0]
    return trials


def _best_trial(own: Table, trials: list[_NamingTrial], table: Table) -> _NamingTrial:
    """That of the file's ids, unless another naming matches well enough and pairs the rows otherwise."""
    default = max(trials, key=lambda trial: (trial.naming.column == own.id_column, trial.n_found))
    # NetworkX numbers a file's nodes as they come, and keeps their true ids as labels.
    ids_only_count = counts_rows(own.cells[str(own.id_column)])
    for trial in sorted(trials, key=lambda trial: trial.n_found, reverse=True):
        is_name = trial.naming.column is not None
        if trial.key != default.key:
            is_enough = trial.n_found >= (default.n_found / 2 if is_name else default.n_found)
        elif is_name and ids_only_count:
            is_enough = trial.n_found >= default.n_found
        else:
            is_enough = trial.n_found > default.n_found
        contradicts = ((trial.rows >= 0) & (trial.rows != default.rows)).sum() > trial.n_found / 2
        beats_row_numbers = trial.key != default.key and default.key in row_numbers(table)
        if is_enough and (contradicts or beats_row_numbers):
            return trial
    return default


def _first_number(
    own: Table, table: Table, best: Naming, namings: list[Naming], options: Mapping[str, Any]
) -> tuple[Naming, list[str]]:
    """The numbering of a matrix's nodes: as told, or else the `best`, with a note if the other fits too."""
    for naming in namings:
        if naming.ids[0].as_py() == str(options.get("first_id")):
            return naming, []
    ids = loosely(id_texts(table.cells[str(table.id_column)]))
    if len({flags(pc.is_in(naming.ids, ids)).sum() for naming in namings}) > 1:
        return best, []
    first = int(best.ids[0].as_py())
    note = (
        f"The ids in {table.name} may count from 0 or from 1. The first row of {own.name} is taken as "
        f"node {first}. If it is node {1 - first}, pass --first-id {1 - first}."
    )
    return best, [note]


def _in_their_order(own: Table, table: Table, by_id: Naming, options: Mapping[str, Any]) -> Pairing:
    """A table with a row for each of a matrix's nodes, and without their numbers."""
    key = own_id_column(table, options)
    if key is None:
        table = table.with_first_column("id", by_id.ids)
        key = table.names[0]
    note = f"Column {key!r} of {table.name} has the nodes of {own.name} in their order."
    return Pairing(replace(table, id_column=key).with_notes(note), Naming(id_texts(table.cells[key]), None))
