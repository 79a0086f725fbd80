"""Whether an edge list's two ends share their ids, and which node table each end names."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from itertools import combinations
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc

from graphfill.columns.cells import Cells, code_counts, flags, matches
from graphfill.columns.numbers import parse_numbers
from graphfill.errors import InputError
from graphfill.ingest.edges.data import Ends
from graphfill.ingest.edges.roles import EdgeRoles
from graphfill.ingest.encoding import model_encoding
from graphfill.ingest.ids import id_texts, loosely
from graphfill.ingest.names import named, plain
from graphfill.ingest.nodes.numbering import settle_id
from graphfill.ingest.nodes.type_column import MOST_TYPES, find_types, guess_types, row_types, type_candidates
from graphfill.ingest.nouns import are_alike, compare_ends, is_key, noun
from graphfill.ingest.table import Table
from graphfill.utils.wording import some

ONE_TYPE = "node"


class Spaces(NamedTuple):
    """Each node type's table, or None; and the type of each end, as one place among them or one per row.

    `type_column` is set if the tables are the parts of a single stacked one, and `end_type_columns` if the
    edge list has a column for the type of each end.
    """

    tables: dict[str, Table | None]
    sources: np.ndarray | int = 0
    targets: np.ndarray | int = 0
    type_column: str | None = None
    end_type_columns: tuple[str, ...] = ()

    @property
    def two_mode(self) -> bool:
        return bool(np.all(self.sources != self.targets))


def type_of(table: Table) -> str:
    """A table's declared type, or else its file's name."""
    return table.node_type or PurePath(table.name).name.split(".")[0]


def id_spaces(
    edges: Table, roles: EdgeRoles, ends: Ends, nodes: list[Table], options: Mapping[str, Any]
) -> Spaces:
    """Settle each table's id column, and each end's type."""
    evidence = _Evidence(edges, roles, ends, options)
    for table in nodes:
        told = options.get("id")
        lacks_it = len(nodes) > 1 and told is not None and not named(table.names, [plain(str(told))])
        own = {**options, "id": None} if lacks_it else options
        try:
            settle_id(table, evidence.ids.drop_null().unique(), own, [*roles[:2], type_of(table)])
        except InputError:
            if len(nodes) == 1:
                raise
            settle_id(table, evidence.ids[:0], own, [type_of(table)])
    column = None
    if len(nodes) == 1 and (split := _split_stacked(nodes[0], options)):
        column, nodes = split
    fitted = [name for field in getattr(model_encoding(options), "fields", ()) for name in field.node_types]
    for table in nodes:
        alike = [name for name in dict.fromkeys(fitted) if are_alike(name, type_of(table))]
        table.node_type = table.node_type or (alike[0] if len(alike) == 1 else None)
    for first, second in combinations(nodes, 2):
        unnamed = first.node_type is None and second.node_type is None
        if type_of(first) == type_of(second) or (unnamed and first.names == second.names):
            raise InputError(
                f"{first.name} and {second.name} seem to hold one type of node. Join them into one table, "
                "or give each a type of its own, as in --nodes user=users.csv --nodes movie=movies.csv."
            )
    given = {type_of(table): table for table in nodes}
    if (spaces := evidence.by_row(given)) is None:
        spaces = evidence.among_several(given) if len(nodes) > 1 else evidence.beside_one(*nodes)
    return spaces._replace(type_column=column)


def _split_stacked(table: Table, options: Mapping[str, Any]) -> tuple[str, list[Table]] | None:
    """A stacked table in which each type counts its ids apart, as its type column and a table per type."""
    candidates, certain = type_candidates(table.cells, table.name, options)
    if not candidates or (ids := Cells.of(table.cells[str(table.id_column)])).counts.max(initial=0) < 2:
        return None
    if not certain and (found := find_types(table.cells, [str(table.id_column)], table.name, options)):
        candidates, certain = [found[0]], True
    for column in candidates if certain else named(candidates, ("type", "nodetype", "entitytype")):
        types, codes = row_types(table.cells[column])
        pairs = np.unique(ids.codes.astype(np.int64) * len(types) + codes)
        if codes.min() >= 0 and len(pairs) > len(ids.values) + (ids.codes.min() < 0):
            return column, [
                replace(table, cells=table.cells.filter(codes == code), node_type=name)
                for code, name in enumerate(types)
            ]
    return None


class _Evidence:
    """What the names and the values of the ends say."""

    def __init__(self, edges: Table, roles: EdgeRoles, ends: Ends, options: Mapping[str, Any]) -> None:
        self.edges, self.ends = edges, ends
        self.columns = roles.source, roles.target
        self.ids = id_texts(ends.values)
        self.verdict = compare_ends(*self.columns) if edges.has_header else "same"
        self.told = told = options.get("end_types")
        groups = [re.search(r"(?i)_id\((.+)\)$", name) for name in self.columns]
        self.groups: list[str] = [*(edges.id_groups or [found[1] for found in groups if found])]
        if told is not None:
            self.groups = [name.strip() for name in (told.split(",") if isinstance(told, str) else told)]
            if told != "same" and (len(self.groups) != 2 or not all(self.groups)):
                raise InputError(
                    "--end-types takes two types, as in --end-types user,movie, or the word same."
                )
        self.groups = self.groups if len(self.groups) == 2 else []
        self.names = self.groups or [noun(name) or name for name in self.columns]

    @cached_property
    def counts(self) -> list[np.ndarray]:
        """How often each id is a source, and how often a target."""
        return [code_counts(codes, len(self.ids)) for codes in self.ends[1:]]

    @cached_property
    def overlap(self) -> np.ndarray:
        return np.flatnonzero((self.counts[0] > 0) & (self.counts[1] > 0) & flags(pc.not_equal(self.ids, "")))

    def _listed(self, table: Table) -> np.ndarray:
        """True for each id that the table has."""
        own = id_texts(Cells.of(table.cells[str(table.id_column)]).values)
        return flags(pc.is_in(loosely(self.ids), loosely(own)))

    def _ambiguity(self, problem: str) -> InputError:
        source, target = self.columns
        return InputError(
            f"{self.edges.name}: {problem} If {source!r} and {target!r} are two kinds of node, name "
            f"their types, as in --end-types {','.join(self.names)}. If not, pass --end-types same."
        )

    def _is_named_for(self, side: int, table: Table) -> bool:
        own = [type_of(table), *filter(is_key, [str(table.id_column)])]
        return any(are_alike(self.names[side], name) for name in own)

    def _spaces(self, tables: dict[str, Table | None], types: list[str]) -> Spaces:
        tables |= {name: None for name in types if name not in tables}
        return Spaces(tables, list(tables).index(types[0]), list(tables).index(types[1]))

    def beside_one(self, table: Table | None = None) -> Spaces:
        """The spaces, given one node table or none."""
        if self.told == "same" or not self._are_two(table):
            if self.verdict != "same" and not self.told and not self.groups and len(self.overlap):
                self.edges.notes.append(
                    f"{some(self.columns)} are read as one type of node. If they are two, pass "
                    f"--end-types {','.join(self.names)}."
                )
            return Spaces({(table and table.node_type) or (self.groups or [ONE_TYPE])[0]: table})
        if table is None:
            return self._spaces({}, self.names)
        sides = [side for side in (0, 1) if self._is_named_for(side, table)]
        if len(sides) != 1:
            listed = self._listed(table)
            shared = [(listed & (n > 0)).sum() / (listed | (n > 0)).sum() for n in self.counts]
            exact = [share > 0.95 and (listed.sum() > 0.95 * len(table.cells)) for share in shared]
            sides = [x for x in (0, 1) if shared[1 - x] < (0.9 if exact[x] else 0.05 * shared[x])]
        if len(sides) != 1:
            raise InputError(
                f"{self.edges.name} joins two types of node, and {table.name} may be either. Pass it as "
                f"--nodes {self.names[0]}=FILE or --nodes {self.names[1]}=FILE. If it holds both, name its "
                "--type-column. If the ends are of one type, pass --end-types same."
            )
        types = [table.node_type or name if side in sides else name for side, name in enumerate(self.names)]
        return self._spaces({types[sides[0]]: table}, types)

    def _are_two(self, table: Table | None) -> bool:
        typed = table is not None and table.node_type is not None
        if self.groups and (self.told or typed or len(self.overlap) or self.groups[0] == self.groups[1]):
            return self.groups[0] != self.groups[1]
        if self.verdict == "same" and not self.groups and (not typed or len(self.overlap)):
            return False
        listed = np.zeros(len(self.ids), bool) if table is None else self._listed(table)
        cover = sorted((listed & (n > 0)).sum() / max(1, (n > 0).sum()) for n in self.counts)
        if not len(self.overlap):
            return cover[0] == 0 and (table is not None or bool(self.groups) or self.verdict != "unknown")
        # Separate counters collide, so that about this many rows have equal ends, and one stops sooner.
        expected = self.counts[0] @ (self.counts[1] / len(self.ends.sources))
        loops = (self.ends.sources == self.ends.targets).sum()
        numbers = parse_numbers(self.ids)
        numbered = np.isfinite(numbers[self.overlap]).all()
        colliding = numbered and 0 < loops < 3 * expected + 5
        tops = sorted(np.nan_to_num(numbers[n > 0]).max() for n in self.counts)
        nested = numbered and tops[0] < 0.8 * tops[1]
        covered = table is not None and cover[0] >= 0.8 * cover[1] > 0
        own = table is not None and any(self._is_named_for(side, table) for side in (0, 1))
        if self.verdict == "different":
            return bool(not covered or own or colliding or nested)
        if not numbered or (not colliding and (loops or expected >= 5)):
            return False
        if covered and not (own and colliding and nested):
            return False
        if self.verdict == "keys" and not covered and (colliding or nested or expected < 2):
            return True
        if self.verdict != "keys" and len(self.overlap) > 0.8 * len(self.ids):
            return False
        first = self.ids[int(self.overlap[0])].as_py()
        raise self._ambiguity(f"the id {first!r} is at both ends, and may be two nodes.")

    def by_row(self, given: dict[str, Table]) -> Spaces | None:
        """The spaces, if columns such as `source_type` and `target_type` say which one each end is in."""
        found = [named(self.edges.names, [f"{plain(x).removesuffix('id')}type"]) for x in self.columns]
        untyped = len(given) == 1 and not any(table.node_type for table in given.values())
        if not all(found) or self.groups or self.told or untyped:
            return None
        tables: dict[str, Table | None] = dict(given)
        sides = []
        for column, *_ in found:
            types, codes = row_types(self.edges.cells[column])
            if (codes < 0).any() and len(given) > 1:
                raise InputError(f"{self.edges.name}, data row {codes.argmin() + 1}: {column!r} is blank.")
            if (codes < 0).any() or len(types) > MOST_TYPES:
                return None
            types = [next((known for known in tables if are_alike(name, known)), name) for name in types]
            tables |= {name: None for name in types if name not in tables}
            sides.append(np.array([list(tables).index(name) for name in types], np.int16)[codes])
        if not given:
            # Without tables the columns may be mere categories, unless numbers recur among the types.
            pairs = np.concatenate(self.ends[1:]).astype(np.int64) * len(tables) + np.concatenate(sides)
            if len(np.unique(pairs[pairs >= 0])) == len(self.ids) or not matches(self.ids, r"^\d*$").all():
                return None
        return Spaces(tables, sides[0], sides[1], None, tuple(names[0] for names in found))

    def among_several(self, given: dict[str, Table]) -> Spaces:
        """The spaces, given a table for each of several types."""
        tables: dict[str, Table | None] = dict(given)
        listed = {name: self._listed(table) for name, table in given.items()}
        types = [[name for name in given if self._is_named_for(side, given[name])] for side in (0, 1)]
        types = [[x] if x in found else found for x, found in zip(self.names, types, strict=True)]
        for side in (0, 1):
            if self.told and self.groups and not types[side]:
                raise InputError(
                    f"--end-types names {self.names[side]!r}, but the tables are {some(list(given))}."
                )
            if len(types[side]) != 1 and len(other := types[1 - side]) == 1:
                rest = [x for x in given if x != other[0] and (listed[x] & (self.counts[side] > 0)).any()]
                if self.groups or self.verdict != "same":
                    types[side] = rest or [self.names[side]]
                elif noun(self.columns[side]):
                    types[side] = other
        if all(len(found) == 1 for found in types) and self.told != "same":
            return self._spaces(tables, [found[0] for found in types])
        member = np.array(list(listed.values()))
        if (twice := member.sum(axis=0) > 1).any():
            first, second = (list(given)[code] for code in np.flatnonzero(member[:, twice.argmax()])[:2])
            raise InputError(
                f"{self.edges.name}: the id {self.ids[int(twice.argmax())].as_py()!r} may be in {first!r} or "
                f"{second!r}. Name the types of {some(self.columns)}, as in --end-types {first},{second}. "
                "If the two tables describe the same nodes, join them into one."
            )
        codes = np.append(np.where(member.any(axis=0), member.argmax(axis=0), -1), 0)
        codes = guess_types(codes, [self.ends[1:]], len(given)).astype(np.int16)
        return Spaces(tables, codes[self.ends.sources], codes[self.ends.targets])
