import os
from itertools import count

import numpy as np
import psutil
import pyarrow as pa
import pytest
from pyarrow import parquet


@pytest.fixture(scope="package")
def client():
    pytest.importorskip("distributed")
    from graphfill.compute.workers import local_client

    with local_client(2) as client:
        yield client


@pytest.fixture(scope="package")
def save():
    """Give a function that writes a frame as a folder of Parquet files with small row groups."""

    def save(folder, frame, n_files=3):
        folder.mkdir()
        table = (
            pa.table(frame) if isinstance(frame, dict) else pa.Table.from_pandas(frame, preserve_index=False)
        )
        for number, rows in enumerate(np.array_split(np.arange(len(table)), n_files)):
            parquet.write_table(table.take(rows), folder / f"part.{number}.parquet", row_group_size=37)
        return folder

    return save


@pytest.fixture
def kill_a_worker(client, monkeypatch):
    """Give a function that has one of the cluster's processes killed during a later product."""
    from graphfill.compute.cluster import ClusterWorkspace

    victim = psutil.Process(min(client.run(os.getpid).values()))
    product, calls = ClusterWorkspace.product, count(1)

    def arrange(at_product):
        def fatal(space, *arguments, **keywords):
            out = product(space, *arguments, **keywords)
            if next(calls) == at_product:
                client.gather(out.futures)
                victim.kill()
            return out

        monkeypatch.setattr(ClusterWorkspace, "product", fatal)

    yield arrange
    assert not victim.is_running()
    client.wait_for_workers(2, timeout=120)


@pytest.fixture
def simulated_card(monkeypatch):
    """Make device="cuda" mean PyTorch on the CPU, but as strict as a card.

    A tensor made without naming its device lands on another one, and none turns into a NumPy array by itself.
    """
    torch = pytest.importorskip("torch")
    from graphfill.compute import device

    def refuse(*arguments, **keywords):
        raise TypeError("A tensor on a card cannot be mixed with NumPy.")

    class NoArrays(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, arguments=(), keywords=None):
            if any(isinstance(argument, np.ndarray) for argument in arguments):
                refuse()
            if function.__name__ in ("matmul", "__matmul__") and not arguments[0].is_floating_point():
                raise TypeError("A card multiplies only matrices of floats.")
            return function(*arguments, **(keywords or {}))

    monkeypatch.setattr(device, "open_device", lambda name: (torch.device("cpu"), 10**10))
    monkeypatch.setattr(torch.Tensor, "__array__", refuse)
    with torch.device("meta"), NoArrays():
        yield


@pytest.fixture(
    params=[
        "torch",
        pytest.param("cuda", marks=pytest.mark.cuda),
        pytest.param("dask", marks=pytest.mark.distributed),
    ]
)
def elsewhere(request):
    """The arguments that choose each back end but the native one."""
    return _arguments(request)


@pytest.fixture(
    params=[
        "scipy",
        "numba",
        "torch",
        pytest.param("cuda", marks=pytest.mark.cuda),
        pytest.param("dask", marks=pytest.mark.distributed),
        pytest.param("dask-halos", marks=pytest.mark.distributed),
    ]
)
def anywhere(request, monkeypatch):
    """The arguments that choose each back end, with blocks so small that a test's graph has several."""
    monkeypatch.setattr("graphfill.compute.local.MOST_ROWS", 50)
    monkeypatch.setattr("graphfill.compute.local.SPARSE_ROWS", 40)
    if request.param == "numba":
        monkeypatch.setattr("graphfill.compute.local.COMPILED_ENTRIES", 0)
    arguments = _arguments(request)
    if request.param == "dask-halos":
        monkeypatch.setattr("graphfill.compute.cluster.WHOLE_SHARD_NODES", 0)
    if "device" in arguments:
        monkeypatch.setattr("graphfill.compute.device._block_rows", lambda arrays: 70)
    return arguments


def _arguments(request):
    if request.param.startswith("dask"):
        return {"client": request.getfixturevalue("client")}
    if request.param == "torch":
        request.getfixturevalue("simulated_card")
    elif request.param != "cuda":
        return {}
    elif not pytest.importorskip("torch").cuda.is_available():
        pytest.skip("no CUDA device")
    return {"device": "cuda"}
