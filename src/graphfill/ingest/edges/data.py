"""Reduce an edge list's text to numbers: its ends, weights, relations and other values."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from graphfill.columns.cells import NUMERIC_MARKERS, Cells, flags, is_list, is_text, matches, with_column
from graphfill.columns.decimals import Decimals
from graphfill.columns.numbers import parse_numbers
from graphfill.errors import InputError, located
from graphfill.ingest.edges.roles import HEAD_ROWS, MOST_CANDIDATES, EdgeRoles, row_numbers
from graphfill.ingest.ids import id_texts, id_values
from graphfill.ingest.names import IDS, TIES, TOTALS, WEIGHTS, named, plain, row_label, words
from graphfill.ingest.nodes.numbering import BLANK, FILTERED
from graphfill.ingest.options import listed
from graphfill.ingest.table import Table, folded
from graphfill.utils.wording import some

MOST_RELATIONS = 32
_DISTANCES = {"distance", "dist", "length", "miles", "km", "cost", "time", "minutes", "duration"}
_ANSWERS = {"true": "1", "yes": "1", "y": "1", "x": "1", "0": "0", "false": "0", "no": "0", "n": "0"}


class Ends(NamedTuple):
    """Edge i joins `values[sources[i]]` and `values[targets[i]]`; -1 is a blank cell."""

    values: pa.Array
    sources: np.ndarray
    targets: np.ndarray


@dataclass
class EdgeData:
    """What edges carry beside their ends. Each array has the shape (n_rows,).

    `relations` holds each row's place in `names`, or is None if there is one name.
    """

    names: list[str]
    relations: np.ndarray | None = None
    weights: np.ndarray | None = None
    values: dict[str, np.ndarray] = field(default_factory=dict)


def drop_unwanted(edges: Table, roles: EdgeRoles, options: Mapping[str, Any]) -> None:
    """Drop a last row that has Total for one end and nothing for the other, and the types not asked for."""
    ends = [cell for name in roles[:2] for cell in edges.cells[name][-1:].to_pylist()]
    texts = list(filter(None, map(row_label, ends)))
    if len(texts) == 1 and texts[0] in TOTALS:
        edges.count_dropped("a row of totals", 1)
        edges.cells = edges.cells[:-1]
    if types := listed(options.get("edge_type")):
        edges.drop(edges.of_other_types(types, "--edge-type"), "another edge type")
    for name in named(edges.names, ["type"]):
        if {text.lower() for text in Cells.of(edges.cells[name]).texts[:3].to_pylist()} == {"undirected"}:
            edges.directed = False


def spread_lists(edges: Table, roles: EdgeRoles, nodes: Sequence[Table]) -> None:
    """Give a row to each of several ends in one cell, as in `b|c` or a list."""
    for name, other in (roles[:2], roles[1::-1]):
        column = edges.cells[name]
        if is_text(column.type) and (mark := _separator(column, edges.cells[other], nodes)):
            column = pc.split_pattern(unwrapped(column), mark)
        elif not is_list(column.type):
            continue
        lists = column.combine_chunks()
        items, rows = lists.flatten(), np.asarray(pc.list_parent_indices(lists))
        # A row with no items stays, because it names a node.
        bare = np.setdiff1d(np.arange(len(lists)), rows)
        items = pc.utf8_trim(items, " '\"") if is_text(items.type) else items
        items, rows = pa.concat_arrays([items, pa.nulls(len(bare), items.type)]), np.append(rows, bare)
        order = np.argsort(rows, kind="stable")
        edges.cells = with_column(edges.cells.take(rows[order]), name, items.take(order))
        edges.notes.append(f"Cells of {name!r} in {edges.name} name several nodes, and give an edge to each.")


def unwrapped(cells: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Lists as Python and R print them, without what is around their items."""
    bare = pc.replace_substring_regex(cells, r"^(?:c?\(([^()]*)\)|(?:character|integer)\(0\))$", r"\1")
    return pc.utf8_trim(bare, " []{}")


