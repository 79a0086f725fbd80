"""Cluster and fill a real typed graph on a local Dask cluster, and compare the results with one machine's.

    python benchmarks/typed_on_dask.py [--workers N] [--edges N] [--stages cluster fill]

The graph is the grocer's, in the folder that GRAPHFILL_CORPUS names: households and products, joined by
1.5 million purchases. The workers read its Parquet files themselves.
"""

import argparse
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import NamedTuple

import pandas as pd
from processes import peak_gb, show
from pyarrow import parquet
from sklearn.metrics import adjusted_rand_score

import graphfill as gf
from graphfill.compute.dask.workers import local_client

ENDS = {"source": "household_id", "target": "product_id"}
FILLED_COLUMN = "income"


class Stage(NamedTuple):
    here: Callable
    on_workers: Callable
    agreement: Callable


def equal_share(gaps, expected: pd.Series, found: pd.Series) -> float:
    return (expected.to_numpy()[gaps] == found.to_numpy()[gaps]).mean()


def timed(job):
    start = perf_counter()
    result = job()
    return result, perf_counter() - start


def cluster_here(graph: gf.Graph):
    return gf.Clusterer().fit_predict(graph)


def cluster_on_workers(graph, folder: Path):
    gf.write_partitioned(graph.assignments(gf.Clusterer().fit(graph).assign()), folder)
    return pd.concat(pd.read_parquet(folder / name)["cluster"] for name in graph.type_names)


def fill_here(graph: gf.Graph):
    return imputer().fit_transform(graph)["household"][FILLED_COLUMN]


def fill_on_workers(graph, folder: Path):
    gf.write_partitioned(imputer().fit_transform(graph), folder)
    return pd.read_parquet(folder / "household")[FILLED_COLUMN]


def imputer() -> gf.Imputer:
    return gf.Imputer(columns=[f"household.{FILLED_COLUMN}"], complete=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--edges", type=int, help="only the first N purchases")
    parser.add_argument("--stages", nargs="+", choices=["cluster", "fill"], default=["cluster", "fill"])
    options = parser.parse_args()
    grocery = Path(os.environ["GRAPHFILL_CORPUS"]) / "grocery"
    nodes = {"household": grocery / "households.parquet", "product": grocery / "products.parquet"}

    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        edges = folder / "purchases.parquet"
        purchases = parquet.read_table(
            grocery / "transactions.parquet", columns=[*ENDS.values(), "sales_value"]
        )
        parquet.write_table(purchases.slice(0, options.edges), edges, row_group_size=100_000)

        graph, read_here = timed(partial(gf.read, edges, nodes, **ENDS))
        gaps = pd.read_parquet(nodes["household"])[FILLED_COLUMN].isna().to_numpy()
        stages = {
            "cluster": Stage(here=cluster_here, on_workers=cluster_on_workers, agreement=adjusted_rand_score),
            "fill": Stage(here=fill_here, on_workers=fill_on_workers, agreement=partial(equal_share, gaps)),
        }
        with local_client(options.workers) as client:
            spread, read_there = timed(partial(gf.read_partitioned, edges, nodes, client=client, **ENDS))
            rows = [{"stage": "read", "one_machine": read_here, "dask": read_there}]
            for name in options.stages:
                stage = stages[name]
                expected, here = timed(partial(stage.here, graph))
                found, there = timed(partial(stage.on_workers, spread, folder / name))
                agreement = stage.agreement(expected, found)
                rows.append({"stage": name, "one_machine": here, "dask": there, "agreement": agreement})
            worker_peak = max(client.run(peak_gb).values())

    print(f"{graph!r}; a worker's peak was {worker_peak:.2f} GB")
    show(rows)


if __name__ == "__main__":
    main()
