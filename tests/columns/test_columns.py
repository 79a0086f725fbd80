import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer

from graphfill import Graph, InputError
from graphfill.columns import Encoding
from graphfill.graph.filling import as_frames, filled_blocks
from graphfill.rules import fill_table

PROSE = ["the cat sat on the mat", "a dog sat on the log", "the cat and the dog", "birds sing in the morning"]


def table(columns, **options):
    nodes = pd.DataFrame(columns)
    nodes.insert(0, "id", range(len(nodes)))
    return Graph.from_frames(pd.DataFrame({"source": [0], "target": [1]}), nodes, **options)


def dense(graph):
    return graph.attributes.toarray() if sparse.issparse(graph.attributes) else graph.attributes


def decoded(graph):
    field = graph.encoding.fields[0]
    return field.decode(dense(graph)[:, field.columns])


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("runways", [1, 2, 3, 2], "number"),
        ("paid", ["12", "NA", "n/a", "-", "7.5"], "number"),
        ("income", [f"{51000 + 37 * step**2}" for step in range(30)], "number"),
        ("year", ["1999", "2004"], "number"),
        ("member", ["0", "1", "1"], "category"),
        ("member", [True, False, None], "category"),
        ("modularity_class", [0, 1, 2, 2, 1, 0], "category"),
        ("area", ["01234", "01234", "99501", "99501"], "category"),
        ("place", ["Gent, BE", "Lyon, FR", "Nice, FR"] * 4, "category"),
        ("release", ["1.2.13", "1.2.10"] * 2, "category"),
        ("tags", ["a;b", "b", "c;a", "b;c"], "list"),
        ("genres", ["Drama|War", "Drama", "Comedy|Drama"], "list"),
        ("topics", ["['x', 'y']", "[]", '["y"]'], "list"),
        ("about", PROSE, "text"),
        ("joined", ["2020-01-31", "2021-06-01 10:30:00"], "date"),
        ("joined", ["Jan 5, 2020", "Mar 17, 2021"], "date"),
        ("date", [20200131, 20210601], "date"),
        ("customerId", [501, 733, 912], "identifier"),
        ("account", [10**9 + 7919 * step**3 for step in range(30)], "identifier"),
        ("Unnamed: 0", range(30), "identifier"),
        ("name", ["Ann Lee", "Bo Ray"], "identifier"),
        ("sku", [f"X-{step}" for step in range(12)], "identifier"),
        ("site", ["https://a.example/x", "https://a.example/y"] * 3, "identifier"),
        ("same", ["x", "x", None], "identifier"),
        ("blank", [None, None], "identifier"),
        ("tags", [[], None, []], "identifier"),
    ],
)
def test_kinds(name, cells, kind):
    assert table({name: cells}).account()["columns"][name] == kind


@pytest.mark.parametrize(
    ("cells", "values", "fill"),
    [
        (["50,502", " 806 "], [50502, 806], "25,654"),
        (["$58,343", "-$1,001"], [58343, -1001], "$28,671"),
        (["12%", "7.5%"], [12, 7.5], "9.8%"),
        (["1,5", "2,25"], [1.5, 2.25], "1,88"),
        (["1.234,50 €", "3.000,10 €"], [1234.5, 3000.1], "2.117,30 €"),
        (["1 200", "(200)"], [1200, -200], "500"),
        (["54487.0", "100.0"], [54487, 100], "27294.0"),
        (["1.200", "806"], [1200, 806], "1.003"),
        (["45-", "145"], [-45, 145], "50"),
        (["1e3", "+2.5E1"], [1000, 25], "512"),
        (["0,125", "0,375"], [0.125, 0.375], "0,250"),
    ],
)
def test_numbers_are_read_and_filled_in_their_own_spelling(cells, values, fill):
    graph = table({"x": [*cells, None]})
    zeros = [np.zeros((3, 1))]
    assert as_frames(graph, filled_blocks(graph, zeros))["x"].tolist()[:2] == values
    assert pa.concat_tables(filled_blocks(graph, zeros))["x"].to_pylist() == [*cells, fill]


def test_a_number_that_fits_both_marks_follows_the_table_or_the_option():
    assert decoded(table({"x": ["1,234", "2,500"]})).tolist() == [1234, 2500]
    assert decoded(table({"x": ["1,234", "2,500"]}, decimal=",")).tolist() == [1.234, 2.5]
    assert decoded(table({"x": ["1.234", "2.500"], "y": ["0,5", "1,5"]})).tolist() == [1234, 2500]


