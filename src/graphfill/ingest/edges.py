"""Find an edge list's ends and weights."""

import re
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphfill.columns.cells import NUMERIC_MARKERS, Cells, as_text, flags, matches
from graphfill.columns.decimals import Decimals
from graphfill.columns.numbers import parse_numbers
from graphfill.errors import InputError
from graphfill.ingest.ids import id_values
from graphfill.ingest.names import IDS, TOTALS, named, named_ends, some
from graphfill.ingest.options import TableOptions
from graphfill.ingest.sheet import Sheet


class Ends(NamedTuple):
    """Edge i joins `values[sources[i]]` and `values[targets[i]]`; -1 is a blank cell."""

    values: pa.Array
    sources: np.ndarray
    targets: np.ndarray


def end_columns(edges: Sheet, options: TableOptions) -> tuple[str, str]:
    """The columns of the ends: as told, by name, or as the only pair that can be."""
    if len(edges.names) < 2:
        raise InputError(
            f"{edges.name} has one column, but an edge list needs two. "
            "If its cells are separated by something unusual, pass --delimiter."
        )
    source, target = (
        None if given is None else edges.column(given, flag)
        for flag, given in (("--source", options.get("source")), ("--target", options.get("target")))
    )
    if source is not None and target is not None:
        if source == target:
            raise InputError(f"--source and --target both name column {source!r} of {edges.name}.")
        return source, target
    pairs = named_ends(edges.names) or _likely_ends(edges)
    pairs = [pair for pair in pairs if source in (None, pair[0]) and target in (None, pair[1])]
    if len(pairs) != 1:
        first_row = [column[0].as_py() for column in edges.cells.columns[:12]] if len(edges.cells) else []
        shown = (
            some(edges.names, 12)
            if edges.has_header
            else f"unnamed, and its first row is {some(first_row, 12)}"
        )
        raise InputError(
            f"Cannot tell which columns of {edges.name} are the edges' ends. Its columns are {shown}. "
            "Pass --source and --target, each with a name or a number counted from 1."
            + " If it is the node table, pass it as --nodes."
            * bool(named(edges.names[:1], IDS))
        )
    return pairs[0]


def _likely_ends(edges: Sheet) -> list[tuple[str, str]]:
    weights = named(edges.names, ["weight"])
    names = [name for name in edges.names if name not in weights][:50]
    names = [name for name in names if edges.cells[name].null_count < max(1, len(edges.cells))]
    head = {name: as_text(edges.cells[name][:20_000].combine_chunks()).cast(pa.string()) for name in names}
    if len(names) <= 2:
        # A column called id, beside one that shares no value with it, is a node table.
        apart = len(names) == 2 and not flags(pc.is_in(*head.values(), skip_nulls=True)).any()
        return [] if apart and named(names, IDS[:2]) else list(combinations(names, 2))
    if not edges.has_header and len(names) <= 4:
        numbers = [parse_numbers(texts) for texts in head.values()]
        counted = len(numbers[0]) > 5 and (np.diff(numbers[0]) == 1).all() and not (numbers[2] % 1).any()
        if not counted and all(np.isfinite(column).all() for column in numbers[2:]):
            return [(names[0], names[1])]
    values = {
        name: texts.unique().drop_null()
        for name, texts in head.items()
        if not matches(texts, r"^-?\d*[.,]\d*[1-9]").any()
    }
    return [
        (first, second)
        for first, second in combinations(values, 2)
        if flags(pc.is_in(values[first], values[second])).sum()
        > 0.1 * max(len(values[first]), len(values[second]))
    ]


def drop_edge_totals(edges: Sheet, source: str, target: str) -> None:
    """Drop a last row that has Total for one end and nothing for the other."""
    ends = [cell for name in (source, target) for cell in edges.cells[name][-1:].to_pylist()]
    words = [word for end in ends if end is not None and (word := str(end).strip().lower().rstrip(":"))]
    if len(words) == 1 and words[0] in TOTALS:
        edges.count_dropped("a row of totals", 1)
        edges.cells = edges.cells[:-1]


