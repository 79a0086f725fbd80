"""Clusters that grow, start empty or lack graphfill, and the number of tasks that they are given."""

import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import graphfill as gf
from graphfill.compute import Direction, place
from graphfill.datasets import planted_graph

distributed = pytest.importorskip("distributed")
from graphfill.compute.dask.workers import Workers, remote_client  # noqa: E402

pytestmark = pytest.mark.distributed

ON_LOOPBACK = {
    "host": "127.0.0.1",
    "protocol": "tcp://",
    "dashboard_address": None,
    "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
}
SCHEDULER_WITHOUT_GRAPHFILL = f"""
import sys
sys.modules["graphfill"] = None
from distributed import LocalCluster
with LocalCluster(n_workers=0, **{ON_LOOPBACK}) as cluster:
    print(cluster.scheduler_address, flush=True)
    sys.stdin.read()
"""


@contextmanager
def threaded_cluster(n_workers):
    with (
        distributed.LocalCluster(
            n_workers=n_workers, processes=False, threads_per_worker=1, **ON_LOOPBACK
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def tasks(monkeypatch):
    """The partition of each task that is submitted."""
    parts, submit = [], Workers.submit
    monkeypatch.setattr(
        Workers, "submit", lambda self, part, *rest: parts.append(part) or submit(self, part, *rest)
    )
    return parts


def test_a_chain_of_steps_is_one_task_a_partition(client, tasks):
    graph, shift = planted_graph(100, n_columns=2).graph, np.ones(2, np.float32)
    with place(graph, client=client) as space:
        space.result(space.degree)
        tasks.clear()
        x = space.product(space.attributes)
        for _ in range(5):
            x = space.map(lambda block, shift: block + shift, x, shift=shift)
            shift *= 2
        assert_allclose(space.result(x), graph.adjacency @ graph.attributes + 31, rtol=1e-5)
    assert tasks == [0, 1]


def test_workers_that_join_after_the_read_get_partitions(tmp_path):
    ends = np.random.default_rng(0).integers(40, size=(200, 2))
    edges = pd.DataFrame(ends, columns=["source", "target"])
    edges.to_parquet(tmp_path / "edges.parquet")

    def arrivals(space):
        return space.take(space.along(Direction("edges", True)).product(space.degree), np.arange(40))

    with threaded_cluster(1) as client, place(gf.Graph.from_frames(edges)) as native:
        graph = gf.read_partitioned(tmp_path / "edges.parquet", client=client)
        client.cluster.scale(3)
        client.wait_for_workers(3)
        before = client.run(lambda dask_worker: dask_worker.state.executed_count)
        with place(graph) as space:
            assert_allclose(arrivals(space), arrivals(native))
        after = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert [after[worker] - count > 3 for worker, count in before.items()] == [True] * 3


def test_an_adaptive_cluster_may_start_with_no_worker():
    graph = planted_graph(100, n_columns=2).graph
    with threaded_cluster(0) as client:
        adaptive = client.cluster.adapt(minimum=0, maximum=1, interval="200ms")
        filled = gf.NeighbourMean(client=client).fit_transform(graph)
        adaptive.stop()  # So that no worker starts while the cluster closes.
    assert_allclose(filled, gf.NeighbourMean().fit_transform(graph), atol=1e-5)


def test_a_scheduler_without_graphfill_is_named():
    command = [sys.executable, "-c", SCHEDULER_WITHOUT_GRAPHFILL]
    with (
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process,
        remote_client(process.stdout.readline().strip()) as client,
        pytest.raises(gf.InputError, match="scheduler cannot import graphfill"),
    ):
        Workers(client)
