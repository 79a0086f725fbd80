import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from scipy import sparse

from graphfill import InputError
from graphfill.datasets import load, public

COUNTS = np.array([[2, 0], [0, 1], [0, 0], [5, 1]])


def write_npz(path, labels=(0, 0, 1, 1)):
    parts = {
        f"{name}_{key}": getattr(sparse.csr_array(matrix), key)
        for name, matrix in (("adj", 3 * np.eye(4, k=1)), ("attr", COUNTS))
        for key in ("data", "indices", "indptr", "shape")
    }
    np.savez(path, labels=labels, **parts)


@pytest.fixture(autouse=True)
def source(tmp_path, monkeypatch):
    """A loopback server that stands in for every public source, and also publishes a graph called tiny."""
    folder, requests = tmp_path / "served", []
    folder.mkdir()

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requests.append(self.path)

    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}/"
    sources = {name: known._replace(url=url) for name, known in public.PUBLISHED_GRAPHS.items()}
    monkeypatch.setattr(
        public,
        "PUBLISHED_GRAPHS",
        sources | {"tiny": public.PublishedGraph(url, ("ms_tiny.npz",), (4, 2, 2))},
    )
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("GRAPHFILL_DATA", raising=False)
    server.folder, server.requests = folder, requests
    yield server
    server.shutdown()
    server.server_close()


def test_a_graph_is_downloaded_once_and_made_binary(source, tmp_path):
    write_npz(source.folder / "ms_tiny.npz")
    for _ in range(2):
        graph = load("Tiny", cache=tmp_path / "cache")
        np.testing.assert_array_equal(graph.attributes.toarray(), COUNTS > 0)
        assert (graph.n_edges, graph.adjacency.max(), graph.labels.tolist()) == (3, 1, [0, 0, 1, 1])
        assert graph.observed.all()
    assert source.requests == ["/ms_tiny.npz"]


def test_downloaded_citeseer_equals_the_local_copy(source, tmp_path, files_folder, real_graph):
    for path in (files_folder / "planetoid").iterdir():
        shutil.copyfile(path, source.folder / path.name)
    graph, (expected, labels) = load("citeseer", cache=tmp_path / "cache"), real_graph("citeseer")
    assert (graph.adjacency != expected.adjacency).nnz == (graph.attributes != expected.attributes).nnz == 0
    assert graph.observed.all()
    np.testing.assert_array_equal(graph.labels, labels)


def test_a_file_with_the_wrong_checksum_is_not_kept(source, tmp_path):
    (source.folder / "ind.citeseer.allx").write_bytes(b"something else")
    with pytest.raises(InputError, match=r"ind\.citeseer\.allx .* checksum"):
        load("citeseer", cache=tmp_path / "cache")
    assert not list((tmp_path / "cache").iterdir())


def test_a_download_with_the_wrong_shape_is_refused(source, tmp_path):
    write_npz(source.folder / "ms_tiny.npz", labels=(0, 1, 2, 2))
    with pytest.raises(InputError, match=r"\(4, 2, 3\), not \(4, 2, 2\).*delete ms_tiny\.npz"):
        load("tiny", cache=tmp_path / "cache")


def test_offline_the_error_says_which_file_to_put_where(source, tmp_path):
    source.shutdown()
    source.server_close()
    with pytest.raises(public.UnavailableError) as caught:
        load("tiny", cache=tmp_path / "cache")
    assert "Copy ms_tiny.npz" in str(caught.value)
    assert f"into {tmp_path / 'cache'}, or put tiny.npz" in str(caught.value)
    (tmp_path / "cache").mkdir(exist_ok=True)
    write_npz(tmp_path / "cache" / "ms_tiny.npz")
    assert load("tiny", cache=tmp_path / "cache").n_nodes == 4


def test_the_local_folder_comes_first_and_may_hold_any_graph(source, tmp_path, monkeypatch):
    monkeypatch.setenv("GRAPHFILL_DATA", str(tmp_path))
    for name in ("tiny", "Mine", "cora"):
        write_npz(tmp_path / f"{name}.npz")
    assert load("tiny").n_nodes == 4
    np.testing.assert_array_equal(load("Mine").attributes.toarray(), COUNTS)
    with pytest.raises(InputError, match="does not hold the published cora"):
        load("cora")
    with pytest.raises(InputError, match="Choose from Mine, amazon_computers"):
        load("../tiny")
    assert not source.requests
