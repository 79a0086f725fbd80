"""The map between a table and the numeric attributes that methods see."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
from scipy import sparse

from graphfill.columns.cells import Cells
from graphfill.columns.fields import FIELD_TYPES, EncodedEntries, Field
from graphfill.columns.markers import marker_remarks
from graphfill.columns.rules import RULE_TYPES, Rule
from graphfill.matrices import Values, shared_masks
from graphfill.utils.records import from_plain, to_plain

SPARSE_FROM = 64


class Encoding:
    """How each modelled column of a table becomes numbers, and how numbers become its values again.

    Attributes
    ----------
    fields : tuple of Field
        The modelled columns, in the table's order.
    carried : dict
        For each other column, why it is only carried along.
    rules : tuple of Rule
        What filled rows must obey. A fitted `Imputer` has found them; a graph's own encoding has none.
    """

    def __init__(
        self, fields: Iterable[Field], carried: Mapping[str, str], rules: Iterable[Rule] = ()
    ) -> None:
        placed = []
        self.n_columns = 0
        for field in fields:
            placed.append(field if field.start == self.n_columns else replace(field, start=self.n_columns))
            self.n_columns += field.width
        self.fields = tuple(placed)
        self.carried = dict(carried)
        self.rules = tuple(rules)

    @property
    def drifted(self) -> list[str]:
        """The fields whose cells in a later table are far from those at the fit."""
        return [field.name for field in self.fields if field.drifted]

    def remarks(self) -> list[str]:
        """The decisions on the columns that a user should check, each with the flag that reverses it."""
        return marker_remarks(self.fields) + [remark for field in self.fields for remark in field.remarks()]

    @property
    def is_wide(self) -> bool:
        """Whether the table is one wide block, so that its attributes are those of a plain matrix."""
        return bool(self.fields) and all(field.wide for field in self.fields)

    @property
    def column_names(self) -> list[str]:
        return [name for field in self.fields for name in field.column_names]

    @property
    def column_weights(self) -> np.ndarray:
        weights = np.array([field.weight for field in self.fields], np.float32)
        return np.repeat(weights, np.array([field.width for field in self.fields], int))

    def fitted(self, columns: Mapping[str, Cells]) -> Self:
        """The same kinds, with the levels and statistics of these columns alone."""
        fields = []
        start = 0
        for field in self.fields:
            _, own = columns[field.name].own_rows()
            cells = field.clean(own)
            fitted = field.fitted(cells)
            fitted.start = start
            fitted.empty = not len(cells.values)
            fitted.marker_counts = field.count_markers(own)
            fields.append(fitted)
            start += fitted.width
        return type(self)(fields, self.carried)

    def with_rules(self, rules: Iterable[Rule]) -> Self:
        return type(self)(self.fields, self.carried, rules)

    def encode(self, columns: Mapping[str, Cells], n_rows: int) -> Values:
        """The attributes of a table. A field that the table lacks is missing in every row."""
        absent = Cells.of(pa.nulls(0))
        masks = []
        parts = []
        for field in self.fields:
            first_row, own = columns.get(field.name, absent).own_rows()
            entries = field.encode(field.clean(own))
            known = np.zeros(n_rows, bool)
            known[first_row : first_row + len(entries.known)] = entries.known
            masks.append(np.packbits(known))
            rows = (entries.rows + first_row).astype(np.int32, copy=False)
            places = (entries.columns + field.start).astype(np.int32, copy=False)
            parts.append(EncodedEntries(rows=rows, columns=places, values=entries.values, known=masks[-1]))
        known, groups = shared_masks(masks, n_rows)
        widths = np.array([field.width for field in self.fields], int)
        return Values(self._assemble(parts, n_rows), known, np.repeat(groups, widths))

    def _assemble(self, parts: list[EncodedEntries], n_rows: int) -> np.ndarray | sparse.csr_array:
        """The attributes are dense if they are few, or if at least half are numbers and dates."""
        shape = (n_rows, self.n_columns)
        n_scalars = sum(not field.levels and not field.wide for field in self.fields)
        if not self.is_wide and self.n_columns <= max(SPARSE_FROM, 2 * n_scalars):
            attributes = np.zeros(shape, np.float32)
            for part in parts:
                attributes[part.rows, part.columns] = part.values
            return attributes
        rows = np.concatenate([part.rows for part in parts])
        columns = np.concatenate([part.columns for part in parts])
        values = np.concatenate([part.values for part in parts])
        parts.clear()
        return sparse.csr_array((values, (rows, columns)), shape=shape)

    def to_dict(self) -> dict[str, Any]:
        """Nested dicts and lists of JSON scalars, from which `from_dict` rebuilds the encoding."""
        fields = [{"kind": field.saved_kind, **to_plain(field)} for field in self.fields]
        rules = [{"kind": rule.kind, **to_plain(rule)} for rule in self.rules]
        return {"fields": fields, "carried": dict(self.carried), "rules": rules}

    @classmethod
    def from_dict(cls, state: Mapping[str, Any]) -> Self:
        fields = [from_plain(FIELD_TYPES[saved["kind"]], saved) for saved in state["fields"]]
        rules = [from_plain(RULE_TYPES[saved["kind"]], saved) for saved in state["rules"]]
        return cls(fields, state["carried"], rules)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Encoding) and vars(self) == vars(other)

    def __repr__(self) -> str:
        return f"Encoding({len(self.fields):,} fields in {self.n_columns:,} columns)"
