"""What the models made of one graph, and the steps that several results share."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from graphfill.columns import Encoding, Field
from graphfill.errors import InputError
from graphfill.graph import Graph
from graphfill.graph.constraints import has_constraints
from graphfill.imputation.blocks.results import BlockResults
from graphfill.imputation.check.scorecard import Policy
from graphfill.imputation.estimates import ColumnGuess
from graphfill.imputation.features.store import FeatureStore
from graphfill.imputation.results.ledger import ColumnLedger, make_ledgers
from graphfill.imputation.results.predicted import Predicted
from graphfill.imputation.results.tables import WrittenTable, write_guesses
from graphfill.matrices import Matrix
from graphfill.utils.wording import some


@dataclass(frozen=True)
class Outcome:
    """One prediction of a graph's gaps.

    Attributes
    ----------
    graph : the user's graph
    table_graph : the same, but that a narrow matrix is a table
    columns : the columns that have models of their own
    predicted : the predictions for those of them that have gaps
    wide : the results of the wide model, if there is one
    is_wide : boolean array of shape (n_columns,), the attributes that the wide model fills
    open_store : gives the features of `table_graph`
    """

    graph: Graph
    table_graph: Graph
    columns: list[str]
    predicted: dict[str, Predicted]
    wide: BlockResults | None
    is_wide: np.ndarray
    open_store: Callable[[], AbstractContextManager[FeatureStore]]
    policy: Policy
    verdicts: pd.DataFrame
    seed: int

    @property
    def is_matrix(self) -> bool:
        return self.graph.encoding is None

    @property
    def is_streamed(self) -> bool:
        """A table that is one wide block is never whole in memory, unless a database judges the fills."""
        if self.is_matrix or self.wide is None or self.columns:
            return False
        return bool(self.is_wide.all()) and not has_constraints(self.graph)

    @property
    def encoding(self) -> Encoding:
        """That of a table, or of a narrow matrix as one."""
        if self.table_graph.encoding is None:
            raise InputError(
                "A wide matrix has too many gaps to list. trust (--trust) gives the figures of each."
            )
        return self.table_graph.encoding

    @cached_property
    def guesses(self) -> list[ColumnGuess]:
        return [predicted.column_guess(self.policy) for predicted in self.predicted.values()]

    @cached_property
    def written(self) -> WrittenTable:
        return write_guesses(self.table_graph, self.guesses, self.wide_estimates(), self.policy.complete)

    @cached_property
    def ledgers(self) -> dict[str, ColumnLedger]:
        """One for each column with gaps, under the model's name for it."""
        ledgers = make_ledgers(
            self.table_graph,
            self.encoding,
            self.predicted,
            self.written,
            policy=self.policy,
            is_wide=self.is_wide,
        )
        return {ledger.model_name: ledger for ledger in ledgers}

    def wide_estimates(self) -> Iterator[Matrix] | None:
        return None if self.wide is None else self.wide.estimates()

    def find_field(self, column: str) -> Field:
        """The one column that the user means."""
        fields = self.table_graph.find_fields(str(column), "column")
        if len(fields) > 1:
            names = [field.name for field in fields]
            raise InputError(f"The column {column!r} may mean {some(names)}. Name one of them.")
        return fields[0]
