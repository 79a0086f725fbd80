"""The inner loops of Louvain's method. They are plain Python that Numba compiles for all but tiny graphs."""

import math
import sys
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from graphfill.clustering.communities.objective import (
    FIRST_SUM,
    OBSERVED,
    SIZE,
    SIZE_PRIOR,
    VOLUME,
    Objective,
)

COMPILED_FROM_EDGES = 2_500
"""With fewer edges, a whole fit takes the interpreter about as long as Numba takes to load."""
HOPELESS_NATS = 7.0
HOPELESS_SHARE = 0.2
"""An option that is behind by so many nats and this share of a node's volume is not scored in full."""
MOST_SWEEPS = 20


class Neighbourhoods(NamedTuple):
    """Some rows of a CSR adjacency. `around` labels its columns and `own` its rows; -1 is not yet placed.

    `mass` has each row's own totals, and `totals` each community's.
    """

    indptr: np.ndarray
    indices: np.ndarray
    weights: np.ndarray
    around: np.ndarray
    own: np.ndarray
    mass: np.ndarray
    totals: np.ndarray


class Tally(NamedTuple):
    """A hash table from a community to a row's gain there, and the list of the slots in use."""

    labels: np.ndarray
    gains: np.ndarray
    used: np.ndarray


def new_tally(indptr: np.ndarray) -> Tally:
    size = 4 * int(np.diff(indptr).max(initial=0)) + 8
    return Tally(labels=np.full(size, -1, np.int32), gains=np.zeros(size), used=np.zeros(size, np.uint32))


def runnable(kernel: Callable[..., Any], n_edges: int) -> Callable[..., Any]:
    """`move_in_turn` or `find_rivals`, compiled if that is worth it for a graph with so many edges."""
    if n_edges < COMPILED_FROM_EDGES and "numba" not in sys.modules:
        return kernel
    return _compiled_kernels()[kernel]


@cache
def _compiled_kernels() -> dict[Callable[..., Any], Callable[..., Any]]:
    from numba.extending import register_jitable

    from graphfill.compute.jit import compiled

    for helper in (_best_rival, _tally_row, _member_gain, _transfer):
        register_jitable(_nrt=False, error_model="numpy")(helper)
    return {kernel: compiled(kernel) for kernel in (move_in_turn, find_rivals)}


def move_in_turn(
    graph: Neighbourhoods, objective: Objective, tally: Tally, rows: np.ndarray, settled: float
) -> None:
    """Move each of `rows` to its best community, changing `graph`, whose `around` must be its `own`.

    A row is visited again once a neighbour has moved, until no more than the share `settled` move.
    """
    stale = np.ones(len(graph.own), np.bool_)
    for _ in range(MOST_SWEEPS):
        n_moved = 0
        for row in rows:
            if not stale[row]:
                continue
            stale[row] = False
            rival, lead = _best_rival(graph, objective, tally, row)
            if lead < 0:
                _transfer(graph, row, rival, stale)
                n_moved += 1
        if n_moved <= settled * len(rows):
            break


