"""Which blocks of features describe the rows of a table. Nearer and cheaper ones come first."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from graphfill.columns import Field
from graphfill.compute.typed import Step
from graphfill.imputation.features.feature import Recipe
from graphfill.imputation.features.schema import CountedStep, Schema
from graphfill.imputation.features.tables import MOST_DENSE_LEVELS, WIDE_BLOCK, Tables, Types
from graphfill.ingest.names import COUNTERS, named

LONGEST_PATH = 3
MOST_PATHS = 24
MOST_STEPS_AT_HOME = 12
MOST_SIBLINGS = 30
"""A parent's other children describe a row only if they are this few."""
MOST_BAGS = 10
BLOCK_WORK = 40_000_000
"""The edges times the columns that one block of means or summaries may cost."""
MOST_BLOCK_COLUMNS = 64
MOST_BAG_EDGES = 3_000_000
MOST_BAG_NODES = 100_000
"""Among more nodes, the examples share too few neighbours to learn what each neighbour says."""
MOST_SORTED_IDS = 1_000_000
CALENDARS_BY_DISTANCE = {0: 3, 1: 1}
"""How many dates of the row itself, and of a row that it refers to, are placed in the calendar."""
UNION_WORK_FACTOR = 20
"""The means over all neighbours matter most, so they may cost this many times `BLOCK_WORK`."""

Path = tuple[CountedStep, ...]


def plan_features(tables: Tables, schema: Schema, home: Types, excluded: str | None) -> list[Recipe]:
    """`excluded` is a relation that was made from the column to fill, and so would give it away."""
    at_home = schema.steps_at_home(home, excluded)[:MOST_STEPS_AT_HOME]
    paths = _paths_abroad(schema, home, excluded)
    n_ways = Counter(path[-1].step.ends for path in paths)
    recipes = list(_own_recipes(tables, home))
    for path in paths:
        is_ambiguous = n_ways[path[-1].step.ends] > 1
        via = _via([counted.step for counted in path]) if is_ambiguous else ""
        if all(counted.step.is_single for counted in path):
            recipes += _parent_recipes(tables, path, via)
        else:
            recipes += _children_recipes(tables, path, via)
    for counted in at_home:
        recipes += _recipes_at_home(tables, home, counted, is_union=counted is at_home[0])
    for counted in [*(path[0] for path in paths if len(path) == 1), *at_home]:
        recipes += _edge_value_recipes(tables, counted.step, is_union=bool(at_home) and counted is at_home[0])
    bags = [recipe for recipe in recipes if recipe.builder == "bag"]
    dense = [recipe for recipe in recipes if recipe.builder != "bag"]
    return list(dict.fromkeys(dense + bags[:MOST_BAGS]))


def via_at_home(step: Step) -> str:
    """How users are told which of the steps among one type is meant."""
    side = {"out": "outgoing", "in": "incoming", "mutual": "mutual", "both": ""}[step.way]
    words = f"{side} {step.relations[0]}".strip()
    return "" if len(step.relations) > 1 or words == "edges" else f", by {words}"


def _own_recipes(tables: Tables, home: Types) -> Iterator[Recipe]:
    yield from _cell_recipes(tables.plain_fields(home), (), "")
    for name in _bag_columns(tables, home, with_categories=False):
        yield Recipe("bag", columns=(name,))
    if len(home) > 1:
        yield Recipe("type")
    if has_ordered_ids(tables, home):
        yield Recipe("order")


def has_ordered_ids(tables: Tables, home: Types) -> bool:
    """Row numbers are no ids: a file's order must not change its fills."""
    if len(home) > 1:
        return False
    table = tables.graph.tabular()[0]
    if home[0] in table.parts:
        table = table.parts[home[0]].table
    if table.id_column in table.added or named([table.id_column], COUNTERS):
        return False
    nodes = tables.nodes(home)
    return int(nodes.total(np.sum, nodes.member)) <= MOST_SORTED_IDS


def _cell_recipes(fields: Sequence[Field], steps: tuple[Step, ...], via: str) -> Iterator[Recipe]:
    if fields:
        yield Recipe("cells", steps, tuple(field.name for field in fields), via)
    dates = [field for field in fields if field.kind == "date"]
    for field in dates[: CALENDARS_BY_DISTANCE.get(len(steps), 0)]:
        yield Recipe("calendar", steps, (field.name,), via)


def _paths_abroad(schema: Schema, home: Types, excluded: str | None) -> list[Path]:
    """Paths that visit no type twice, by rising length, and then by their number of summaries."""
    paths: list[Path] = []
    frontier: list[Path] = [()]
    for _ in range(LONGEST_PATH):
        longer = [
            (*path, counted)
            for path in frontier
            for counted in schema.steps_abroad(path[-1].step.ends if path else home)
            if counted.step.relations[0] != excluded and _may_follow(path, counted, home)
        ]
        longer.sort(key=lambda path: sum(not counted.step.is_single for counted in path))
        frontier = longer[: MOST_PATHS - len(paths)]
        paths += frontier
    return paths


