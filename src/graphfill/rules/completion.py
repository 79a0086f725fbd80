"""Turn estimates into the fills of a table's gaps, so that the rules hold."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy import sparse

from graphfill.columns import Category, Date, Encoding, Field
from graphfill.columns.cells import Cells, value_type
from graphfill.columns.fields import Number, Scalar
from graphfill.columns.fields.levels import best_columns
from graphfill.columns.floats import as_floats
from graphfill.columns.rules import Dependency, Rule
from graphfill.columns.writing import with_values
from graphfill.matrices import Matrix
from graphfill.rules.keeping.bounds import unbounded
from graphfill.rules.keeping.draft import Bounds, Draft
from graphfill.rules.keeping.steps import keep_rules

Applies = Callable[[Field], np.ndarray]


@dataclass
class CompletedColumn:
    """What became of one column's gaps.

    Attributes
    ----------
    rows : integer array of shape (n_fills,)
        The rows that are filled, in rising order.
    values : array of shape (n_fills,)
        As they are written: numbers, seconds for dates, positions in `levels` for categories, or lists.
    exact : boolean array of shape (n_fills,)
        Whether a rule solved the cell from known cells alone.
    refused : integer array of shape (n_refused,)
        The rows that stay blank, because no value was found that keeps the rules.
    low, high : float arrays of shape (n_fills,), or None unless it is a number or a date
        What the rules allow, given the row's known cells. They are infinite where no rule says.
    """

    rows: np.ndarray
    values: np.ndarray
    exact: np.ndarray
    refused: np.ndarray
    low: np.ndarray | None = None
    high: np.ndarray | None = None


@dataclass
class Completion:
    """The fills of the table `given`. `columns` has an entry for each field with gaps, by its name."""

    encoding: Encoding
    given: pa.Table
    columns: dict[str, CompletedColumn]

    @cached_property
    def table(self) -> pa.Table:
        """The table with the fills in its gaps."""
        columns = _columns_by_name(self.given)
        nothing = np.zeros(0, int)
        for field in self.encoding.fields:
            if field.name in self.columns:
                fills = self.columns[field.name]
                columns[field.name] = with_values(field, columns[field.name], fills.rows, fills.values)
            elif field.filled and field.name in columns:
                columns[field.name] = with_values(field, columns[field.name], nothing, nothing)
        return pa.table(list(columns.values()), names=list(columns))


class _Gaps(NamedTuple):
    """A column's blank rows, those of them that have an estimate, and those estimates."""

    rows: np.ndarray
    estimated_rows: np.ndarray
    estimates: Matrix


def complete_rows(
    encoding: Encoding,
    table: pa.Table,
    estimates: Matrix,
    applies: Applies | None = None,
    *,
    exclude: Collection[str] | None = (),
    complete: bool = False,
) -> Completion:
    """Fill the gaps of any run of rows of a node table, so that they obey `encoding.rules`.

    A fill lies within its column's known range, unless a rule solves it from known cells.

    Parameters
    ----------
    estimates : array or CSR array of shape (n_rows, encoding.n_columns)
        A gap stays blank if any of its field's estimates is NaN, unless a rule solves it.
    applies : function from a field to a boolean array of shape (n_rows,), optional
        The rows in which a blank is a gap.
    exclude : names of the columns that are left as they are
        None stands for those in which no gap has an estimate.
    complete : bool
        Whether to fill a gap even where no value keeps the rules.
    """
    columns = _columns_by_name(table)
    fields = {field.name: field for field in encoding.fields if field.filled and field.name in columns}
    excluded = set(exclude or ())
    wanted = [field for field in fields.values() if field.name not in excluded]
    gaps = _find_gaps(wanted, columns, estimates, applies)
    if exclude is None:
        gaps = {name: own for name, own in gaps.items() if len(own.estimated_rows)}

    rules = [rule for rule in encoding.rules if all(name in fields for name in rule.columns)]
    # An order without a gap may still be a link in a chain that has one.
    rules = [rule for rule in rules if rule.kind == "order" or any(name in gaps for name in rule.columns)]
    ruled = {name: fields[name] for rule in rules for name in rule.columns}
    fills = _ruled_fills(rules, ruled, columns, gaps, complete) if ruled.keys() & gaps.keys() else {}
    for name, own in gaps.items():
        if name not in fills:
            fills[name] = _plain_fills(fields[name], own)
    return Completion(encoding=encoding, given=table, columns={name: fills[name] for name in gaps})


def fill_table(
    encoding: Encoding,
    table: pa.Table,
    estimates: Matrix,
    applies: Applies | None = None,
    *,
    exclude: Collection[str] | None = None,
    complete: bool = True,
) -> pa.Table:
    """The table of `complete_rows`. By default it fills every column that has estimates, and completely."""
    return complete_rows(encoding, table, estimates, applies, exclude=exclude, complete=complete).table


def _columns_by_name(table: pa.Table) -> dict[str, pa.ChunkedArray]:
    return dict(zip(table.column_names, table.columns, strict=True))


