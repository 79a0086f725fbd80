"""The target's mean among a node's neighbours of its own type, and at the ends of random walks."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from graphfill.compute import Tall
from graphfill.compute.rows import spans
from graphfill.compute.typed import EdgeSet, NodeSet, Step
from graphfill.imputation.features.evidence.known import as_evidence, divided
from graphfill.imputation.features.feature import Batch
from graphfill.imputation.features.planning import MOST_BAG_EDGES, MOST_STEPS_AT_HOME, via_at_home
from graphfill.imputation.features.schema import CountedStep
from graphfill.imputation.features.tables import Tables, Types
from graphfill.matrices import Matrix

NODES_TO_REACH = 50_000
"""Walks stop doubling once a tree of their length would have this many nodes."""
LONGEST_WALK = 16
LONGEST_VOTE = 4
ZIGZAG_TURNS = 2
WIDEST_DENSE_VOTES = 256
"""Up to this many columns, votes travel several times faster as dense arrays."""
PANEL_CELLS = 2**25
NARROWEST_PANEL = 8
LEAST_VOTE = 1 / 32
"""A level with less of a node's votes is dropped, which bounds the entries of each row."""


class Walks(NamedTuple):
    """Each of `steps` is taken once. Walks along the first are also taken to each of the `lengths`.

    `zigzag` has the places in `steps` of a directed relation's two ways, or is empty. Taking them in turn
    leads to the nodes that share a target or a source, and then to where those point.
    """

    steps: list[Step]
    lengths: list[int]
    zigzag: tuple[int, ...] = ()

    @classmethod
    def plan(cls, at_home: list[CountedStep], is_sparse: bool) -> "Walks":
        if not at_home:
            return cls([], [])
        union = at_home[0]
        if union.n_edges > MOST_BAG_EDGES:
            return cls([union.step], [2, 4] if not is_sparse else [2])
        branching = max(union.n_edges / union.n_starts - 1, 1.1)
        longest = LONGEST_VOTE if is_sparse else LONGEST_WALK
        lengths = [
            length
            for length in (2, 4, 8, 16)
            if length <= longest and branching ** (length / 2) < NODES_TO_REACH
        ]
        steps = [counted.step for counted in at_home[:MOST_STEPS_AT_HOME]]
        return cls(steps, lengths, () if is_sparse else _first_two_ways(steps))

    def spread(
        self, tables: Tables, home: Types, sources: Tall, *, n_outputs: int, is_sparse: bool
    ) -> list[Tall]:
        """What reaches each node of `sources`: for each step, each zigzag, and then each length.

        `sources` has, for each scenario, a one where the target is visible and then its outputs.
        """
        nodes = tables.nodes(home)
        width = 1 + n_outputs
        edge_sets = [tables.typed.edges(home, step) for step in self.steps]
        reached = [
            edges.map(_vote_sums, [sources], width=width) if is_sparse else edges.product(sources)
            for edges in edge_sets
        ]
        if self.zigzag:
            ways = [edge_sets[place] for place in self.zigzag]
            reached += _zigzags(nodes, ways, [reached[place] for place in self.zigzag])
        if not self.lengths:
            return reached
        if is_sparse and sources.shape[1] <= WIDEST_DENSE_VOTES:
            panels = spans(sources.shape[1], max(PANEL_CELLS // tables.graph.n_nodes, NARROWEST_PANEL))
            return reached + self._walk_in_panels(nodes, edge_sets[0], sources, width, panels)
        return reached + self._walk(nodes, edge_sets[0], sources, width if is_sparse else None)

    def evidence(self, target: str, reached: list[Matrix], n_rows: int) -> Batch:
        """From each row's own scenario of what `spread` gave."""
        sources = [f"{target} of neighbours{via_at_home(step)}" for step in self.steps]
        sources += [f"{target} of nodes with the same links"] * (ZIGZAG_TURNS * len(self.zigzag))
        sources += [f"{target} of nodes up to {length} steps away" for length in self.lengths]
        batches = [Batch([], np.zeros((n_rows, 0), np.float32))]
        for place, (source, sums) in enumerate(zip(sources, reached, strict=True)):
            weights = sums[:, 0] if isinstance(sums, np.ndarray) else sums[:, [0]].toarray()[:, 0]
            batches.append(as_evidence(f"walk|{place}", source, weights, divided(sums[:, 1:], weights)))
        return Batch.joined(batches)

    def _walk(self, nodes: NodeSet, edges: EdgeSet, sources: Tall, vote_width: int | None) -> list[Tall]:
        """Lazy walks, on which a value counts for less the more neighbours its node has."""
        degrees = edges.map(_degrees_with_self, [])
        state = nodes.map(_divided_by_root, sources, degrees)
        reached = []
        for length in range(1, self.lengths[-1] + 1):
            if vote_width is None:
                state = nodes.map(_lazy_mean, edges.product(state), state, degrees)
            else:
                state = edges.map(_lazy_votes, [state], state, degrees, width=vote_width)
            if length in self.lengths:
                reached.append(state)
        return reached

    def _walk_in_panels(
        self, nodes: NodeSet, edges: EdgeSet, votes: Tall, width: int, panels: list[slice]
    ) -> list[Tall]:
        """`_walk` for sparse votes, of which one panel of columns at a time is made dense."""
        totals = self._walk(nodes, edges, nodes.map(_dense_columns, votes, columns=np.s_[::width]), None)
        by_panel = []
        for panel in panels:
            walked = self._walk(nodes, edges, nodes.map(_dense_columns, votes, columns=panel), None)
            scenarios = np.arange(panel.start, panel.stop) // width
            pairs = zip(walked, totals, strict=True)
            by_panel.append([nodes.map(_large_votes, *pair, scenarios=scenarios) for pair in pairs])
            del walked, pairs
        return [nodes.map(_side_by_side, *parts) for parts in zip(*by_panel, strict=True)]


def _first_two_ways(steps: list[Step]) -> tuple[int, ...]:
    places = {(step.relations, step.way): place for place, step in enumerate(steps)}
    for step in steps:
        if step.way == "out" and (step.relations, "in") in places:
            return places[step.relations, "out"], places[step.relations, "in"]
    return ()


def _zigzags(nodes: NodeSet, ways: list[EdgeSet], sums: list[Tall]) -> list[Tall]:
    """After each turn and for each of two `ways`, the sums of what the other way found before, as means."""
    degrees = [edges.map(_degrees_with_self, []) for edges in ways]
    reached = []
    for _ in range(ZIGZAG_TURNS):
        means = [nodes.map(divided, own, degree) for own, degree in zip(sums, degrees, strict=True)]
        sums = [edges.product(other) for edges, other in zip(ways, reversed(means), strict=True)]
        reached += sums
    return reached


def scenario_sources(outputs: Matrix, is_visible: np.ndarray) -> Matrix:
    """For each column of `is_visible` (n_rows, n_scenarios): itself, then the visible outputs."""
    if isinstance(outputs, np.ndarray):
        own = np.column_stack([np.ones(len(outputs), np.float32), outputs])
        return (is_visible[:, :, None] * own[:, None, :]).reshape(len(own), -1)
    own = sparse.hstack([sparse.csr_array(np.ones((outputs.shape[0], 1), np.float32)), outputs], format="csr")
    sources = sparse.hstack(
        [divided(own, visible.astype(np.float32)) for visible in is_visible.T], format="csr"
    )
    sources.eliminate_zeros()
    return sources


def in_own_scenario(reached: Matrix, scenarios: np.ndarray, width: int) -> Matrix:
    """Each row's `width` columns of its scenario."""
    if isinstance(reached, np.ndarray):
        return reached.reshape(len(reached), -1, width)[np.arange(len(reached)), scenarios]
    kept = reached.indices // width == np.repeat(scenarios, np.diff(reached.indptr))
    indptr = np.append(0, np.cumsum(kept))[reached.indptr]
    return sparse.csr_array(
        (reached.data[kept], reached.indices[kept] % width, indptr), (len(scenarios), width)
    )


def _degrees_with_self(edges: sparse.csr_array) -> np.ndarray:
    return (edges.sum(axis=1) + 1).astype(np.float32)


def _divided_by_root(sources: Matrix, degrees: np.ndarray) -> Matrix:
    return divided(sources, np.sqrt(degrees))


def _lazy_mean(sums: np.ndarray, own: np.ndarray, degrees: np.ndarray) -> np.ndarray:
    return (sums + own) / degrees[:, None]


def _vote_sums(edges: sparse.csr_array, votes: sparse.csr_array, *, width: int) -> sparse.csr_array:
    return _without_small_votes(edges @ votes, width)


def _lazy_votes(
    edges: sparse.csr_array,
    votes: sparse.csr_array,
    own: sparse.csr_array,
    degrees: np.ndarray,
    *,
    width: int,
) -> sparse.csr_array:
    return _without_small_votes(divided(edges @ votes + own, degrees), width)


def _dense_columns(votes: sparse.csr_array, *, columns: slice) -> np.ndarray:
    return votes[:, columns].toarray()


def _large_votes(votes: np.ndarray, totals: np.ndarray, *, scenarios: np.ndarray) -> sparse.csr_array:
    """`scenarios` has, for each column of `votes`, its column of `totals`."""
    is_kept = votes > (LEAST_VOTE * totals)[:, scenarios]
    cells = np.flatnonzero(is_kept)
    indptr = np.append(0, np.cumsum(is_kept.sum(axis=1)))
    entries = (votes.ravel()[cells], (cells % votes.shape[1]).astype(np.int32), indptr.astype(np.int32))
    return sparse.csr_array(entries, votes.shape)


def _side_by_side(*panels: sparse.csr_array) -> sparse.csr_array:
    return sparse.hstack(panels, format="csr")


def _without_small_votes(votes: sparse.csr_array, width: int) -> sparse.csr_array:
    """`votes`, changed in place. The first column of each scenario is its total."""
    scenarios, places = np.divmod(votes.indices, width)
    n_scenarios = votes.shape[1] // width
    cells = np.repeat(np.arange(votes.shape[0]) * n_scenarios, np.diff(votes.indptr)) + scenarios
    totals = np.zeros(votes.shape[0] * n_scenarios, np.float32)
    totals[cells[places == 0]] = votes.data[places == 0]
    votes.data[votes.data < LEAST_VOTE * totals[cells]] = 0
    votes.eliminate_zeros()
    return votes
