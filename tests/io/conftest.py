import sqlite3
from contextlib import closing

import pytest

from graphfill import read


@pytest.fixture
def save(tmp_path):
    def save(name, content):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def load(save):
    """Read an edge list and a node table that are given as text."""

    def load(edges, nodes=None, **options):
        return read(save("edges.csv", edges), nodes and save("nodes.csv", nodes), **options)

    return load


@pytest.fixture(scope="session")
def links():
    """A graph's edges as a dict from the pair of ids, in sorted order, to the weight."""

    def links(graph):
        matrix, ids = graph.adjacency.tocoo(), [str(name) for name in graph.ids]
        return {
            tuple(sorted((ids[a], ids[b]))): w for a, b, w in zip(*matrix.coords, matrix.data, strict=True)
        }

    return links


class SqliteFiles:
    def execute(self, path, script):
        with closing(sqlite3.connect(path)) as connection:
            connection.executescript(script)

    def query(self, path, text):
        with closing(sqlite3.connect(path)) as connection:
            return connection.execute(text).fetchall()


@pytest.fixture
def sqlite():
    return SqliteFiles()
