"""Which two columns of an edge list are its ends."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphfill.columns.cells import flags, matches
from graphfill.columns.numbers import parse_numbers
from graphfill.errors import InputError
from graphfill.ingest.heads import MOST_CANDIDATES, head_texts, is_unique, row_numbers
from graphfill.ingest.names import IDS, WEIGHTS, named, named_ends, plain
from graphfill.ingest.nouns import are_counterparts, is_entity, is_key, noun
from graphfill.ingest.table import Table
from graphfill.utils.wording import some

ColumnPair = tuple[str, str]
Heads = Mapping[str, pa.Array]
"""The first rows of some columns as text, by name."""

_HAS_DECIMALS = r"^-?\d*[.,]\d*[1-9]"


def end_columns(edges: Table, options: Mapping[str, Any]) -> ColumnPair:
    """The columns of the ends: as told, as declared, by name, or as the only pair that can be."""
    if len(edges.names) < 2:
        raise InputError(
            f"{edges.name} has one column, but an edge list needs two. "
            "If its cells are separated by something unusual, pass --delimiter."
        )
    source = None if options.get("source") is None else edges.column(options["source"], "--source")
    target = None if options.get("target") is None else edges.column(options["target"], "--target")
    if source is not None and target is not None:
        if source == target:
            raise InputError(f"--source and --target both name column {source!r} of {edges.name}.")
        return source, target
    pairs = [edges.ends] if edges.ends else candidate_ends(edges)
    pairs = [
        (first, second) for first, second in pairs if source in (None, first) and target in (None, second)
    ]
    if len(pairs) != 1:
        raise InputError(
            f"Cannot tell which columns of {edges.name} are the edges' ends. {described_columns(edges)} "
            "Pass --source and --target, each with a name or a number counted from 1. "
            "If it is the node table, pass it as --nodes, or alone with --no-edges."
        )
    return pairs[0]


def described_columns(table: Table) -> str:
    """A sentence that shows the columns, for a message that asks about them."""
    if table.has_header:
        return f"Its columns are {some(table.names, 12)}."
    first_row = [cell for column in table.cells.columns[:13] for cell in column[:1].to_pylist()]
    return f"Its columns are unnamed, and its first row is {some(first_row, 12)}."


def candidate_ends(table: Table) -> list[ColumnPair]:
    """The pairs of columns that are named as ends or, failing that, whose places and values suit ends."""
    pairs = named_ends(table.names)
    if pairs:
        return pairs
    spare = {*named(table.names, WEIGHTS), *row_numbers(table)} if len(table.names) > 2 else set()
    names = [name for name in table.names if name not in spare][:MOST_CANDIDATES]
    heads = {name: head_texts(table, name) for name in names if not _is_blank(table.cells[name])}
    if len(heads) <= 2:
        return _only_pair(heads)
    has_telling_names = table.has_header and any(map(noun, heads))
    if not has_telling_names and _is_short_list(heads):
        first, second, *_ = heads
        return [] if not table.has_header and _third_may_be_an_end(heads) else [(first, second)]
    return _pairs_by_values(heads, table.has_header)


def _is_blank(column: pa.ChunkedArray) -> bool:
    return bool(column.null_count == len(column) > 0)


def n_shared(first: pa.Array, second: pa.Array) -> int:
    """How many of the distinct values `first` are among `second`."""
    return int(flags(pc.is_in(first, second, skip_nulls=True)).sum())


def _only_pair(heads: Heads) -> list[ColumnPair]:
    """A column called id, beside one that shares no value with it, belongs to a node table."""
    if len(heads) == 2 and named(list(heads), (":id", "id")) and not n_shared(*heads.values()):
        return []
    return list(combinations(heads, 2))


def _is_short_list(heads: Heads) -> bool:
    """Whether two columns are followed by one or two of numbers, and the first does not number the rows."""
    if len(heads) > 4:
        return False
    first, _, third, *others = (parse_numbers(texts) for texts in heads.values())
    numbers_rows = len(first) > 5 and (np.diff(first) == 1).all() and not (third % 1).any()
    return not numbers_rows and all(np.isfinite(column).all() for column in (third, *others))


def _third_may_be_an_end(heads: Heads) -> bool:
    """Whether the first two columns share nothing, and one is much like the third, as in `1 -> 2`."""
    first, second, third = (texts.unique() for texts in list(heads.values())[:3])
    if n_shared(first, second):
        return False
    for end, other in ((first, second), (second, first)):
        n_common = n_shared(end, third)
        is_alike = 2 * n_common >= len(end) + len(third) - n_common
        if is_alike and (n_common >= 10 or len(other) == 1):
            return True
    return False


def _pairs_by_values(heads: Heads, has_header: bool) -> list[ColumnPair]:
    """The only two columns that are named for things, or else the pairs that share their values."""
    values = {
        name: texts.unique().drop_null()
        for name, texts in heads.items()
        if not matches(texts, _HAS_DECIMALS).any()
    }
    sharing = [
        (first, second)
        for first, second in combinations(values, 2)
        if n_shared(values[first], values[second]) > 0.1 * max(len(values[first]), len(values[second]))
    ]
    own_keys = {name for name in values if is_own_key(name, heads[name])}
    entities = [name for name in values if is_entity(name)]
    if len(entities) > 2:
        entities = [name for name in entities if name not in own_keys]
    if len(entities) == 2:
        return _entities_or_rivals((entities[0], entities[1]), sharing, values)
    sharing = [pair for pair in sharing if own_keys.isdisjoint(pair)] or sharing
    return [pair for pair in sharing if has_header and _are_named_alike(*pair)] or sharing


def _entities_or_rivals(entities: ColumnPair, sharing: list[ColumnPair], values: Heads) -> list[ColumnPair]:
    """Two keys that share no values yield to a pair that does, and that has more of them."""
    fewest = min(len(values[name]) for name in entities)
    rivals = [pair for pair in sharing if all(x not in entities and len(values[x]) > fewest for x in pair)]
    if entities in sharing or not rivals:
        return [entities]
    # A pair such as price and list_price shares values without being ends.
    if any(noun(first) == noun(second) and not are_counterparts(first, second) for first, second in rivals):
        return [entities, *rivals]
    return rivals


def is_own_key(name: str, head: pa.Array) -> bool:
    """Whether a column is named as a key, and tells the rows apart."""
    return (plain(name) in (*IDS, "name") or is_key(name)) and is_unique(head)


def _are_named_alike(first: str, second: str) -> bool:
    return are_counterparts(first, second) or (is_entity(first) and is_entity(second))