def _find_gaps(
    fields: list[Field], columns: Mapping[str, pa.ChunkedArray], estimates: Matrix, applies: Applies | None
) -> dict[str, _Gaps]:
    """The gaps of each field that has some."""
    gaps = {}
    for field in fields:
        rows = field.blank_rows(columns[field.name], None if applies is None else applies(field))
        if not len(rows):
            continue
        if isinstance(estimates, sparse.csr_array):
            # Cutting a column out of CSR would pass over every entry, once for each field.
            estimates = estimates.tocsc()
        gaps[field.name] = _with_estimates(field, rows, estimates)
    return gaps


def _with_estimates(field: Field, rows: np.ndarray, estimates: np.ndarray | sparse.csc_array) -> _Gaps:
    block = estimates[:, field.columns][rows]
    if not isinstance(block, np.ndarray):
        block = block.tocsr() if field.levels else block.toarray()
    estimated = ~np.isnan(block.sum(axis=1))
    if not estimated.all():
        block = block[estimated]
    return _Gaps(rows=rows, estimated_rows=rows[estimated], estimates=block)


def _plain_fills(field: Field, gaps: _Gaps) -> CompletedColumn:
    """The fills of a column that is under no rule."""
    rows = gaps.estimated_rows
    if not len(rows):
        values = np.zeros(0, int)
    elif isinstance(field, Category):
        values = best_columns(gaps.estimates)
    elif isinstance(field, Date):
        values = field.rounded_seconds(gaps.estimates)
    else:
        values = field.decode(gaps.estimates)
    fills = CompletedColumn(
        rows=rows, values=values, exact=np.zeros(len(rows), bool), refused=np.zeros(0, int)
    )
    if isinstance(field, Scalar):
        fills.low, fills.high = unbounded(len(rows))
    return fills


def _ruled_fills(
    rules: list[Rule],
    fields: Mapping[str, Field],
    columns: Mapping[str, pa.ChunkedArray],
    gaps: Mapping[str, _Gaps],
    complete: bool,
) -> dict[str, CompletedColumn]:
    """The fills of the `fields` that are under `rules`. The rules see only the rows that have a gap."""
    gapped = [name for name in fields if name in gaps]
    rows = np.unique(np.concatenate([gaps[name].rows for name in gapped]))
    known = {name: as_floats(field, field.clean(Cells.of(columns[name]))) for name, field in fields.items()}
    drafts = {name: _draft(field, known[name], rows, gaps.get(name)) for name, field in fields.items()}
    bounds = keep_rules([_with_new_keys(rule, known) for rule in rules], drafts, complete)
    for name in gapped:
        _refuse_unstorable(drafts[name], value_type(columns[name].type))
    return {name: _fills_of(drafts[name], rows, bounds.get(name)) for name in gapped}


def _with_new_keys(rule: Rule, known: Mapping[str, np.ndarray]) -> Rule:
    """A later table may show the value of a key that the fit did not see."""
    if isinstance(rule, Dependency):
        return rule.extended(np.column_stack([known[name] for name in rule.columns]))
    return rule


def _draft(field: Field, known: np.ndarray, rows: np.ndarray, gaps: _Gaps | None) -> Draft:
    if gaps is None:
        gaps = _Gaps(rows=rows[:0], estimated_rows=rows[:0], estimates=np.zeros((0, field.width)))
    is_gap = np.zeros(len(known), bool)
    is_gap[gaps.rows] = True
    return Draft(
        field,
        known[rows],
        gaps=is_gap[rows],
        estimated_rows=np.searchsorted(rows, gaps.estimated_rows),
        estimates=gaps.estimates,
    )


def _refuse_unstorable(draft: Draft, stored: pa.DataType) -> None:
    """A solution outside the known range may not fit the column's type, as -20 does not an unsigned one."""
    if isinstance(draft.field, Number) and pa.types.is_integer(stored):
        limits = np.iinfo(stored.to_pandas_dtype())
        too_low = draft.values < min(limits.min, draft.field.low)
        too_high = draft.values > max(limits.max, draft.field.high)
        draft.refuse(np.flatnonzero(draft.filled & (too_low | too_high)))


def _fills_of(draft: Draft, rows: np.ndarray, bounds: Bounds | None) -> CompletedColumn:
    filled = draft.filled
    values = draft.values[filled] * draft.unit
    if isinstance(draft.field, Category):
        values = np.searchsorted(draft.levels, values)
    fills = CompletedColumn(
        rows=rows[filled], values=values, exact=draft.exact[filled], refused=rows[draft.refused]
    )
    if bounds is not None:
        fills.low = bounds.low[filled] * draft.unit
        fills.high = bounds.high[filled] * draft.unit
    if isinstance(draft.field, Date):
        # The way through days is not exact.
        for seconds in (fills.values, fills.low, fills.high):
            assert seconds is not None
            seconds.round(draft.field.decimals, out=seconds)
    return fills
