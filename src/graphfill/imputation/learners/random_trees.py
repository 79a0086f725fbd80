"""A small forest of extremely randomised trees, as a way to find each row's neighbours.

scikit-learn's forests keep a number per node and level, take no categories, and spend longer on starting
a tree than these take to grow one.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from graphfill.errors import InputError

N_TREES = 18
MOST_TREE_ROWS = 6000


class RandomTrees(NamedTuple):
    """The nodes of all trees in a row. `roots` and `first_leaves` say where each tree's begin."""

    links: np.ndarray
    thresholds: np.ndarray
    roots: np.ndarray
    first_leaves: np.ndarray

    def leaves(self, features: np.ndarray) -> np.ndarray:
        """Each row's leaf in each tree, of shape (n_trees, n_rows)."""
        from graphfill.imputation.learners.tree_kernels import FEATURE, follow

        if self.links[:, FEATURE].max() >= features.shape[1]:
            raise InputError("The model is damaged: a tree asks for a feature that it lacks. Fit a new one.")
        rows = np.ascontiguousarray(features, np.float32)
        return follow(self.links, self.thresholds, self.roots, rows) + self.first_leaves[:, None]

    def check_against(self, n_leaves: int) -> None:
        """Raise ValueError unless every path ends, in a leaf that a table of `n_leaves` rows has."""
        from graphfill.imputation.learners.tree_kernels import CHILD, FEATURE

        n_nodes = len(self.thresholds)
        sizes = np.diff(self.roots, append=n_nodes)
        are_integers = all(array.dtype.kind == "i" for array in (self.links, self.roots, self.first_leaves))
        if not are_integers or self.links.shape != (n_nodes, 3) or self.roots[0] != 0 or sizes.min() < 1:
            raise ValueError("The trees' arrays do not fit together.")

        tree = np.repeat(np.arange(len(sizes)), sizes)
        place = np.arange(n_nodes) - self.roots[tree]
        child = self.links[:, CHILD].astype(np.int64)
        leaf = self.first_leaves[tree] + child
        leads_down = (child > place) & (child + 1 < sizes[tree])
        is_in_table = (leaf >= 0) & (leaf < n_leaves)
        if not np.where(self.links[:, FEATURE] < 0, is_in_table, leads_down).all():
            raise ValueError("A link leads out of its tree.")


class GrownTrees(NamedTuple):
    """Trees, with the training rows' `leaves` and `in_bag` masks, both of shape (n_trees, n_rows)."""

    trees: RandomTrees
    leaves: np.ndarray
    in_bag: np.ndarray
    gains: np.ndarray

    def leaf_means(self, values: Any) -> Any:
        """For each leaf, the mean of dense or sparse `values` (n_rows, any) over the rows that grew it."""
        leaves = self.leaves[self.in_bag]
        shares = (1 / np.bincount(leaves)[leaves]).astype(np.float32)
        entries = (shares, (leaves, np.nonzero(self.in_bag)[1]))
        return sparse.coo_array(entries, (leaves.max() + 1, values.shape[0])) @ values

    def leaf_medians(self, values: np.ndarray) -> np.ndarray:
        """For each leaf, a middle one of `values` (n_rows,). Leaves take the lower and the upper in turn."""
        leaves = self.leaves[self.in_bag]
        own = values[np.nonzero(self.in_bag)[1]]
        counts = np.bincount(leaves)
        middles = (counts - np.arange(len(counts)) % 2) // 2
        return own[np.lexsort((own, leaves))][np.cumsum(counts) - counts + middles]


def grow_trees(
    features: np.ndarray,
    is_category: np.ndarray,
    outputs: Any,
    folds: np.ndarray,
    *,
    smallest_leaf: int,
    seed: int,
) -> GrownTrees:
    """Each tree learns from two thirds of the folds, so that every row is out of a third of the bags.

    `features` has the shape (n_rows, n_features). Of over three `outputs`, which may be sparse, each tree
    learns a random projection (Joly, Geurts and Wehenkel, 2014).
    """
    from graphfill.imputation.learners.tree_kernels import N_OUTPUTS, grow

    rng = np.random.default_rng(seed)
    n_features = features.shape[1]
    in_bag = _bags(folds, rng)
    columns = np.ascontiguousarray(features.T, np.float32)
    menu = np.column_stack([np.arange(n_features), np.pad(is_category, (0, n_features - len(is_category)))])
    menu = np.ascontiguousarray(menu, np.int32)
    n_tries = int(np.clip(n_features // 3, 8, 24))
    width = outputs.shape[1]

    grown = []
    for bag in in_bag:
        projection = np.eye(width, N_OUTPUTS) if width <= N_OUTPUTS else rng.normal(size=(width, N_OUTPUTS))
        rows = np.flatnonzero(bag).astype(np.int32)
        own_outputs = np.ascontiguousarray(outputs[rows] @ projection, np.float32)
        settings = np.array([n_tries, smallest_leaf, rng.integers(2**31)], np.int64)
        grown.append(grow(columns, menu, rows, own_outputs, settings))

    links, thresholds, gains = zip(*grown, strict=True)
    n_nodes = np.array([len(own) for own in links], np.int64)
    n_leaves = (n_nodes + 1) // 2
    trees = RandomTrees(
        links=np.concatenate(links),
        thresholds=np.concatenate(thresholds),
        roots=np.cumsum(n_nodes) - n_nodes,
        first_leaves=(np.cumsum(n_leaves) - n_leaves).astype(np.int32),
    )
    return GrownTrees(trees=trees, leaves=trees.leaves(features), in_bag=in_bag, gains=np.sum(gains, axis=0))


def _bags(folds: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Of shape (n_trees, n_rows). Every three trees leave each fold out once."""
    present, places = np.unique(folds, return_inverse=True)
    thirds = np.array([rng.permutation(len(present)) % 3 for _ in range(N_TREES // 3 + 1)])
    trees = np.arange(N_TREES)
    is_fold_in = thirds[trees // 3] != trees[:, None] % 3
    in_bag = is_fold_in[:, places]
    if 2 * len(folds) > 3 * MOST_TREE_ROWS:
        in_bag &= rng.random(in_bag.shape) < 1.5 * MOST_TREE_ROWS / len(folds)
    return in_bag


def mean_over_trees(leaves: np.ndarray, table: Any, usable: np.ndarray | None = None) -> Any:
    """For each row, the mean over the `usable` trees of its leaves' rows in a dense or sparse `table`."""
    n_trees, n_rows = leaves.shape
    if usable is None:
        usable = np.ones(leaves.shape, bool)
    shares = (usable / np.maximum(usable.sum(axis=0), 1)).astype(np.float32)
    entries = (shares.T.ravel(), leaves.T.ravel(), np.arange(n_rows + 1) * n_trees)
    return sparse.csr_array(entries, (n_rows, table.shape[0])) @ table


def median_over_trees(leaves: np.ndarray, table: np.ndarray, usable: np.ndarray | None = None) -> np.ndarray:
    """For each row, the median over the `usable` trees of its leaves' entries in `table` (n_leaves,)."""
    if usable is None:
        usable = np.ones(leaves.shape, bool)
    ordered = np.sort(np.where(usable, table[leaves], np.inf), axis=0)
    counts = usable.sum(axis=0)
    rows = np.arange(leaves.shape[1])
    return (ordered[counts // 2, rows] + ordered[(counts - 1) // 2, rows]) / 2
