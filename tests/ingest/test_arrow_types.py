"""A column of any Arrow or Polars type is modelled or carried, and its known cells come back."""

import uuid
from datetime import date, time, timedelta
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc
import pytest
from pyarrow import parquet

import graphfill as gf

pytestmark = pytest.mark.usefixtures("in_scratch_folder")

N_ROWS = 12


def column(first, second, kind):
    return pa.array([first, second, None] * (N_ROWS // 3), kind)


RECORDS = ({"k": "a", "n": [1]}, {"k": None, "n": []})
COLUMNS = {
    "struct": column(*RECORDS, pa.struct({"k": pa.string(), "n": pa.list_(pa.int8())})),
    "struct of views": column(*RECORDS, pa.struct({"k": pa.string_view(), "n": pa.large_list(pa.int8())})),
    "list of structs": column([RECORDS[0]], [], None),
    "list of lists": column([[1], [2]], [[3]], None),
    "list of nulls": column([], [None], None),
    "list of dates": column([date(2020, 1, 2)], [], None),
    "list of bytes": column([b"\xff"], [b"a"], None),
    "list of booleans": column([True], [False, True], None),
    "list of views": column(["a"], ["a", "b"], pa.list_(pa.string_view())),
    "list of categories": column(["a"], ["a", "b"], pa.list_(pa.dictionary(pa.int8(), pa.string()))),
    "fixed list of views": column(["a", "b"], ["c", "d"], pa.list_(pa.string_view(), 2)),
    "fixed list of integers": column([1, 2], [3, 4], pa.list_(pa.int32(), 2)),
    "list view": column(["a"], ["a", "b"], pa.list_view(pa.string())),
    "large list view": column([1], [2, 3], pa.large_list_view(pa.int64())),
    "map": column([("a", 1)], [], pa.map_(pa.string(), pa.int64())),
    "binary": column(b"\xff", b"a", pa.binary()),
    "binary view": column(b"\xff", b"a", pa.binary_view()),
    "fixed binary": column(b"\xff", b"a", pa.binary(1)),
    "decimal32": column(Decimal("1.5"), Decimal("2.5"), pa.decimal32(4, 1)),
    "decimal256": column(Decimal("1.5"), Decimal("2.5"), pa.decimal256(50, 1)),
    "half": column(1.5, 2.5, pa.float32()).cast(pa.float16()),
    "time": column(time(1, 2), time(3, 4), pa.time64("ns")),
    "duration": column(timedelta(1), timedelta(2), pa.duration("ms")),
    "date64": column(date(2020, 1, 2), date(2021, 1, 2), pa.date64()),
    "runs": pc.run_end_encode(column("a", "b", pa.string())),
    "bool8": column(1, 0, pa.int8()).cast(pa.bool8()),
    "json": column("{}", "[1]", pa.string()).cast(pa.json_()),
    "opaque": column(b"\xff", b"a", pa.binary()).cast(pa.opaque(pa.binary(), "point", "gis")),
}
SPELT = {
    "uuid": column(uuid.UUID(int=1).bytes, uuid.UUID(int=2).bytes, pa.uuid()),
    "interval": column((1, 2, 3), (4, 5, 6), pa.month_day_nano_interval()),
    "union": pa.UnionArray.from_sparse(
        pa.array([0, 1, 0] * (N_ROWS // 3), pa.int8()), [column(1, 2, None), column("a", "b", None)]
    ),
}
AGES = [None, *range(21, 20 + N_ROWS)]
EDGES = pa.table({"source": range(N_ROWS - 1), "target": range(1, N_ROWS)})


@pytest.mark.parametrize("name", [*COLUMNS, *SPELT])
def test_known_cells_come_back_from_an_arrow_table(name):
    given = (COLUMNS | SPELT)[name]
    graph = gf.Graph.from_frames(EDGES, pa.table({"id": range(N_ROWS), "age": AGES, "odd": given}))
    model = gf.ColumnMean().fit(graph)
    expected = given.to_pylist()[:2]
    if name in SPELT:
        expected = list(map(str, expected))
    assert next(model.iter_tables(graph))["odd"].to_pylist()[:2] == expected
    assert model.transform(graph)["age"].notna().all()
    assert "odd" in graph.summary(full=True)
    assert len(graph.to_networkx()) == N_ROWS


@pytest.mark.parametrize("output", ["out.csv", "out.parquet", "out.xlsx", "out.sqlite", "out.gexf"])
def test_a_parquet_file_of_every_type_can_be_written(run, output):
    unstorable = ("runs", "struct of views", "list view", "large list view", "opaque")
    columns = {name: cells for name, cells in COLUMNS.items() if name not in unstorable}
    parquet.write_table(pa.table({"id": range(N_ROWS), "age": AGES, **columns}), "nodes.parquet")
    parquet.write_table(EDGES, "edges.parquet")
    run(f"impute edges.parquet --nodes nodes.parquet --method mean -o {output}")
    if output == "out.parquet":
        written = parquet.read_table(output).select(list(columns))[:2].to_pydict()
        assert written == {name: cells.to_pylist()[:2] for name, cells in columns.items()}


def test_a_polars_frame_of_nested_types_goes_through_the_default_method():
    pl = pytest.importorskip("polars")
    rows = range(60)
    frame = pl.DataFrame(
        {
            "id": rows,
            "age": [None if row % 9 == 0 else 20 + row for row in rows],
            "record": [{"name": f"n{row % 2}", "tags": ["a"]} for row in rows],
            "records": [[{"name": "a"}] * (row % 3) for row in rows],
            "pair": pl.Series([["a", f"b{row % 2}"] for row in rows], dtype=pl.Array(pl.String, 2)),
            "moods": pl.Series([["low"], ["high"], None] * 20, dtype=pl.List(pl.Enum(["low", "high"]))),
            "raw": [bytes([row % 2, 255]) for row in rows],
            "huge": pl.Series([2**100 + row for row in rows], dtype=pl.Int128),
            "thing": pl.Series([range(row % 2) for row in rows], dtype=pl.Object),
            "nothing": [None] * 60,
        }
    )
    graph = gf.Graph.from_table(frame)
    filled = gf.Imputer(complete=True).set_output(transform="polars").fit_transform(graph)
    assert filled["age"].null_count() == 0
    for name in ("record", "records", "pair", "raw"):
        assert filled[name].to_list() == frame[name].to_list()
    assert list(map(int, filled["huge"])) == frame["huge"].to_list()