def _separator(column: pa.ChunkedArray, other: pa.ChunkedArray, nodes: Sequence[Table]) -> str | None:
    """The mark between several ids, if its pieces are ids elsewhere and the whole cells are not."""
    if not matches(column[:100_000], r"\S\s*[|;,\s]\s*\S").any():
        return None
    cells = id_texts(column[:100_000].unique().drop_null())
    columns = [x for table in nodes for x in table.cells.columns[:MOST_CANDIDATES] if not x.equals(column)]
    columns = [x for x in (other[:1_000_000], *columns) if is_text(x.type) or pa.types.is_integer(x.type)]
    known = pa.concat_arrays([cells[:0], *(id_texts(Cells.of(x).values) for x in columns)])
    vectors = cells.filter(matches(cells, r"^c\(.*, .*\)$"))
    if len(vectors) and not flags(pc.is_in(vectors, known)).any():
        if matches(cells, r"^\d+:\d+$").any():
            raise InputError("Some ends are R's ranges, such as 2:4. Give each edge a row, as unnest does.")
        return ","
    for mark in (*"|;,\n", " / ", " "):
        several = flags(pc.match_substring(cells, mark)) & ~matches(cells, r"^\d{1,3}(,\d{3})+$")
        if not several.any() or flags(pc.is_in(cells.filter(several), known)).any():
            continue
        lists = pc.split_pattern(unwrapped(cells), mark)
        pieces, rows = pc.utf8_trim(lists.flatten(), " '\""), np.asarray(pc.list_parent_indices(lists))
        found = flags(pc.is_in(pieces, pa.concat_arrays([cells.filter(~several), known])))[several[rows]]
        # The parts of a path or of a composite id keep their places, and the items of a list do not.
        places, items = np.arange(len(rows)) - np.searchsorted(rows, rows), Cells.of(pieces)
        moving = len(np.unique(places * len(items.values) + items.codes)) - len(items.values)
        if mark == " ":
            # Names have spaces too, so a few phrases show nothing.
            if found.mean() > 0.9 and several.mean() >= 0.3 and several.sum() > 1:
                return mark
        elif found.mean() > 0.6 or (mark in "|;" and moving > 0.2 * len(items.values)):
            return mark
    return None


def read_ends(edges: Table, roles: EdgeRoles) -> Ends:
    """The distinct ids of both ends, and each row's two places among them."""
    columns = [id_values(edges.cells[name], f"Column {name!r} of {edges.name}") for name in roles[:2]]
    if columns[0].type != columns[1].type:
        columns = [column.cast(pa.large_string()) for column in columns]
    halves = zip(columns, (r"^\s*[(\[{<][^)\]}>]*$", r"^[^(\[{<]*[)\]}>]"), strict=True)
    if len(edges.cells) and all(is_text(x.type) and matches(x[:100], half).all() for x, half in halves):
        raise InputError(
            f"{edges.name} has brackets around each pair, which would be part of the ids. Delete them."
        )
    # A column of whole numbers with a gap gets saved as `12.0`, beside one that still says `12`.
    pointed = [_all_end_in_point_zero(column) for column in columns]
    if pointed[0] != pointed[1]:
        which = pointed.index(True)
        columns[which] = pc.replace_substring_regex(columns[which], r"\.0\s*$", "")
    both = Cells.of(pa.chunked_array(columns[0].chunks + columns[1].chunks, columns[0].type))
    if is_text(both.values.type) and not both.texts.equals(both.values):
        unpadded = Cells.of(both.texts)
        both = Cells(unpadded.values, both.spread(unpadded.codes, -1))
    return Ends(both.values, both.codes[: len(edges.cells)], both.codes[len(edges.cells) :])


def _all_end_in_point_zero(column: pa.ChunkedArray) -> bool:
    if pa.types.is_integer(column.type):
        return False
    pattern = r"(?i)^\s*(-?\d+\.0|nan?|)\s*$"
    parts = (column[:100].drop_null(), column.drop_null())
    return all(matches(part, pattern).all() for part in parts) and bool(matches(column, r"\.0").any())


