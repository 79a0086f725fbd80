"""Print the score tables of docs/imputation.md.

    python benchmarks/imputation.py ranking masks errors tables cost

GRAPHFILL_DATA names a folder of the graphs' .npz files, and GRAPHFILL_FILES the folder that holds
airports/ and counties/.
"""

import argparse
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import graphfill as gf
from graphfill import registry
from graphfill.compute import blocks
from graphfill.masks import cell_mask, protocol_split
from graphfill.metrics import top_k_scores

METHODS = {x.class_name: x.estimator for x in registry.METHODS if x.task == "impute" and x.name != "saga"}
BINARY = ["cora", "citeseer", "amazon_computers", "amazon_photo"]
Cell = tuple[str, str, str]


def ranked(full: gf.Graph, method: str, seed: int) -> dict[str, float]:
    split = protocol_split(full.n_nodes, seed)
    graph = full.hide(split.observed)
    columns = METHODS[method]().fit(graph).top_k(graph, 50).columns
    return top_k_scores(full.attributes[np.flatnonzero(split.test)], columns[split.test])


def ranking(names: list[str]) -> Iterator[Cell]:
    """Recall@10 / Recall@50 / NDCG@50 under the protocol at seed 72."""
    for name in names or BINARY:
        full = load(name)
        for method in METHODS:
            scores = ranked(full, method, 72)
            yield method, name, " / ".join(f"{scores[x]:.4f}" for x in ("Recall@10", "Recall@50", "NDCG@50"))


def masks(names: list[str]) -> Iterator[Cell]:
    """Mean NDCG@50 over seeds 0 to 4, and for a baseline the Imputer's smallest lead on one mask."""
    for name in names or BINARY:
        full = load(name)
        scores = {x: np.array([ranked(full, x, seed)["NDCG@50"] for seed in range(5)]) for x in METHODS}
        for method, own in scores.items():
            lead = "" if method == "Imputer" else f" ({np.min(scores['Imputer'] - own):+.4f})"
            yield method, name, f"{own.mean():.4f}{lead}"


def errors(names: list[str]) -> Iterator[Cell]:
    """RMSE over the test nodes' cells, at seed 72."""
    for name in names or ["reddit_dense", "wiki"]:
        full = load(name)
        split = protocol_split(full.n_nodes)
        truth = blocks.dense(full.attributes)[split.test]
        for method, kind in METHODS.items():
            filled = kind().fit_transform(full.hide(split.observed))[split.test]
            yield method, name, f"{np.sqrt(np.mean((filled - truth) ** 2, dtype=float)):.4g}"


def tables(names: list[str]) -> Iterator[Cell]:
    """The mean over seeds 0 to 4, and the range."""
    for name in names or ["airports", "counties"]:
        folder = Path(os.environ["GRAPHFILL_FILES"]) / name
        full = gf.read(folder / "edges.csv", nodes=folder / "nodes.csv")
        shape = full.n_nodes, len(full.encoding.fields)
        for gaps in ("60% of rows", "30% of cells"):
            keeps = (
                protocol_split(shape[0], x).observed if "rows" in gaps else cell_mask(shape, x)
                for x in range(5)
            )
            runs = pd.DataFrame(table_scores(full, full.hide(keep)) for keep in keeps)
            for figure, own in runs.items():
                yield (
                    f"{name}, {figure}",
                    f"{gaps} hidden",
                    f"{own.mean():.3f} ({own.min():.3f} to {own.max():.3f})",
                )


def table_scores(full: gf.Graph, graph: gf.Graph) -> dict[str, Any]:
    model, table, scores, r2, covered = gf.Imputer(), full.table, {}, [], []
    filled, figures = model.fit_transform(graph), model.trust(graph)
    for field in full.encoding.fields:
        hidden = graph.gaps(field) & ~full.gaps(field)
        truth, fills = (x[field.name].to_numpy()[hidden] for x in (table, filled))
        if field.kind == "category":
            scores[f"accuracy of `{field.name}`"] = np.mean(truth == fills)
            continue
        truth = truth.astype(float)
        low, high = (figures[f"{field.name}_{end}"].to_numpy()[hidden] for end in ("low", "high"))
        r2.append(1 - np.mean((truth - fills) ** 2) / truth.var())
        covered.append(np.mean((low <= truth) & (truth <= high)))
    return {"mean R² of the numbers": np.mean(r2), **scores, "coverage of 90% intervals": np.mean(covered)}


def cost(names: list[str]) -> Iterator[Cell]:
    """Seconds for a whole fit and fill, at seed 72."""
    for name in names or BINARY:
        full = load(name)
        graph, start = full.hide(protocol_split(full.n_nodes).observed), time.perf_counter()
        gf.Imputer().fit_transform(graph)
        yield "Imputer", name, f"{time.perf_counter() - start:.1f}"


def load(name: str) -> gf.Graph:
    """A graph with nothing hidden."""
    return gf.read(Path(os.environ["GRAPHFILL_DATA"]) / f"{name}.npz", zero_rows="known")


def main() -> None:
    kinds = {x.__name__: x for x in (ranking, masks, errors, tables, cost)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tables", nargs="+", choices=kinds)
    parser.add_argument("--graph", action="append", default=[], help="in place of a table's own graphs")
    arguments = parser.parse_args()
    for kind in map(kinds.get, arguments.tables):
        rows: dict[str, dict[str, str]] = {}
        for row, column, text in kind(arguments.graph):
            rows.setdefault(row, {})[column] = text
        header = list(next(iter(rows.values())))
        lines = [["", *header], ["---"] * (1 + len(header)), *([x, *rows[x].values()] for x in rows)]
        print(kind.__doc__, "", *(f"| {' | '.join(line)} |" for line in lines), "", sep="\n", flush=True)


if __name__ == "__main__":
    main()
