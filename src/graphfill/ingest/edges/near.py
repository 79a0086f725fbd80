"""Edges from a table's own columns: to the nearest rows for --near, through shared values for --link-by."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphfill.columns import Field, tokens
from graphfill.columns.cells import NUMERIC_MARKERS, Cells, is_text
from graphfill.columns.decimals import Decimals
from graphfill.columns.fields import Category, Date, List, Scalar
from graphfill.columns.fields.levels import level_key
from graphfill.columns.inference import infer_fields
from graphfill.columns.numbers import parse_numbers
from graphfill.errors import InputError
from graphfill.ingest.encoding import column_hints
from graphfill.ingest.names import words
from graphfill.ingest.node_table import NodeTable
from graphfill.utils.wording import some

N_NEAREST = 10
# In more dimensions, a k-d tree is no faster than comparing all pairs.
_MOST_NEAR_COLUMNS = 8
_LATITUDES = {"lat", "latitude", "breite", "breitengrad", "latitud"}
_LONGITUDES = {"lon", "long", "lng", "longitude", "longtitude", "länge", "längengrad", "longitud"}
_AXES = {"x", "y", "z", "easting", "northing", "xcoord", "ycoord", *_LATITUDES, *_LONGITUDES}


class NearestRows(NamedTuple):
    """Arrays of shape (n_edges,). A weight is the reciprocal of the target's rank by distance."""

    sources: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    note: str


class SharedValues(NamedTuple):
    """Row `rows[i]` has the value `values[groups[i]]`. Two or more rows have each of the values."""

    rows: np.ndarray
    groups: np.ndarray
    values: list[str]


def nearest_rows(table: NodeTable, names: list[str], options: Mapping[str, Any]) -> NearestRows:
    """Each row's `N_NEAREST` nearest rows in these columns. A row with a gap in one of them has none."""
    from scipy.spatial import KDTree

    if len(names) > _MOST_NEAR_COLUMNS:
        raise InputError(f"--near takes at most {_MOST_NEAR_COLUMNS} columns, and {len(names)} were given.")
    points, distance = _points(table, names, options)
    rows = np.flatnonzero(np.isfinite(points).all(axis=1))
    if len(rows) < 2:
        raise InputError(f"--near needs two rows that have all of {some(names)}, and there are {len(rows)}.")
    n_nearest = min(N_NEAREST, len(rows) - 1)
    # Rows at one address would slow the tree to n², and all choose the same few. Noise breaks the ties.
    noise = np.random.default_rng(0).uniform(-1e-10, 1e-10, (len(rows), points.shape[1]))
    tree = KDTree(points[rows] + noise, balanced_tree=False)
    order = tree.indices
    _, nearest = tree.query(tree.data[order], range(2, n_nearest + 2))
    columns = some(names, _MOST_NEAR_COLUMNS)
    return NearestRows(
        sources=np.repeat(rows[order], n_nearest),
        targets=rows[nearest.ravel()],
        weights=np.tile(1 / np.arange(1, n_nearest + 1, dtype=np.float32), len(rows)),
        note=f"--near links each row to its {n_nearest} nearest in {columns}, by {distance}.",
    )


def _points(table: NodeTable, names: list[str], options: Mapping[str, Any]) -> tuple[np.ndarray, str]:
    """Coordinates of about unit size and of shape (n_rows, n_dimensions), and the name of their distance."""
    measured = {}
    usable = {}
    for name, cells in table.columns(names).items():
        field = _field(table, name, cells, options)
        if not isinstance(field, Date):
            field = _field(table, name, cells, options, "number")
        assert isinstance(field, Scalar)
        cells = field.clean(cells)
        measured[name] = cells.spread(field.measured(cells), np.nan)
        usable[name] = field.fitted(cells).usable(measured[name])

    # The columns of one block share a unit, and are scaled together.
    place = _place(names)
    sphere = _on_sphere(*(measured[name] for name in place)) if place else None
    if sphere is not None:
        blocks = [sphere, *(usable[name][:, None] for name in usable if name not in place)]
    elif all(_AXES.intersection(words(name)) for name in names):
        blocks = [np.column_stack(list(usable.values()))]
    else:
        blocks = [column[:, None] for column in usable.values()]
    is_whole = np.isfinite(np.hstack(blocks)).all(axis=1)
    if is_whole.any():
        blocks = [_standardised(block, is_whole) for block in blocks]
    if len(blocks) > 1:
        return np.hstack(blocks), "distance in standard deviations"
    return blocks[0], "distance" if sphere is None else "great circle"


