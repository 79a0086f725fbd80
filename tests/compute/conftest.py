import os
import threading
from inspect import signature
from itertools import count
from types import SimpleNamespace

import numpy as np
import psutil
import pyarrow as pa
import pytest
from pyarrow import parquet


@pytest.fixture(scope="package")
def client():
    pytest.importorskip("distributed")
    import dask

    from graphfill.compute.dask.workers import local_client

    with (
        dask.config.set({"distributed.worker.memory.monitor-interval": "5s"}),
        local_client(2) as client,
    ):
        yield client


class Done:
    """The future of a task that has run."""

    def __init__(self, value):
        self.value = value

    def exception(self):
        return None


def resolved(argument):
    if type(argument) in (list, tuple):
        return type(argument)(map(resolved, argument))
    return argument.value if isinstance(argument, Done) else argument


INLINE_WORKER = SimpleNamespace(
    state=SimpleNamespace(nthreads=1), memory_manager=SimpleNamespace(memory_limit=4e9)
)


def sent(value):
    import cloudpickle

    return cloudpickle.loads(cloudpickle.dumps(value))


class RunsAtOnce:
    """The methods of a client of two workers that runs each task at once: a real task costs milliseconds.

    Functions and results are pickled, so that a task shares no state with the driver.
    """

    __init__ = __del__ = lambda self: None
    __repr__ = object.__repr__
    n_tasks = 0

    def nthreads(self):
        return {"first": 1, "second": 1}

    def run_on_scheduler(self, function):
        return function()

    def run(self, function, *arguments, on_error=None):
        if "dask_worker" in signature(function).parameters:
            return {"first": function(INLINE_WORKER, *arguments)}
        return {"first": function(*arguments)}

    def submit(self, function, *arguments, **placement):
        self.n_tasks += 1
        return Done(sent(sent(function)(*resolved(arguments))))

    def gather(self, futures):
        return resolved(futures)

    def compute(self, chunks):
        import dask

        return [Done(chunk) for chunk in dask.compute(*chunks, scheduler="sync")]


@pytest.fixture(scope="package")
def inline_client():
    """A stand-in for a Dask client, which needs no cluster."""
    distributed = pytest.importorskip("distributed")
    import dask.array

    from graphfill.compute.dask import tasks

    class InlineClient(RunsAtOnce, distributed.Client):
        pass

    real_from_delayed = dask.array.from_delayed

    def from_delayed(future, *arguments, **keywords):
        if isinstance(future, Done):
            return dask.array.from_array(future.value, -1, asarray=False)
        return real_from_delayed(future, *arguments, **keywords)

    def get_worker():
        is_inline = threading.current_thread() is threading.main_thread()
        return INLINE_WORKER if is_inline else distributed.get_worker()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tasks, "get_worker", get_worker)
        patch.setattr(dask.array, "from_delayed", from_delayed)
        yield InlineClient()


@pytest.fixture(scope="package")
def save():
    """Give a function that writes a frame as a folder of Parquet files with small row groups."""

    def save(folder, frame, n_files=3):
        folder.mkdir()
        table = (
            pa.table(frame) if isinstance(frame, dict) else pa.Table.from_pandas(frame, preserve_index=False)
        )
        for number, rows in enumerate(np.array_split(np.arange(len(table)), n_files)):
            size = max(17, len(rows) // 2 + 1)
            parquet.write_table(table.take(rows), folder / f"part.{number}.parquet", row_group_size=size)
        return folder

    return save


@pytest.fixture
def kill_a_worker(client, monkeypatch):
    """Give a function that has one of the cluster's processes killed once it holds a later step's result."""
    from graphfill.compute.dask.shards import StepQueue

    victim = psutil.Process(min(client.run(os.getpid).values()))
    submit = StepQueue.submit
    calls = count(1)

    def arrange(at_step):
        def fatal(queue):
            steps = [step for _, step in queue._deferred]
            submit(queue)
            if next(calls) == at_step:
                queue.workers.finish([future for step in steps for future in step.futures])
                victim.kill()

        monkeypatch.setattr(StepQueue, "submit", fatal)

    yield arrange
    assert not victim.is_running()
    client.wait_for_workers(2, timeout=120)


@pytest.fixture
def simulated_card(monkeypatch):
    """Make device="cuda" mean PyTorch on the CPU, but as strict as a card.

    A tensor made without naming its device lands on another one, and none turns into a NumPy array by itself.
    """
    torch = pytest.importorskip("torch")
    from graphfill.compute.cuda import workspace as device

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
        pytest.param("dask-inline", marks=pytest.mark.distributed),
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
        pytest.param("dask-packed", marks=pytest.mark.distributed),
        pytest.param("dask-exports", marks=pytest.mark.distributed),
    ]
)
def anywhere(request, monkeypatch):
    """The arguments that choose each back end, with blocks so small that a test's graph has several."""
    monkeypatch.setattr("graphfill.compute.cpu.blockwise.MOST_BLOCK_ROWS", 50)
    monkeypatch.setattr("graphfill.compute.cpu.blockwise.MOST_SPARSE_BLOCK_ROWS", 40)
    if request.param == "numba":
        monkeypatch.setattr("graphfill.compute.cpu.product.COMPILED_PRODUCT_ENTRIES", 0)
    arguments = _arguments(request)
    if request.param in ("dask-packed", "dask-exports"):
        monkeypatch.setattr("graphfill.compute.dask.exchange.WHOLE_SHARD_NODES", 0)
        share = 0 if request.param == "dask-packed" else 2
        monkeypatch.setattr("graphfill.compute.dask.exchange.DENSE_HALO_SHARE", share)
    if "device" in arguments:
        monkeypatch.setattr("graphfill.compute.cuda.workspace._block_rows", lambda arrays: 70)
    return arguments


def _arguments(request):
    if request.param.startswith("dask"):
        return {"client": request.getfixturevalue("client" if request.param == "dask" else "inline_client")}
    if request.param == "torch":
        request.getfixturevalue("simulated_card")
    elif request.param != "cuda":
        return {}
    elif not pytest.importorskip("torch").cuda.is_available():
        pytest.skip("no CUDA device")
    return {"device": "cuda"}
