"""The steps that leave each type of node, found by counting the edges between types."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import sparse

from graphfill.compute.typed import Step, TypedGraph
from graphfill.imputation.features.tables import Types

LEAST_MUTUAL_SHARE = 0.05
REVERSE_WAY = {"out": "in", "in": "out", "both": "both", "mutual": "mutual"}


class CountedStep(NamedTuple):
    """A step with its edges, the nodes that they leave, and the nodes that they reach.

    It `may_be_undirected` if it follows a relation one way and hardly any edge is returned, as when an
    undirected graph lists each pair once.
    """

    step: Step
    n_edges: int
    n_starts: int
    n_ends: int
    may_be_undirected: bool = False

    @property
    def has_shared_ends(self) -> bool:
        return self.n_edges > self.n_ends


class _TypePair(NamedTuple):
    start: str
    end: str


class _PairCount(NamedTuple):
    """The edges from one type to another, and the nodes that they leave."""

    n_edges: int
    n_starts: int


class Schema:
    def __init__(self, typed: TypedGraph) -> None:
        self._typed = typed
        self._counts: dict[tuple[tuple[str, ...], str], dict[_TypePair, _PairCount]] = {}

    def steps_abroad(self, start: Types) -> list[CountedStep]:
        """The steps to each other type, with most edges first."""
        steps = dict.fromkeys(step for name in start for step in self._steps_from[name])
        abroad = [self._counted(start, step) for step in steps if step.ends[0] not in start]
        return sorted(abroad, key=lambda counted: -counted.n_edges)

    def steps_at_home(self, home: Types, excluded: str | None) -> list[CountedStep]:
        """The steps among the nodes of `home`.

        The first follows all relations but the `excluded`, both ways.
        """
        inside = {
            step.relations[0] for name in home for step in self._steps_from[name] if step.ends[0] in home
        }
        relations = tuple(name for name in self._typed.edge_columns if name in inside and name != excluded)
        if not relations:
            return []
        steps: list[CountedStep] = []
        for relation in relations:
            steps += self._ways_at_home(home, relation, is_only_relation=len(relations) == 1)
        union = self._counted(home, Step(relations, "both", home))
        union = union._replace(step=union.step._replace(is_single=False))
        return [union, *sorted(steps, key=lambda counted: -counted.n_edges)]

    def _ways_at_home(self, home: Types, relation: str, is_only_relation: bool) -> Iterator[CountedStep]:
        """The ways to follow one relation that differ from each other and from the union."""
        forward = self._counted(home, Step((relation,), "out", home))
        mutual = self._counted(home, Step((relation,), "mutual", home))
        if not is_only_relation and not forward.step.is_single:
            yield self._counted(home, Step((relation,), "both", home))
        if mutual.n_edges == forward.n_edges:
            return
        backward = self._counted(home, Step((relation,), "in", home))
        is_returned = mutual.n_edges >= LEAST_MUTUAL_SHARE * forward.n_edges
        yield forward._replace(may_be_undirected=not is_returned)
        yield backward._replace(may_be_undirected=not is_returned)
        if is_returned:
            yield mutual

    @cached_property
    def _steps_from(self) -> dict[str, list[Step]]:
        """For each type, every relation that leaves it or arrives at it."""
        steps: dict[str, list[Step]] = defaultdict(list)
        for relation in self._typed.edge_columns:
            pairs = self._count((relation,), "out")
            for pair in pairs:
                steps[pair.start].append(Step((relation,), "out", (pair.end,)))
            for pair in pairs:
                steps[pair.end].append(Step((relation,), "in", (pair.start,)))
        return steps

    def _counted(self, start: Types, step: Step) -> CountedStep:
        forward = self._between(start, step.ends, step.relations, step.way)
        backward = self._between(step.ends, start, step.relations, REVERSE_WAY[step.way])
        is_single = forward.n_edges == forward.n_starts and len(step.ends) == 1
        return CountedStep(
            step=step._replace(is_single=is_single),
            n_edges=forward.n_edges,
            n_starts=forward.n_starts,
            n_ends=backward.n_starts,
        )

    def _between(self, starts: Types, ends: Types, relations: tuple[str, ...], way: str) -> _PairCount:
        counts = self._count(relations, way)
        pairs = [_TypePair(start, end) for start, end in product(starts, ends)]
        found = [counts[pair] for pair in pairs if pair in counts]
        return _PairCount(
            n_edges=sum(count.n_edges for count in found), n_starts=sum(count.n_starts for count in found)
        )

    def _count(self, relations: tuple[str, ...], way: str) -> dict[_TypePair, _PairCount]:
        """For each pair of types that these edges join."""
        if (relations, way) not in self._counts:
            names = self._typed.type_names
            codes = self._typed.nodes(names).node_type
            edges = self._typed.edges(names, Step(relations, way, names))
            totals = edges.total(_count_by_type, [codes], codes, n_types=len(names))
            n_edges = totals[:, : len(names)].tocoo()
            n_starts = totals[:, len(names) :]
            self._counts[relations, way] = {
                _TypePair(names[start], names[end]): _PairCount(int(count), int(n_starts[start, end]))
                for start, end, count in zip(n_edges.row, n_edges.col, n_edges.data, strict=True)
            }
        return self._counts[relations, way]


def _count_by_type(
    edges: sparse.csr_array, end_types: np.ndarray, types: np.ndarray, *, n_types: int
) -> sparse.csr_array:
    """Two square arrays side by side: the edges from each type to each, and the nodes that they leave."""
    counts = sparse.lil_array((n_types, 2 * n_types))
    starts = np.flatnonzero(np.diff(edges.indptr))
    reached = end_types[edges.indices]
    for end in np.flatnonzero(np.bincount(reached)):
        degrees = np.add.reduceat(reached == end, edges.indptr[starts], dtype=np.int32)
        n_edges = np.bincount(types[starts], degrees)
        n_starts = np.bincount(types[starts], degrees > 0)
        for start in np.flatnonzero(n_edges):
            counts[start, end] = n_edges[start]
            counts[start, n_types + end] = n_starts[start]
    return counts.tocsr()
