"""Time each command and its twin in Python on every graph and database of a corpus, and flag the slow ones.

    python benchmarks/corpus.py --quick                     # the three main commands on the smaller inputs
    python benchmarks/corpus.py --inputs wordnet sakila --jobs cluster impute

The corpus is the folder that GRAPHFILL_CORPUS names. Each folder in it holds a database as Parquet files, or
a graph as edges.csv.gz and nodes.csv.gz, with any attribute matrix in features.npz. A graph loses the
attributes of 60% of its nodes first.

A run is flagged if it takes over three times the time or memory that is usual for its size. What is usual is
the job's least cost on any input, plus its median cost per cell beyond that.

Measurements are kept in benchmark-results/, so a stopped run resumes. `--again` measures afresh.
"""

import argparse
import json
import os
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from jobs import JOBS, Input, command_cost, twin_cost
from processes import RESULTS, apart, kept, show
from pyarrow import parquet
from scipy import sparse

import graphfill as gf

WAYS = {"command": command_cost, "python": twin_cost}
QUICK_JOBS = ("inspect", "cluster", "impute")
MOST_QUICK_CELLS = 500_000
FAR_OFF = 3


def write_graph(source: Path, folder: Path) -> None:
    """Write the graph with rows hidden, and last its number of cells."""
    edges = pd.read_csv(source / "edges.csv.gz", dtype=str, keep_default_na=False)
    nodes = pd.read_csv(source / "nodes.csv.gz", dtype=str, keep_default_na=False)
    hidden = np.random.default_rng(0).random(len(nodes)) < 0.6
    folder.mkdir(parents=True, exist_ok=True)
    if (source / "features.npz").exists():
        features = sparse.load_npz(source / "features.npz")
        ends = tuple(pd.Index(nodes["id"]).get_indexer(edges[end]) for end in ("source", "target"))
        adjacency = sparse.csr_array((np.ones(len(edges)), ends), (len(nodes), len(nodes)))
        gf.write(gf.Graph(adjacency, features, ~hidden), folder / "graph.npz")
        n_cells = edges.size + features.nnz
    else:
        nodes.mask(np.outer(hidden, nodes.columns != "id")).to_csv(folder / "nodes.csv", index=False)
        edges.to_csv(folder / "edges.csv", index=False)
        n_cells = edges.size + nodes.size
    (folder / "cells.json").write_text(json.dumps(int(n_cells)))


def prepared(source: Path) -> tuple[Input, int]:
    """What the commands are given, and its number of cells."""
    if not (source / "edges.csv.gz").exists():
        tables = [parquet.read_metadata(path) for path in source.glob("*.parquet")]
        return Input(source), sum(table.num_rows * table.num_columns for table in tables)
    folder = RESULTS / "inputs" / f"corpus-{source.name}"
    if not (folder / "cells.json").exists():
        apart(write_graph, source, folder)
    n_cells = json.loads((folder / "cells.json").read_text())
    if (folder / "graph.npz").exists():
        return Input(folder / "graph.npz"), n_cells
    return Input(folder / "edges.csv", folder / "nodes.csv"), n_cells


def over_usual(results: pd.DataFrame, cost: str) -> pd.Series:
    """Each run's cost, over what the same job usually costs at that size."""
    same_job = [results["job"], results["way"]]
    finished = results[cost].where(results["failed"] == "")
    start_up = finished.groupby(same_job).transform("min")
    per_cell = ((finished - start_up) / results["cells"]).groupby(same_job).transform("median")
    return results[cost] / (start_up + per_cell * results["cells"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--inputs", nargs="+", metavar="NAME", help="by default every folder")
    parser.add_argument("--jobs", nargs="+", choices=JOBS)
    parser.add_argument("--ways", nargs="+", choices=WAYS)
    parser.add_argument("--limit", type=float, default=300, help="stop a run after this many seconds")
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--again", action="store_true")
    options = parser.parse_args()
    corpus = Path(os.environ["GRAPHFILL_CORPUS"])
    names = options.inputs or sorted(path.name for path in corpus.iterdir() if path.is_dir())
    jobs = options.jobs or (QUICK_JOBS if options.quick else JOBS)
    ways = options.ways or (["command"] if options.quick else WAYS)

    rows = []
    for name in names:
        given, n_cells = prepared(corpus / name)
        if options.quick and n_cells > MOST_QUICK_CELLS:
            continue
        for job in jobs:
            for way in ways:
                measure = partial(WAYS[way], job, given, limit=options.limit)
                cost = kept(f"corpus.{name}.{job}.{way}", options.again, measure)
                rows.append({"input": name, "cells": n_cells, "job": job, "way": way} | cost)

    results = pd.DataFrame(rows)
    results["failed"] = results.get("failed", pd.Series(dtype=str, index=results.index)).fillna("")
    results["time_over_usual"] = over_usual(results, "seconds")
    results["memory_over_usual"] = over_usual(results, "peak_gb")
    show(results.sort_values(["job", "way", "cells"]))
    is_far_off = results[["time_over_usual", "memory_over_usual"]].max(axis=1) > FAR_OFF
    flagged = results[is_far_off | (results["failed"] != "")]
    print(f"\nFailed, or far off the line: {len(flagged)} of {len(results)} runs")
    if len(flagged):
        show(flagged)


if __name__ == "__main__":
    main()
