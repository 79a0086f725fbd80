"""A table column as its distinct values, so that each is parsed once, and the marks that mean "missing"."""

import re
from collections.abc import Callable, Collection, Hashable
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

# Lower case. The second set is missing among numbers and dates, but is an answer among categories.
MARKERS = frozenset(
    {"", "na", "n/a", "n.a.", "nan", "nat", "null", "(null)", "<na>", "\\n", "?", "-", "--", "."}
    | {"\N{EN DASH}", "\N{EM DASH}", "#n/a", "#na", "#null!", "#div/0!", "#value!", "#ref!", "#num!"}
)
NUMERIC_MARKERS = MARKERS | {"none", "nil", "unknown", "missing", "undefined", "(na)", "..", "...", "*"}
NUMERIC_MARKERS |= {"0000-00-00", "0000-00-00 00:00:00"}

# Up to so many values are compared in Python, which is quicker than starting Arrow's kernels.
MOST_COMPARED_IN_PYTHON = 32
_NUMBER_TEXT = re.compile(r"-?(\d*\.?\d+(e[-+]?\d+)?|inf)")
_ZERO_DECIMALS = r"^(-?\d+)[.,]0+$"
_MIDNIGHT = r" 00:00:00(\+00:00)?$"

Result = TypeVar("Result")


class Cells:
    """Row i holds `values[codes[i]]`, or nothing if its code is -1."""

    def __init__(self, values: pa.Array, codes: np.ndarray) -> None:
        self.values = values
        self.codes = codes
        self._cache: dict[Hashable, Any] = {}

    def cached(self, key: Hashable, compute: Callable[[], Result]) -> Result:
        """``compute()``, once for each `key`: inference, fitting and encoding all parse the same cells."""
        if key not in self._cache:
            self._cache[key] = compute()
        result: Result = self._cache[key]
        return result

    @classmethod
    def of(cls, column: pa.Array | pa.ChunkedArray) -> "Cells":
        column = decoded(column)
        if pa.types.is_null(column.type):
            column = column.cast(pa.string())
        if pa.types.is_float16(column.type):
            column = column.cast(pa.float32())
        if pa.types.is_nested(column.type):
            rows = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
            present = flags(rows.is_valid())
            return cls(rows.drop_null(), np.where(present, np.cumsum(present) - 1, -1))
        encoded = column.dictionary_encode()
        chunks = encoded.chunks if isinstance(encoded, pa.ChunkedArray) else [encoded]
        if not chunks:
            return cls(pa.array([], column.type), np.zeros(0, np.int32))
        codes = [chunk.indices.fill_null(-1) if chunk.null_count else chunk.indices for chunk in chunks]
        return cls(chunks[-1].dictionary, np.concatenate([part.to_numpy() for part in codes]))

    @cached_property
    def texts(self) -> pa.Array:
        """The values as text without padding."""
        return as_text(self.values)

    @cached_property
    def counts(self) -> np.ndarray:
        """How many rows hold each value."""
        return code_counts(self.codes, len(self.values))

    @property
    def present(self) -> np.ndarray:
        return self.codes >= 0

    def spread(self, per_value: np.ndarray, blank: Any) -> np.ndarray:
        """Turn an entry per value into an entry per row."""
        return np.append(per_value, np.array([blank], per_value.dtype))[self.codes]

    def padded(self, rows: slice, n_rows: int) -> "Cells":
        """These cells as the `rows` of a longer column, which is blank elsewhere."""
        return self if n_rows == len(self.codes) else _PaddedCells(self, rows, n_rows)

    def own_rows(self) -> tuple[int, "Cells"]:
        """The number of a first row, and the cells of a run of rows from there that has every value.

        In a stacked table those are at most the rows of the column's own type.
        """
        return self.cached("own rows", self._trimmed) or (0, self)

    def _trimmed(self) -> "tuple[int, Cells] | None":
        present = self.present
        if not len(present) or (present[0] and present[-1]):
            return None
        rows = true_span(present)
        own = Cells(self.values, self.codes[rows])
        # What was parsed from the values still holds, but what `without` gave has the other rows too.
        own._cache = {key: result for key, result in self._cache.items() if not isinstance(key, frozenset)}
        return rows.start, own

    def without(self, markers: Collection[str]) -> "Cells":
        """These cells, with NaN and each value that is one of the lower-case `markers` made blank."""
        markers = frozenset(markers)
        return self.cached(markers, lambda: self._blanked(self.marked(markers))) or self

    def marked(self, markers: frozenset[str]) -> np.ndarray:
        """For each of `values`, whether it is NaN or one of the lower-case `markers`."""
        stored = self.values.type
        users_markers = markers - NUMERIC_MARKERS
        numbers = [marker for marker in users_markers if _NUMBER_TEXT.fullmatch(marker)]
        if is_numeric(stored):
            values = np.asarray(self.values.cast(pa.float64(), safe=False))
            return np.isnan(values) | np.isin(values, [float(number) for number in numbers])
        if pa.types.is_nested(stored) or not (markers if is_text(stored) else users_markers):
            return np.zeros(len(self.values), bool)
        marked = _is_among(self.texts, markers)
        if pa.types.is_temporal(stored):
            # A day stands for its midnight.
            marked |= _is_among(pc.replace_substring_regex(self.texts, _MIDNIGHT, ""), markers)
        elif numbers:
            # The marker -999 also stands for -999.00.
            marked |= _is_among(pc.replace_substring_regex(self.texts, _ZERO_DECIMALS, r"\1"), numbers)
        return marked

    def _blanked(self, marked: np.ndarray) -> "Cells | None":
        if not marked.any():
            return None
        renumbered = np.where(marked, -1, np.cumsum(~marked) - 1).astype(np.int32)
        return Cells(self.values.filter(~marked), self.spread(renumbered, -1))