def read_edge_data(
    edges: Table,
    roles: EdgeRoles,
    options: Mapping[str, Any],
    elsewhere: str | None = None,
    two_mode: bool = False,
) -> EdgeData:
    """The weights, relations and values of each row. A blank weight counts as 1, as in GEXF.

    The columns other than the ends may settle the decimal mark, or else the mark found `elsewhere`.
    Negative numbers are kept as values, unless they are called weights and join nodes of one type.
    """
    others = edges.cells.drop_columns(list({*roles[:2]}))
    decimals = Decimals(others, edges.notation, options.get("decimal"), elsewhere)
    data = _relations(Cells.of(edges.cells[roles.relation])) if roles.relation else EdgeData(["edges"])
    for name in roles.values:
        numbers = _column_of_numbers(edges.cells[name], decimals, listed(options.get("missing")))
        data.values[name] = np.where(abs(numbers) < 1e30, numbers, np.nan).astype(np.float32)
    if roles.weight is None:
        return data
    cells = Cells.of(edges.cells[roles.weight]).without(NUMERIC_MARKERS)
    with located(edges.name):
        decimals.require_settled(roles.weight, cells.values)
    weights = parse_numbers(_as_numbers(cells), decimals.mark(cells.values))
    faults = {
        "is not a number": np.isnan(weights),
        "is negative": (weights < 0) & (plain(roles.weight) in WEIGHTS and not two_mode),
        "is infinite or too large": abs(weights) > 1e30,
        "is too small for single precision": (weights > 0) & (weights < 1e-37),
    }
    for fault, found in faults.items():
        if found.any():
            row = int(cells.spread(found, False).argmax())
            raise InputError(
                f"{edges.name}, data row {row + 1}: the weight {cells.texts[cells.codes[row]].as_py()!r} in "
                f"column {roles.weight!r} {fault}. Correct it, or pass --weight none to use the edges "
                "without weights."
            )
    if (weights < 0).any():
        edges.notes.append(f"{roles.weight!r} has negative numbers, so it informs and is not a weight.")
        data.values[roles.weight] = cells.spread(weights.astype(np.float32), np.nan)
        return data
    if blanks := int((~cells.present).sum()):
        edges.notes.append(f"{blanks:,} edges have no weight, and count as 1.")
    return replace(data, weights=cells.spread(weights.astype(np.float32), 1))


def _column_of_numbers(column: pa.ChunkedArray, decimals: Decimals, missing: list[str]) -> np.ndarray:
    if not missing and (not is_text(column.type) or not pc.any(pc.match_substring(column, ".")).as_py()):
        # Times are all distinct, so finding the distinct ones first would gain nothing.
        with suppress(pa.ArrowException):
            return np.asarray(column.cast(pa.float64(), safe=False))
    cells = Cells.of(column).without(NUMERIC_MARKERS.union(missing))
    return cells.spread(parse_numbers(cells.values, decimals.mark(cells.values)), np.nan)


def _as_numbers(cells: Cells) -> pa.Array:
    """The values, with yes and no as 1 and 0."""
    texts = [text.lower() for text in cells.texts[:7].to_pylist()]
    answers = texts and _ANSWERS.keys() >= {*texts}
    return pa.array([_ANSWERS[text] for text in texts]) if answers else cells.values


def _relations(cells: Cells) -> EdgeData:
    """A relation for each of the commonest values, and one for all other rows."""
    cells = folded(cells.without({""}))
    common = np.sort(np.argsort(-cells.counts, kind="stable")[: MOST_RELATIONS - 1])
    places = np.full(len(cells.values), len(common), np.int8)
    places[common] = np.arange(len(common))
    names = cells.texts.take(common).to_pylist()
    return EdgeData([*names, "(other)"], cells.spread(places, len(common)))


