"""Use each core dependency in a way that the README's commands do not, to check its lower bound."""

import uuid
from pathlib import Path

import pyarrow as pa
from pyarrow import parquet

import graphfill as gf

graph = gf.read("examples/edges.csv", nodes="examples/nodes.csv")
for name in ("graph.graphml", "graph.gexf"):
    gf.write(graph, name)
    assert gf.read(name).n_edges == graph.n_edges
for suffix in ("parquet", "xlsx"):
    gf.write(graph, f"edges.{suffix}", nodes=f"nodes.{suffix}")
    assert gf.read(f"edges.{suffix}", nodes=f"nodes.{suffix}").n_columns == graph.n_columns

table = parquet.read_table("nodes.parquet")
keys = pa.array([uuid.UUID(int=row).bytes for row in range(len(table))], pa.binary(16)).cast(pa.uuid())
parquet.write_table(table.append_column("key", keys), "nodes.parquet")
assert len(gf.Imputer().fit_transform(gf.read("edges.parquet", nodes="nodes.parquet"))) == graph.n_nodes

# Large enough for the compiled kernels.
planted, _ = gf.datasets.planted_graph(20_000, 4)
assert gf.Clusterer().fit(planted).n_clusters_ == 4
gf.Embedder().fit(planted).save(Path("model.gf"))
assert gf.load("model.gf").transform(planted).shape == (20_000, 64)
