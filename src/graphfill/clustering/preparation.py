"""From a graph to the engines' `ClusterInputs`: weigh the edges, and give the nodes coordinates."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from graphfill.clustering import attributes, weights
from graphfill.clustering.attributes import AttributeMap
from graphfill.clustering.inputs import ClusterInputs, dispersion_of, effective_count
from graphfill.clustering.profiles.links import LinkProfiles, ProfilePlan, find_profiles, follow_plan
from graphfill.clustering.profiles.segments import SEGMENT_WIDTH
from graphfill.compute import Block, Tall, Workspace, blocks

MOST_OBSERVED = 15_000
FEWEST_OBSERVED = 1_000
MASK_CELLS = 30_000_000
"""The rows that the coordinates are learned from are as many as keeps their mask within this size."""
MOST_PROFILES = 4_000


class Preparation(NamedTuple):
    """What was learned before any clustering. Without `layers`, weights count as given.

    `mapping` reads the link profiles of `plan` if there is one, and otherwise the attributes.
    """

    layers: list[weights.Layer] | None
    plan: ProfilePlan | None
    mapping: AttributeMap | None

    def weighted(self, whole: Workspace) -> Workspace:
        return whole if self.layers is None else weights.weighted(whole, self.layers)

    def points(self, space: Workspace, graph: Any) -> Tall:
        """The nodes' coordinates, as in `ClusterInputs`."""
        if self.mapping is None:
            return _no_points(space)
        if self.plan is None:
            mapping = attributes.regrouped(self.mapping, graph.groups)
            return space.map(attributes.coordinates, space.attributes, space.known, mapping=mapping)
        return _profile_points(space, follow_plan(space, graph, self.plan), self.mapping)


def prepare(
    whole: Workspace, graph: Any, node_type: int | None, rng: np.random.Generator
) -> tuple[Preparation, ClusterInputs]:
    """The nodes of one type are described by their link profiles if they have any, never by their columns."""
    if node_type is not None:
        # Each relation on the way is needed. Only an edge column, such as a rating, can tell links apart.
        layers = weights.fit_layers(whole, graph.relation_names, rng) if weights.edge_columns(whole) else []
        space = weights.weighted(whole, layers)
        profiles = find_profiles(space, graph, node_type)
        if profiles is not None:
            mapping, inputs = _from_profiles(space, profiles, rng)
            if mapping is not None:
                return Preparation(layers, plan=profiles.plan, mapping=mapping), inputs
    layers = weights.fit_layers(whole, graph.relation_names, rng)
    space = weights.weighted(whole, layers)
    mapping, inputs = _from_attributes(space, graph, rng)
    return Preparation(layers, plan=None, mapping=mapping), inputs


def _from_attributes(
    space: Workspace, graph: Any, rng: np.random.Generator
) -> tuple[AttributeMap | None, ClusterInputs]:
    inputs = _without_points(space)._replace(
        linked=space.take_all(space.degree)[:, 0] > 0, dispersion=dispersion_of(space)
    )
    observed = _with_any(space, space.known)
    if len(observed) < 2:
        return None, inputs
    most = int(np.clip(MASK_CELLS // (1 + graph.groups.max()), FEWEST_OBSERVED, MOST_OBSERVED))
    rows = rng.permutation(observed)[:most]
    values = space.take(space.attributes, rows)
    known = space.take(space.known, rows)
    mapping = attributes.fit_attribute_map(values, known, graph, rng)
    if mapping is None:
        return None, inputs
    points = space.map(attributes.coordinates, space.attributes, space.known, mapping=mapping)
    inputs = _with_points(inputs, points, rows, len(observed))
    return mapping, inputs._replace(level_noise=attributes.level_noise(values, known, mapping))


def _from_profiles(
    space: Workspace, profiles: LinkProfiles, rng: np.random.Generator
) -> tuple[AttributeMap | None, ClusterInputs]:
    inputs = _without_points(space)
    profiled = _with_any(space, profiles.known)
    if len(profiled) < 2:
        return None, inputs
    rows = rng.permutation(profiled)[:MOST_PROFILES]
    roots = space.take(profiles.roots, rows)
    known = space.take(profiles.known, rows)
    facets = profiles.plan.facets
    # A facet that many nodes lack, as that of a key with gaps, must not sort them by who has it.
    scaling = attributes.table_scales(facets, known.mean(axis=0)[facets] ** 2)
    mapping = attributes.fit_axes(roots, known, scaling, SEGMENT_WIDTH, rng)
    if mapping is None:
        return None, inputs
    mapping = mapping._replace(lift=0.0)
    inputs = _with_points(inputs, _profile_points(space, profiles, mapping), rows, len(profiled))
    n_axes = mapping.axes.shape[1]
    signal = _profile_signal(roots, facets, rng)
    return mapping, inputs._replace(level_noise=np.zeros((n_axes, n_axes)), profile_signal=signal)


def _profile_signal(roots: sparse.csr_array, facets: np.ndarray, rng: np.random.Generator) -> float:
    """Parallel analysis: a facet's leading variance over that with each column shuffled, at its highest.

    Shares that add up to one gain a little by that alone, the more the fewer they are.
    """

    def leading_variance(rows: sparse.csr_array) -> float:
        scaling = attributes.table_scales(np.zeros(rows.shape[1], int), np.ones(rows.shape[1]))
        mapping = attributes.fit_axes(rows, np.ones((rows.shape[0], 1), bool), scaling, 4, rng)
        return 0.0 if mapping is None else float((rows @ mapping.axes[:, 0]).var())

    ratios = [0.0]
    for facet in np.unique(facets):
        real = roots[:, facets == facet]
        real = real[np.diff(real.indptr) > 0]
        if real.shape[0] < 2:
            continue
        entries = real.tocoo()
        shifts = rng.integers(real.shape[0], size=real.shape[1])
        shifted = (entries.row + shifts[entries.col]) % real.shape[0]
        shuffled = sparse.csr_array((entries.data, (shifted, entries.col)), real.shape)
        by_closure = 1 + 2 / effective_count(real.power(2).sum(axis=0))
        ratios.append(leading_variance(real) / (by_closure * leading_variance(shuffled) + 1e-12))
    return max(ratios)


def _profile_points(space: Workspace, profiles: LinkProfiles, mapping: AttributeMap) -> Tall:
    return space.map(attributes.coordinates, profiles.roots, profiles.known, mapping=mapping)


def _without_points(space: Workspace) -> ClusterInputs:
    points = _no_points(space)
    return ClusterInputs(
        space,
        points=points,
        shared_points=points,
        rows=np.zeros(0, int),
        coordinates=np.zeros((0, 1), np.float32),
        n_known=0,
        level_noise=np.zeros((0, 0)),
        linked=np.zeros(space.n_nodes, bool),
        dispersion=1.0,
    )


def _with_points(inputs: ClusterInputs, points: Tall, rows: np.ndarray, n_known: int) -> ClusterInputs:
    coordinates = inputs.space.take(points, rows)
    return inputs._replace(
        points=points, shared_points=points, rows=rows, coordinates=coordinates, n_known=n_known
    )


def _no_points(space: Workspace) -> Tall:
    return space.map(lambda degree: degree * 0, space.degree)


def _with_any(space: Workspace, known: Tall) -> np.ndarray:
    """The nodes for which anything is known."""
    return np.flatnonzero(space.take_all(space.map(_any, known)))


def _any(known: Block) -> Block:
    return blocks.namespace(known).any(known, axis=1)