class _PaddedCells(Cells):
    """One table's cells among the rows of all tables. The codes of all rows are made only if read."""

    def __init__(self, own: Cells, rows: slice, n_rows: int) -> None:
        self.values = own.values
        self._cache = {}
        self._own = own
        self._rows = rows
        self._n_rows = n_rows

    @cached_property
    def codes(self) -> np.ndarray:  # type: ignore[override]
        codes = np.full(self._n_rows, -1, self._own.codes.dtype)
        codes[self._rows] = self._own.codes
        return codes

    def own_rows(self) -> tuple[int, Cells]:
        return self._rows.start, self._own


def _is_among(texts: pa.Array, markers: Collection[str]) -> np.ndarray:
    if len(texts) <= MOST_COMPARED_IN_PYTHON:
        return np.array([text.lower() in markers for text in texts.to_pylist()], bool)
    return np.array(flags(pc.is_in(pc.utf8_lower(texts), pa.array(list(markers), pa.string()))))


def is_text(kind: pa.DataType) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind))


def is_list(kind: pa.DataType) -> bool:
    return bool(pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind))


def is_numeric(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind))


def is_temporal(kind: pa.DataType) -> bool:
    return bool(pa.types.is_timestamp(kind) or pa.types.is_date(kind))


def is_clock(kind: pa.DataType) -> bool:
    """Whether it holds durations or times of day."""
    return bool(pa.types.is_duration(kind) or pa.types.is_time(kind))


def is_binary(kind: pa.DataType) -> bool:
    return bool(
        pa.types.is_binary(kind) or pa.types.is_large_binary(kind) or pa.types.is_fixed_size_binary(kind)
    )


def value_type(kind: pa.DataType) -> pa.DataType:
    """The type of a column's values, whether or not it is dictionary-encoded."""
    return kind.value_type if pa.types.is_dictionary(kind) else kind


def decoded(column: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """`column` without its dictionary encoding, if it has one."""
    return column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column


def as_text(values: pa.Array) -> pa.Array:
    """Any values as unpadded text. Whole floats lose their `.0`."""
    if is_text(values.type):
        return pc.utf8_trim_whitespace(values)
    if is_numeric(values.type) or pa.types.is_boolean(values.type):
        return values.cast(pa.string())
    return pa.array([None if value is None else str(value) for value in values.to_pylist()], pa.string())


def flags(booleans: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """Arrow booleans for NumPy; null is false."""
    return np.asarray(booleans.fill_null(False) if booleans.null_count else booleans, bool)


def true_span(mask: np.ndarray) -> slice:
    """From the first true entry to the last."""
    if not mask.any():
        return slice(0, 0)
    return slice(int(mask.argmax()), len(mask) - int(mask[::-1].argmax()))


def matches(texts: pa.Array, pattern: str) -> np.ndarray:
    """For each text, whether the regular expression occurs in it; false for a null."""
    return flags(pc.match_substring_regex(texts, pattern))


def positions_in(values: pa.Array, among: pa.Array) -> np.ndarray:
    """Each value's first position in `among`, or -1."""
    return np.array(pc.index_in(values, among).fill_null(-1))


def code_counts(codes: np.ndarray, n_values: int) -> np.ndarray:
    """How often each code occurs, of shape (n_values,). The code -1 is not counted."""
    return np.bincount(codes + 1, minlength=n_values + 1)[1:]


def with_column(table: pa.Table, name: str, column: Any) -> pa.Table:
    """`table` with `column` in the place of the one called `name`."""
    return table.set_column(table.column_names.index(name), name, column)
