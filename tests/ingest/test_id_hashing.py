"""Hashing ids bucket by bucket finds what hashing them all at once does."""

import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphfill import Graph
from graphfill.ingest import id_hashing

IDS = st.none() | st.text("ab1é", max_size=5)


@given(
    st.lists(st.lists(IDS, max_size=30), min_size=1, max_size=4),
    st.sampled_from([pa.string(), pa.large_string()]),
)
def test_each_id_gets_one_code(chunks, kind):
    # A slice starts within its buffers.
    column = pa.chunked_array([pa.array(["first", *chunk], kind)[1:] for chunk in chunks])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(id_hashing, "FEWEST_BUCKETED_ROWS", 0)
        cells = id_hashing.distinct_ids(column)
    values = cells.values.to_pylist()
    assert sorted(values) == sorted(set(column.drop_null().to_pylist()))
    assert [None if code < 0 else values[code] for code in cells.codes] == column.to_pylist()


def test_nodes_keep_their_order_when_ids_are_bucketed(monkeypatch):
    monkeypatch.setattr(id_hashing, "FEWEST_BUCKETED_ROWS", 0)
    edges = pd.DataFrame({"source": ["z9", "b2", "y7"], "target": ["c3", "x5", "a1"]})
    nodes = pd.DataFrame({"id": ["c3", "a1", "c3", "b2"], "age": [30, 40, 30, 50]})
    graph = Graph.from_frames(edges, nodes)
    assert graph.ids.tolist() == ["c3", "a1", "b2", "z9", "x5", "y7"]
    assert graph.adjacency.indices.tolist() == [3, 5, 4, 0, 2, 1]
