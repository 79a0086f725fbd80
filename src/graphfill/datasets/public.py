"""The papers' graphs by name: from a local folder if they are there, else from their public source."""

import os
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import sparse

from graphfill.errors import InputError
from graphfill.graph import Graph

PLANETOID_URL = "https://github.com/kimiyoung/planetoid/raw/master/data/"
GNN_BENCHMARK_URL = "https://github.com/shchur/gnn-benchmark/raw/master/data/npz/"
PLANETOID_SUFFIXES = ("allx", "ally", "tx", "ty", "graph", "test.index")


class PublishedGraph(NamedTuple):
    """Where a graph is published, and its published numbers of nodes, columns and classes."""

    url: str
    files: tuple[str, ...]
    shape: tuple[int, int, int]
    binary: bool = True


def _planetoid(name: str, shape: tuple[int, int, int]) -> PublishedGraph:
    return PublishedGraph(PLANETOID_URL, tuple(f"ind.{name}.{part}" for part in PLANETOID_SUFFIXES), shape)


PUBLISHED_GRAPHS = {
    "cora": _planetoid("cora", (2708, 1433, 7)),
    "citeseer": _planetoid("citeseer", (3327, 3703, 6)),
    "pubmed": _planetoid("pubmed", (19717, 500, 3)),
    "amazon_computers": PublishedGraph(
        GNN_BENCHMARK_URL, ("amazon_electronics_computers.npz",), (13752, 767, 10)
    ),
    "amazon_photo": PublishedGraph(GNN_BENCHMARK_URL, ("amazon_electronics_photo.npz",), (7650, 745, 8)),
    "coauthor_cs": PublishedGraph(GNN_BENCHMARK_URL, ("ms_academic_cs.npz",), (18333, 6805, 15)),
    "coauthor_cs_counts": PublishedGraph(
        GNN_BENCHMARK_URL, ("ms_academic_cs.npz",), (18333, 6805, 15), binary=False
    ),
    "coauthor_physics": PublishedGraph(GNN_BENCHMARK_URL, ("ms_academic_phy.npz",), (34493, 8415, 5)),
}

SHA256_OF_FILE = {
    "ind.citeseer.allx": "2ac30345d95c9ec933a817ee0bdd6a5f077f8c184a20e696910192d534414668",
    "ind.citeseer.ally": "f704b2d986dde6c2669934de1f3ae5696a6cf9455c0f6b2646a2d135ea0a1c95",
    "ind.citeseer.graph": "d79a4ef9d3e7169aee8946145f6b7306e35bc79bffad26346cfb94e10e9912a7",
    "ind.citeseer.test.index": "2af990671580b6b2df5d158d1038f8292e30c9cd821b5453f399659b25b723d4",
    "ind.citeseer.tx": "539a8906a2da97628d212f2fdd668c109a8b3f0d36574b59e5d3fd5b5303da21",
    "ind.citeseer.ty": "55e5bd1ba1e733a04598753ad1a8d57957f4b8f89e74519f41f4f4938767e4ce",
}


class UnavailableError(InputError):
    """A public graph is not on this machine and could not be downloaded."""


def load(name: str, *, cache: str | Path | None = None) -> Graph:
    """A benchmark graph with nothing hidden, and its classes in `labels`.

    ``NAME.npz`` in the folder that the variable ``GRAPHFILL_DATA`` names is used if it is there, whatever
    the name. Otherwise one of the graphs below is downloaded once, checked and kept.

    Parameters
    ----------
    name : str
        cora, citeseer, pubmed, amazon_computers, amazon_photo, coauthor_cs or coauthor_physics; or
        coauthor_cs_counts, which keeps the word counts that coauthor_cs has as 0 and 1.
    cache : path, optional
        Where downloads are kept; by default, `graphfill` in the user's cache folder.
    """
    from graphfill.io.reading import read

    key = name.lower().replace("-", "_")
    local = _local_files()
    path = local.get(name, local.get(key))
    if path is not None:
        return _verified(read(path, zero_rows="known"), key, path)
    if key not in PUBLISHED_GRAPHS:
        choices = ", ".join(sorted({*PUBLISHED_GRAPHS, *local}))
        raise InputError(
            f"There is no graph called {name!r}. Choose from {choices}, "
            f"or put {name}.npz in the folder that GRAPHFILL_DATA names."
        )
    folder = _fetch(key, cache)
    try:
        return _verified(_read_published(key, folder), key, folder)
    except InputError as error:
        raise InputError(
            f"{error} To download it again, delete {', '.join(PUBLISHED_GRAPHS[key].files)} from {folder}."
        ) from None


def _local_files() -> dict[str, Path]:
    folder = os.environ.get("GRAPHFILL_DATA")
    return {path.stem: path for path in Path(folder).expanduser().glob("*.npz")} if folder else {}


def _fetch(name: str, cache: str | Path | None) -> Path:
    import pooch

    source = PUBLISHED_GRAPHS[name]
    folder = Path(pooch.os_cache("graphfill") if cache is None else cache).expanduser()
    registry = {file: SHA256_OF_FILE.get(file) for file in source.files}
    files = pooch.create(folder, source.url, registry=registry)
    try:
        for file in source.files:
            files.fetch(file)
    except OSError as error:
        raise UnavailableError(
            f"Could not download {name} ({type(error).__name__}). Copy {', '.join(source.files)} from "
            f"{source.url} into {folder}, or put {name}.npz in the folder that GRAPHFILL_DATA names."
        ) from None
    except ValueError:
        raise InputError(
            f"{file} from {source.url} does not match its checksum, so it was discarded. Try again."
        ) from None
    return folder


def _read_published(name: str, folder: Path) -> Graph:
    from graphfill.io.reading import read

    first = PUBLISHED_GRAPHS[name].files[0]
    if not first.endswith(".npz"):
        return read(folder / f"ind.{name}.graph", zero_rows="known")
    # Edges and attributes become 0/1, as in PyTorch Geometric; the Coauthor files hold counts.
    counts = read(folder / first, zero_rows="known")
    attributes = (
        sparse.csr_array(counts.attributes > 0) if PUBLISHED_GRAPHS[name].binary else counts.attributes
    )
    graph = Graph(counts.adjacency > 0, attributes, counts.observed)
    graph.labels = counts.labels
    return graph


def _verified(graph: Graph, name: str, place: Path) -> Graph:
    n_classes = 0 if graph.labels is None else len(np.unique(graph.labels))
    found = (graph.n_nodes, graph.n_columns, n_classes)
    if name in PUBLISHED_GRAPHS and found != PUBLISHED_GRAPHS[name].shape:
        raise InputError(
            f"{place} does not hold the published {name}: its nodes, columns and classes number {found}, "
            f"not {PUBLISHED_GRAPHS[name].shape}."
        )
    return graph
