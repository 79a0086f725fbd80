"""Find a node table's id column, and leave one row per node."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphfill.columns.cells import Cells, flags
from graphfill.errors import InputError
from graphfill.ingest.ids import blank_ids, id_texts, id_values, loosely, markers_among_numbers
from graphfill.ingest.names import IDS, TOTALS, named, some
from graphfill.ingest.options import TableOptions, listed
from graphfill.ingest.sheet import Sheet


def id_column(nodes: Sheet, ends: pa.Array, options: TableOptions) -> str:
    """The id column: as told, by name, or the one that best matches the edges' ends."""
    given = options.get("id")
    if given is not None:
        return nodes.column(given, "--id")
    if nodes.id_column is not None:
        return nodes.id_column
    keys = loosely(ends).unique()
    called_id = named(nodes.names, IDS)
    if not len(ends):
        return (called_id or nodes.names)[0]
    hits = {name: _ends_named(nodes.cells[name], keys) for name in called_id}
    if not any(hits.values()):
        needed = 0.3 * min(len(keys), len(nodes.cells))
        varied = [
            name
            for name, column in zip(nodes.names, nodes.cells.columns, strict=True)
            if not pa.types.is_nested(column.type) and len(Cells.of(column).values) > 0.5 * len(column)
        ]
        hits = {name: count for name in varied if (count := _ends_named(nodes.cells[name], keys)) >= needed}
    if not any(hits.values()):
        name = (called_id or nodes.names)[0]
        raise InputError(
            f"No column of {nodes.name} holds the ids that the edges use. "
            f"The edges have {some(ends[:3].to_pylist())} "
            f"and column {name!r} has {some(nodes.cells[name][:3].to_pylist())}. "
            "Check the files, or name the columns with --id, --source and --target."
        )
    if (spare := nodes.last_resort_id) in hits and sum(
        count >= 0.9 * hits[spare] for count in hits.values()
    ) > 1:
        del hits[spare]
    best = max(hits, key=hits.__getitem__)
    rivals = [
        name
        for name in hits
        if hits[name] >= 0.9 * hits[best] and not nodes.cells[name].equals(nodes.cells[best])
    ]
    if rivals:
        raise InputError(
            f"Cannot tell which column of {nodes.name} is the id: {some([best, *rivals])} match the "
            "edges' ends about equally well. Name one with --id."
        )
    return best


def _ends_named(column: pa.ChunkedArray, keys: pa.Array) -> int:
    if pa.types.is_nested(column.type):
        return 0
    values = Cells.of(column).values
    if pa.types.is_floating(values.type):
        numbers = np.asarray(values)
        values = pa.array(
            numbers[(np.abs(numbers) < 2.0**63) & (numbers == numbers.round())].astype(np.int64)
        )
    return int(flags(pc.is_in(keys, loosely(id_texts(values)))).sum())


def drop_totals(nodes: Sheet, column: str, ends: pa.Array) -> None:
    """Drop the closing rows called Total or the like that no edge names: each would pass for a node."""
    totals = np.zeros(len(nodes.cells), bool)
    for back, cell in enumerate(reversed(nodes.cells[column][-10:].to_pylist()), 1):
        name = "" if cell is None else str(cell).strip()
        totals[-back] = name.lower().rstrip(":") in TOTALS and pc.index(ends, name).as_py() < 0
        if name and not totals[-back]:
            break
    nodes.drop(totals, "a row of totals")


def one_row_per_node(nodes: Sheet, column: str, options: TableOptions) -> pa.Array:
    """Drop the rows with no id, merge repeated rows, and return each remaining row's id."""
    values = id_values(nodes.cells[column], f"Column {column!r} of {nodes.name}").combine_chunks()
    texts = id_texts(values)
    blank = blank_ids(texts, listed(options.get("missing")))
    if (marked := markers_among_numbers(texts)).sum() > 1:
        blank = blank | marked
    nodes.drop(blank, "no id")
    values, ids = values.filter(~blank), Cells.of(texts.filter(~blank))
    first_rows = np.unique(ids.codes, return_index=True)[1]
    repeats = np.setdiff1d(np.arange(len(values)), first_rows)
    if len(repeats):
        _refuse_disagreement(nodes, column, repeats, first_rows[ids.codes[repeats]])
        nodes.merged["repeats of an earlier row"] = len(repeats)
        nodes.cells = nodes.cells.take(first_rows)
    return values.take(first_rows)


def _refuse_disagreement(nodes: Sheet, column: str, repeats: np.ndarray, firsts: np.ndarray) -> None:
    later, earlier = nodes.cells.take(repeats), nodes.cells.take(firsts)
    for name in nodes.names:
        one, other = (id_texts(part[name].combine_chunks()).fill_null("") for part in (earlier, later))
        differs = flags(pc.not_equal(one, other))
        if differs.any():
            at = int(differs.argmax())
            shown = [column, name, *[other for other in nodes.names if other not in (column, name)][:4]]
            rows = "".join(
                f"\n  data row {number[at] + 1}: "
                + ", ".join(f"{key}={part[key][at].as_py()!r:.60}" for key in shown)
                for number, part in ((firsts, earlier), (repeats, later))
            )
            raise InputError(
                f"{nodes.name} has rows with the same id that disagree in column {name!r}:{rows}\n"
                f"Keep one row per node or, if {column!r} is not the id, pass --id."
            )
