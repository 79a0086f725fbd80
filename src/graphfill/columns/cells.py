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

FEW = 32
# The marker -999 also stands for -999.00.
_WHOLE = r"^(-?\d+)[.,]0+$"

Result = TypeVar("Result")


class Cells:
    """Row i holds `values[codes[i]]`, or nothing if its code is -1."""

    def __init__(self, values: pa.Array, codes: np.ndarray) -> None:
        self.values, self.codes = values, codes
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

    def without(self, markers: Collection[str]) -> "Cells":
        """These cells, with each value that is one of the lower-case `markers` made blank."""
        markers = frozenset(markers)
        return self.cached(markers, lambda: self._blanked(self._marked(markers))) or self

    def _marked(self, markers: frozenset[str]) -> np.ndarray:
        if pa.types.is_nested(self.values.type):
            return np.zeros(len(self.values), bool)
        whole = [
            marker
            for marker in markers - NUMERIC_MARKERS
            if re.fullmatch(r"-?(\d*\.?\d+(e[-+]?\d+)?|inf)", marker)
        ]
        if is_numeric(self.values.type):
            numbers = np.asarray(self.values.cast(pa.float64(), safe=False))
            return np.isnan(numbers) | (np.isin(numbers, list(map(float, whole))) if whole else False)
        if pa.types.is_temporal(self.values.type) and markers - NUMERIC_MARKERS:
            # A day stands for its midnight.
            days = pc.replace_substring_regex(self.texts, r" 00:00:00(\+00:00)?$", "")
            wanted = pa.array(list(markers))
            return flags(pc.is_in(days, wanted)) | flags(pc.is_in(self.texts, wanted))
        if len(self.values) <= FEW:
            marked = np.array([text.lower() in markers for text in self.texts.to_pylist()], bool)
        elif is_text(self.values.type):
            marked = flags(pc.is_in(pc.utf8_lower(self.texts), pa.array(list(markers), pa.string())))
        else:
            return np.zeros(len(self.values), bool)
        if whole:
            shortened = pc.replace_substring_regex(self.texts, _WHOLE, r"\1")
            return marked | flags(pc.is_in(shortened, pa.array(whole, pa.string())))
        return marked

    def _blanked(self, marked: np.ndarray) -> "Cells | None":
        if not marked.any():
            return None
        renumbered = np.where(marked, -1, np.cumsum(~marked) - 1).astype(np.int32)
        return Cells(self.values.filter(~marked), self.spread(renumbered, -1))


def is_text(kind: pa.DataType) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind))


def is_list(kind: pa.DataType) -> bool:
    return bool(pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind))


def is_numeric(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind))


def is_temporal(kind: pa.DataType) -> bool:
    return bool(pa.types.is_timestamp(kind) or pa.types.is_date(kind))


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


def markers_that_are_values(cells: Cells) -> list[str]:
    """The markers that look like this column's other values, as `NA` does among country codes."""
    others = cells.without(MARKERS).texts[:1000].to_pylist()
    if "+" in others:
        return ["-"]
    codes = [text for text in others if text.isalpha() and text.isupper() and len(text) <= 5]
    if len(codes) < 0.8 * len(others) or {"YES", "TRUE"} & set(codes):
        codes = []
    lengths = {len(code) for code in codes}
    sales_regions = {"EMEA", "APAC", "LATAM"} & set(others)
    if sales_regions or (len(others) > 2 and all(len(text) == 2 and text.isalpha() for text in others)):
        lengths.add(2)
    return [marker for marker in ("na", "nan", "nat") if len(marker) in lengths]
