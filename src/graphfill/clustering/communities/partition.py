"""A partition with the graph of its communities, and arithmetic on labels."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from graphfill.clustering.communities.objective import VOLUME
from graphfill.compute import Tall, Workspace, groups


class Partition(NamedTuple):
    """`labels` of shape (n_nodes,), and the graph of the communities: their `links` and `totals`."""

    labels: np.ndarray
    links: sparse.csr_array
    totals: np.ndarray

    @property
    def n_groups(self) -> int:
        return len(self.totals)

    @property
    def volumes(self) -> np.ndarray:
        return self.totals[:, VOLUME]

    @property
    def inside(self) -> np.ndarray:
        """Each community's weight inside it, with both ends of an edge counted."""
        return np.maximum(self.volumes - self.links.sum(axis=1), 0)

    @property
    def modularity(self) -> float:
        total = self.volumes.sum()
        return float(self.inside.sum() / total - self.volumes @ self.volumes / total**2)

    def joined(self, parents: np.ndarray) -> "Partition":
        """The partition into `parents`, of shape (n_groups,), which are numbered from 0 with no gaps."""
        count = int(parents.max()) + 1
        return Partition(
            labels=parents[self.labels],
            links=groups.contracted(self.links, parents, parents, count),
            totals=groups.sums(parents, self.totals, count),
        )

    def as_nodes(self) -> "Partition":
        """The graph of the communities as a graph of its own, with each node alone."""
        return self._replace(labels=alone(self.n_groups))

    def within(self, parents: np.ndarray) -> "Partition":
        """The same without the links between communities of different `parents`."""
        links = self.links.copy()
        links.data[np.repeat(parents, np.diff(links.indptr)) != parents[links.indices]] = 0
        links.eliminate_zeros()
        return self._replace(links=links)


def contract(space: Workspace, mass: Tall, labels: np.ndarray) -> Partition:
    """`labels` with their graph of communities. `mass` has each node's own totals."""
    labels = compact(labels)
    count = int(labels.max()) + 1
    held = space.put_all(labels)
    return Partition(labels, links=space.contracted(held, count), totals=space.group_sums(held, mass, count))


def alone(count: int) -> np.ndarray:
    """Labels that put each of `count` items in a community of its own."""
    return np.arange(count, dtype=np.int32)


def compact(labels: np.ndarray) -> np.ndarray:
    """The same partition, numbered from 0 with no gaps."""
    return (np.cumsum(np.bincount(labels) > 0, dtype=np.int32) - 1)[labels]


def by_size(labels: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The same partition, in which cluster 0 has the largest sum of `sizes`."""
    order = np.argsort(-np.bincount(labels, sizes), kind="stable")
    return np.argsort(order).astype(np.int32)[labels]


def intersection(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Labels that are equal where both of these are."""
    pairs = first.astype(np.int64) * (int(second.max()) + 1) + second
    return pd.factorize(pairs)[0].astype(np.int32)


def parent_of(children: np.ndarray, parents: np.ndarray) -> np.ndarray:
    """For nested labels of the same items, each child's parent."""
    found = np.zeros(children.max() + 1, np.int32)
    found[children] = parents
    return found


def main_parent(children: np.ndarray, parents: np.ndarray) -> np.ndarray:
    """For any two labellings of the same items, the parent that holds most of each child."""
    shared = sparse.coo_array((np.ones(len(children)), (children, parents)))
    shared.sum_duplicates()
    largest_last = np.argsort(shared.data, kind="stable")
    return parent_of(shared.row[largest_last], shared.col[largest_last])
