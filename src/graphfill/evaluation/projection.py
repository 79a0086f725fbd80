"""Two-dimensional maps of an embedding."""

import numpy as np
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE
from threadpoolctl import threadpool_limits

COMPONENTS = 50
PERPLEXITY = 20
EXAGGERATION = 2
FEWEST_FOR_TSNE = 10


def project(embedding: np.ndarray, *, limit: int = 5000, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """The numbers of at most `limit` sampled rows, in order, and their t-SNE coordinates.

    A handful of rows, too few for t-SNE, get their first two principal components.
    """
    rng = np.random.default_rng(seed)
    rows = np.sort(rng.choice(len(embedding), min(limit, len(embedding)), replace=False))
    points = np.asarray(embedding[rows], dtype=float)
    if not np.ptp(points, axis=0).any():
        return rows, np.zeros((len(rows), 2))
    points = PCA(min(COMPONENTS, *points.shape), random_state=seed).fit_transform(points)
    points = np.pad(points / points[:, 0].std(), ((0, 0), (0, max(0, 2 - points.shape[1]))))
    if len(rows) < FEWEST_FOR_TSNE:
        return rows, points[:, :2]

    # Identical rows, such as those of isolated nodes, would otherwise never move apart.
    start = 1e-4 * (points[:, :2] + 0.01 * rng.standard_normal((len(rows), 2)))
    # Only the first phase runs, with a mild exaggeration and a coarse tree: a quarter of the usual steps.
    tsne = TSNE(
        perplexity=min(PERPLEXITY, (len(rows) - 1) / 3),
        early_exaggeration=EXAGGERATION,
        learning_rate=len(rows) / (2 * EXAGGERATION),
        max_iter=250,
        init=start,
        angle=1.0,
    )
    # Threads add up their shares in any order, so a seed would not fix the picture.
    with threadpool_limits(1):
        return rows, tsne.fit_transform(points)