def _standardised(block: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`block` with a mean of 0 and a total variance of 1 over these rows."""
    spread = np.sqrt(block[rows].var(axis=0).sum())
    return np.asarray((block - block[rows].mean(axis=0)) / (spread or 1))


def _place(names: list[str]) -> tuple[str, ...]:
    """The latitude and the longitude among these columns, or nothing."""
    latitude = next((name for name in names if _LATITUDES.intersection(words(name))), None)
    longitude = next((name for name in names if _LONGITUDES.intersection(words(name))), None)
    return (latitude, longitude) if latitude and longitude and latitude != longitude else ()


def _on_sphere(latitudes: np.ndarray, longitudes: np.ndarray) -> np.ndarray | None:
    """Unit vectors, whose chords order pairs as great circles do; None unless most values are degrees.

    A geocoder's failures, which are out of range or at exactly 0, 0, become NaN.
    """
    valid = (abs(latitudes) <= 90) & (abs(longitudes) <= 360)
    if valid.sum() <= 0.5 * np.isfinite(latitudes + longitudes).sum():
        return None
    valid &= (latitudes != 0) | (longitudes != 0)
    north, east = np.radians(np.where(valid, [latitudes, longitudes], np.nan))
    return np.column_stack([np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)])


def _field(
    table: NodeTable, name: str, cells: Cells, options: Mapping[str, Any], kind: str | None = None
) -> Field | None:
    """The column as the model would read it, or as `kind`."""
    if kind == "number" and not _could_be_numbers(cells):
        raise InputError(
            f"--near needs numbers or dates, and {name!r} has {some(cells.texts[:3].to_pylist()) or 'none'}. "
            "To link the rows that share a value, pass --link-by."
        )
    kinds = {}
    for column, told_kind in (options.get("kinds") or {}).items():
        if name in table.find(column, "--kind"):
            kinds[name] = told_kind
    if kind is not None:
        kinds[name] = kind
    decimals = Decimals(table.cells, table.notation, options.get("decimal"))
    fields, _ = infer_fields({name: cells}, column_hints(options, kinds), decimals)
    return next(iter(fields), None)


def _could_be_numbers(cells: Cells) -> bool:
    """Whether most of the known cells are numbers, with either decimal mark."""
    known = cells.without(NUMERIC_MARKERS)
    is_number = np.isfinite(parse_numbers(known.values, ".")) | np.isfinite(parse_numbers(known.values, ","))
    return bool(2 * known.counts[is_number].sum() > known.counts.sum())


def shared_values(table: NodeTable, name: str, options: Mapping[str, Any]) -> SharedValues:
    """The groups of rows that share a value of a column, or an item if it holds lists."""
    cells = table.columns([name])[name]
    field = _field(table, name, cells, options)
    if not isinstance(field, List):
        field = _field(table, name, cells, options, "category") or Category(name)
    cells = field.clean(cells)
    if isinstance(field, List):
        items = tokens.list_items(cells.values, field.separator)
        incidence, values = tokens.incidence(*items, len(cells.values))
        members, groups = incidence[cells.codes[cells.present]].tocoo().coords
    else:
        keys = Cells.of(pa.array(map(level_key, cells.texts.to_pylist()), pa.string()))
        values = keys.values
        groups = keys.codes[cells.codes[cells.present]]
        members = np.arange(len(groups))
    shared = np.bincount(groups, minlength=len(values)) > 1
    kept = shared[groups]
    return SharedValues(
        rows=np.flatnonzero(cells.present)[members[kept]],
        groups=(np.cumsum(shared) - 1)[groups[kept]],
        values=values.filter(shared).to_pylist(),
    )


def _has_words(column: pa.ChunkedArray) -> bool:
    return any(re.search(r"[^\W\d_]{3}", text) for text in column.drop_null()[:100].to_pylist())


def suggestion(cells: pa.Table) -> str:
    """The note on a table without edges, with flags that suit its columns."""
    head = cells[:10_000]
    counts = {
        name: pc.count_distinct(column).as_py()
        for name, column in zip(head.column_names[:100], head.columns, strict=False)
        if is_text(column.type)
    }
    groups = [
        name for name, count in counts.items() if 10 <= count <= len(head) / 2 and _has_words(head[name])
    ]
    return (
        "There are no edges, so each row is judged by its own columns. "
        f"--near {','.join(_place(cells.column_names)) or 'COLUMN,...'} links each row to the nearest ones, "
        f"and --link-by {max(groups, key=counts.__getitem__, default='COLUMN')} those that share a value."
    )
