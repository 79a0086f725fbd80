"""One prediction of a graph's gaps, and all that is read from it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from graphfill.columns import Field
from graphfill.errors import InputError
from graphfill.estimators.imputer import require_dense_result, with_known
from graphfill.graph import Graph
from graphfill.graph.constraints import has_constraints
from graphfill.graph.filling import as_frames, filled_blocks
from graphfill.imputation import verdicts
from graphfill.imputation.blocks.results import BlockResults
from graphfill.imputation.check.scorecard import Policy
from graphfill.imputation.estimates import ColumnGuess, estimate_matrix, with_wide_estimates
from graphfill.imputation.features.store import FeatureStore
from graphfill.imputation.narrow_matrix import matrix_estimates
from graphfill.imputation.prediction import Predictor
from graphfill.imputation.results import cells, figures, summary
from graphfill.imputation.results.draws import draw_guesses, fit_copulas
from graphfill.imputation.results.ledger import ColumnLedger, make_ledgers
from graphfill.imputation.results.predicted import Predicted
from graphfill.imputation.results.reasons import main_reasons
from graphfill.imputation.results.tables import WrittenTable, write_guesses
from graphfill.imputation.target import Target
from graphfill.matrices import Matrix
from graphfill.utils.parameters import check_count
from graphfill.utils.wording import some

GAP_COLUMNS = ["table", "column", "gaps", "filled", "blank", "why_blank"]


@dataclass(frozen=True)
class Outcome:
    """What the models made of one graph.

    Attributes
    ----------
    graph, table_graph : the user's graph, and the same with a narrow matrix as a table
    columns, predicted : the columns that have models of their own, and the predictions of those with gaps
    wide, is_wide : the results of the wide model, if there is one, and the attributes that it fills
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


