"""Time the writers alone, in processor seconds, on a mixed table in which 60% of the rows were filled.

python benchmarks/writing.py --rows 200000
"""

import argparse
import sqlite3
import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from uneven import mixed_tables

import graphfill as gf
from graphfill.cli.output import Destination

N_REPEATS = 3


def write_inputs(folder: Path, n_rows: int) -> None:
    """The same table as nodes.csv and, with a CHECK on it, in nodes.sqlite."""
    edges, truth, _ = mixed_tables(n_rows, "")
    blank = np.random.default_rng(0).random(len(truth)) < 0.6
    nodes = truth.convert_dtypes().mask(np.outer(blank, truth.columns != "id"))
    edges.to_csv(folder / "edges.csv", index=False)
    nodes.to_csv(folder / "nodes.csv", index=False)
    with closing(sqlite3.connect(folder / "nodes.sqlite")) as connection:
        nodes.to_sql("nodes", connection, index=False, dtype={"id": "TEXT PRIMARY KEY CHECK (id <> '')"})


def time_outputs(folder: Path, nodes: str, outputs: list[str]) -> None:
    graph = gf.read(folder / "edges.csv", folder / nodes)
    model = gf.ColumnMean().fit(graph)
    start = time.process_time()
    runs = list(model.iter_tables(graph))
    print(f"{nodes}: filling the table, {time.process_time() - start:.2f} s")
    for output in outputs:
        seconds = []
        for _ in range(N_REPEATS):
            start = time.process_time()
            Destination(folder / output, []).write_filled(graph, runs)
            seconds.append(time.process_time() - start)
        print(f"{nodes} to {output}: {np.mean(seconds):.2f} ± {np.std(seconds):.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=200_000)
    with TemporaryDirectory() as name:
        folder = Path(name)
        write_inputs(folder, parser.parse_args().rows)
        time_outputs(folder, "nodes.csv", ["out.csv", "out.parquet", "out.sqlite"])
        time_outputs(folder, "nodes.sqlite", ["out.csv", "copy.sqlite"])


if __name__ == "__main__":
    main()
