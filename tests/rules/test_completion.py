"""What `complete_rows` writes, refuses and says of each cell."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from graphfill import Graph
from graphfill.columns import Encoding
from graphfill.estimators.migrations.encoding import from_format_2
from graphfill.graph.rules import find_rules
from graphfill.rules import complete_rows, reconfirmed_rules, rules_of_cells

N = 300
DAY = 86_400


def ruled(columns):
    graph = Graph.from_table(pd.DataFrame(columns))
    return graph.encoding.with_rules(find_rules(graph))


def completed(encoding, rows, estimate=0.0, **options):
    table = pa.Table.from_pandas(pd.DataFrame(rows))
    return complete_rows(encoding, table, np.full((len(table), encoding.n_columns), estimate), **options)


@pytest.fixture(scope="module")
def bills():
    net, tax = np.random.default_rng(0).integers(0, 100, (2, N))
    return ruled({"net": net, "tax": tax, "total": net + tax})


@pytest.mark.parametrize("estimate", [0.0, np.nan])
def test_a_solved_cell_is_exact_and_may_leave_the_range(bills, estimate):
    net = completed(bills, {"net": [None, 5, None], "tax": [70, 5, 1], "total": [50, 10, 9]}, estimate)
    net = net.columns["net"]
    assert (net.rows.tolist(), net.values.tolist(), net.exact.tolist()) == ([0, 2], [-20, 8], [True, True])
    assert net.low.tolist() == net.high.tolist() == [-20, 8]


def test_an_excluded_column_stays_blank_and_still_leaves_room_for_itself(bills):
    rows = {"net": [np.nan, np.nan], "tax": [7, np.nan], "total": [50, 12]}
    completion = completed(bills, rows, estimate=1.0, exclude={"net"})
    assert list(completion.columns) == ["tax"]
    assert completion.table.to_pydict() == {"net": [None, None], "tax": [7, 12], "total": [50, 12]}


def test_two_blank_parts_add_up_and_lie_below_the_total(bills):
    fills = completed(bills, {"net": [np.nan], "tax": [np.nan], "total": [30]}).columns
    assert fills["net"].values + fills["tax"].values == 30
    assert (fills["net"].low, fills["net"].high, fills["net"].exact) == (-np.inf, 30, False)


def test_parts_that_cannot_reach_their_total_stay_blank_unless_complete(bills):
    rows = {"net": [np.nan], "tax": [np.nan], "total": [230]}
    net = completed(bills, rows).columns["net"]
    assert (net.rows.tolist(), net.refused.tolist()) == ([], [0])
    assert completed(bills, rows, complete=True).table["net"].to_pylist() == [99]


def test_a_solution_that_the_columns_type_cannot_hold_is_refused(bills):
    rows = {"net": pd.array([None], "UInt8"), "tax": [70], "total": [50]}
    assert completed(bills, rows, complete=True).columns["net"].refused.tolist() == [0]


def test_no_row_gets_the_district_of_another_land():
    place = np.random.default_rng(0).integers(8, size=N)
    districts = [f"d{number}" if number < 6 else None for number in place]
    encoding = ruled({"district": districts, "land": [f"l{number // 2}" for number in place]})
    completion = completed(
        encoding, {"district": [None, None, "d4"], "land": ["l3", "l1", None]}, estimate=0.1
    )
    assert completion.table.to_pydict() == {"district": [None, "d2", "d4"], "land": ["l3", "l1", "l2"]}
    assert completion.columns["district"].refused.tolist() == [0]
    assert completion.columns["district"].exact.tolist() == [False]
    assert completion.columns["land"].exact.tolist() == [True]


def test_a_dates_bounds_follow_a_chain_through_a_blank():
    rng = np.random.default_rng(0)
    days = np.cumsum([rng.integers(0, 2000, N), rng.integers(1, 10, N), rng.integers(2, 30, N)], axis=0)
    encoding = ruled({name: pd.to_datetime(own, unit="D") for name, own in zip("abc", days, strict=True)})
    blank = pd.to_datetime([None])
    rows = {"a": pd.to_datetime([100], unit="D"), "b": blank, "c": blank}
    last = completed(encoding, rows, exclude={"b"}).columns["c"]
    assert (last.low / DAY, last.high / DAY, last.values / DAY) == (100 + 1 + 2, 100 + 9 + 29, 138)


def test_a_huge_neighbour_in_an_order_does_not_make_a_fill_wild():
    rng = np.random.default_rng(0)
    floor = rng.integers(500, 3000, N)
    encoding = ruled({"floor": floor, "plot": floor + rng.integers(0, 900, N)})
    assert [str(rule) for rule in encoding.rules] == ["plot is never below floor"]
    encoding.fields[1].upper_fence = None
    filled = completed(encoding, {"floor": [np.nan], "plot": [500_000]}).table
    assert filled["floor"].to_pylist() == [floor.max()]


def test_only_the_rules_of_the_columns_being_filled_are_found():
    a, b, c = np.random.default_rng(0).integers(10, 99, (3, N))
    cells = pa.table({"a": a, "b": b, "sum": a + b, "c": c, "double": 2 * c})
    fields = Graph.from_table(cells).encoding.fields
    assert len(rules_of_cells(fields, cells)) == 2
    assert [str(rule) for rule in rules_of_cells(fields, cells, filling={"b"})] == ["a + b = sum"]


def test_a_reconfirmed_rule_knows_only_the_keys_of_its_rows():
    town = np.arange(N) % 12
    cells = pa.table({"town": [f"t{x:02}" for x in town], "land": [f"l{x % 3}" for x in town]})
    fields = Graph.from_table(cells).encoding.fields
    (rule,) = reconfirmed_rules(rules_of_cells(fields, cells), fields, cells[:5])
    assert sorted(zip(rule.keys, rule.values, strict=True)) == [(0, 0), (1, 1), (2, 2), (3, 0), (4, 1)]


def test_copies_of_rows_support_no_rule():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=N).round(6), "kind": rng.choice(list("abc"), N)})
    assert ruled(pd.concat([frame] * 4, ignore_index=True)).rules == ()


def random_table(rng):
    """Skewed columns that several rules join, and that break none of them."""
    price = rng.lognormal(2, 1, N).round(2) + 0.5
    count = rng.integers(1, 12, N)
    net = (price * count).round(2)
    post = rng.choice([0, 4.5, 9], N)
    start = rng.integers(18_000, 18_400, N)
    town = rng.integers(20, size=N)
    columns = {
        "price": price,
        "count": count,
        "net": net,
        "post": post,
        "paid": (net + post).round(2),
        "limit": (net * rng.uniform(1, 1.5, N)).round() + 1,
        "start": pd.to_datetime(start, unit="D"),
        "end": pd.to_datetime(start + rng.integers(1, 40, N), unit="D"),
        "town": [f"t{x}" for x in town],
        "land": [f"l{x % 4}" for x in town],
        "zone": town % 4 * 7 + 3,
    }
    frame = pd.DataFrame(columns)
    return frame.mask(rng.random(frame.shape) < rng.uniform(0.05, 0.35))


def broken_rows(frame):
    """The rules of `random_table`, written out by hand."""
    towns = frame["town"].str[1:].astype(float)
    return (
        ((frame["price"] * frame["count"] - frame["net"]).abs() > 1e-6)
        | ((frame["net"] + frame["post"] - frame["paid"]).abs() > 1e-6)
        | (frame["limit"] < frame["net"])
        | (frame["end"] <= frame["start"])
        | ((towns % 4 - frame["land"].str[1:].astype(float)).abs() > 0)
        | ((towns % 4 * 7 + 3 - frame["zone"]).abs() > 0)
    )


@pytest.mark.parametrize("complete", [False, True])
@pytest.mark.parametrize("seed", range(8))
def test_random_tables_keep_their_known_cells_ranges_and_rules(seed, complete):
    rng = np.random.default_rng(seed)
    given = random_table(rng)
    graph = Graph.from_table(given)
    encoding = Encoding.from_dict(graph.encoding.with_rules(find_rules(graph)).to_dict())
    estimates = rng.normal(0, 2, graph.attributes.shape)
    completion = complete_rows(encoding, graph.node_table.cells, estimates, complete=complete)
    filled = completion.table.to_pandas()[list(given)]

    assert ((filled == given) | given.isna()).all(axis=None)
    for name, fills in completion.columns.items():
        assert sorted([*fills.rows, *fills.refused]) == np.flatnonzero(given[name].isna()).tolist()
        estimated = filled[name].iloc[fills.rows[~fills.exact]]
        if fills.low is not None:
            assert estimated.between(given[name].min(), given[name].max()).all()
            assert complete or ((fills.low <= fills.values) & (fills.values <= fills.high)).all()
    if complete:
        assert filled.notna().all(axis=None)
    else:
        assert not broken_rows(filled).any()
        assert filled.isna().sum(axis=None).sum() < 0.1 * given.isna().sum(axis=None).sum()


def test_an_encoding_of_format_2_keeps_its_earlier_fills():
    rng = np.random.default_rng(0)
    start = rng.integers(0, 900, N)
    saved = ruled({"start": start, "stop": start + rng.integers(1, 50, N)}).to_dict()
    rows = {"start": [1000], "stop": [np.nan]}
    assert completed(Encoding.from_dict(saved), rows).columns["stop"].refused.tolist() == [0]
    del saved["rules"][0]["within_range"]
    for field in saved["fields"]:
        del field["may_be_code"], field["period"], field["typed"]
    from_format_2({"encoding": saved})
    assert completed(Encoding.from_dict(saved), rows).table["stop"].to_pylist() == [1001]
