"""The scores of the papers' protocol."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score
from sklearn.metrics.cluster import contingency_matrix


def clustering_scores(truth: ArrayLike, labels: ArrayLike) -> dict[str, float]:
    """ACC and macro F1 after Hungarian matching, NMI (arithmetic mean) and ARI, each at most 1.

    A class that no cluster is matched to has an F1 of zero.

    >>> clustering_scores([0, 0, 1, 1], [1, 1, 0, 0])
    {'ACC': 1.0, 'NMI': 1.0, 'ARI': 1.0, 'F1': 1.0}
    """
    counts = contingency_matrix(truth, labels)
    classes, clusters = linear_sum_assignment(counts, maximize=True)
    hits = counts[classes, clusters]
    f1 = 2 * hits / (counts.sum(axis=1)[classes] + counts.sum(axis=0)[clusters])
    return {
        "ACC": float(hits.sum() / counts.sum()),
        "NMI": float(normalized_mutual_info_score(truth, labels)),
        "ARI": float(adjusted_rand_score(truth, labels)),
        "F1": float(f1.sum() / len(counts)),
    }


def matched_labels(truth: ArrayLike, labels: ArrayLike) -> np.ndarray:
    """Each node's cluster, renamed to the integer class that ACC matches it with, or -1 if there is none."""
    names, positions = np.unique(labels, return_inverse=True)
    classes, clusters = linear_sum_assignment(contingency_matrix(truth, labels), maximize=True)
    renamed = np.full(len(names), -1)
    renamed[clusters] = np.unique(truth)[classes]
    return renamed[positions]


def ranking_scores(
    truth: np.ndarray | sparse.sparray, scores: np.ndarray, cutoffs: Sequence[int] = (10, 20, 50)
) -> dict[str, float]:
    """Recall@K and NDCG@K of `scores` against binary `truth`, both with a row per node.

    Ties go to the earlier column. See `top_k_scores` for the definitions.
    """
    depth = max(cutoffs)
    # In chunks, since a whole row's order takes twice the memory of its scores.
    chunks = np.array_split(scores, 1 + scores.size // 4_000_000)
    ranked = np.vstack([np.argsort(-chunk, axis=1, kind="stable")[:, :depth].copy() for chunk in chunks])
    return top_k_scores(truth, ranked, cutoffs)


def top_k_scores(
    truth: np.ndarray | sparse.sparray, ranked: np.ndarray, cutoffs: Sequence[int] = (10, 20, 50)
) -> dict[str, float]:
    """Recall@K and NDCG@K of each node's column numbers, best first, against binary `truth`.

    Both divide by what all of a node's true attributes would earn, not only the first K of them.
    Nodes with no true attribute are skipped.
    """
    present = sparse.csr_array(sparse.csr_array(truth) != 0)
    rows = np.flatnonzero(np.diff(present.indptr))
    counts = np.diff(present.indptr)[rows]
    ranked = ranked[rows]
    hits = present[np.repeat(rows, ranked.shape[1]), ranked.ravel()].reshape(ranked.shape)
    discounts = 1 / np.log2(np.arange(present.shape[1]) + 2)
    gains = hits * discounts[: ranked.shape[1]]
    ideal = np.cumsum(discounts)[counts - 1]
    recall = {f"Recall@{k}": float(np.mean(hits[:, :k].sum(axis=1) / counts)) for k in cutoffs}
    ndcg = {f"NDCG@{k}": float(np.mean(gains[:, :k].sum(axis=1) / ideal)) for k in cutoffs}
    return recall | ndcg


def calibration_error(confidence: np.ndarray, correct: np.ndarray, bins: int = 10) -> float:
    """The mean gap between confidence and accuracy, over equally wide bins of confidence."""
    bin_of = np.minimum((confidence * bins).astype(int), bins - 1)
    return float(np.abs(np.bincount(bin_of, weights=confidence - correct)).sum() / len(confidence))