def test_dotted_codes_stay_text_but_numbers_padded_to_one_width_are_numbers():
    codes = ["01.1", "01.10", "01.11", "12.3"] * 5
    graph = table({"code": [*codes, None], "height": ["01.5", "09.0", "12.5"] * 7})
    filled = as_frames(graph, filled_blocks(graph, [np.zeros(graph.attributes.shape)]))
    assert filled["code"][:20].tolist() == codes
    assert filled["height"][:3].tolist() == [1.5, 9, 12.5]


def test_a_stray_word_among_numbers_is_kept_and_not_used():
    graph = table({"x": [*map(str, range(5, 24)), "ask Bo", None]})
    assert graph.known[-2:].ravel().tolist() == [False, False]
    assert as_frames(graph, filled_blocks(graph, [np.zeros((21, 1))]))["x"].tolist()[-3:] == [
        23,
        "ask Bo",
        14,
    ]
    assert "1 rare or unreadable" in graph.summary(full=True)


@pytest.mark.parametrize(
    ("cells", "shown"),
    [([1.0, np.inf, 3], "inf"), (["1", "-Inf", "3"], "-inf"), (["1,5", "1e200", "2,5"], "1e+200")],
)
def test_an_infinite_number_is_kept_and_not_used(cells, shown):
    graph = table({"x": [*cells, None]})
    assert graph.observed.tolist() == [True, False, True, False]
    filled = fill_table(graph.encoding, graph.node_table.cells, np.zeros((4, 1))).to_pandas()["x"]
    assert filled[1] == cells[1] and str(filled[3]) in ("2", "2.0", "2,0")
    assert f"--missing={shown} makes them gaps." in graph.summary()
    assert (
        Encoding.from_dict(json.loads(json.dumps(graph.encoding.to_dict(), allow_nan=False)))
        == graph.encoding
    )


def test_spellings_of_one_category_are_one_level():
    assert table({"x": ["red", "Red", "red", "blue"]}).column_names.tolist() == ["x=blue", "x=red"]
    assert table({"x": ["aa", "Aa", "AA", "aa"]}).n_columns == 3


def test_dates():
    graph = table({"x": ["01/02/2024", "13/02/2024", None]})
    assert pa.concat_tables(filled_blocks(graph, [np.zeros((3, 1))]))["x"][2].as_py() == "07/02/2024"
    with pytest.raises(InputError, match=r"'01/02/2024'.*--date-order"):
        table({"x": ["01/02/2024", "03/04/2024"]})
    assert (
        str(decoded(table({"x": ["01/02/2024", "03/04/2024"]}, date_order="mdy"))[0]) == "2024-01-02T00:00:00"
    )


def test_flags_override_the_guess():
    graph = table(
        {"a": [1, 2, 3], "b": ["x y", "y", "z"], "c": [4, 5, 7], "d": [0, 1, 1]},
        kinds={"a": "category", "B": "text", "d": "number"},
        ignore="c",
    )
    assert graph.account()["columns"] == {"id": "identifier", "a": "category", "b": "text", "d": "number"}
    assert as_frames(graph, filled_blocks(graph, [dense(graph)]))["c"].tolist() == [4, 5, 7]
    with pytest.raises(InputError, match="cannot be read as numbers"):
        table({"a": ["x", "y"]}, kinds={"a": "number"})


def test_gephi_positions_are_carried_but_other_coordinates_are_modelled():
    coordinates = {name: [1.5, 2.5] for name in ("x", "y", "lat", "lon")}
    assert table(coordinates).column_names.tolist() == ["x", "y", "lat", "lon"]
    assert table({"Label": ["a", "b"], **coordinates}).column_names.tolist() == ["lat", "lon"]


@given(
    st.lists(st.integers(-(10**5), 10**5), min_size=3, unique=True)
    | st.lists(st.integers(2, 10**4).map(lambda cents: cents / 100), min_size=2, unique=True)
    | st.lists(st.dates(pd.Timestamp("1900").date(), pd.Timestamp("2100").date()), min_size=2, unique=True)
    | st.lists(st.sampled_from(["a", "b", "c"])).map(lambda cells: ["a", "b"] * 3 + cells)
    | st.lists(st.sets(st.sampled_from("abc")).map(sorted)).map(lambda cells: [["a"], [], *cells])
)
def test_decoding_inverts_encoding(cells):
    values = decoded(table({"x": cells}))
    assert (values.astype("datetime64[D]") if values.dtype.kind == "M" else values).tolist() == cells


