"""The row's own cells, and those of the rows that it refers to."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy import sparse

from graphfill.columns import Date, Field
from graphfill.columns.dates import DAY
from graphfill.columns.fields import Scalar
from graphfill.compute import Tall
from graphfill.imputation.features.feature import Feature, FeatureBlock, Recipe, Role
from graphfill.imputation.features.tables import Tables, Types, end_of

EXACT_FLOATS = 2**24
"""Single precision holds the whole numbers below this."""
DAYS_IN_YEAR = 365.2425
CALENDAR_PERIODS = {"time of year": DAYS_IN_YEAR * DAY, "day of the week": 7 * DAY, "time of day": DAY}
ROLE_OF_KIND = {"number": Role.NUMBER, "date": Role.DATE, "category": Role.CATEGORY}


def cell_block(tables: Tables, home: Types, recipe: Recipe) -> FeatureBlock:
    """The columns at the end of a path of single steps, which may be empty."""
    cells = tables.cells(end_of(home, recipe.path), recipe.columns)
    features = [
        Feature(
            name=recipe.name_for(field.name),
            source=field.name + recipe.via,
            role=ROLE_OF_KIND[field.kind],
            column=field,
            units=units_of(field),
            distance=len(recipe.path),
        )
        for field in map(tables.fields.__getitem__, recipe.columns)
    ]
    return FeatureBlock(features, carried_home(tables, home, recipe, cells))


def calendar_block(tables: Tables, home: Types, recipe: Recipe) -> FeatureBlock:
    """Where one date lies in its year, its week and its day."""
    field = tables.fields[recipe.columns[0]]
    assert isinstance(field, Date)
    periods = {name: period for name, period in CALENDAR_PERIODS.items() if period > field.resolution}
    end = end_of(home, recipe.path)
    phases = tables.nodes(end).map(
        _phases, tables.cells(end, recipe.columns), field=field, periods=list(periods.values())
    )
    features = [
        Feature(recipe.name_for(field.name, name), f"{field.name} ({name}){recipe.via}", column=field)
        for name in periods
    ]
    return FeatureBlock(features, carried_home(tables, home, recipe, phases))


def parent_block(tables: Tables, home: Types, recipe: Recipe) -> FeatureBlock:
    """Which row lies at the end of a path of single steps."""
    ends = tables.nodes(end_of(home, recipe.path))
    numbers = carried_home(tables, home, recipe, ends.map(_as_column, ends.index))
    source = recipe.path[-1].relations[0]
    return FeatureBlock([Feature(recipe.name_for(), source, Role.PARENT, distance=len(recipe.path))], numbers)


def type_block(tables: Tables, home: Types, recipe: Recipe) -> FeatureBlock:
    """The node's type, where several share a column."""
    places = np.array(
        [home.index(name) if name in home else np.nan for name in tables.typed.type_names], np.float32
    )
    nodes = tables.nodes(home)
    values = nodes.map(_looked_up, nodes.node_type, table=places)
    return FeatureBlock([Feature(recipe.name_for(), "the node's type", Role.CATEGORY, distance=0)], values)


def order_block(tables: Tables, home: Types, recipe: Recipe) -> FeatureBlock:
    """The rank of each row's id.

    Ids are often given out in order of time, or name a family and then a member.
    """
    nodes = tables.nodes(home)
    members = nodes.where(nodes.member)
    ranks = np.empty((len(members), 1), np.float32)
    ranks[pd.Index(tables.graph.ids[members]).argsort(), 0] = np.arange(len(members))
    return FeatureBlock([Feature(recipe.name_for(), "id", Role.ORDER, distance=0)], nodes.put(members, ranks))


def units_of(field: Field) -> Callable[[np.ndarray], np.ndarray] | None:
    return field.in_units if isinstance(field, Scalar) else None


def carried_home(tables: Tables, home: Types, recipe: Recipe, values: Tall) -> Tall:
    """For each node of `home`, the row of `values` at the end of the recipe's single steps."""
    for _, edges in tables.edges_back(home, recipe.path):
        values = edges.map(first_neighbour, [values])
    return values


def first_neighbour(edges: sparse.csr_array, values: np.ndarray) -> np.ndarray:
    """Each row's first neighbour's values, or NaN."""
    has_edge = np.diff(edges.indptr) > 0
    found = np.full((edges.shape[0], values.shape[1]), np.nan, np.float32)
    found[has_edge] = values[edges.indices[edges.indptr[:-1][has_edge]]]
    return found


def _phases(cells: np.ndarray, *, field: Date, periods: list[float]) -> np.ndarray:
    seconds = field.rounded(field.in_units(cells))
    return (seconds[:, None] % periods / periods).astype(np.float32)


def _as_column(index: np.ndarray) -> np.ndarray:
    return (index[:, None] % EXACT_FLOATS).astype(np.float32)


def _looked_up(codes: np.ndarray, *, table: np.ndarray) -> np.ndarray:
    return table[codes][:, None]
