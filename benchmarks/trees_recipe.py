"""The peer of the Imputer on tables: neighbour averages and structure as features, and LightGBM per column.

It is told which columns are categories. Every known value is predicted from features that were built
without it, in ten folds.
"""

from collections.abc import Collection, Iterator

import igraph
import lightgbm
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.svm import LinearSVC
from sklearn.utils.extmath import randomized_svd

# Not a seed of the masks, whose draws these would repeat.
SEED = 1_000_003
N_FOLDS = 10
STEPS = (1, 2, 4, 8)
N_EIGENVECTORS = 16
MOST_TREE_LEVELS = 8


def fill(
    edges: pd.DataFrame, nodes: pd.DataFrame, categories: Collection[str], unfilled: Collection[str] = ()
) -> pd.DataFrame:
    """`nodes` with its gaps filled. Columns of words among `unfilled` are read as text."""
    union, relations = _matrices(edges, pd.Index(nodes["id"]))
    texts = [name for name in categories if name in unfilled]
    names = nodes.columns.drop(["id", *texts])
    levels = {name: pd.Categorical(nodes[name]) for name in names if name in categories}
    logged = {x for x in names if x not in levels and nodes[x].min() >= 0 and nodes[x].skew() > 3}
    own = pd.DataFrame(
        {x: levels[x] if x in levels else np.log1p(nodes[x]) if x in logged else nodes[x] for x in names}
    )
    folds = np.random.default_rng(SEED).integers(N_FOLDS, size=len(nodes))
    averages = {name: _averages(own[name], union, relations, folds) for name in names}
    # Other columns lend their first averages only, and those of their commonest levels.
    lent = {name: np.hstack([x[:, :MOST_TREE_LEVELS] for x in found[:2]]) for name, found in averages.items()}
    structure, filled = _structure(union, relations), nodes.copy()
    for name in names.drop(list(unfilled), errors="ignore"):
        known = own[name].notna().to_numpy()
        if name in levels and len(levels[name].categories) > MOST_TREE_LEVELS:
            words = [TfidfVectorizer(min_df=2).fit_transform(nodes[text].fillna("")) for text in texts]
            shares = sparse.csr_array(np.nan_to_num(np.hstack(averages[name])))
            features = sparse.hstack([shares, *words], format="csr")
            codes = LinearSVC(C=0.3).fit(features[known], levels[name].codes[known]).predict(features[~known])
            filled.loc[~known, name] = levels[name].categories[codes]
            continue
        # Known rows lose their other cells as often as the rows with a gap have none.
        bare = np.random.default_rng(SEED + 2).choice(own[~known].isna().all(axis=1), len(known))
        cells = own.drop(columns=name).mask(pd.Series(bare & known), axis=0)
        blocks = [*averages[name], *(block for other, block in lent.items() if other != name), structure]
        features = pd.concat([pd.DataFrame(np.hstack(blocks)).add_prefix("f"), cells], axis=1)
        if name in levels:
            scores = _boosted(features, levels[name].codes, known, len(levels[name].categories))
            filled.loc[~known, name] = levels[name].categories[scores.argmax(axis=1)]
        else:
            estimates = _boosted(features, own[name].to_numpy(), known, 0)
            filled.loc[~known, name] = np.expm1(np.maximum(estimates, 0)) if name in logged else estimates
    return filled


def _matrices(edges: pd.DataFrame, ids: pd.Index) -> tuple[sparse.csr_array, list[sparse.csr_array]]:
    """The undirected union, and each relation in each direction."""
    relations, edges = [], edges[edges["source"] != edges["target"]]
    for _, part in edges.groupby("relation") if "relation" in edges else [("", edges)]:
        ends = ids.get_indexer(part["source"]), ids.get_indexer(part["target"])
        matrix = sparse.csr_array((np.ones(len(part), np.float32), ends), shape=(len(ids),) * 2).sign()
        relations += [matrix, matrix.T.tocsr()]
    return sum(relations[1:], relations[0]).sign(), relations


def _averages(
    column: pd.Series, union: sparse.csr_array, relations: list[sparse.csr_array], folds: np.ndarray
) -> list[np.ndarray]:
    """The known values' mean, or the levels' shares, at each of `STEPS` and along each relation."""
    known = column.notna().to_numpy()
    if isinstance(column.dtype, pd.CategoricalDtype):
        values = pd.get_dummies(column).reindex(columns=column.value_counts().index).to_numpy(np.float32)
    else:
        values = column.fillna(0).to_numpy(np.float32)[:, None]
    source = np.column_stack([values, known]).astype(np.float32)
    walk = sparse.diags_array(1 / np.maximum(union.sum(axis=1), 1)) @ union
    direct = [matrix @ source for matrix in relations]
    walked = [np.empty_like(source) for _ in STEPS]
    for fold in range(N_FOLDS):
        inside = folds == fold
        for sums, reached in zip(walked, _walks(walk, source * ~inside[:, None]), strict=True):
            sums[inside] = reached[inside]
    with np.errstate(invalid="ignore"):
        return [sums[:, :-1] / sums[:, -1:] for sums in (*walked, *direct)]


def _walks(walk: sparse.csr_array, source: np.ndarray) -> Iterator[np.ndarray]:
    """The sum over walks of up to each of `STEPS` steps."""
    total = np.zeros_like(source)
    for step in range(1, STEPS[-1] + 1):
        source = walk @ source
        total = total + source
        if step in STEPS:
            yield total


def _structure(union: sparse.csr_array, relations: list[sparse.csr_array]) -> np.ndarray:
    degrees = union.sum(axis=1)
    graph = igraph.Graph(len(degrees), np.column_stack(sparse.triu(union).coords))
    scaling = sparse.diags_array(np.maximum(degrees, 1) ** -0.5)
    shifted = scaling @ union @ scaling + sparse.eye_array(len(degrees), dtype=np.float32)
    return np.column_stack(
        [
            degrees,
            *(matrix.sum(axis=1) for matrix in relations),
            union @ degrees / np.maximum(degrees, 1),
            graph.coreness(),
            graph.transitivity_local_undirected(),
            graph.pagerank(),
            scaling @ randomized_svd(shifted, N_EIGENVECTORS, n_iter=15, random_state=0)[0],
        ]
    )


def _boosted(features: pd.DataFrame, target: np.ndarray, known: np.ndarray, n_levels: int) -> np.ndarray:
    """Predictions for the unknown rows: numbers, or a score per level. Some known rows stop the fit."""
    stopping = np.random.default_rng(SEED + 1).random(len(known)) < 0.15
    settings = {
        "learning_rate": 0.05,
        "num_leaves": int(np.clip(known.sum() // 300, 8, 63)),
        "feature_fraction": 0.5,
        "max_bin": 127,
        "verbose": -1,
        "seed": 0,
    }
    if n_levels:
        settings |= {"objective": "multiclass", "num_class": n_levels, "min_sum_hessian_in_leaf": 1}
    training = lightgbm.Dataset(features[known & ~stopping], target[known & ~stopping])
    held_out = training.create_valid(features[known & stopping], target[known & stopping])
    stop = lightgbm.early_stopping(30, verbose=False)
    return lightgbm.train(settings, training, 600, [held_out], callbacks=[stop]).predict(features[~known])
