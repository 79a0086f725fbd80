"""What a segment does: the things that its members link to more than other nodes do."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import rel_entr

from graphfill.clustering.describe.contrasts import best_of_each, least_evidence, membership
from graphfill.clustering.describe.members import node_names
from graphfill.clustering.describe.strata import Strata
from graphfill.clustering.profiles.links import LinkProfiles, find_profiles
from graphfill.clustering.weights import weighted
from graphfill.compute import Workspace

MOST_ITEMS = 5
LEAST_USERS = 0.25
"""An item names a segment only if this share of the members link to it."""


def cluster_activity(
    space: Workspace, graph: Any, strata: Strata, node_type: int
) -> list[list[dict[str, Any]]]:
    """Each cluster's telling items, from the facet that tells the clusters apart best, or else its own best.

    An item tells by its term in the Kullback-Leibler divergence of the members' shares from the others'.
    """
    n_clusters = len(strata.sizes)
    listed: list[list[dict[str, Any]]] = [[] for _ in range(n_clusters)]
    profiles = find_profiles(weighted(space, []), graph, node_type)
    if profiles is None or n_clusters < 2:
        return listed
    roots = space.take(profiles.roots, strata.rows)
    linked = np.diff(roots.indptr) > 0
    roots = roots[linked]
    labels = strata.labels[linked]
    members = membership(labels, n_clusters)
    n_members = np.bincount(labels, minlength=n_clusters)

    users = (members @ (roots > 0)).tocoo()
    is_common = users.data >= np.maximum(LEAST_USERS * n_members[users.row], 2)
    cluster = users.row[is_common]
    item = users.col[is_common]
    if not len(cluster):
        return listed
    size = n_members[cluster]
    n_others = np.maximum(len(labels) - size, 1)

    def means(values: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
        own = (members @ values)[cluster, item]
        return own / size, np.maximum(values.sum(axis=0)[item] - own, 0) / n_others

    inside, outside = means(roots * roots)
    root_inside, root_outside = means(roots)
    variance = (roots * roots).mean(axis=0)[item] - roots.mean(axis=0)[item] ** 2
    evidence = (root_inside - root_outside) ** 2 / (2 * (variance + 1e-9) * (1 / size + 1 / n_others))
    is_real = (root_inside > root_outside) & (inside > outside) & (evidence > least_evidence(roots.shape[1]))
    facets = profiles.plan.facets[item]
    # A facet of which a node has one item, as of its own key, is a column and no activity.
    is_real &= np.bincount(profiles.plan.facets[roots.indices])[facets] > len(labels)
    telling = np.where(is_real, rel_entr(inside, (inside + outside) / 2), 0)

    best = best_of_each(cluster * len(profiles.plan.facet_names) + facets, telling, MOST_ITEMS)
    best = best[is_real[best]]
    totals = np.zeros((n_clusters, len(profiles.plan.facet_names)))
    np.add.at(totals, (cluster[best], facets[best]), telling[best])
    common = (n_members @ totals).argmax()
    chosen = np.where(totals[:, common] > 0, common, totals.argmax(axis=1))
    for facet in np.unique(chosen):
        places = best[(facets[best] == facet) & (chosen[cluster[best]] == facet)]
        for place, name in zip(places, _item_names(graph, profiles, item[places]), strict=True):
            shares = {"inside": float(inside[place]), "outside": float(outside[place])}
            listed[cluster[place]].append({"column": profiles.plan.facet_names[facet], "item": name} | shares)
    return listed


def _item_names(graph: Any, profiles: LinkProfiles, items: np.ndarray) -> list[str]:
    """For items of one facet: a column's levels, or the names or else the ids of things."""
    columns = profiles.plan.columns
    if not len(items):
        return []
    if items[0] < len(columns):
        field = next(x for x in graph.encoding.fields if x.start + x.width > columns[items[0]])
        return [field.levels[column - field.start] for column in columns[items]]
    rows = profiles.thing_rows[items - len(columns)]
    return [name or str(node) for name, node in zip(node_names(graph, rows), graph.ids[rows], strict=True)]