def _may_follow(path: Path, counted: CountedStep, home: Types) -> bool:
    visited = {*home, *(earlier.step.ends[0] for earlier in path)}
    if counted.step.ends[0] in visited:
        return False
    is_shared = any(earlier.has_shared_ends for earlier in path)
    return not is_shared or counted.n_edges <= MOST_SIBLINGS * counted.n_starts


def _parent_recipes(tables: Tables, path: Path, via: str) -> Iterator[Recipe]:
    """For a path that leads to one row."""
    steps = tuple(counted.step for counted in path)
    end = steps[-1].ends
    yield from _cell_recipes(tables.plain_fields(end)[:MOST_BLOCK_COLUMNS], steps, via)
    key_is_column = any(field.relation == steps[-1].relations[0] for field in tables.fields.values())
    if path[-1].has_shared_ends and not key_is_column:
        yield Recipe("parent", steps)
    if len(steps) == 1:
        for name in _bag_columns(tables, end, with_categories=False):
            yield Recipe("bag", steps, (name,), via)


def _children_recipes(tables: Tables, path: Path, via: str) -> Iterator[Recipe]:
    """For a path that leads to several rows."""
    steps = tuple(counted.step for counted in path)
    end = steps[-1].ends
    n_edges = max(counted.n_edges for counted in path)
    columns = _averaged_columns(tables, end, n_edges)
    if columns or not steps[-1].is_single:
        yield Recipe("summary", steps, columns, via)
    is_direct = not steps[0].is_single and all(step.is_single for step in steps[1:])
    if is_direct and len(steps) <= 2 and n_edges <= MOST_BAG_EDGES:
        for name in _bag_columns(tables, end, with_categories=True):
            yield Recipe("bag", steps, (name,), via)
        if path[-1].has_shared_ends:
            yield Recipe("bag", steps, via=via)


def _recipes_at_home(tables: Tables, home: Types, counted: CountedStep, is_union: bool) -> Iterator[Recipe]:
    step = counted.step
    via = via_at_home(step)
    if step.is_single:
        yield Recipe("cells", (step,), tuple(field.name for field in tables.plain_fields(home)), via)
        yield Recipe("parent", (step,))
        return
    is_large = counted.n_edges > MOST_BAG_EDGES
    if is_large and not is_union:
        return
    yield Recipe("degree", (step,), via=via)
    charged_edges = counted.n_edges // UNION_WORK_FACTOR if is_union else counted.n_edges
    columns = _averaged_columns(tables, home, charged_edges)
    if columns:
        yield Recipe("neighbours", (step,), columns, via)
    if is_large:
        return
    if counted.n_ends <= MOST_BAG_NODES and not counted.may_be_undirected:
        yield Recipe("bag", (step,), via=via)
    if is_union:
        yield Recipe("cycles", (step,))
        yield Recipe("patches", (step,))
        for name in _bag_columns(tables, home, with_categories=True):
            yield Recipe("bag", (step,), (name,))
        if columns:
            yield Recipe("neighbours", (step, step), columns)


def _edge_value_recipes(tables: Tables, step: Step, is_union: bool) -> Iterator[Recipe]:
    """An undirected relation has no steps of its own if it is the only one, so the union stands for it."""
    if step.way == "mutual" or (is_union and len(step.relations) > 1):
        return
    directed = step._replace(way="out" if step.way == "both" else step.way, is_single=False)
    for name in tables.typed.edge_columns[step.relations[0]]:
        yield Recipe("edge values", (directed._replace(values=name),))


def _averaged_columns(tables: Tables, types: Types, n_edges: int) -> tuple[str, ...]:
    """As many numbers, dates and small categories as the work allows."""
    room = min(MOST_BLOCK_COLUMNS, max(BLOCK_WORK // max(n_edges, 1), 4))
    names = []
    for field in tables.plain_fields(types):
        if field.width <= min(room, MOST_DENSE_LEVELS) and field.relation is None:
            names.append(field.name)
            room -= field.width
    return tuple(names)


def _bag_columns(tables: Tables, types: Types, with_categories: bool) -> list[str]:
    fields = tables.fields_of(types)
    names = [field.name for field in fields if field.kind in ("text", "list")]
    if with_categories:
        large = [field for field in fields if field.kind == "category" and field.width > MOST_DENSE_LEVELS]
        names += [field.name for field in large if field.relation is None]
    if any(field.wide for field in fields):
        names.append(WIDE_BLOCK)
    return names


def _via(steps: Sequence[Step]) -> str:
    return ", by " + " and ".join(step.relations[0] for step in steps)
