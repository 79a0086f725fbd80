import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse

from graphfill import Graph, InputError

FORMS = [np.array, sparse.csr_array, sparse.csc_matrix, sparse.coo_array, sparse.lil_array]
PAIR = [[0, 1], [1, 0]]


def dense(matrix):
    return matrix.toarray() if sparse.issparse(matrix) else matrix


@given(arrays(float, (4, 4), elements=st.sampled_from([0, 0, 1, 2.5])), st.sampled_from(FORMS))
def test_the_adjacency_is_the_larger_direction_without_loops(weights, form):
    given = form(weights)
    graph = Graph(given)
    loopless = weights - np.diag(weights.diagonal())
    assert np.array_equal(graph.adjacency.toarray(), np.maximum(loopless, loopless.T))
    assert np.array_equal(graph.relations["edges"].toarray(), loopless)
    assert (graph.relations["edges"] is graph.adjacency) == (weights == weights.T).all()
    assert ("directed" in repr(graph)) == (weights != weights.T).any()
    assert np.array_equal(dense(given), weights)


@given(
    arrays(float, (4, 3), elements=st.sampled_from([0, 1, -2.5, np.nan])),
    arrays(bool, st.sampled_from([(4,), (4, 3)])),
    st.sampled_from(FORMS),
)
def test_what_lies_under_the_mask_is_never_read(values, mask, form):
    cells = np.broadcast_to(mask.reshape(4, -1), (4, 3))
    graph = Graph(np.ones((4, 4)), form(np.where(cells, values, np.inf)), mask)
    known = cells & ~np.isnan(values)
    assert np.array_equal(graph.known[:, graph.groups], known)
    assert np.array_equal(dense(graph.attributes), np.where(known, values, 0))
    hidden = Graph(np.ones((4, 4)), form(values), np.ones(4, bool)).hide(mask)
    assert np.array_equal(hidden.observed, graph.observed)


@pytest.mark.parametrize("index", [np.int32, np.int64])
@pytest.mark.parametrize(("weights", "expected"), [([1, 1], 1), ([2, 3], 5)])
def test_repeated_entries(index, weights, expected):
    matrix = sparse.coo_array((weights, np.array([[0, 0], [1, 1]], index)), shape=(2, 2))
    assert Graph(matrix).adjacency[1, 0] == expected


def test_small_integer_weights_do_not_wrap_and_negative_ones_do_not_cancel():
    ends = ([0, 0], [1, 1])
    assert (
        Graph(sparse.coo_array((np.array([200, 200], np.uint8), ends), shape=(2, 2))).adjacency[0, 1] == 400
    )
    with pytest.raises(InputError, match="negative"):
        Graph(sparse.coo_array(([3, -1], ends), shape=(2, 2)))


def test_masked_arrays_and_nullable_frames_have_gaps():
    masked = np.ma.array([[1, 7], [2, 3]], mask=[[0, 1], [0, 0]])
    frame = pd.DataFrame({"a": [1, 2], "b": pd.array([None, 3], "Int64")})
    for values in (masked, frame):
        assert Graph(PAIR, values).observed.tolist() == [[True, False], [True, True]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[0, 1, 0], [1, 0, 0]],), "square"),
        ((np.zeros((0, 0)),), "empty"),
        (([[0, -1], [1, 0]],), "negative"),
        (([[0, np.inf], [1, 0]],), "infinite"),
        ((PAIR, np.ones((3, 2))), "one row for each of the 2 nodes"),
        ((PAIR, [[1], [np.inf]]), "infinite values, the first in row 1"),
        ((PAIR, [["a"], ["b"]]), "from_frames"),
        ((PAIR, [[1], [0]]), "`observed`"),
        ((PAIR, [[1], [2]], [True]), "shape"),
        ((PAIR, [[1], [2]], [0, 2]), "true and false"),
        ((PAIR, None, [True, True]), "without attributes"),
    ],
)
def test_bad_arrays_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        Graph(*arguments)


def test_the_account_of_a_matrix_is_json():
    graph = Graph(np.diag([1, 0], 1), [[1.0], [np.nan], [2.0]], column_names=["age"])
    account = json.loads(json.dumps(graph.account(), allow_nan=False))
    keys = ("nodes", "edges", "isolated_nodes", "nodes_without_attributes", "columns")
    assert [account[key] for key in keys] == [3, 1, 1, 1, {"age": "number"}]
    assert graph.table is graph.encoding is graph.column_weights is None
    assert "directed input" in str(graph)
