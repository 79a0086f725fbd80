"""Compiled loops that grow and follow extremely randomised trees (Geurts, Ernst and Wehenkel, 2006).

A node is a row of `links`, ``(feature, child, flags)``, and an entry of `thresholds`. Its children are
`child` and ``child + 1``. A leaf has the feature -1, and its number in place of the child.
"""

import numpy as np

from graphfill.compute.jit import compiled

FEATURE = 0
CHILD = 1
SPLIT_FLAGS = 2
BY_EQUALITY = 1
UNKNOWN_GOES_LEFT = 2
N_OUTPUTS = 3
"""A split is judged on this many outputs. Callers pad them with zeros, or project more down to these."""
DEEPEST = 40
FOLLOWED_ROWS = 1024
"""The rows whose features stay in the cache while all trees read them."""


@compiled
def _goes_left(value: float, threshold: float, flags: int) -> bool:
    """Written without branches, since the processor could not foresee them."""
    by_equality = (flags & BY_EQUALITY) > 0
    is_unknown_to_left = (value != value) & ((flags & UNKNOWN_GOES_LEFT) > 0)
    return is_unknown_to_left | (value == threshold) | ((value < threshold) & (not by_equality))


@compiled
def _tally(
    column: np.ndarray,
    rows: np.ndarray,
    outputs: np.ndarray,
    bounds: tuple[np.float32, np.float32],
    sums: np.ndarray,
) -> None:
    """Count and add the outputs: in `sums[0]` where ``low <= value <= high``, in `sums[1]` if unknown."""
    low, high = bounds
    inside = inside_0 = inside_1 = inside_2 = np.float32(0)
    unknown = unknown_0 = unknown_1 = unknown_2 = np.float32(0)
    for place in range(len(rows)):
        value = column[rows[place]]
        # Multiplying by 0 or 1 spares the processor a branch that it cannot foresee.
        is_inside = np.float32((low <= value) & (value <= high))
        is_unknown = np.float32(value != value)
        inside += is_inside
        inside_0 += is_inside * outputs[place, 0]
        inside_1 += is_inside * outputs[place, 1]
        inside_2 += is_inside * outputs[place, 2]
        unknown += is_unknown
        unknown_0 += is_unknown * outputs[place, 0]
        unknown_1 += is_unknown * outputs[place, 1]
        unknown_2 += is_unknown * outputs[place, 2]
    sums[0, 0] = inside
    sums[0, 1] = inside_0
    sums[0, 2] = inside_1
    sums[0, 3] = inside_2
    sums[1, 0] = unknown
    sums[1, 1] = unknown_0
    sums[1, 2] = unknown_1
    sums[1, 3] = unknown_2


@compiled
def _gain(sums: np.ndarray, with_unknown: int, n_rows: int, smallest_leaf: int) -> float:
    """By how much a split lowers the sum of squares of outputs whose mean is zero."""
    n_left = sums[0, 0] + with_unknown * sums[1, 0]
    n_right = n_rows - n_left
    if n_left < smallest_leaf or n_right < smallest_leaf:
        return 0.0
    squares = 0.0
    for output in range(1, N_OUTPUTS + 1):
        squares += (sums[0, output] + with_unknown * sums[1, output]) ** 2
    return squares * n_rows / (n_left * n_right)


@compiled
def _centre(outputs: np.ndarray) -> float:
    """Subtract each output's mean in place, and give the mean square that is left."""
    squares = 0.0
    for output in range(N_OUTPUTS):
        total = 0.0
        for place in range(len(outputs)):
            total += outputs[place, output]
        mean = total / len(outputs)
        for place in range(len(outputs)):
            outputs[place, output] -= mean
            squares += outputs[place, output] ** 2
    return squares / len(outputs)


@compiled
def _partition(
    column: np.ndarray, rows: np.ndarray, outputs: np.ndarray, threshold: float, flags: int
) -> int:
    """Move the rows that go left to the front, with their outputs, and count them."""
    n_left = 0
    for place in range(len(rows)):
        if _goes_left(column[rows[place]], threshold, flags):
            rows[place], rows[n_left] = rows[n_left], rows[place]
            for output in range(N_OUTPUTS):
                moved = outputs[place, output]
                outputs[place, output] = outputs[n_left, output]
                outputs[n_left, output] = moved
            n_left += 1
    return n_left


@compiled
def _draw_value(column: np.ndarray, rows: np.ndarray) -> float:
    """The value of a random row, or of one of the next few if that has none."""
    place = int(np.random.random() * len(rows))  # noqa: NPY002
    for step in range(4):
        value = column[rows[(place + step) % len(rows)]]
        if value == value:
            break
    return value


