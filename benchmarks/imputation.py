"""Print the score tables of docs/reference/imputation.md.

    python benchmarks/imputation.py ranking masks errors intervals draws cost

GRAPHFILL_DATA names a folder of the graphs' .npz files, and GRAPHFILL_TABLES that of the tables.
"""

import argparse
import os
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import tables
from scipy import sparse, stats

import graphfill as gf
from graphfill import registry
from graphfill.compute import blocks
from graphfill.masks import protocol_split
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


def intervals(names: list[str]) -> Iterator[Cell]:
    """Coverage of the 90% intervals in each third of a number's fills, at seed 0: the mean, and the range."""
    for name in names or ["twitch", "us_counties", "tolokers"]:
        for protocol in tables.PROTOCOLS:
            posed, covered = tables.problem(name, protocol), []
            graph = posed.graph()
            fills = gf.Imputer(complete=True).fit(graph).fill(graph)
            filled, figures = fills.result(), fills.trust().reset_index(drop=True)
            for column in (x for x in posed.truth if f"{x}_low" in figures):
                hidden = posed.nodes[column].isna() & posed.truth[column].notna()
                inside = posed.truth[column].between(figures[f"{column}_low"], figures[f"{column}_high"])
                thirds = pd.qcut(filled[column][hidden].rank(method="first"), 3, labels=False)
                covered += inside[hidden].groupby(thirds).mean().tolist()
            yield name, protocol, f"{np.mean(covered):.3f} ({min(covered):.3f} to {max(covered):.3f})"


def draws(names: list[str]) -> Iterator[Cell]:
    """How often Rubin's 95% interval from ten draws holds a column's mean, in 100 lone tables of two columns.

    The column is the other one plus noise, and is missing more often where the other is high.
    """
    for n_rows in map(int, names or [90, 600]):
        covered = []
        for seed in range(100):
            rng = np.random.default_rng(seed)
            x, noise = rng.normal(size=(2, n_rows))
            y = np.where(rng.random(n_rows) < stats.norm.cdf(0.7 * x - 0.3), np.nan, x + noise)
            graph = gf.Graph(sparse.csr_array((n_rows, n_rows)), np.column_stack([x, y]))
            drawn = np.array(gf.Imputer(columns=[1], random_state=seed).fit(graph).draws(graph, 10))[:, :, 1]
            within, between = drawn.var(axis=1, ddof=1).mean() / n_rows, 1.1 * drawn.mean(axis=1).var(ddof=1)
            quantile = stats.t.ppf(0.975, 9 * (1 + within / between) ** 2)
            covered.append(abs(drawn.mean()) < quantile * np.sqrt(within + between))
        yield "covered", f"{n_rows} rows", f"{np.mean(covered):.2f}"


def cost(names: list[str]) -> Iterator[Cell]:
    """CPU seconds for a whole fit and fill, at seed 72."""
    for name in names or BINARY:
        full = load(name)
        graph, start = full.hide(protocol_split(full.n_nodes).observed), time.process_time()
        gf.Imputer().fit_transform(graph)
        yield "Imputer", name, f"{time.process_time() - start:.1f}"


def load(name: str) -> gf.Graph:
    """A graph with nothing hidden."""
    return gf.read(Path(os.environ["GRAPHFILL_DATA"]) / f"{name}.npz", zero_rows="known")


def main() -> None:
    kinds = {x.__name__: x for x in (ranking, masks, errors, intervals, draws, cost)}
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