def find_rivals(
    graph: Neighbourhoods, objective: Objective, tally: Tally, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The `_best_rival` of each of `rows`, with nothing changed."""
    rivals = np.empty(len(rows), np.int32)
    leads = np.empty(len(rows))
    for place, row in enumerate(rows):
        rivals[place], leads[place] = _best_rival(graph, objective, tally, row)
    return rivals, leads


def _best_rival(graph: Neighbourhoods, objective: Objective, tally: Tally, row: int) -> tuple[int, float]:
    """The best other community among a row's neighbours, and the lead that its own has, in edge weight.

    If no other comes close, it is the row's own with an infinite lead.
    """
    own = int(graph.own[row])
    volume = float(graph.mass[row, VOLUME])
    margin = HOPELESS_SHARE * volume if objective.strength or objective.attraction else 0.0
    if objective.strength:
        margin += HOPELESS_NATS / objective.strength
    n_options, staying, best_by_edges = _tally_row(graph, objective.resolution, tally, row, margin)

    least = max(staying, best_by_edges) - margin
    rival = own
    rival_gain = -math.inf
    for place in range(n_options):
        slot = tally.used[place]
        label = int(tally.labels[slot])
        gain = tally.gains[slot]
        tally.labels[slot] = -1
        if gain >= least:
            gain += _member_gain(graph, objective, row, label)
            if gain > rival_gain:
                rival = label
                rival_gain = gain
    if rival == own:
        return own, math.inf
    if own >= 0:
        staying += _member_gain(graph, objective, row, own)
    # A tie, or what rounding makes of one, is no reason to move.
    return rival, staying - rival_gain + 1e-6 * volume


def _tally_row(
    graph: Neighbourhoods, resolution: float, tally: Tally, row: int, margin: float
) -> tuple[int, float, float]:
    """Fill `tally` with modularity's gains. Returns their number, the gain of staying, and the best gain."""
    own = graph.own[row]
    start = int(graph.indptr[row])
    stop = int(graph.indptr[row + 1])
    volume = float(graph.mass[row, VOLUME])
    inside = 0.0
    outside = 0.0
    for entry in range(start, stop):
        weight = float(graph.weights[entry])
        same = graph.around[graph.indices[entry]] == own
        inside += weight if same else 0.0
        outside += 0.0 if same else weight
    staying = inside - resolution * volume * (graph.totals[own, VOLUME] - volume) if own >= 0 else -math.inf
    if staying > outside + margin:
        return 0, staying, -math.inf

    mask = 7
    while mask < 2 * (stop - start):
        mask = 2 * mask + 1
    n_options = 0
    best = -math.inf
    for entry in range(start, stop):
        label = int(graph.around[graph.indices[entry]])
        if label == own or label < 0:
            continue
        slot = (label * 0x9E3779B1 >> 15) & mask
        while tally.labels[slot] != label and tally.labels[slot] >= 0:
            slot = (slot + 1) & mask
        if tally.labels[slot] < 0:
            tally.labels[slot] = label
            tally.gains[slot] = -resolution * volume * graph.totals[label, VOLUME]
            tally.used[n_options] = slot
            n_options += 1
        tally.gains[slot] += float(graph.weights[entry])
        best = max(best, tally.gains[slot])
    return n_options, staying, best


def _member_gain(graph: Neighbourhoods, objective: Objective, row: int, label: int) -> float:
    """What the terms other than the edges' gain if the row is in a community, in edge weight."""
    mass = graph.mass
    totals = graph.totals
    counted_already = 1.0 if label == graph.own[row] else 0.0
    gain = 0.0
    if objective.attraction:
        for column in range(FIRST_SUM, mass.shape[1]):
            value = float(mass[row, column])
            gain += value * (totals[label, column] - counted_already * value)
        return objective.attraction * gain
    if not objective.strength:
        return 0.0

    size = float(mass[row, SIZE])
    other_size = totals[label, SIZE] - counted_already * size
    gain = SIZE_PRIOR * (math.lgamma(other_size + size + 1) - math.lgamma(other_size + 1))
    observed = float(mass[row, OBSERVED])
    if observed:
        other_observed = totals[label, OBSERVED] - counted_already * observed
        determinant_ratio = 1.0
        for axis in range(len(objective.spread)):
            spread = float(objective.spread[axis])
            value = float(mass[row, FIRST_SUM + axis])
            others = totals[label, FIRST_SUM + axis] - counted_already * value
            precision_without = 1 + other_observed * spread
            precision_with = precision_without + observed * spread
            gain += spread * ((others + value) ** 2 / precision_with - others**2 / precision_without) / 2
            determinant_ratio *= precision_with / precision_without
        gain -= math.log(determinant_ratio) / 2
    return gain / objective.strength


def _transfer(graph: Neighbourhoods, row: int, label: int, stale: np.ndarray) -> None:
    """Move a row to a community, and mark its neighbours outside that community as `stale`."""
    own = graph.own[row]
    for column in range(graph.mass.shape[1]):
        graph.totals[label, column] += graph.mass[row, column]
        if own >= 0:
            graph.totals[own, column] -= graph.mass[row, column]
    graph.own[row] = label
    for entry in range(graph.indptr[row], graph.indptr[row + 1]):
        neighbour = graph.indices[entry]
        if graph.own[neighbour] != label:
            stale[neighbour] = True