def blanks_as_zeros(edges: Table, roles: EdgeRoles, ends: Ends, two_mode: bool) -> None:
    """A matrix in long form has a row for every source and target, and may have blanks for no tie."""
    spare = {*roles[:2], *row_numbers(edges)}
    others = [name for name in edges.names if name not in spare]
    if (
        edges.ends
        or not len(edges.cells)
        or len(others) != 1
        or not is_text((column := edges.cells[others[0]]).type)
    ):
        return
    if not 0 < Cells.of(column[:HEAD_ROWS]).without(NUMERIC_MARKERS).present.mean() <= 0.5:
        return
    few, many = sorted(len(np.unique(codes)) for codes in ends[1:])
    present = (cells := Cells.of(column).without(NUMERIC_MARKERS)).present
    if (
        few > 4
        and few * (many - 1) <= len(column) <= few * many
        and _has_all_pairs(ends, two_mode)
        and (parse_numbers(_as_numbers(cells)) > 0).all()
    ):
        edges.cells = with_column(edges.cells, others[0], pc.if_else(present, column, "0"))
        edges.notes.append(f"{edges.name} lists all pairs, so a blank in {others[0]!r} is read as 0.")


def tie_column(edges: Table, roles: EdgeRoles, ends: Ends, two_mode: bool) -> str | None:
    """The column that has 0 for no tie: one of any name in a list of all pairs, or one that is called so."""
    if edges.ends:
        # A graph file or another library's graph lists only what is an edge.
        return None
    apart = ((ends.sources != ends.targets)[:HEAD_ROWS] | two_mode).nonzero()[0]
    spare, ties = {*roles[:2], *row_numbers(edges)}, []
    for name in edges.names[:MOST_CANDIDATES]:
        if name not in spare and plain(name) not in IDS and not _DISTANCES.intersection(words(name)):
            head = Cells.of(edges.cells[name][:HEAD_ROWS]).without(NUMERIC_MARKERS)
            numbers = parse_numbers(_as_numbers(head))
            zeros = head.spread(numbers == 0, False)[apart]
            numeric = name in roles.values or set(numbers) == {0, 1}
            if zeros.any() and not zeros.all() and numeric and (zeros.mean() >= 0.1 or len(numbers) == 2):
                ties.append(name)
    ties = named(ties, TIES) or (ties if ties and _has_all_pairs(ends, two_mode) else [])
    if not ties:
        return None
    if len(ties) > 1:
        raise InputError(
            f"{edges.name} lists all pairs of nodes, and 0 may mean no tie in each of {some(ties)}. "
            "Name the column of the ties with --weight, or pass --weight none if every row is an edge."
        )
    edges.notes.append(
        f"In {edges.name}, a 0 in {ties[0]!r} is read as no tie. --weight none keeps those rows."
    )
    return ties[0]


def _has_all_pairs(ends: Ends, two_mode: bool) -> bool:
    """Whether nearly every pair within each connected part has a row, as in a survey of school classes."""
    from scipy.sparse.csgraph import connected_components

    size, whole = len(ends.values), (ends.sources >= 0) & (ends.targets >= 0)
    rows, columns = ends.sources[whole], ends.targets[whole] + size * two_mode
    pairs = sparse.csr_array((np.ones(len(rows), bool), (rows, columns)), shape=(2 * size, 2 * size))
    pairs = sparse.triu(pairs + pairs.T, 1)
    parts = connected_components(pairs, directed=False)[1]
    left, right = (np.bincount(parts[np.unique(x)], minlength=2 * size) for x in (rows, columns))
    sizes = np.bincount(parts)
    possible = (left * right).sum() if two_mode else (sizes * (sizes - 1)).sum() / 2
    return bool(pairs.nnz >= max(0.9 * possible, sizes[sizes > 1].sum() + 1))


def kept_edges(
    edges: Table, sources: np.ndarray, targets: np.ndarray, weights: np.ndarray | None
) -> np.ndarray:
    """True for each row that is an edge; the others are counted in `edges`.

    Each array has the shape (n_rows,). An end is a node number, `BLANK` or `FILTERED`.
    """
    keep = np.ones(len(sources), bool)
    faults = {
        "a missing end": (sources == BLANK) | (targets == BLANK),
        "an end of another node type": (sources == FILTERED) | (targets == FILTERED),
        "self-loop": sources == targets,
        "weight zero": ~keep if weights is None else weights == 0,
    }
    for reason, found in faults.items():
        edges.count_dropped(reason, (found & keep).sum())
        keep &= ~found
    return keep
