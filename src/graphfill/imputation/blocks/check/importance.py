"""What helped: which sources of evidence a target's estimates follow."""

import numpy as np
from sklearn.tree import DecisionTreeRegressor

from graphfill.imputation.blocks.features import Labelled

MOST_ROWS, N_LEAVES = 600, 16
MOST_FEATURES = 32


def importances(features: Labelled, estimates: np.ndarray) -> dict[str, float]:
    """Each source's part in a small tree that imitates the `estimates`, of shape (n_rows, n_columns).

    A feature without a source is left out.
    """
    named = np.flatnonzero(features.sources)
    values, estimates = features.values[:MOST_ROWS, named], estimates[:MOST_ROWS]
    centred = np.nan_to_num(values) - np.nan_to_num(values).mean(axis=0)
    scores = [
        np.abs(x.T @ (estimates - estimates.mean(axis=0))).sum(axis=1) / (np.linalg.norm(x, axis=0) + 1e-9)
        for x in (centred, np.abs(centred) - np.abs(centred).mean(axis=0))
    ]
    best = np.sort(np.argsort(-np.maximum(*scores), kind="stable")[:MOST_FEATURES])
    tree = DecisionTreeRegressor(max_leaf_nodes=N_LEAVES, min_samples_leaf=3, random_state=0)
    found: dict[str, float] = {}
    for feature, share in zip(
        named[best], tree.fit(values[:, best], estimates).feature_importances_, strict=True
    ):
        source = str(features.sources[feature])
        found[source] = found.get(source, 0.0) + float(share)
    return found
