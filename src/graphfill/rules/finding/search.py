"""Find the rules that every known row of a table obeys.

Candidates come from a sample of rows, and need more support there than chance gives. Each is then
checked against every row. `columns.rules` holds the rules, and applies them to filled rows.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import accumulate, compress
from typing import Any

import numpy as np

from graphfill.columns import Binary, Category, Field
from graphfill.columns.cells import Cells
from graphfill.columns.fields import Scalar
from graphfill.columns.rules import Dependency, Equation, OneHot, Order, Rule, as_floats
from graphfill.columns.rules.base import is_arithmetic
from graphfill.columns.rules.choices import set_value
from graphfill.graph import Graph
from graphfill.ingest.node_table import NodeTable
from graphfill.rules.finding.equations import complete_rows, find_equations, log_chance
from graphfill.rules.finding.flags import find_one_hot

SAMPLE_ROWS, SAMPLE_CELLS = 20_000, 2_000_000
MOST_COLUMNS = 500
SCREENED_ROWS = 200
# A number determines another column only if it repeats as a level does.
REPEATS = 3


def find_rules(graph: Any) -> list[Rule]:
    """The rules of a `Graph` or a `PartitionedGraph`, for ``graph.encoding.with_rules``."""
    candidates: dict[tuple[str, ...], tuple[Rule, np.ndarray]] = {}
    for group in _groups(graph.encoding.fields) if graph.encoding is not None else []:
        values, places = _sample(graph, group), {field.name: place for place, field in enumerate(group)}
        for rule in _candidates(group, values):
            own = complete_rows(values[:, [places[name] for name in rule.columns]])
            candidates.setdefault((rule.kind, *rule.columns), (rule, own))
    if not candidates:
        return []
    rules, fields = [rule for rule, _ in candidates.values()], {x.name: x for x in graph.encoding.fields}
    fields = {name: fields[name] for rule in rules for name in rule.columns}
    if isinstance(graph, Graph):
        summaries = [_summaries(rules, fields, [graph.tabular()[0]])]
    else:
        task = partial(_partition_summaries, rules, fields, graph.tables.headers)
        summaries = graph.tables.workers.gather(task, graph.tables.pieces)
    confirmed = [
        rule.confirmed([fields[name] for name in rule.columns], np.concatenate([own, *rows]))
        for (rule, own), *rows in zip(candidates.values(), *summaries, strict=True)
    ]
    return _without_implied([rule for rule in confirmed if rule])


def _groups(fields: Sequence[Field]) -> Iterator[list[Field]]:
    """For each type of node, the fields that a rule could join."""
    fields = [x for x in fields if x.filled and isinstance(x, Binary if x.wide else Scalar | Category)]
    for name in dict.fromkeys(name for field in fields for name in field.node_types) or [""]:
        group: list[Field] = [x for x in fields if not x.node_types or name in x.node_types]
        # A bag of words holds no rule, and would crowd out the other columns.
        group = [x for x in group if not x.wide or len(group) <= MOST_COLUMNS][:MOST_COLUMNS]
        if len(group) > 1:
            yield group


def _sample(graph: Any, fields: list[Field]) -> np.ndarray:
    """Evenly spaced rows that have these fields, from `as_floats`, of shape (n_rows, n_fields)."""
    if isinstance(graph, Graph):
        rows: Any = np.flatnonzero(
            graph.known[:, np.unique(graph.groups[[x.start for x in fields]])].any(axis=1)
        )
    else:
        # With a table per type, each type's nodes are consecutive.
        stops = dict(zip(graph.type_sizes, accumulate(graph.type_sizes.values()), strict=True))
        own = fields[0].node_type if graph.tabular()[0].parts else None
        rows = range(stops[own] - graph.type_sizes[own], stops[own]) if own else range(graph.n_nodes)
    rows = rows[:: 1 + len(rows) // min(SAMPLE_ROWS, SAMPLE_CELLS // len(fields))]
    columns = graph.cells([field.name for field in fields], np.asarray(rows, int)).columns
    return np.column_stack([as_floats(x, x.clean(Cells.of(y))) for x, y in zip(fields, columns, strict=True)])


def _partition_summaries(
    rules: list[Rule], fields: dict[str, Field], headers: Any, pieces: Any
) -> list[np.ndarray]:
    runs = headers.runs(pieces, [headers.empty.own_name(name) for name in fields])
    return _summaries(rules, fields, (headers.join([run]) for run in runs))


def _summaries(rules: list[Rule], fields: dict[str, Field], runs: Iterable[NodeTable]) -> list[np.ndarray]:
    """Each rule's `summary_rows`."""
    found = [np.zeros((0, len(rule.columns))) for rule in rules]
    for run in runs:
        columns = {x: as_floats(fields[x], fields[x].clean(own)) for x, own in run.columns(fields).items()}
        for place, rule in enumerate(rules):
            values = complete_rows(np.column_stack([columns[name] for name in rule.columns]))
            own = [fields[name] for name in rule.columns]
            found[place] = rule.summary_rows(own, np.concatenate([found[place], values]))
    return found


