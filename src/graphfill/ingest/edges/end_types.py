"""Whether an edge list's two ends share their ids, and which node table each end names."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow.compute as pc

from graphfill.columns.cells import Cells, code_counts, flags, matches
from graphfill.columns.numbers import parse_numbers
from graphfill.errors import InputError
from graphfill.ingest.edges.ends import Ends
from graphfill.ingest.edges.roles import EdgeRoles
from graphfill.ingest.ids import id_texts, loosely
from graphfill.ingest.names import named, plain
from graphfill.ingest.nodes.type_column import MOST_TYPES, guess_types, row_types
from graphfill.ingest.nodes.typed_tables import type_of, typed_tables
from graphfill.ingest.nouns import are_alike, compare_ends, is_key, noun
from graphfill.ingest.table import Table
from graphfill.utils.wording import some

ONLY_TYPE = "node"


@dataclass(frozen=True)
class EndTypes:
    """The node types of a graph, and the type of each end of its edges.

    Attributes
    ----------
    tables : type to its table, or to None if only the edges name it; the given tables come first, in order
    sources, targets : the type of that end as a place in `tables`, either one for all rows or one per row
    type_column : set if the tables are the parts of a single stacked one
    end_type_columns : set if the edge list has a column for the type of each end
    """

    tables: dict[str, Table | None]
    sources: Any = 0
    targets: Any = 0
    type_column: str | None = None
    end_type_columns: tuple[str, ...] = ()
    notes: Sequence[str] = ()

    @property
    def two_mode(self) -> bool:
        return bool(np.all(self.sources != self.targets))

    @property
    def vary_by_row(self) -> bool:
        return bool(np.ndim(self.sources))


class _End:
    """One end of the edges: its column, the type that it would be if it had its own, and its ids."""

    def __init__(self, column: str, type_name: str, codes: np.ndarray, n_ids: int) -> None:
        self.column = column
        self.type_name = type_name
        self.codes = codes
        self._n_ids = n_ids

    @cached_property
    def counts(self) -> np.ndarray:
        """How often each id is at this end."""
        return code_counts(self.codes, self._n_ids)

    @property
    def has_id(self) -> np.ndarray:
        return self.counts > 0

    def is_named_for(self, table: Table) -> bool:
        names = [type_of(table), *filter(is_key, [str(table.id_column)])]
        return any(are_alike(self.type_name, name) for name in names)


class _BothEnds:
    """What the names and the values of the ends say.

    `told` is the option --end-types, and `declared` has the two types that it or the source names.
    `by_name` is what `compare_ends` makes of the columns' names.
    """

    def __init__(self, edges: Table, roles: EdgeRoles, ends: Ends, told: Any) -> None:
        self.edges = edges
        self.ids = id_texts(ends.values)
        self.told = told
        self.declared = _declared_types(edges, roles, told)
        self.by_name = compare_ends(*roles.ends) if edges.has_header else "same"
        self.type_names = self.declared or [noun(name) or name for name in roles.ends]
        self.source = _End(roles.source, self.type_names[0], ends.sources, len(self.ids))
        self.target = _End(roles.target, self.type_names[1], ends.targets, len(self.ids))
        self.sides = (self.source, self.target)

    @cached_property
    def shared_ids(self) -> np.ndarray:
        """The places of the ids that are at both ends."""
        return np.flatnonzero(self.source.has_id & self.target.has_id & flags(pc.not_equal(self.ids, "")))

    def listed_in(self, table: Table) -> np.ndarray:
        """True for each id that the table has."""
        own = id_texts(Cells.of(table.cells[str(table.id_column)]).values)
        return flags(pc.is_in(loosely(self.ids), loosely(own)))

    def coverage(self, table: Table | None) -> list[float]:
        """The share of each end's ids that the table has, the lower first."""
        if table is None:
            return [0.0, 0.0]
        is_listed = self.listed_in(table)
        return sorted((is_listed & end.has_id).sum() / max(1, end.has_id.sum()) for end in self.sides)


def find_end_types(
    edges: Table, roles: EdgeRoles, ends: Ends, nodes: Sequence[Table], options: Mapping[str, Any]
) -> EndTypes:
    """Settle each table's id column and type, and each end's type."""
    both = _BothEnds(edges, roles, ends, options.get("end_types"))
    typed = typed_tables(nodes, both.ids.drop_null().unique(), roles.ends, options)
    found = _types_in_columns(both, typed.tables)
    if found is None and len(typed.tables) > 1:
        found = _types_among_tables(both, typed.tables)
    if found is None:
        found = _types_beside_table(both, next(iter(typed.tables.values()), None))
    return replace(found, type_column=typed.type_column)


