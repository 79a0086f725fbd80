"""Which decimal mark a column uses, when values such as `1,234` fit both."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np
import pyarrow as pa

from graphfill.columns.cells import NUMERIC_MARKERS, Cells, as_text, is_text, matches
from graphfill.columns.numbers import decimal_mark, parse_numbers, plain_numbers
from graphfill.errors import InputError

# What a file's form says. Semicolons part cells where the comma may be taken for decimals, and a typed
# format, such as xlsx or JSON, stores its numbers with a point whatever the locale.
Notation: TypeAlias = Literal["plain", "semicolons", "typed"]

_VOTING_ROWS = 100_000


def usual_decimal(table: pa.Table) -> str | None:
    """The mark that most of a table's columns of numbers show beyond doubt."""
    votes: Counter[str] = Counter()
    for column in table[:_VOTING_ROWS].columns:
        if is_text(column.type) and matches(column, "[.,]").any():
            values = Cells.of(column).without(NUMERIC_MARKERS).values
            mark = decimal_mark(values)
            if mark and np.isfinite(parse_numbers(values[:999], mark)).mean() >= 0.9:
                votes[mark] += 1
    return None if votes[","] == votes["."] else max(votes, key=votes.__getitem__)


@dataclass
class Decimals:
    """The evidence on the decimal marks in `table`, strongest first.

    It is the mark that the user has `given`, a column's own cells, the other columns, and the mark that
    the graph's other table shows `elsewhere`.
    """

    table: pa.Table
    notation: Notation = "plain"
    given: str | None = None
    elsewhere: str | None = None

    @cached_property
    def _usual(self) -> str | None:
        return usual_decimal(self.table) or self.elsewhere

    def settled(self, values: pa.Array) -> str | None:
        """The mark of a column with these distinct values, or None if nothing settles it."""
        if self.given or not is_text(values.type) or not matches(values, "[.,]").any():
            return self.given or "."
        if self.notation == "typed" and plain_numbers(as_text(values)) is not None:
            return "."
        return decimal_mark(values) or self._usual

    def mark(self, values: pa.Array) -> str:
        """The mark of a column with these distinct values, or the point if nothing settles it."""
        return self.settled(values) or "."

    def require_settled(self, name: str, values: pa.Array) -> None:
        """Refuse a column of numbers that the point would only be a guess for."""
        if self.notation != "semicolons" or self.settled(values):
            return
        point = parse_numbers(values, ".")
        comma = parse_numbers(values, ",")
        differs = np.abs(point - comma) > 0
        if differs.any():
            at = int(differs.argmax())
            raise InputError(
                f"Column {name!r} has numbers such as {values[at].as_py().strip()!r}, and a file with "
                f"semicolons may use either decimal mark. Pass --decimal . to read it as {point[at]:g}, "
                f"or --decimal , to read it as {comma[at]:g}."
            )