def test_fills_are_valid_and_interval_ends_are_not_rounded():
    field = table({"x": [2, 4, 9]}).encoding.fields[0]
    estimates = np.array([[-9.0], [0.1], [9.0]])
    assert field.decode(estimates).tolist() == [2, 5, 9]
    assert field.decode(estimates, rounded=False) == pytest.approx(
        [0, 5 + 0.1 * np.std([2, 4, 9]), 5 + 9 * np.std([2, 4, 9])]
    )


def test_text_is_tf_idf_and_is_never_filled():
    graph = table({"about": [*PROSE, None]})
    assert dense(graph)[:4] == pytest.approx(
        TfidfVectorizer(min_df=2, binary=True).fit_transform(PROSE).toarray()
    )
    assert as_frames(graph, filled_blocks(graph, [np.ones(graph.attributes.shape)]))[
        "about"
    ].isna().tolist() == [False] * 4 + [True]


def test_no_column_dominates_by_its_unit_levels_or_tail():
    rng = np.random.default_rng(0)
    columns = {
        "grams": rng.normal(size=900) * 1e6,
        "two": rng.choice(["a", "b"], 900),
        "many": rng.choice([f"c{level}" for level in range(90)], 900),
        "tail": np.append(rng.normal(size=899), 1e9),
    }
    graph = table(columns)
    weighted = dense(graph) * graph.column_weights
    assert [
        weighted[:, field.columns].var(axis=0).sum() for field in graph.encoding.fields[:3]
    ] == pytest.approx([1] * 3, abs=0.02)
    assert np.abs(weighted[:, -1]).max() < 4


@pytest.mark.parametrize("highest", [1, 5])
@pytest.mark.parametrize("dtype", [int, str])
def test_a_wide_block_equals_its_matrix(highest, dtype):
    rng = np.random.default_rng(0)
    matrix = (rng.random((40, 120)) < 0.1) * rng.integers(1, highest + 1, (40, 120))
    matrix[:, 7] = 0
    graph = table(pd.DataFrame(matrix).add_prefix("w").astype(dtype)).hide(np.arange(40) > 0)
    assert graph.encoding.is_wide and sparse.issparse(graph.attributes)
    assert np.array_equal(dense(graph)[1:], matrix[1:])
    assert graph.known.shape == (40, 1)
    assert (graph.column_weights == 1).all()
    filled = as_frames(graph, filled_blocks(graph, [np.full((40, 120), 0.25)])).drop(columns="id").to_numpy()
    assert np.array_equal(filled[1:], matrix[1:])
    assert highest > 1 or (filled[0] == 0.25).all()


MIXED = {
    "pay": ["$10", "$30", "$50", None],
    "team": ["a", "b", "a", "c"],
    "tags": ["x;y", "y;x", "z", None],
    "since": ["2020-01-01", "2020-02-01", None, "2020-03-01"],
    "about": PROSE,
}


def test_an_encoding_survives_json():
    encoding = table(MIXED).encoding
    assert [field.kind for field in encoding.fields] == ["number", "category", "list", "date", "text"]
    assert Encoding.from_dict(json.loads(json.dumps(encoding.to_dict(), allow_nan=False))) == encoding


def test_another_table_takes_a_fitted_encoding():
    fitted = table(MIXED)
    graph = table(
        {"extra": [1, 5], "since": [np.nan] * 2, "team": ["new", "b"], "pay": [30, 30]}
    ).with_encoding(fitted.encoding)
    assert graph.column_names.equals(fitted.column_names)
    assert dense(graph)[:, :4].tolist() == [[0, 0, 0, 0], [0, 0, 1, 0]]
    assert graph.observed[:, :2].tolist() == [[True, False], [True, True]]
    filled = as_frames(graph, filled_blocks(graph, [np.zeros(graph.attributes.shape)]))
    assert filled["team"].tolist() == ["new", "b"]
    assert filled["since"].tolist() == ["2020-01-31"] * 2
    with pytest.raises(InputError, match="none of the columns"):
        table({"other": [1, 2]}).with_encoding(fitted.encoding)


def test_a_fill_too_large_for_the_new_tables_type_does_not_wrap():
    graph = table({"x": pd.array([5, None], "Int8")}).with_encoding(table({"x": [1000, 3000]}).encoding)
    assert as_frames(graph, filled_blocks(graph, [np.zeros((2, 1))]))["x"].tolist() == [5, 2000]


