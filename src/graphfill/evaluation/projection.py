"""Two-dimensional maps of an embedding."""

import numpy as np
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE
from threadpoolctl import threadpool_limits

TSNE_COMPONENTS = 50
TSNE_PERPLEXITY = 20
TSNE_EXAGGERATION = 2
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
    points = PCA(min(TSNE_COMPONENTS, *points.shape), random_state=seed).fit_transform(points)
    points = points / points[:, 0].std()
    if points.shape[1] == 1:
        points = np.column_stack([points, np.zeros(len(rows))])
    if len(rows) < FEWEST_FOR_TSNE:
        return rows, points[:, :2]

    # Identical rows, such as those of isolated nodes, would otherwise never move apart.
    start = 1e-4 * (points[:, :2] + 0.01 * rng.standard_normal((len(rows), 2)))
    # Only the first phase runs, with a mild exaggeration and a coarse tree: a quarter of the usual steps.
    tsne = TSNE(
        perplexity=min(TSNE_PERPLEXITY, (len(rows) - 1) / 3),
        early_exaggeration=TSNE_EXAGGERATION,
        learning_rate=len(rows) / (2 * TSNE_EXAGGERATION),
        max_iter=250,
        init=start,
        angle=1.0,
    )
    # Threads add up their shares in any order, so a seed would not fix the picture.
    with threadpool_limits(1):
        return rows, tsne.fit_transform(points)