def _declared_types(edges: Table, roles: EdgeRoles, told: Any) -> list[str]:
    if told == "same":
        return []
    if told is not None:
        types = [name.strip() for name in (told.split(",") if isinstance(told, str) else told)]
        if len(types) != 2 or not all(types):
            raise InputError("--end-types takes two types, as in --end-types user,movie, or the word same.")
        return types
    if edges.id_groups:
        return list(edges.id_groups)
    groups = [group for name in roles.ends for group in re.findall(r"(?i)_id\((.+)\)$", name)]
    return groups if len(groups) == 2 else []


def _fixed_types(given: Mapping[str, Table], source_type: str, target_type: str) -> EndTypes:
    tables = {name: given.get(name) for name in (*given, source_type, target_type)}
    return EndTypes(tables, sources=list(tables).index(source_type), targets=list(tables).index(target_type))


def _types_in_columns(both: _BothEnds, given: Mapping[str, Table]) -> EndTypes | None:
    """The types, if columns such as `source_type` and `target_type` give them row by row."""
    edges = both.edges
    wanted = [f"{plain(end.column).removesuffix('id')}type" for end in both.sides]
    columns = [column for name in wanted for column in named(edges.names, [name])[:1]]
    has_untyped_table = len(given) == 1 and not any(table.node_type for table in given.values())
    if len(columns) < 2 or both.declared or both.told or has_untyped_table:
        return None
    types = list(given)
    codes = []
    for column in columns:
        found = row_types(edges.cells[column])
        is_blank = found.codes < 0
        if is_blank.any() and len(given) > 1:
            raise InputError(f"{edges.name}, data row {is_blank.argmax() + 1}: {column!r} is blank.")
        if is_blank.any() or len(found.names) > MOST_TYPES:
            return None
        names = [next((known for known in types if are_alike(name, known)), name) for name in found.names]
        types = list(dict.fromkeys([*types, *names]))
        codes.append(np.array([types.index(name) for name in names], np.int16)[found.codes])
    # Without tables the columns may be mere categories.
    if not given and not _numbers_recur(both, np.concatenate(codes), len(types)):
        return None
    tables = {name: given.get(name) for name in types}
    return EndTypes(tables, sources=codes[0], targets=codes[1], end_type_columns=tuple(columns))


def _numbers_recur(both: _BothEnds, type_codes: np.ndarray, n_types: int) -> bool:
    """Whether the ids are numbers, and some number is used by two types."""
    id_codes = np.concatenate([both.source.codes, both.target.codes]).astype(np.int64)
    typed_ids = np.unique((id_codes * n_types + type_codes)[id_codes >= 0])
    return len(typed_ids) > len(both.ids) and bool(matches(both.ids, r"^\d*$").all())


def _types_among_tables(both: _BothEnds, given: Mapping[str, Table]) -> EndTypes:
    """The types, given a table for each of several: by the ends' names, or else by where each id is."""
    is_listed = {name: both.listed_in(table) for name, table in given.items()}
    source_types, target_types = (_types_named_by(both, end, given) for end in both.sides)
    if len(source_types) != 1 and len(target_types) == 1:
        source_types = _types_across(both, both.source, target_types[0], is_listed) or source_types
    if len(target_types) != 1 and len(source_types) == 1:
        target_types = _types_across(both, both.target, source_types[0], is_listed) or target_types
    if len(source_types) == len(target_types) == 1 and both.told != "same":
        return _fixed_types(given, source_types[0], target_types[0])

    members = np.array(list(is_listed.values()))
    is_in_two = members.sum(axis=0) > 1
    if is_in_two.any():
        place = int(is_in_two.argmax())
        first, second, *_ = (name for name, own in is_listed.items() if own[place])
        raise InputError(
            f"{both.edges.name}: the id {both.ids[place].as_py()!r} may be in {first!r} or {second!r}. "
            f"Name the types of {some([end.column for end in both.sides])}, as in "
            f"--end-types {first},{second}. If the two tables describe the same nodes, join them into one."
        )
    # The last entry is the type of a blank end.
    codes = np.append(np.where(members.any(axis=0), members.argmax(axis=0), -1), 0)
    codes = guess_types(codes, [(both.source.codes, both.target.codes)], len(given)).astype(np.int16)
    return EndTypes(dict(given), sources=codes[both.source.codes], targets=codes[both.target.codes])


def _types_named_by(both: _BothEnds, end: _End, given: Mapping[str, Table]) -> list[str]:
    types = [name for name, table in given.items() if end.is_named_for(table)]
    if both.told and both.declared and not types:
        raise InputError(f"--end-types names {end.type_name!r}, but the tables are {some(list(given))}.")
    return [end.type_name] if end.type_name in types else types


