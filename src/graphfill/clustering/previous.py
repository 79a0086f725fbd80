"""Carry the numbers of earlier clusters over to a new fit, and say what changed."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from graphfill.clustering.agreement import matching
from graphfill.errors import InputError

Changes = dict[str, Any]

PART_FROM = 0.2
"""A cluster that gets this share of an earlier one, or gives this share of a present one, is a part of it."""


def earlier_numbers(previous: Any, graph: Any, types: np.ndarray, counted: np.ndarray) -> np.ndarray:
    """Each node's earlier cluster, or -1. Ids are compared as text, and `types` has every node's code."""
    previous = pd.Series(previous).dropna()
    numbers = pd.to_numeric(previous, errors="coerce").to_numpy(float, na_value=np.nan)
    is_whole = (numbers % 1 == 0) & (np.abs(numbers) < 2**53)
    if not is_whole.all():
        raise InputError(
            f"The earlier clusters (--previous) must be whole numbers, not {previous[~is_whole].iloc[0]!r}."
        )
    index = previous.index[numbers >= 0]
    rows = np.flatnonzero(counted)
    keys = pd.Index(graph.ids[rows]).astype(str)
    earlier_keys = index.get_level_values(-1).astype(str)
    if index.nlevels > 1:
        keys = pd.Index(graph.type_names).astype(str)[types[rows]] + "\t" + keys
        earlier_keys = index.get_level_values(0).astype(str) + "\t" + earlier_keys
    if earlier_keys.has_duplicates or keys.has_duplicates:
        raise InputError(
            "An id occurs twice among the earlier clusters (--previous) or the nodes. If types share ids, "
            "give a table for each type, as `cluster` writes them, or in Python an index of type and id."
        )
    found = np.full(len(counted), -1)
    found[rows] = np.append(numbers[numbers >= 0], -1)[earlier_keys.get_indexer(keys)]
    if found.max() < 0:
        raise InputError("None of the ids of the earlier clusters (--previous) is a node of this graph.")
    return found


def numbers_used(previous: Any) -> np.ndarray:
    """The numbers of all earlier clusters, including those whose nodes are gone."""
    numbers = pd.to_numeric(pd.Series(previous).dropna()).to_numpy(np.int64)
    return np.unique(numbers[numbers >= 0])


def without_gaps(numbers: np.ndarray) -> np.ndarray:
    """The same clusters, numbered from 0. -1 stays."""
    return np.where(numbers < 0, -1, np.searchsorted(np.unique(numbers[numbers >= 0]), numbers))


def carry_numbers(
    earlier: np.ndarray, labels: np.ndarray, n_clusters: int, used: np.ndarray
) -> tuple[np.ndarray, Changes]:
    """A number for each cluster of `labels`, and the changes from the `earlier` numbers of the same nodes.

    A cluster takes the number of its partner in the best matching, if each is a part of the other. The rest
    get numbers above all that were `used` before.
    """
    names, before = np.unique(earlier[earlier >= 0], return_inverse=True)
    now = labels[earlier >= 0]
    shared = sparse.coo_array((np.ones(len(now)), (before, now)), (len(names), n_clusters))
    shared.sum_duplicates()
    of_earlier = shared.data / np.bincount(before)[shared.row]
    of_present = shared.data / np.bincount(now)[shared.col]

    is_match = matching(before, now)[shared.col] == shared.row
    is_match &= np.minimum(of_earlier, of_present) >= PART_FROM / 2
    numbers = np.full(n_clusters, -1)
    numbers[shared.col[is_match]] = names[shared.row[is_match]]
    is_new = numbers < 0
    numbers[is_new] = used.max() + 1 + np.arange(is_new.sum())

    pairs = pd.DataFrame({"earlier": names[shared.row], "present": numbers[shared.col]})
    splits = pairs[(of_earlier >= PART_FROM) & (of_present > 0.5)].groupby("earlier")["present"].agg(sorted)
    merges = pairs[of_earlier > 0.5].groupby("present")["earlier"].agg(sorted)
    changes = {
        "compared": len(now),
        "kept": float(np.mean(numbers[now] == names[before])),
        "new": numbers[is_new].tolist(),
        "vanished": np.setdiff1d(used, numbers).tolist(),
        "split": [{"cluster": old, "into": parts} for old, parts in splits.items() if len(parts) > 1],
        "merged": [{"cluster": own, "from": parts} for own, parts in merges.items() if len(parts) > 1],
    }
    return numbers, changes