def _refuse_shared_ids(edges: Sheet, source: str, target: str, ends: Ends) -> None:
    """Neo4j counts each group of nodes apart, so one id in two groups is two nodes."""
    groups = {found[1] for name in (source, target) if (found := re.search(r"(?i)_id\((.+)\)$", name))}
    if len(groups) == 2 and len(shared := np.setdiff1d(np.intersect1d(ends.sources, ends.targets), [-1])):
        raise InputError(
            f"{edges.name} has the id {ends.values[int(shared[0])].as_py()!r} in both {source!r} and "
            f"{target!r}, where it names two nodes. Give each group's ids a prefix of their own."
        )


def read_ends(edges: Sheet, source: str, target: str) -> Ends:
    columns = [id_values(edges.cells[name], f"Column {name!r} of {edges.name}") for name in (source, target)]
    if columns[0].type != columns[1].type:
        columns = [column.cast(pa.large_string()) for column in columns]
    # A column of whole numbers with a gap gets saved as `12.0`, beside one that still says `12`.
    pointed = [_all_end_in_point_zero(column) for column in columns]
    if pointed[0] != pointed[1]:
        which = pointed.index(True)
        columns[which] = pc.replace_substring_regex(columns[which], r"\.0\s*$", "")
    both = Cells.of(pa.chunked_array(columns[0].chunks + columns[1].chunks, columns[0].type))
    ends = Ends(both.values, both.codes[: len(edges.cells)], both.codes[len(edges.cells) :])
    _refuse_shared_ids(edges, source, target, ends)
    return ends


def _all_end_in_point_zero(column: pa.ChunkedArray) -> bool:
    if pa.types.is_integer(column.type):
        return False
    pattern = r"(?i)^\s*(-?\d+\.0|nan?|)\s*$"
    parts = (column[:100].drop_null(), column.drop_null())
    return all(matches(part, pattern).all() for part in parts) and bool(matches(column, r"\.0").any())


def weight_column(edges: Sheet, ends: tuple[str, str], options: TableOptions) -> str | None:
    given = options.get("weight")
    if given is not None:
        return None if given == "none" and given not in edges.names else edges.column(given, "--weight")
    others = [name for name in edges.names if name not in ends]
    if called_weight := named(others, ["weight"]):
        return called_weight[0]
    if others and not edges.has_header and len(others) <= 2:
        edges.notes.append(
            f"Column {others[0]!r} of {edges.name} is unused. If it is a weight, pass --weight."
        )
    return None


def read_weights(
    edges: Sheet, column: str, options: TableOptions, ends: Sequence[str] = (), elsewhere: str | None = None
) -> np.ndarray:
    """A weight per row. A blank counts as 1, as in GEXF.

    The columns other than the `ends` may settle the decimal mark, or else the mark found `elsewhere`.
    """
    decimals = Decimals(
        edges.cells.drop_columns(list(ends)), edges.notation, options.get("decimal"), elsewhere
    )
    cells = Cells.of(edges.cells[column]).without(NUMERIC_MARKERS)
    try:
        decimals.require_settled(column, cells.values)
    except InputError as error:
        raise InputError(f"{edges.name}: {error}") from None
    weights = parse_numbers(cells.values, decimals.mark(cells.values))
    faults = {
        "is not a number": np.isnan(weights),
        "is negative": weights < 0,
        "is infinite or too large": weights > 1e30,
        "is too small for single precision": (weights > 0) & (weights < 1e-37),
    }
    for fault, found in faults.items():
        if found.any():
            row = int(cells.spread(found, False).argmax())
            text = cells.texts[cells.codes[row]].as_py()
            raise InputError(
                f"{edges.name}, data row {row + 1}: the weight {text!r} in column "
                f"{column!r} {fault}. Correct it, or pass --weight none to use the edges without weights."
            )
    if blanks := int((~cells.present).sum()):
        edges.notes.append(f"{blanks:,} edges have no weight, and count as 1.")
    return cells.spread(weights.astype(np.float32), 1)
