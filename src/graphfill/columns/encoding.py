"""The map between a table and the numeric attributes that methods see."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
from scipy import sparse

from graphfill.columns.cells import Cells
from graphfill.columns.decimals import Decimals
from graphfill.columns.fields import FIELD_TYPES, Entries, Field
from graphfill.columns.inference import Hints, adapt_field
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
        self.fields, self.carried, self.rules = tuple(placed), dict(carried), tuple(rules)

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
        fields, start = [], 0
        for field in self.fields:
            cells = field.clean(columns[field.name])
            fitted = field.fitted(cells)
            fitted.start, fitted.empty = start, not len(cells.values)
            fields.append(fitted)
            start += fitted.width
        return type(self)(fields, self.carried)

    def with_rules(self, rules: Iterable[Rule]) -> Self:
        return type(self)(self.fields, self.carried, rules)

    def adapted(
        self, columns: Mapping[str, Cells], hints: Hints, decimals: Decimals
    ) -> tuple[Self, list[str]]:
        """This encoding for a later table, which may spell its values another way, and notes on that table.

        `columns` are keyed by the fields' names. No kind is inferred, and no other column is looked at.
        """
        fields, notes = [], []
        for field in self.fields:
            if field.name in columns:
                field, own_notes = adapt_field(field, columns[field.name], hints, decimals)
                notes += own_notes
            fields.append(field)
        return type(self)(fields, self.carried, self.rules), notes

    def encode(self, columns: Mapping[str, Cells], n_rows: int) -> Values:
        """The attributes of a table. A field that the table lacks is missing in every row."""
        absent = Cells.of(pa.nulls(n_rows))
        packed, parts = [], []
        for field in self.fields:
            entries = field.encode(field.clean(columns.get(field.name, absent)))
            packed.append(np.packbits(entries.known))
            parts.append(entries._replace(columns=entries.columns + field.start, known=packed[-1]))
        known, groups = shared_masks(packed, n_rows)
        widths = np.array([field.width for field in self.fields], int)
        return Values(self._assemble(parts, n_rows), known, np.repeat(groups, widths))

    def _assemble(self, parts: list[Entries], n_rows: int) -> np.ndarray | sparse.csr_array:
        shape = (n_rows, self.n_columns)
        n_scalars = sum(not field.levels and not field.wide for field in self.fields)
        if not self.is_wide and self.n_columns <= max(SPARSE_FROM, 2 * n_scalars):
            attributes = np.zeros(shape, np.float32)
            for part in parts:
                attributes[part.rows, part.columns] = part.values
            return attributes
        rows, columns, values, _ = (np.concatenate(pieces) for pieces in zip(*parts, strict=True))
        return sparse.csr_array((values, (rows.astype(np.int32), columns.astype(np.int32))), shape=shape)

    def to_dict(self) -> dict[str, Any]:
        """Nested dicts and lists of JSON scalars, from which `from_dict` rebuilds the encoding."""
        fields = [{"kind": field.kind, **to_plain(field)} for field in self.fields]
        rules = [{"kind": rule.kind, **to_plain(rule)} for rule in self.rules]
        return {"fields": fields, "carried": dict(self.carried), "rules": rules}

    @classmethod
    def from_dict(cls, state: Mapping[str, Any]) -> Self:
        fields = [from_plain(FIELD_TYPES[saved["kind"]], saved) for saved in state["fields"]]
        return cls(fields, state["carried"], [from_plain(RULE_TYPES[x["kind"]], x) for x in state["rules"]])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Encoding) and vars(self) == vars(other)

    def __repr__(self) -> str:
        return f"Encoding({len(self.fields):,} fields in {self.n_columns:,} columns)"