def _candidates(fields: list[Field], values: np.ndarray) -> Iterator[Rule]:
    for admitted, find in (
        ([set_value(field) is not None for field in fields], find_one_hot),
        (list(map(is_arithmetic, fields)), find_equations),
        (list(map(is_arithmetic, fields)), _orders),
        ([not field.wide for field in fields], _dependencies),
    ):
        if sum(admitted) > 1 and len(values):
            yield from find(list(compress(fields, admitted)), np.asfortranarray(values[:, admitted]))


def _orders(fields: list[Field], values: np.ndarray) -> Iterator[Rule]:
    """Pairs in which one is never above the other, though independent columns like them often would be."""
    fullest = values[np.argsort(np.isnan(values).sum(axis=1), kind="stable")[:SCREENED_ROWS]]
    lows, highs, ordered = np.fmin.reduce(values), np.fmax.reduce(values), np.sort(values, axis=0)
    dated, below = np.array([field.kind == "date" for field in fields]), np.zeros((len(fields),) * 2, bool)
    for first, own in enumerate(values.T):
        possible = (
            ~(fullest[:, [first]] > fullest).any(axis=0) & (dated == dated[first]) & (highs[first] > lows)
        )
        for second in np.flatnonzero(possible):
            lower, upper = complete_rows(values[:, [first, int(second)]]).T
            # A number that never reaches half of another is only of a smaller size, as miles beside metres.
            near = dated[first] or (2 * (upper - lower) < np.maximum(-lower, upper)).any()
            if near and (lower <= upper).all() and (lower < upper).any():
                chances = np.searchsorted(ordered[:, first], upper, "right") / np.sum(~np.isnan(own))
                below[first, second] = np.log(chances).sum() < log_chance(sum(dated == dated[first]), 2)
    # An order that follows from two others is not listed.
    chained = below.astype(np.float32) @ below.astype(np.float32) > 0
    for first, second in np.argwhere(below & ~chained):
        yield Order([fields[first].name, fields[second].name], "")


def _dependencies(fields: list[Field], values: np.ndarray) -> Iterator[Rule]:
    """Pairs in which rows with the same first value have the same second, more often than by chance."""
    for place, field in enumerate(fields):
        rows = np.argsort(values[:, place], kind="stable")[: (~np.isnan(values[:, place])).sum()]
        repeats = np.flatnonzero(np.diff(values[rows, place]) == 0)
        if not len(repeats) or (
            isinstance(field, Scalar) and REPEATS * (len(rows) - len(repeats)) > len(rows)
        ):
            continue
        some = repeats[:: 1 + len(repeats) // SCREENED_ROWS]
        possible = ~(np.abs(values[rows[some]] - values[rows[some + 1]]) > 0).any(axis=0)
        for other in np.flatnonzero(possible & (np.arange(len(fields)) != place)):
            keys, implied = complete_rows(values[rows[:, None], [place, int(other)]]).T
            again = np.flatnonzero(np.diff(keys) == 0)
            if (implied[again] != implied[again + 1]).any():
                continue
            _, level, counts = np.unique(implied, return_inverse=True, return_counts=True)
            if np.log(counts[level[again]] / max(1, len(keys))).sum() < log_chance(len(fields), 2):
                yield Dependency(
                    [field.name, fields[other].name], f"{field.name} determines {fields[other].name}"
                )


def _without_implied(rules: list[Rule]) -> list[Rule]:
    """Drop each rule whose columns a stronger kind of rule already joins."""
    kept: list[Rule] = []
    stronger: dict[str, list[set[str]]] = {}
    for kind in (OneHot, Equation, Dependency, Order):
        own = [rule for rule in rules if isinstance(rule, kind)]
        own = [x for x in own if not any(set(x.columns) <= names for names in stronger.get(x.columns[0], []))]
        kept += own
        for rule in own:
            for name in rule.columns:
                stronger.setdefault(name, []).append(set(rule.columns))
    return kept
