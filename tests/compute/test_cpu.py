import os
import subprocess
import sys
import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats

from graphfill import InputError
from graphfill.compute import blocks, place
from graphfill.compute.cpu import product
from graphfill.compute.cpu.blockwise import Blockwise
from graphfill.compute.cpu.buffers import Buffers
from graphfill.compute.edges import Adjacency, drawn_entries
from graphfill.compute.rows import rows_of
from graphfill.compute.threads import threads
from graphfill.datasets import planted_graph


@pytest.fixture(scope="module")
def graph():
    return planted_graph(20_000, degree=16, n_columns=20).graph


@pytest.mark.parametrize("index_type", [np.int32, np.int64])
@pytest.mark.parametrize("weighted", [False, True])
def test_compiled_product_at_every_width(monkeypatch, weighted, index_type):
    monkeypatch.setattr(product, "COMPILED_PRODUCT_ENTRIES", 0)
    rng = np.random.default_rng(0)
    dense = (rng.random((30, 41)) < 0.2) * (rng.random((30, 41)) if weighted else 1)
    dense[[0, 29]] = 0
    adjacency = sparse.csr_array(dense.astype(np.float32))
    adjacency.indices, adjacency.indptr = (
        x.astype(index_type) for x in (adjacency.indices, adjacency.indptr)
    )
    for width in range(140):
        x = rng.standard_normal((41, width), np.float32)
        assert_allclose(
            product.multiply(Blockwise(map), Adjacency(adjacency, weighted), x), dense @ x, atol=1e-5
        )


@pytest.mark.parametrize("width", [3, 7, 15, 20, 30, 32, 63, 64, 100])
def test_packed_rows_are_exact_unless_rough(monkeypatch, width):
    monkeypatch.setattr(product, "COMPILED_PRODUCT_ENTRIES", 0)
    monkeypatch.setattr(product, "CACHED_BYTES", 0)
    rng = np.random.default_rng(0)
    dense = rng.random((50, 40), np.float32)
    x = (rng.standard_normal((40, width)) * 10.0 ** rng.integers(-20, 20, width)).astype(np.float32)
    exact, rough = (
        product.multiply(Blockwise(map), Adjacency.of(sparse.csr_array(dense)), x, rough=rough)
        for rough in (False, True)
    )
    errors = [np.max(np.abs(out - dense @ x.astype(float)) / (dense @ np.abs(x))) for out in (exact, rough)]
    assert errors[0] < 1e-6 < errors[1] < 2**-8


def test_product_refuses_too_few_rows(graph):
    with place(graph) as space, pytest.raises(ValueError, match="shapes"):
        space.product(graph.attributes[:-1])


def test_results_do_not_depend_on_threads(graph):
    def run(n_jobs):
        with place(graph, n_jobs=n_jobs) as space:
            x = space.map(blocks.unit_rows, space.product(space.attributes, space.degree))
            return x, space.total(blocks.cross, x, x)

    for one, three in zip(run(1), run(3), strict=True):
        assert_array_equal(one, three)


def test_n_jobs_is_the_number_of_threads(graph):
    def seen(n_jobs):
        together = threading.Barrier(n_jobs, timeout=60)
        with place(graph, n_jobs=n_jobs) as space:
            return len(set(space.each(lambda _: (together.wait(), threading.get_ident())[1], range(12))))

    assert (seen(1), seen(3)) == (1, 3)


def test_threads_follow_the_processors_that_the_process_may_use(graph, monkeypatch):
    """joblib reads this variable where it reads a container's quota."""
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    with place(graph) as space:
        assert set(space.each(lambda _: threading.get_ident(), range(12))) == {threading.get_ident()}


def test_jobs_may_use_the_workspace(graph):
    with place(graph, n_jobs=2) as space:
        totals = space.each(lambda _: space.total(np.sum, space.degree), range(4))
    assert totals == [2 * graph.n_edges] * 4


