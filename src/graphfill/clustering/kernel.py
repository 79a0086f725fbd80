"""The compiled form of `shortlist`. Importing this module imports Numba, so only large graphs do."""

import numpy as np

from graphfill.compute.jit import compiled


@compiled
def fill_shortlist(
    indptr: np.ndarray,
    indices: np.ndarray,
    weights: np.ndarray,
    around: np.ndarray,
    rows: np.ndarray,
    volume: np.ndarray,
    penalty: np.ndarray,
    margin: float,
    options: np.ndarray,
    gains: np.ndarray,
) -> None:
    """Add up each row's weights by community in a hash table, and keep the best by insertion."""
    longest = 0
    for row in rows:
        longest = max(longest, indptr[row + 1] - indptr[row])
    size = 256
    while size < 4 * longest:
        size *= 2
    keys, sums = np.full(size, -1, np.int32), np.zeros(size, np.float32)
    labels, used, last = np.empty(longest, np.int32), np.empty(longest, np.uint32), options.shape[1] - 1
    for number, row in enumerate(rows):
        first, count, n_used = indptr[row], indptr[row + 1] - indptr[row], 0
        own, inside, whole = options[number, 0], np.float32(0), np.float32(0)
        # A loop of its own lets these reads wait for memory together.
        for edge in range(count):
            label, weight = (
                around[np.uint32(indices[np.uintp(first + edge)])],
                weights[np.uintp(first + edge)],
            )
            labels[edge] = label
            inside += weight * np.float32(label == own)
            whole += weight
        gains[number, 0] += inside
        if gains[number, 0] > whole - inside + margin:
            continue
        for edge in range(count):
            label = labels[edge]
            slot = np.uint32((label * 0x9E3779B1 >> 15) & (size - 1))
            while (keys[slot] != label) & (keys[slot] >= 0):
                slot = np.uint32((slot + 1) & (size - 1))
            used[np.uintp(n_used)] = slot
            n_used += keys[slot] < 0
            keys[slot] = label
            sums[slot] += weights[np.uintp(first + edge)]
        for slot in used[:n_used]:
            label = keys[slot]
            gain = sums[slot] - volume[number] * penalty[np.uint32(label)]
            keys[slot], sums[slot] = -1, 0
            if (gain > gains[number, last]) & (label != own):
                place = last
                while place > 1 and gain > gains[number, place - 1]:
                    gains[number, place] = gains[number, place - 1]
                    options[number, place] = options[number, place - 1]
                    place -= 1
                gains[number, place], options[number, place] = gain, label
