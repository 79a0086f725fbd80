import os
import socket

import numpy as np
import psutil
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

from graphfill import Clusterer, Graph, InputError
from graphfill.compute import place
from graphfill.datasets import planted_graph

pytest.importorskip("distributed")
from graphfill.compute.dask import exchange, workers, workspace

pytestmark = pytest.mark.distributed


def test_a_local_cluster_listens_on_loopback_only(client):
    children = [psutil.Process(number) for number in client.run(os.getpid).values()]
    connections = [x for process in (psutil.Process(), *children) for x in process.net_connections()]
    assert len({child.pid for child in children} - {os.getpid()}) == 2
    assert {x.laddr.ip for x in connections if x.status == psutil.CONN_LISTEN} == {"127.0.0.1"}


def test_a_clone_shares_the_client(client):
    twin = clone(Clusterer(n_clusters=3, client=client))
    assert (twin.n_clusters, twin.client) == (3, client)


def test_a_partition_receives_only_its_neighbours_rows(client):
    path = sparse.eye_array(10, k=1)
    with place(Graph(path), client=client) as space:
        first, second = client.gather(space._partitions.halos)
    assert first.nodes.tolist() == [0, 1, 2, 3, 4, 5]
    assert (first.exports[1].tolist(), second.exports[0].tolist()) == ([4], [0])


@pytest.mark.parametrize("dense_share", [0, 2], ids=["packed", "exports"])
def test_many_partitions_and_narrow_panels_give_the_same_product(client, monkeypatch, dense_share):
    monkeypatch.setattr(exchange, "DENSE_HALO_SHARE", dense_share)
    monkeypatch.setattr(workers.Workers, "partition_count", lambda self, n_bytes: 5)
    monkeypatch.setattr(exchange, "WIDEST_PANEL", 3)
    monkeypatch.setattr(exchange, "WHOLE_SHARD_NODES", 0)
    graph = planted_graph(300, n_columns=7).graph
    results = []
    for arguments in ({}, {"client": client}):
        with place(graph, **arguments) as space:
            x = space.attributes
            results.append(space.result(space.product(x, space.degree, [(2, x), (space.degree, x)])))
    assert_array_equal(*results)


@pytest.mark.parametrize("dense_share", [0, 2], ids=["packed", "exports"])
def test_rough_rows_of_a_large_array_travel_with_three_digits(client, monkeypatch, dense_share):
    monkeypatch.setattr(exchange, "DENSE_HALO_SHARE", dense_share)
    monkeypatch.setattr(workspace, "CACHED_BYTES", 0)
    monkeypatch.setattr(exchange, "WHOLE_SHARD_NODES", 0)
    graph = Graph(sparse.eye_array(2, k=1), np.array([[np.pi], [-1e-20]], np.float32))
    with place(graph, client=client) as space:
        swapped = space.result(space.product(space.attributes, rough=True))
    assert swapped[:, 0].tolist() == [pytest.approx(-1e-20, rel=2**-8, abs=0), 3.140625]


@pytest.mark.parametrize(("inside", "n_tasks"), [(0, 4 + 4), (1, 16 + 4)], ids=["scattered", "communities"])
def test_whole_shards_travel_only_if_most_of_their_rows_are_needed(
    inline_client, monkeypatch, inside, n_tasks
):
    monkeypatch.setattr(workers.Workers, "partition_count", lambda self, n_bytes: 4)
    monkeypatch.setattr(exchange, "WHOLE_SHARD_NODES", 0)
    graph = planted_graph(400, 4, inside=inside, n_columns=2, shuffle=False).graph
    with place(graph, client=inline_client) as space:
        assert space.attributes.shape == (400, 2)
        before = inline_client.n_tasks
        space.take_all(space.product(space.attributes))
    assert inline_client.n_tasks - before == n_tasks


def test_a_graph_from_the_driver_survives_a_killed_worker(client, kill_a_worker):
    graph = planted_graph(300, n_columns=2).graph
    kill_a_worker(at_step=2)
    with place(graph, client=client) as space:
        x, expected = space.attributes, graph.attributes.astype(float)
        for _ in range(4):
            x, expected = space.product(x), graph.adjacency @ expected
        assert_allclose(space.result(x), expected, atol=1e-5 * np.abs(expected).max())


def test_a_partition_too_large_for_a_worker_is_refused(client):
    with (
        pytest.raises(InputError, match="Add workers"),
        place(Graph(np.ones((4, 4))), client=client, columns=10**13),
    ):
        pass


def test_a_contraction_too_large_for_the_driver_is_refused(inline_client, monkeypatch):
    monkeypatch.setattr("graphfill.utils.memory.available_memory", lambda: 100)
    with place(Graph(np.ones((4, 4))), client=inline_client) as space:
        assert space.contracted(space.put_all(np.arange(4) // 2), 2).toarray().tolist() == [[0, 4], [4, 0]]
        with pytest.raises(InputError, match="graph of 4 communities"):
            space.contracted(space.index, 4)


def test_an_address_where_no_scheduler_listens(monkeypatch):
    monkeypatch.setattr(workers, "SECONDS_TO_CONNECT", 0.2)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="Cannot reach a Dask scheduler"):
            workers.remote_client(f"tcp://127.0.0.1:{reserved.getsockname()[1]}")