def test_an_interrupt_drops_the_work_not_yet_begun():
    begun, release = [], threading.Event()

    def job(number):
        begun.append(number)
        if number == 0:
            raise KeyboardInterrupt
        release.wait(60)

    with pytest.raises(KeyboardInterrupt), threads(2) as spread:
        list(spread(job, range(100)))
    release.set()
    assert len(begun) <= 3


def test_sparse_blocks_share_memory():
    matrix = sparse.random_array((100, 9), density=0.3, format="csr", rng=0)
    block = rows_of(matrix, slice(20, 30))
    assert np.shares_memory(block.data, matrix.data)
    assert_array_equal(block.toarray(), matrix.toarray()[20:30])


def test_memory_is_reused_only_when_no_view_of_it_is_left():
    buffers, shape = Buffers(), (2**17, 16)
    first = buffers.empty(shape, np.float32)
    address, view = first.ctypes.data, first[5:, 3]
    del first
    second = buffers.empty(shape, np.float32)
    assert address % 64 == 0
    assert not np.shares_memory(view, second)
    del view
    assert buffers.empty(shape, np.float32).ctypes.data == address


def test_hashed_numbers_are_uniform_and_independent():
    rows = np.arange(20_000)
    numbers = np.hstack([blocks.uniform(rows, 3, seed=0), blocks.uniform(rows, 3, seed=1)])
    assert stats.kstest(numbers.ravel(), "uniform").pvalue > 0.001
    assert_allclose(np.corrcoef(numbers.T), np.eye(6), atol=0.03)
    beside_next_row = np.hstack([numbers[:-1, :3], numbers[1:, :3]])
    assert_allclose(np.corrcoef(beside_next_row.T), np.eye(6), atol=0.03)


def test_a_small_share_of_entries_is_drawn_evenly():
    entries = drawn_entries(10**6, 50_000, seed=0)
    assert (np.diff(entries) > 0).all()
    assert_allclose(np.bincount(entries // 10**5), 10_000, rtol=0.04)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"device": "gpu"}, "cpu, cuda or cuda:N"),
        ({"n_jobs": 0}, "other than zero"),
        ({"columns": 10**10}, r"20,000 nodes needs about 800000\.0 GB"),
        ({"device": "cuda", "client": object()}, "either"),
    ],
)
def test_refusals(graph, arguments, message):
    with pytest.raises(InputError, match=message), place(graph, **arguments):
        pass


def run_product(n_nodes, check, **environment):
    script = f"""
import sys
from graphfill.compute import place
from graphfill.datasets import planted_graph
graph = planted_graph({n_nodes}, n_columns=2).graph
with place(graph) as space:
    assert abs(space.product(space.attributes) - graph.adjacency @ graph.attributes).max() < 1e-4
assert {check}
"""
    subprocess.run([sys.executable, "-c", script], check=True, env=os.environ | environment)


def test_a_small_graph_imports_nothing_heavy():
    run_product(2000, "not {'numba', 'torch', 'dask'} & set(sys.modules)")


def test_a_second_process_does_not_compile_the_product(tmp_path):
    statistics = "sys.modules['graphfill.compute.cpu.kernel'].multiply_rows.stats"
    run_product(20_000, f"{statistics}.cache_misses", NUMBA_CACHE_DIR=str(tmp_path))
    run_product(20_000, f"not {statistics}.cache_misses", NUMBA_CACHE_DIR=str(tmp_path))


def test_no_card_and_no_pytorch_are_named(graph, monkeypatch):
    monkeypatch.setattr(pytest.importorskip("torch").cuda, "is_available", lambda: False)
    with pytest.raises(InputError, match=r"CUDA.*--device cpu"), place(graph, device="cuda"):
        pass
    monkeypatch.setattr("graphfill.errors.find_spec", lambda name: None)
    with pytest.raises(ImportError, match=r"pip install .*neural"), place(graph, device="cuda"):
        pass


def test_a_full_card_is_named(graph, simulated_card):
    import torch

    with (
        pytest.raises(InputError, match="On cuda, this fit needs"),
        place(graph, device="cuda", columns=10**7),
    ):
        pass
    with pytest.raises(MemoryError, match="--device cpu"), place(graph, device="cuda"):
        raise torch.cuda.OutOfMemoryError
