"""The promised scores on public data."""

import numpy as np
import pytest

import graphfill as gf
from graphfill.masks import cell_mask, protocol_split
from graphfill.metrics import top_k_scores


@pytest.mark.parametrize(
    ("name", "targets"),
    [
        ("cora", (0.180, 0.378, 0.362)),
        ("citeseer", (0.102, 0.280, 0.301)),
        ("amazon_computers", (0.0462, 0.166, 0.249)),
        ("amazon_photo", (0.0455, 0.167, 0.249)),
    ],
)
def test_ranking(real_graph, name, targets):
    full = real_graph(name)[0]
    split = protocol_split(full.n_nodes)
    graph = full.hide(split.observed)
    ranked = gf.Imputer().fit(graph).top_k(graph, 50).columns[split.test]
    scores = top_k_scores(full.attributes[np.flatnonzero(split.test)], ranked)
    assert (np.array([scores[x] for x in ("Recall@10", "Recall@50", "NDCG@50")]) >= targets).all(), scores


@pytest.mark.parametrize(
    ("name", "by_cell", "least_r2", "least_accuracy"),
    [
        ("airports", False, 0.54, 0.76),
        ("airports", True, 0.60, 0.81),
        ("counties", False, 0.36, 0.84),
        ("counties", True, 0.49, 0.84),
    ],
)
def test_tables(files_folder, name, by_cell, least_r2, least_accuracy):
    full = gf.read(files_folder / name / "edges.csv", nodes=files_folder / name / "nodes.csv")
    shape = full.n_nodes, len(full.encoding.fields)
    graph = full.hide(cell_mask(shape, 72) if by_cell else protocol_split(full.n_nodes).observed)
    model, table = gf.Imputer(complete=True), full.table
    filled, figures, r2 = model.fit_transform(graph), model.trust(graph), []
    for field in full.encoding.fields:
        hidden = graph.gaps(field) & ~full.gaps(field)
        truth, fills = table[field.name].to_numpy()[hidden], filled[field.name].to_numpy()[hidden]
        if field.kind == "category":
            assert np.mean(truth == fills) >= least_accuracy
            continue
        truth = truth.astype(float)
        r2.append(1 - np.mean((truth - fills) ** 2) / truth.var())
        low, high = (figures[f"{field.name}_{end}"].to_numpy()[hidden] for end in ("low", "high"))
        # Whole numbers tie with the ends, so a quantile is bounded by the shares with and without those.
        assert np.mean((low <= truth) & (truth <= high)) >= 0.87
        assert np.mean((low < truth) & (truth < high)) <= 0.93
        if field.name == "runways":
            assert high.max() <= truth.max() + 1
    assert np.mean(r2) >= least_r2


@pytest.mark.parametrize("by_cell", [False, True])
@pytest.mark.parametrize(("name", "column"), [("airports", "country"), ("counties", "winner_2016")])
def test_a_category_s_mean_probability_is_its_accuracy(files_folder, name, column, by_cell):
    """Over three masks, since chance alone moves the two 0.013 apart on one."""
    full = gf.read(files_folder / name / "edges.csv", nodes=files_folder / name / "nodes.csv")
    (field,), shape, gaps = full.find_fields(column), (full.n_nodes, len(full.encoding.fields)), []
    for seed in (72, 73, 74):
        graph = full.hide(cell_mask(shape, seed) if by_cell else protocol_split(full.n_nodes, seed).observed)
        fills, hidden = (
            gf.Imputer(columns=column, complete=True).fit(graph).fill(graph),
            graph.gaps(field) & ~full.gaps(field),
        )
        right = (fills.result()[column] == full.table[column]).to_numpy()[hidden]
        gaps.append(fills.trust()[f"{column}_probability"].to_numpy()[hidden].mean() - right.mean())
    assert np.mean(gaps) == pytest.approx(0, abs=0.02)