def test_hidden_values_leave_no_trace():
    changed = {
        "pay": "$9,000.25",
        "team": "secret",
        "tags": "q;x",
        "since": "1990-01-01",
        "about": "birds sing on the mat",
    }
    other = {name: [changed[name], *cells[1:]] for name, cells in MIXED.items()}
    keep = np.array([False, True, True, True])
    one, two = (table(columns, kinds={"tags": "list"}).hide(keep) for columns in (MIXED, other))
    assert np.array_equal(dense(one), dense(two))
    assert one.column_names.equals(two.column_names)
    assert np.array_equal(one.column_weights, two.column_weights)
    pd.testing.assert_frame_equal(one.table, two.table)


def test_cells_can_be_hidden_and_a_column_with_none_left_is_not_filled():
    keep = np.ones((4, 5), bool)
    keep[:, :2], keep[0, 2] = False, False
    graph = table(MIXED).hide(keep)
    assert graph.table["tags"].isna().tolist() == [True, False, False, True]
    assert (
        as_frames(graph, filled_blocks(graph, [np.zeros(graph.attributes.shape)]))[["pay", "team"]]
        .isna()
        .all(axis=None)
    )


def test_labels_leave_the_attributes():
    graph, labels = table({"age": [1, 5, 9], "team": ["a", "n/a", "b"]}, missing="n/a").take_labels("Team")
    assert labels.tolist() == ["a", None, "b"]
    assert graph.column_names.tolist() == ["age"]
    assert "team" not in graph.table


def test_blocks_of_any_size_give_the_same_table(monkeypatch):
    graph = table(MIXED)
    estimates = np.random.default_rng(0).random(graph.attributes.shape)
    whole = as_frames(graph, filled_blocks(graph, [estimates]))
    monkeypatch.setattr("graphfill.graph.filling.FILLED_CELLS_AT_ONCE", 1)
    pd.testing.assert_frame_equal(as_frames(graph, filled_blocks(graph, np.split(estimates, 4))), whole)


def test_full_width_digits_are_numbers():
    cells = ["".join(chr(ord(mark) + 0xFEE0) for mark in text) for text in ("12", "-3.5", "1,200.5")]
    assert decoded(table({"x": [*cells, "7"]})).tolist() == [12, -3.5, 1200.5, 7]


def test_unicode_forms_of_a_word_are_one_level():
    composed, decomposed = "K\N{LATIN SMALL LETTER O WITH DIAERESIS}ln", "Ko\N{COMBINING DIAERESIS}ln"
    graph = table({"city": [composed, decomposed, composed, "Gent"]})
    assert decoded(graph).tolist() == [composed, composed, composed, "Gent"]
    assert graph.table["city"][1] == decomposed


@pytest.mark.parametrize("n_others", [2, 50])
def test_a_numeric_marker_matches_with_any_zero_decimals(n_others):
    graph = table({"x": ["-999.00", "-999", *map(str, range(5, 5 + n_others))]}, missing="-999")
    assert graph.observed.tolist() == [False, False, *[True] * n_others]


def test_dates_may_lack_their_time_or_be_mysqls_zero():
    graph = table({"x": ["1/31/2024 9:05", "2/5/2024", "0000-00-00"]})
    assert list(map(str, decoded(graph)[graph.observed])) == ["2024-01-31T09:05:00", "2024-02-05T00:00:00"]


@pytest.mark.parametrize(
    ("name", "cells", "levels"),
    [
        ("x", ["['a' 'b c']", "['a']"], ["a", "b c"]),
        ("x", ["[ 3 17]", "[3]"], ["17", "3"]),
        ("x:string[]", ["a;b", "c"], ["a", "b", "c"]),
        ("x", pd.Categorical([10, 20, 70, 10]), ["10", "20", "70"]),
    ],
)
def test_levels_as_other_programs_give_them(name, cells, levels):
    assert table({name: cells}).encoding.fields[0].levels == levels


def test_a_vector_is_numbers_and_not_a_list_of_items():
    vectors = {"v": [np.array([0.5, 1.0]), None, np.array([2.5, 3.0])]}
    graph = table(vectors)
    assert graph.column_names.tolist() == ["v_0", "v_1"]
    assert decoded(graph)[graph.observed].tolist() == [0.5, 2.5]
    assert table(vectors, ignore="v").table.columns.tolist() == ["id", "v"]
    assert table({"v": ["[0.5, 1.0]", "[2.5, 3.0]"]}).n_columns == 0
