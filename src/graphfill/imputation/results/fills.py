"""All that a user can read from one prediction of a graph's gaps."""

from collections.abc import Iterable, Iterator
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from graphfill.estimators.imputer import require_dense_result, with_known
from graphfill.graph.filling import as_frames, filled_blocks
from graphfill.imputation.results import cells, figures, probabilities, summary
from graphfill.imputation.results.draws import Draw, make_draws
from graphfill.imputation.results.encoded import encoded_estimates
from graphfill.imputation.results.outcome import Outcome
from graphfill.imputation.results.tables import write_guesses
from graphfill.matrices import Matrix

FilledResult: TypeAlias = np.ndarray | pd.DataFrame | dict[str, pd.DataFrame]


class Fills:
    """What `Imputer.fill` returns. Each method reads the same prediction, so none costs a second one."""

    def __init__(self, outcome: Outcome) -> None:
        self._outcome = outcome
        self._graph = outcome.graph

    @property
    def threshold(self) -> float:
        """How likely to be right a category had to be."""
        return self._outcome.policy.threshold

    def result(self) -> FilledResult:
        """What `Imputer.transform` gives: an array, a DataFrame, or a dict of them by node type."""
        require_dense_result(self._graph)
        if self._outcome.is_matrix:
            return self._as_array(self.rows())
        return as_frames(self._graph, self.tables())

    def estimates(self) -> Iterator[Matrix]:
        """Dense or sparse blocks of rows of the encoded attributes, which hold the fills in the gaps."""
        outcome = self._outcome
        return encoded_estimates(outcome, outcome.guesses, outcome.wide_estimates(), are_draws=False)

    def rows(self) -> Iterator[np.ndarray]:
        """What `Imputer.iter_rows` gives."""
        return with_known(self._graph, self.estimates())

    def tables(self) -> Iterator[pa.Table]:
        """What `Imputer.iter_tables` gives."""
        if self._outcome.is_streamed:
            return filled_blocks(self._graph, self.estimates())
        return iter([self._outcome.written.cells])

    def summary(self) -> str:
        """In words: each column's gaps, what was written, how it scored, and what was left and why."""
        return summary.describe_outcome(self._outcome)

    def columns(self) -> pd.DataFrame:
        """A row for each column with gaps, most gaps first, indexed as `verdicts_` is.

        It has the `table` and the `column`; its `gaps`, how many were `filled` and how many stay `blank`;
        `why_blank`, a count for each reason; and the verdict on fills like those that were written.
        """
        return summary.column_frame(self._outcome)

    def cells(self) -> pd.DataFrame:
        """A row for each gap.

        It has the `table`, the row's `key` and the `column`; the fill's `value`, with `low` and `high` or its
        `probability`; whether a rule made it `exact`; its main `reasons`; or else `why_blank`.
        """
        return cells.GapList(self._outcome).frame()

    def cell_tables(self) -> Iterator[pa.Table]:
        """The same as Arrow tables, a column's gaps at a time, with the keys and values as text."""
        return cells.GapList(self._outcome).text_tables()

    def examples(self, column: str, count: int) -> pa.Table:
        """The rows of `cell_tables` for up to `count` of a column's fills, drawn at random."""
        return cells.GapList(self._outcome).examples(column, count)

    def trust(self) -> pd.DataFrame | dict[str, pd.DataFrame]:
        """What `Imputer.trust` gives."""
        return figures.trust_frames(self._outcome)

    def probabilities(self, column: str) -> pd.DataFrame:
        """What `Imputer.probabilities` gives."""
        return probabilities.probability_frame(self._outcome, column)

    def confidences(self, column: str) -> np.ndarray:
        """For each gap of a category that only the threshold decides, its best level's chance."""
        return probabilities.confidences(self._outcome, column)

    def draws(self, n_draws: int) -> list[FilledResult]:
        """What `Imputer.draws` gives."""
        require_dense_result(self._graph)
        if self._outcome.is_matrix:
            return [self._as_array(rows) for rows in self.draw_rows(n_draws)]
        return [as_frames(self._graph, tables) for tables in self.draw_tables(n_draws)]

    def draw_tables(self, n_draws: int) -> Iterator[Iterator[pa.Table]]:
        """For each draw, its table in runs of rows."""
        return map(self._tables_of, make_draws(self._outcome, n_draws))

    def draw_rows(self, n_draws: int) -> Iterator[Iterator[np.ndarray]]:
        """For each draw, blocks like those of `rows`."""
        return map(self._rows_of, make_draws(self._outcome, n_draws))

    def _tables_of(self, draw: Draw) -> Iterator[pa.Table]:
        if self._outcome.is_streamed and draw.wide is not None:
            return filled_blocks(self._graph, draw.wide)
        written = write_guesses(self._graph, draw.guesses, draw.wide, complete=True)
        return iter([written.cells])

    def _rows_of(self, draw: Draw) -> Iterator[np.ndarray]:
        estimates = encoded_estimates(self._outcome, draw.guesses, draw.wide, are_draws=True)
        return with_known(self._graph, estimates)

    def _as_array(self, rows: Iterable[np.ndarray]) -> np.ndarray:
        return np.concatenate(list(rows), dtype=self._graph.attributes.dtype)