class Fills:
    """What `Imputer.fill` returns. Each method reads the same prediction, so none costs a second one."""

    def __init__(self, outcome: Outcome) -> None:
        self._outcome = outcome
        self._graph = outcome.graph
        self._guesses = [own.column_guess(outcome.policy) for own in outcome.predicted.values()]

    @property
    def threshold(self) -> float:
        """How likely to be right a category had to be."""
        return self._outcome.policy.threshold

    def result(self) -> Any:
        """What `Imputer.transform` gives: an array, a DataFrame, or a dict of them by node type."""
        require_dense_result(self._graph)
        return (
            self._as_array(self.rows())
            if self._graph.encoding is None
            else as_frames(self._graph, self.tables())
        )

    def estimates(self) -> Iterator[Matrix]:
        """Dense or sparse blocks of rows of the encoded attributes, which hold the fills in the gaps."""
        return self._estimates(self._guesses, self._wide_estimates(), are_draws=False)

    def rows(self) -> Iterator[np.ndarray]:
        """What `Imputer.iter_rows` gives."""
        return with_known(self._graph, self.estimates())

    def tables(self) -> Iterator[pa.Table]:
        """What `Imputer.iter_tables` gives."""
        if self._is_streamed:
            return filled_blocks(self._graph, self.estimates())
        return iter([self._written.cells])

    def trust(self) -> pd.DataFrame | dict[str, pd.DataFrame]:
        """What `Imputer.trust` gives."""
        outcome = self._outcome
        figures.require_trust_memory(self._graph)
        columns = {} if outcome.wide is None else outcome.wide.figures()
        if outcome.columns:
            ledgers = {ledger.field.name: ledger for ledger in self._ledgers if ledger.field is not None}
            fields = {field.name: field for field in outcome.table_graph.tabular()[1].fields}
            for name in outcome.columns:
                own = figures.column_figures(
                    outcome.table_graph, fields[name], ledgers.get(name), outcome.predicted.get(name)
                )
                if self._graph.encoding is None and "probability_1" in own:
                    own = {
                        "filled": own["filled"],
                        "probability": np.where(own["filled"], own["probability_1"], np.nan),
                    }
                columns[name] = own
            columns = {name: columns[name] for name in fields if name in columns}
        return figures.trust_frames(self._graph, columns)

    def probabilities(self, column: str) -> pd.DataFrame:
        """What `Imputer.probabilities` gives."""
        field = self._field(column)
        predicted = self._outcome.predicted.get(field.name)
        if not (
            bool(field.levels) and field.filled if predicted is None else predicted.model.reading.has_levels
        ):
            raise InputError(
                f"Column {field.name!r} is no category, so it has no levels. --kind makes it one."
            )
        if field.name not in self._outcome.columns:
            raise InputError(f"This model gives no probabilities for {field.name!r}. Fit one that fills it.")
        return figures.probability_frame(self._outcome.table_graph, field, predicted)

    def confidences(self, column: str) -> np.ndarray:
        """For each gap of a category that only the threshold decides, its best level's chance."""
        predicted = self._outcome.predicted.get(self._field(column).name)
        if predicted is None or not predicted.model.reading.has_levels:
            return np.zeros(0)
        (ledger,) = (
            own for own in self._ledgers if own.field is not None and own.field.name == predicted.model.name
        )
        confidences = predicted.judged.guess.confidence(predicted.model.reading)
        is_unsure = predicted.is_eligible(self._outcome.policy) & ~predicted.is_sure(self._outcome.policy)
        assert ledger.is_exact is not None
        return np.where(ledger.is_exact, 1, confidences)[ledger.is_filled | is_unsure]

    def cells(self) -> pd.DataFrame:
        """A row for each gap.

        It has the `table`, the row's `key` and the `column`; the fill's `value`, with `low` and `high` or its
        `probability`; whether a rule made it `exact`; its main `reasons`; or else `why_blank`.
        """
        graph = self._outcome.table_graph
        return cells.joined_frames(
            cells.cell_frame(graph, x, self._written.cells, y) for x, y in self._with_reasons()
        )

    def cell_tables(self) -> Iterator[pa.Table]:
        """The same as Arrow tables of text, a column's gaps at a time."""
        graph = self._outcome.table_graph
        nothing = ColumnLedger(
            self._written.cells.column_names[0], np.zeros(0, int), np.zeros(0, int), reasons=[]
        )
        for ledger, reasons in self._with_reasons() if self._ledgers else [(nothing, np.zeros(0, object))]:
            yield cells.cell_table(graph, ledger, self._written.cells, reasons)

    def examples(self, column: str, count: int) -> pa.Table:
        """The rows of `cell_tables` for up to `count` of a column's fills, drawn at random."""
        name = self._field(column).name
        ledgers = {own.field.name: own for own in self._ledgers if own.field is not None}
        if name not in ledgers:
            raise InputError(f"Column {name!r} has no gaps.")
        filled = np.flatnonzero(ledgers[name].is_filled)
        rng = np.random.default_rng(self._outcome.seed)
        drawn = ledgers[name].take(np.sort(rng.choice(filled, min(count, len(filled)), replace=False)))
        return cells.cell_table(self._outcome.table_graph, drawn, self._written.cells, self._reasons(drawn))

    def columns(self) -> pd.DataFrame:
        """A row for each column with gaps, most gaps first, indexed as `verdicts_` is.

        It has the `table` and the `column`; its `gaps`, how many were `filled` and how many stay `blank`;
        `why_blank`, a count for each reason; and its verdict's columns, for fills like those that were
        written.
        """
        rows = {}
        for ledger in sorted(self._ledgers, key=lambda own: -len(own.nodes)):
            table, column = cells.table_and_column(self._outcome.table_graph, ledger.name)
            n_filled = int(ledger.is_filled.sum())
            counts = {"gaps": len(ledger.nodes), "filled": n_filled, "blank": len(ledger.nodes) - n_filled}
            name = ledger.name if ledger.field is None else ledger.field.name
            rows[name] = {"table": table, "column": column, **counts, "why_blank": ledger.blank_counts()}
        frame = pd.DataFrame(
            list(rows.values()), index=pd.Index(list(rows), dtype=object), columns=GAP_COLUMNS
        )
        return frame.join(self._outcome.verdicts)

    def summary(self) -> str:
        """In words: each column's gaps, what was written, how it scored, and what was left and why."""
        outcome = self._outcome
        rules = [] if self._graph.encoding is None else [str(rule) for rule in self._graph.encoding.rules]
        if self._graph.encoding is None or self._is_streamed:
            return "\n".join([verdicts.describe(outcome.verdicts), *summary.describe_rules(rules)])
        columns = self.columns()
        if columns.empty:
            return "There are no gaps."
        is_pooled = columns["verdict"].isna() & (columns["blank"] == 0) & (outcome.wide is not None)
        lines = ["Gaps, and scores on held-out values like those that were filled:"]
        lines += summary.describe_gaps(columns[~is_pooled], list(columns.index[~is_pooled]))
        for name, row in outcome.verdicts.iterrows():
            if is_pooled.any() and self._graph.tabular()[0].own_name(str(name)) is None:
                lines.append(f"  {name}  every gap filled; {verdicts.score_words(row)}")
        lines += summary.describe_rules(rules)
        lines += summary.blank_together(self._graph, self._ledgers)
        return "\n".join(lines)

    def draws(self, n_draws: int) -> list[Any]:
        """What `Imputer.draws` gives."""
        require_dense_result(self._graph)
        if self._graph.encoding is None:
            return [self._as_array(rows) for rows in self.draw_rows(n_draws)]
        return [as_frames(self._graph, tables) for tables in self.draw_tables(n_draws)]

    def draw_tables(self, n_draws: int) -> Iterator[Iterator[pa.Table]]:
        """For each draw, its table in runs of rows."""
        if self._is_streamed:
            assert self._outcome.wide is not None
            return (filled_blocks(self._graph, estimates) for estimates in self._outcome.wide.draws(n_draws))
        return (
            iter([write_guesses(self._graph, x, wide, complete=True).cells])
            for x, wide in self._drawn(n_draws)
        )

    def draw_rows(self, n_draws: int) -> Iterator[Iterator[np.ndarray]]:
        """For each draw, blocks like those of `rows`."""
        return (
            with_known(self._graph, self._estimates(x, wide, are_draws=True))
            for x, wide in self._drawn(n_draws)
        )

    @property
    def _is_streamed(self) -> bool:
        """A table that is one wide block is never whole in memory, unless a database judges the fills."""
        encoding = self._graph.encoding
        return (
            not self._outcome.columns
            and bool(self._outcome.is_wide.all())
            and bool(encoding)
            and not has_constraints(self._graph)
        )

    @cached_property
    def _written(self) -> WrittenTable:
        outcome = self._outcome
        if outcome.table_graph.encoding is None:
            raise InputError(
                "A wide matrix has too many gaps to list. trust (--trust) gives the figures of each."
            )
        return write_guesses(
            outcome.table_graph, self._guesses, self._wide_estimates(), outcome.policy.complete
        )

    @cached_property
    def _ledgers(self) -> list[ColumnLedger]:
        outcome = self._outcome
        return make_ledgers(
            outcome.table_graph,
            outcome.predicted,
            self._written,
            policy=outcome.policy,
            is_wide=outcome.is_wide,
        )

    def _with_reasons(self) -> Iterator[tuple[ColumnLedger, np.ndarray]]:
        return ((ledger, self._reasons(ledger)) for ledger in self._ledgers)

    def _reasons(self, ledger: ColumnLedger) -> np.ndarray:
        """For each gap, the rules that solved it or the main reasons for its guess."""
        outcome = self._outcome
        reasons = np.full(len(ledger.nodes), "", object)
        field = ledger.field
        if field is None or field.name not in outcome.predicted or ledger.is_exact is None:
            return reasons
        rules = [str(rule) for rule in outcome.table_graph.tabular()[1].rules if field.name in rule.columns]
        reasons[ledger.is_exact] = "; ".join(rules[:3])
        guessed = ledger.is_filled & ~ledger.is_exact
        if guessed.any():
            with outcome.open_store() as store:
                predictor = Predictor(outcome.predicted[field.name].model, Target(store, field))
                reasons[guessed] = main_reasons(predictor, ledger.nodes[guessed])
        return reasons

    def _field(self, column: str) -> Field:
        field, *rivals = self._outcome.table_graph.find_fields(str(column), "column")
        if rivals:
            names = [own.name for own in (field, *rivals)]
            raise InputError(f"The column {column!r} may mean {some(names)}. Name one of them.")
        return field

    def _wide_estimates(self) -> Iterator[Matrix] | None:
        return None if self._outcome.wide is None else self._outcome.wide.estimates()

    def _drawn(self, n_draws: int) -> Iterator[tuple[list[ColumnGuess], Iterator[Matrix] | None]]:
        outcome = self._outcome
        seeds = np.random.SeedSequence(outcome.seed).spawn(
            check_count("The number of draws (--draws)", n_draws)
        )
        copulas = []
        if len(outcome.predicted) > 1:
            with outcome.open_store() as store:
                copulas = fit_copulas(store, outcome.predicted)
        wide = [None] * n_draws if outcome.wide is None else outcome.wide.draws(n_draws)
        guesses = (
            list(draw_guesses(outcome.predicted, copulas, np.random.default_rng(seed))) for seed in seeds
        )
        return zip(guesses, wide, strict=True)

    def _estimates(
        self, guesses: Sequence[ColumnGuess], wide: Iterator[Matrix] | None, are_draws: bool
    ) -> Iterator[Matrix]:
        outcome = self._outcome
        if wide is not None and not outcome.columns:
            yield from wide
            return
        n_nodes = self._graph.n_nodes
        encoding = outcome.table_graph.tabular()[1]
        if self._graph.encoding is None:
            yield matrix_estimates(encoding, guesses, n_nodes, are_draws=are_draws)
            return
        estimates = estimate_matrix(encoding, guesses, n_nodes)
        is_blank = np.zeros(encoding.n_columns, bool)
        is_blank[[field.start for field in encoding.fields if field.name not in outcome.columns]] = True
        blanks = sparse.csr_array(np.where(is_blank & ~outcome.is_wide, np.nan, 0)[None])
        start = 0
        for block in [sparse.csr_array(estimates.shape)] if wide is None else wide:
            n_rows = block.shape[0]
            own = estimates[start : start + n_rows] + blanks[np.zeros(n_rows, int)]
            yield with_wide_estimates(own, block, is_wide=outcome.is_wide)
            start += n_rows

    def _as_array(self, rows: Iterable[np.ndarray]) -> np.ndarray:
        return np.concatenate(list(rows), dtype=self._graph.attributes.dtype)