@compiled
def _best_split(
    columns: np.ndarray, menu: np.ndarray, rows: np.ndarray, outputs: np.ndarray, settings: np.ndarray
) -> tuple[float, int, float, int]:
    """The gain, feature, threshold and flags of the best of a few random splits."""
    n_tries = settings[0]
    smallest_leaf = settings[1]
    sums = np.empty((2, N_OUTPUTS + 1), np.float32)
    best = (0.0, -1, 0.0, 0)
    for attempt in range(3 * n_tries):
        if attempt >= n_tries and best[0] > 0:
            break
        entry = int(np.random.random() * len(menu))  # noqa: NPY002
        feature = int(menu[entry, 0])
        first = _draw_value(columns[feature], rows)
        second = _draw_value(columns[feature], rows)
        if menu[entry, 1] or first == second:
            threshold = float(first)
            low = threshold
            flags = BY_EQUALITY
        else:
            threshold = float(np.float32(first + np.random.random() * (second - first)))  # noqa: NPY002
            low = -np.inf
            flags = 0
        _tally(columns[feature], rows, outputs, (np.float32(low), np.float32(threshold)), sums)
        to_right = _gain(sums, 0, len(rows), smallest_leaf)
        to_left = _gain(sums, 1, len(rows), smallest_leaf)
        # Where no row lacks the value, a later one that does will join the larger side.
        if to_left > to_right or (sums[1, 0] == 0 and 2 * sums[0, 0] > len(rows)):
            flags |= UNKNOWN_GOES_LEFT
        if max(to_left, to_right) > best[0]:
            best = (max(to_left, to_right), feature, threshold, flags)
    return best


@compiled
def grow(
    columns: np.ndarray, menu: np.ndarray, rows: np.ndarray, outputs: np.ndarray, settings: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One tree's links and thresholds, and each feature's gain. `rows` and `outputs` are used up.

    Parameters
    ----------
    columns : float32 array of shape (n_features, n_rows), with NaN where unknown
    menu : int32 array of shape (any, 2)
        A feature, and whether it is a category. Each try draws one entry.
    rows, outputs : int32 of shape (n_sampled,), and float32 of shape (n_sampled, N_OUTPUTS)
    settings : int64 array of the tries at each node, the smallest leaf, and the seed
    """
    np.random.seed(settings[2])  # noqa: NPY002
    links = np.zeros((2 * len(rows), 3), np.int32)
    thresholds = np.zeros(len(links), np.float32)
    gains = np.zeros(len(columns))
    starts = np.zeros(len(links), np.int64)
    stops = np.zeros(len(links), np.int64)
    depths = np.zeros(len(links), np.int64)
    stops[0] = len(rows)
    n_nodes = 1
    n_leaves = 0
    node = 0
    while node < n_nodes:
        own_rows = rows[starts[node] : stops[node]]
        own_outputs = outputs[starts[node] : stops[node]]
        gain, feature, threshold, flags = (0.0, -1, 0.0, 0)
        if len(own_rows) >= 2 * settings[1] and depths[node] < DEEPEST and _centre(own_outputs) > 1e-10:
            gain, feature, threshold, flags = _best_split(columns, menu, own_rows, own_outputs, settings)
        links[node, FEATURE] = feature
        if feature < 0:
            links[node, CHILD] = n_leaves
            n_leaves += 1
        else:
            middle = starts[node] + _partition(columns[feature], own_rows, own_outputs, threshold, flags)
            links[node, CHILD] = n_nodes
            links[node, SPLIT_FLAGS] = flags
            thresholds[node] = threshold
            gains[feature] += gain
            starts[n_nodes] = starts[node]
            stops[n_nodes] = middle
            starts[n_nodes + 1] = middle
            stops[n_nodes + 1] = stops[node]
            depths[n_nodes] = depths[node] + 1
            depths[n_nodes + 1] = depths[node] + 1
            n_nodes += 2
        node += 1
    return links[:n_nodes], thresholds[:n_nodes], gains


@compiled
def follow(links: np.ndarray, thresholds: np.ndarray, roots: np.ndarray, features: np.ndarray) -> np.ndarray:
    """Each row's leaf in each tree, of shape (n_trees, n_rows), numbered within its tree."""
    leaves = np.empty((len(roots), len(features)), np.int32)
    for first in range(0, len(features), FOLLOWED_ROWS):
        rows = slice(first, first + FOLLOWED_ROWS)
        for tree, root in enumerate(roots):
            _follow_tree(links[root:], thresholds[root:], features[rows], leaves[tree, rows])
    return leaves


@compiled
def _follow_tree(links: np.ndarray, thresholds: np.ndarray, features: np.ndarray, leaves: np.ndarray) -> None:
    """Write each row's leaf. The rows descend a level at a time, so that their steps can overlap."""
    nodes = np.zeros(len(features), np.int32)
    descending = np.arange(len(features))
    n_descending = len(features) if links[0, FEATURE] >= 0 else 0
    while n_descending:
        n_kept = 0
        for place in range(n_descending):
            row = descending[place]
            node = nodes[row]
            left = _goes_left(features[row, links[node, FEATURE]], thresholds[node], links[node, SPLIT_FLAGS])
            nodes[row] = links[node, CHILD] + 1 - left
            descending[n_kept] = row
            n_kept += links[nodes[row], FEATURE] >= 0
        n_descending = n_kept
    for row in range(len(features)):
        leaves[row] = links[nodes[row], CHILD]
