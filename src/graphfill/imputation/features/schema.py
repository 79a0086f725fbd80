"""The steps that leave each type of node, found by counting the edges between types."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from graphfill.compute.typed import Step, TypedGraph
from graphfill.imputation.features.tables import Types

LEAST_MUTUAL_SHARE = 0.05


class CountedStep(NamedTuple):
    """A step with its edges, the nodes that they leave, and the nodes that they reach."""

    step: Step
    n_edges: int
    n_starts: int
    n_ends: int


class Schema:
    def __init__(self, typed: TypedGraph) -> None:
        self._typed = typed
        self._counts: dict[tuple[tuple[str, ...], str], np.ndarray] = {}
        self._abroad: dict[Types, list[CountedStep]] = {}

    def steps_abroad(self, start: Types) -> list[CountedStep]:
        """The steps to each other type, with most edges first."""
        if start not in self._abroad:
            is_start = self._typed.type_mask(start)
            steps = []
            for relation in self._typed.edge_columns:
                forward = self._count((relation,), "out")[0]
                ends_by_way = {"out": forward[is_start].any(axis=0), "in": forward[:, is_start].any(axis=1)}
                for way, is_end in ends_by_way.items():
                    for place in np.flatnonzero(is_end & ~is_start):
                        steps.append(
                            self._counted(start, Step((relation,), way, (self._typed.type_names[place],)))
                        )
            self._abroad[start] = sorted(steps, key=lambda counted: -counted.n_edges)
        return self._abroad[start]

    def steps_at_home(self, home: Types, excluded: str | None) -> list[CountedStep]:
        """The steps among the nodes of `home`.

        The first follows all relations but the `excluded`, both ways.
        """
        is_home = self._typed.type_mask(home)
        relations = tuple(
            relation
            for relation in self._typed.edge_columns
            if relation != excluded and self._count((relation,), "out")[0][np.ix_(is_home, is_home)].any()
        )
        if not relations:
            return []
        steps = []
        for relation in relations:
            forward = self._counted(home, Step((relation,), "out", home))
            mutual = self._counted(home, Step((relation,), "mutual", home))
            if len(relations) > 1 and not forward.step.is_single:
                steps.append(self._counted(home, Step((relation,), "both", home)))
            if mutual.n_edges < forward.n_edges:
                steps += [forward, self._counted(home, Step((relation,), "in", home))]
            if LEAST_MUTUAL_SHARE * forward.n_edges <= mutual.n_edges < forward.n_edges:
                steps.append(mutual)
        union = self._counted(home, Step(relations, "both", home))
        union = union._replace(step=union.step._replace(is_single=False))
        return [union, *sorted(steps, key=lambda counted: -counted.n_edges)]

    def _counted(self, start: Types, step: Step) -> CountedStep:
        is_start = self._typed.type_mask(start)
        is_end = self._typed.type_mask(step.ends)
        edges, starts = self._count(step.relations, step.way)[:, is_start][:, :, is_end].sum(axis=(1, 2))
        back = {"out": "in", "in": "out"}.get(step.way, step.way)
        ends = self._count(step.relations, back)[1][np.ix_(is_end, is_start)].sum()
        single = step._replace(is_single=bool(edges == starts and len(step.ends) == 1))
        return CountedStep(step=single, n_edges=int(edges), n_starts=int(starts), n_ends=int(ends))

    def _count(self, relations: tuple[str, ...], way: str) -> np.ndarray:
        """Of shape (2, n_types, n_types): the edges from each type to each, and the nodes that they leave."""
        if (relations, way) not in self._counts:
            everyone = self._typed.type_names
            codes = self._typed.nodes(everyone).node_type
            edges = self._typed.edges(everyone, Step(relations, way, everyone))
            self._counts[relations, way] = edges.total(_count_by_type, [codes], codes, n_types=len(everyone))
        return self._counts[relations, way]


def _count_by_type(
    edges: sparse.csr_array, end_types: np.ndarray, types: np.ndarray, *, n_types: int
) -> np.ndarray:
    counts = np.zeros((2, n_types, n_types))
    degrees = np.diff(edges.indptr)
    starts = np.flatnonzero(degrees)
    reached = end_types[edges.indices]
    for end in np.flatnonzero(np.bincount(reached)):
        own = np.add.reduceat(reached == end, edges.indptr[starts], dtype=np.int32)
        counts[0, :, end] = np.bincount(types[starts], own, n_types)
        counts[1, :, end] = np.bincount(types[starts], own > 0, n_types)
    return counts
