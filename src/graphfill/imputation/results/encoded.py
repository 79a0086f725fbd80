"""The fills as blocks of rows of the encoded attributes."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from scipy import sparse

from graphfill.imputation.estimates import ColumnGuess, estimate_matrix, with_wide_estimates
from graphfill.imputation.narrow_matrix import matrix_estimates
from graphfill.imputation.results.outcome import Outcome
from graphfill.matrices import Matrix


def encoded_estimates(
    outcome: Outcome, guesses: Sequence[ColumnGuess], wide: Iterable[Matrix] | None, *, are_draws: bool
) -> Iterator[Matrix]:
    """The columns' own `guesses` and the `wide` model's blocks side by side. NaN leaves a gap blank."""
    if wide is not None and not outcome.columns:
        yield from wide
    elif outcome.is_matrix:
        yield matrix_estimates(outcome.encoding, guesses, outcome.graph.n_nodes, are_draws=are_draws)
    else:
        yield from _table_estimates(outcome, guesses, wide)


def _table_estimates(
    outcome: Outcome, guesses: Sequence[ColumnGuess], wide: Iterable[Matrix] | None
) -> Iterator[Matrix]:
    estimates = estimate_matrix(outcome.encoding, guesses, outcome.graph.n_nodes)
    blank_row = _blank_row(outcome)
    if wide is None:
        wide = [sparse.csr_array(estimates.shape)]
    start = 0
    for block in wide:
        n_rows = block.shape[0]
        blanks = blank_row[np.zeros(n_rows, int)]
        yield with_wide_estimates(estimates[start : start + n_rows] + blanks, block, is_wide=outcome.is_wide)
        start += n_rows


def _blank_row(outcome: Outcome) -> sparse.csr_array:
    """Of shape (1, n_columns), with NaN in the first attribute of each column that no model fills."""
    row = np.zeros((1, outcome.encoding.n_columns))
    for field in outcome.encoding.fields:
        if field.width and field.name not in outcome.columns and not outcome.is_wide[field.start]:
            row[0, field.start] = np.nan
    return sparse.csr_array(row)
