"""Guesses as estimates of the encoded columns, from which the rules make the fills."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from graphfill.columns import Encoding, Field
from graphfill.columns.rules import Rule
from graphfill.imputation.readings import Guess, Reading
from graphfill.matrices import Matrix


class ColumnGuess(NamedTuple):
    """A `guess` at one column in some `rows`. Where it is not `written`, the gap stays blank."""

    name: str
    reading: Reading
    rows: np.ndarray
    guess: Guess
    written: np.ndarray


class _Entries(NamedTuple):
    rows: np.ndarray
    columns: np.ndarray
    values: np.ndarray


def estimate_matrix(encoding: Encoding, guesses: Iterable[ColumnGuess], n_rows: int) -> sparse.csr_array:
    """Of shape (n_rows, encoding.n_columns).

    A NaN leaves a gap blank, and cells without a guess are empty.
    """
    fields = {field.name: field for field in encoding.fields}
    parts = [_Entries(rows=np.zeros(0, int), columns=np.zeros(0, int), values=np.zeros(0))]
    for own in guesses:
        field = fields[own.name]
        parts.append(_level_entries(own, field) if field.levels else _scalar_entries(own, field))
        blank = own.rows[~own.written]
        parts.append(_in_first_column(field, blank, np.full(len(blank), np.nan)))
    rows = np.concatenate([part.rows for part in parts])
    columns = np.concatenate([part.columns for part in parts])
    values = np.concatenate([part.values for part in parts])
    return sparse.csr_array((values, (rows, columns)), (n_rows, encoding.n_columns))


def _level_entries(own: ColumnGuess, field: Field) -> _Entries:
    """The chance of each likely level. None is zero, which would be no entry."""
    places, ranks = np.nonzero((own.guess.values >= 0) & own.written[:, None])
    return _Entries(
        rows=own.rows[places],
        columns=field.start + own.guess.values[places, ranks].astype(int),
        values=np.maximum(own.guess.certainty[places, ranks], 1e-9),
    )


def _scalar_entries(own: ColumnGuess, field: Field) -> _Entries:
    cells = own.reading.cells(own.guess.values[own.written, 0], field)
    return _in_first_column(field, own.rows[own.written], cells)


def _in_first_column(field: Field, rows: np.ndarray, values: np.ndarray) -> _Entries:
    return _Entries(rows=rows, columns=np.full(len(rows), field.start), values=values)


def with_rules_of(encoding: Encoding, names: Sequence[str]) -> Encoding:
    """An encoding of only these columns, with their rules and the other columns of those."""
    rules: list[Rule] = []
    joined = set(names)
    # An order may bound a column through a chain of others.
    while True:
        reached = [rule for rule in encoding.rules if joined.intersection(rule.columns)]
        if len(reached) == len(rules):
            break
        rules = reached
        joined.update(name for rule in rules for name in rule.columns)
    fields: list[Field] = [field for field in encoding.fields if field.name in joined]
    return Encoding(fields, encoding.carried, rules)


def with_wide_estimates(
    estimates: sparse.csr_array, wide: Matrix, *, is_wide: np.ndarray
) -> sparse.csr_array:
    """`estimates`, and the columns of `wide` that `is_wide` marks. Both have one shape."""
    own = sparse.csr_array(wide, copy=True)
    own.data[~is_wide[own.indices]] = 0
    return sparse.csr_array(estimates + own)