def _types_across(
    both: _BothEnds, end: _End, other_type: str, is_listed: Mapping[str, np.ndarray]
) -> list[str]:
    """The types that `end` may have, given the type of the other end; none if that says nothing."""
    if both.declared or both.by_name != "same":
        holders = [name for name, own in is_listed.items() if name != other_type and (own & end.has_id).any()]
        return holders or [end.type_name]
    return [other_type] if noun(end.column) else []


def _types_beside_table(both: _BothEnds, table: Table | None) -> EndTypes:
    """The types, given one node table or none."""
    own_type = table.node_type if table is not None else None
    if both.told == "same" or not _are_two_types(both, table):
        notes = []
        if both.by_name != "same" and not both.told and not both.declared and len(both.shared_ids):
            notes.append(
                f"{some([end.column for end in both.sides])} are read as one type of node. If they are two, "
                f"pass --end-types {','.join(both.type_names)}."
            )
        return EndTypes({own_type or next(iter(both.declared), ONLY_TYPE): table}, notes=notes)
    if table is None:
        return _fixed_types({}, *both.type_names)
    described = _end_described_by(both, table)
    own_type = own_type or described.type_name
    source_type, target_type = (own_type if end is described else end.type_name for end in both.sides)
    return _fixed_types({own_type: table}, source_type, target_type)


def _end_described_by(both: _BothEnds, table: Table) -> _End:
    """The end that is named for the table, or else the one whose ids are clearly more like the table's."""
    named_ends = [end for end in both.sides if end.is_named_for(table)]
    if len(named_ends) == 1:
        return named_ends[0]
    is_listed = both.listed_in(table)
    likeness = {end: (is_listed & end.has_id).sum() / (is_listed | end.has_id).sum() for end in both.sides}
    worse, better = sorted(both.sides, key=likeness.__getitem__)
    is_exact = likeness[better] > 0.95 and is_listed.sum() > 0.95 * len(table.cells)
    if likeness[worse] < (0.9 if is_exact else 0.05 * likeness[better]):
        return better
    raise InputError(
        f"{both.edges.name} joins two types of node, and {table.name} may be either. Pass it as "
        f"--nodes {both.source.type_name}=FILE or --nodes {both.target.type_name}=FILE. If it holds both, "
        "name its --type-column. If the ends are of one type, pass --end-types same."
    )


def _are_two_types(both: _BothEnds, table: Table | None) -> bool:
    is_typed = table is not None and table.node_type is not None
    if both.declared:
        differ = both.source.type_name != both.target.type_name
        if not differ or both.told or is_typed or len(both.shared_ids):
            return differ
    elif both.by_name == "same" and (not is_typed or len(both.shared_ids)):
        return False
    if len(both.shared_ids):
        return _shared_ids_are_two_nodes(both, table)
    lacks_one_end = both.coverage(table)[0] == 0
    return lacks_one_end and (table is not None or bool(both.declared) or both.by_name != "unknown")


def _shared_ids_are_two_nodes(both: _BothEnds, table: Table | None) -> bool:
    """Whether an id that is at both ends stands for two nodes, as when users and films both count from 1.

    Two counters collide: about as many rows have equal ends as chance gives. They are also nested: one stops
    well before the other.
    """
    numbers = parse_numbers(both.ids)
    are_numbers = np.isfinite(numbers[both.shared_ids]).all()
    n_loops = (both.source.codes == both.target.codes).sum()
    n_loops_by_chance = both.source.counts @ (both.target.counts / len(both.source.codes))
    collide = are_numbers and 0 < n_loops < 3 * n_loops_by_chance + 5
    lower_top, higher_top = sorted(np.nan_to_num(numbers[end.has_id]).max() for end in both.sides)
    are_nested = are_numbers and lower_top < 0.8 * higher_top

    lower_cover, higher_cover = both.coverage(table)
    table_has_both = lower_cover >= 0.8 * higher_cover > 0
    table_is_for_one = table is not None and any(end.is_named_for(table) for end in both.sides)
    if both.by_name == "different":
        return bool(not table_has_both or table_is_for_one or collide or are_nested)
    could_be_counters = collide or (are_numbers and not n_loops and n_loops_by_chance < 5)
    if not could_be_counters or (table_has_both and not (table_is_for_one and collide and are_nested)):
        return False
    if both.by_name == "keys" and not table_has_both and (collide or are_nested or n_loops_by_chance < 2):
        return True
    if both.by_name != "keys" and len(both.shared_ids) > 0.8 * len(both.ids):
        return False
    raise InputError(
        f"{both.edges.name}: the id {both.ids[int(both.shared_ids[0])].as_py()!r} is at both ends, and may "
        f"be two nodes. If {both.source.column!r} and {both.target.column!r} are two kinds of node, name "
        f"their types, as in --end-types {','.join(both.type_names)}. If not, pass --end-types same."
    )
