"""Decide what each column of a table is, or fit a model's fields to a later table's spelling."""

from collections.abc import Mapping
from dataclasses import replace

import pyarrow as pa
from scipy import sparse

from graphfill.columns.cells import MARKERS, NUMERIC_MARKERS, Cells, is_text
from graphfill.columns.clocks import ClockStyle
from graphfill.columns.dates import column_spelling
from graphfill.columns.decimals import Decimals
from graphfill.columns.fields import Binary, Category, Date, Duration, Field, Number, Scalar
from graphfill.columns.guessing import ColumnEvidence, FieldOrReason, is_bits
from graphfill.columns.hints import Hints
from graphfill.columns.markers import gaps_are_blank
from graphfill.columns.neighbours import linked_rows
from graphfill.columns.numbers import NumberStyle, numbers_of

__all__ = ["KINDS", "Hints", "adapt_field", "infer_fields"]

KINDS = ("number", "category", "list", "text", "date", "identifier")
# So many columns of 0 and 1, or of mostly zero counts, are a wide block.
WIDE_BITS = 20
WIDE_COUNTS = 100


def infer_fields(
    columns: Mapping[str, Cells], hints: Hints, decimals: Decimals, adjacency: sparse.csr_array | None = None
) -> tuple[list[Field], dict[str, str]]:
    """The unfitted field of each modelled column, and for each other column why it is only carried along.

    `adjacency`, symmetric and of shape (n_rows, n_rows), helps to tell categories from identifiers.
    """
    bare = {name: cells.without(NUMERIC_MARKERS.union(hints.missing)) for name, cells in columns.items()}
    wide = _wide_fields({name: cells for name, cells in bare.items() if name not in hints.kinds}, decimals)
    links = linked_rows(adjacency)
    narrow = [cells for name, cells in columns.items() if name not in wide]
    # It costs a pass over every column, and matters only if one has a marker.
    has_markers = not hints.typed and any(cells.without(MARKERS) is not cells for cells in narrow)
    blank_gaps = has_markers and gaps_are_blank(narrow)
    fields = []
    carried = {}
    for name, cells in columns.items():
        guess: FieldOrReason | None = wide.get(name)
        if guess is None:
            decimal = decimals.mark(bare[name].values)
            guess = ColumnEvidence(
                name, cells, hints, decimal=decimal, links=links, blank_gaps=blank_gaps
            ).guess()
        if isinstance(guess, str):
            carried[name] = guess
            continue
        if isinstance(guess, Number):
            decimals.require_settled(name, bare[name].values)
        if isinstance(guess, Scalar):
            guess.never_missing = [text for text in hints.not_missing if text not in NUMERIC_MARKERS]
        guess.also_missing = list(hints.missing)
        guess.typed = hints.typed
        fields.append(guess)
    return fields, carried


def _wide_fields(columns: Mapping[str, Cells], decimals: Decimals) -> dict[str, Field]:
    """The columns that make up a bag of words: of 0 and 1, or with counts or weights."""
    bits = [name for name, cells in columns.items() if is_bits(cells)]
    if len(columns) >= WIDE_COUNTS:
        others = columns.keys() - set(bits)
        counts = [name for name in others if _is_mostly_zero(columns[name], decimals)]
        if len(counts) >= WIDE_COUNTS:
            return {
                name: Number(name, wide=True, style=NumberStyle(decimals.mark(columns[name].values)))
                for name in counts + bits
            }
    return {name: Binary(name) for name in bits} if len(bits) >= WIDE_BITS else {}


def _is_mostly_zero(cells: Cells, decimals: Decimals) -> bool:
    """Whether it holds numbers that are never negative, and more zeros than others."""
    if not len(cells.values) or pa.types.is_nested(cells.values.type):
        return False
    numbers = numbers_of(cells, decimals.mark(cells.values))
    return bool((numbers >= 0).all() and cells.counts[numbers == 0].sum() > 0.5 * cells.counts.sum())


def adapt_field(field: Field, cells: Cells, hints: Hints, decimals: Decimals) -> Field:
    """A fitted field for a later table's column: with its markers, spelling, new outliers and drift."""
    also_missing = list(dict.fromkeys([*field.also_missing, *hints.missing]))
    if field.typed != hints.typed or field.also_missing != also_missing:
        field = _with_markers(field, hints.typed, also_missing)
    marker_counts = field.count_markers(cells)
    if marker_counts != field.marker_counts or field.drifted:
        field = replace(field, marker_counts=marker_counts, drift="")
    cells = field.clean(cells)
    if field.wide or field.empty or not len(cells.values):
        return field
    return _respelt(field, cells, hints, decimals).compared(cells)


def _with_markers(field: Field, typed: bool, also_missing: list[str]) -> Field:
    never_missing = field.never_missing
    if isinstance(field, Category) and not typed:
        # A level such as `NA` that a typed source showed is still one in a text file.
        levels = MARKERS.intersection(level.lower() for level in field.levels) - {""}
        never_missing = sorted(levels.union(never_missing))
    return replace(field, typed=typed, also_missing=also_missing, never_missing=never_missing)


def _respelt(field: Field, cells: Cells, hints: Hints, decimals: Decimals) -> Field:
    if isinstance(field, Duration):
        if not is_text(cells.values.type):
            return field
        clock = ClockStyle.of(cells.values)
        # A few later cells may not show what `3:45` meant at the fit.
        if field.clock.pairs:
            clock.pair_is_hours = field.clock.pair_is_hours
        return replace(field, clock=clock)
    if isinstance(field, Number):
        mark = decimals.settled(cells.values) or field.style.decimal
        return replace(field, style=NumberStyle.of(cells.without(NUMERIC_MARKERS).values, mark))
    if isinstance(field, Date):
        order = hints.date_order or {"%d": "dmy", "%m": "mdy"}.get(field.spelling[:2])
        spelling = column_spelling(
            field.name, cells.without(NUMERIC_MARKERS), order, compact=True, named=True
        )
        return replace(field, spelling=spelling or field.spelling)
    return field
