"""Cluster and fill a real typed graph on a local Dask cluster, and compare the results with one machine's.

    python benchmarks/typed_on_dask.py [--workers N] [--edges N]

The graph is the grocer's, in the folder that GRAPHFILL_CORPUS names: households and products, joined by
1.5 million purchases. The workers read its Parquet files themselves.
"""

import argparse
import os
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import pandas as pd
from processes import peak_gb, show
from pyarrow import parquet
from sklearn.metrics import adjusted_rand_score

import graphfill as gf
from graphfill.compute.dask.workers import local_client

ENDS = {"source": "household_id", "target": "product_id"}
FILLED_COLUMN = "income"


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

        graph, read_here = timed(lambda: gf.read(edges, nodes, **ENDS))
        clusters, clustered_here = timed(lambda: cluster_here(graph))
        fills, filled_here = timed(lambda: fill_here(graph))
        with local_client(options.workers) as client:
            spread, read_there = timed(lambda: gf.read_partitioned(edges, nodes, client=client, **ENDS))
            other_clusters, clustered_there = timed(lambda: cluster_on_workers(spread, folder / "clusters"))
            other_fills, filled_there = timed(lambda: fill_on_workers(spread, folder / "filled"))
            worker_peak = max(client.run(peak_gb).values())

    gaps = pd.read_parquet(nodes["household"])[FILLED_COLUMN].isna().to_numpy()
    equal_fills = fills.to_numpy()[gaps] == other_fills.to_numpy()[gaps]
    print(f"{graph!r}; a worker's peak was {worker_peak:.2f} GB")
    show(
        [
            {"stage": "read", "one_machine": read_here, "dask": read_there},
            {
                "stage": "cluster",
                "one_machine": clustered_here,
                "dask": clustered_there,
                "agreement": adjusted_rand_score(clusters, other_clusters),
            },
            {
                "stage": "fill",
                "one_machine": filled_here,
                "dask": filled_there,
                "agreement": equal_fills.mean(),
            },
        ]
    )


if __name__ == "__main__":
    main()
