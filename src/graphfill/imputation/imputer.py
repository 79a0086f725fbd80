"""The default imputer."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from graphfill.columns import Encoding
from graphfill.compute import Tall, Workspace
from graphfill.compute.placement import check_placement
from graphfill.errors import InputError
from graphfill.graph import Graph
from graphfill.graph.partitioned import PartitionedGraph
from graphfill.imputation import narrow_matrix, verdicts
from graphfill.imputation.blocks.model import WideModel
from graphfill.imputation.check.scorecard import Policy
from graphfill.imputation.codes import without_orders_on_codes
from graphfill.imputation.earlier.model import load_blocks
from graphfill.imputation.results.figures import require_trust_memory
from graphfill.imputation.results.fills import FilledResult, Fills
from graphfill.imputation.results.outcome import Outcome
from graphfill.imputation.results.partitioned import fill_partitioned
from graphfill.imputation.results.predicted import predict_in_memory
from graphfill.imputation.results.summary import describe_rules
from graphfill.imputation.selection import ColumnNames, plan_fit, skipped_attributes
from graphfill.imputation.strips import Strip
from graphfill.imputation.stripwise import StripwiseImputer
from graphfill.imputation.table_model import Request, Resources, TableModel
from graphfill.matrices import Matrix
from graphfill.utils.parameters import check_number


class Imputer(StripwiseImputer):
    """Fill a graph's missing attributes, and say how far each column and each cell can be trusted.

    Each column gets a model of its own, from the row's other cells, the tables that keys lead to, its
    neighbours, and the column's values in related rows. Known values that are like the gaps are held out to
    check it. In a table, a gap that the check cannot vouch for stays blank.

    Parameters
    ----------
    columns : str or list of str, optional
        Fill these columns only. The others still inform, and their gaps stay blank.
    skip : str or list of str, optional
        Fill all but these columns, which still inform.
    complete : bool, default False
        Fill every gap that no declared constraint forbids. A matrix is always filled completely.
    min_confidence : float from 0 to 1, optional
        Leave a category, flag or list blank if its fill is less likely than this to be right.
        By default it is 0.5, and 0 with `complete`. This and `complete` can be changed after the fit, and
        more columns can be skipped.
    random_state : int, RandomState or None, default 0
        Decides which values are held out, and the draws.
    n_jobs : int, optional
        Threads; by default one per processor. The result does not depend on it.
    device : "cpu", "cuda" or "cuda:N", default "cpu"
        Where a wide matrix or block is filled.
    client : dask.distributed.Client, optional
        Run on this cluster.

    Attributes
    ----------
    verdicts_ : DataFrame with a row per column that has a model, or per wide block of columns
        `kind`; the `metric`, the `score` of held-out values like those that would be written, and the
        `baseline` that the mean or mode scores; the `coverage` of the 90% intervals; the number of cases
        `held_out`; the `verdict`: good, fair, weak, none or unchecked; in words a `note`, a number's
        `typical_error`, and what `helped`; and for a rare label its `auc` and `lift`.
        A column without gaps gets its model when it is named, saved or first has gaps.
    importances_ : DataFrame
        Per `column`: each `source` of evidence, and its `share` in the estimates.
    thresholds_ : DataFrame
        Per category or flag `column`: for each `min_confidence`, the `share_filled` and its `accuracy`.
    calibration_ : DataFrame
        Per `column`: a `stated` probability or coverage, the share `observed` in the check, and the `count`.
    held_out_ : DataFrame
        The check's cases per `column`: `predicted`, `actual`, `probability` or `low` and `high`, their
        `weight`, and whether they would be `written`. These are the user's own values, so they are not saved.
    rules_ : list of str
        The rules that every known row obeys, and so every filled row.

    Examples
    --------
    >>> from graphfill.datasets import planted_graph
    >>> graph = planted_graph(500, n_columns=3, signal=3).graph
    >>> imputer = Imputer()
    >>> imputer.fit_transform(graph).shape
    (500, 3)
    >>> bool((imputer.verdicts_["score"] > 0.5).all())
    True
    """

    def __init__(
        self,
        *,
        columns: ColumnNames = None,
        skip: ColumnNames = None,
        complete: bool = False,
        min_confidence: float | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
        device: str = "cpu",
        client: Any = None,
    ) -> None:
        super().__init__(random_state=random_state, n_jobs=n_jobs, device=device, client=client)
        self.columns = columns
        self.skip = skip
        self.complete = complete
        self.min_confidence = min_confidence

    @property
    def verdicts_(self) -> pd.DataFrame:
        figures = dict.fromkeys(["score", "baseline", "coverage", "auc", "lift"], float)
        return self._findings("verdicts").astype(figures).set_index("column")

    @property
    def importances_(self) -> pd.DataFrame:
        return self._findings("importances")

    @property
    def thresholds_(self) -> pd.DataFrame:
        return self._findings("thresholds").astype({"accuracy": float})

    @property
    def calibration_(self) -> pd.DataFrame:
        return self._findings("calibration")

    @property
    def held_out_(self) -> pd.DataFrame:
        wide = self._findings("held_out").assign(weight=1.0, eligible=True, written=True)
        frames = [pd.DataFrame(cases) for cases in self._tables.cases(self._policy())]
        if len(wide):
            frames.append(wide.dropna(axis=1, how="all"))
        if not frames:
            return wide
        if len(frames) > 1:
            # Numbers, dates and levels share these two columns.
            frames = [frame.astype({"predicted": object, "actual": object}) for frame in frames]
        return pd.concat(frames, ignore_index=True).reindex(columns=wide.columns)

    @property
    def rules_(self) -> list[str]:
        check_is_fitted(self)
        return [] if self.encoding_ is None else [str(rule) for rule in self.encoding_.rules]

    def fill(self, graph: Any) -> Fills:
        """Predict once, for those who want several of the result, the figures per cell and the draws."""
        return self._fills(self._in_memory(graph), spreads=True)

    def trust(self, graph: Any) -> pd.DataFrame | dict[str, pd.DataFrame]:
        """Which cells `transform` fills, and how sure each fill is. A row per node, indexed by id.

        Each column NAME has `NAME_filled`. A number or date adds `NAME_low` and `NAME_high`, a 90% interval;
        a duration's is in seconds.
        A category adds `NAME_probability`, the chance that the fill is right, and a list the same of its
        items on average. For a binary attribute of a matrix it is the chance of a 1. These figures are NaN
        where the cell is not filled.

        A category of up to twelve levels also has `NAME_probability_LEVEL` for each, in every gap.
        With a table per node type, the result is a dict of frames.
        """
        graph = self._in_memory(graph)
        require_trust_memory(graph)
        return self._fills(graph, spreads=True).trust()

    def probabilities(self, graph: Any, column: str) -> pd.DataFrame:
        """The chance of each level of a category: a row per node, indexed by id, and a column per level.

        Rank by it to find the likeliest cases of a rare label. A known cell has ones and zeros.
        """
        return self.fill(graph).probabilities(column)

    def draws(self, graph: Any, n_draws: int = 5) -> list[FilledResult]:
        """Multiple imputation: complete results like `transform`'s, whose fills are drawn at random.

        Compute a statistic on each, and pool them by Rubin's rules.
        """
        graph = self._in_memory(graph)
        return [self._output(draw, graph) for draw in self._fills(graph, spreads=True).draws(n_draws)]

    def summary(self) -> str:
        """The verdicts and the rules in words. `fill(graph).summary()` also counts what was written."""
        rule_lines = describe_rules(self.rules_, complete=self._policy().complete)
        return "\n".join([verdicts.describe(self.verdicts_), *rule_lines])

    def _fit(self, graph: Graph) -> None:
        check_placement(graph, device=self.device, client=self.client)
        self._checked_min_confidence()
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        plan = plan_fit(graph, self.columns, self.skip)
        self._fitted_encoding = plan.table_encoding
        self._matrix_encoding = plan.matrix_encoding

        self._wide: WideModel | None = None
        if plan.wide_attributes is not None:
            with self._place(graph) as space:
                self._wide = WideModel.fit(space, graph, plan.wide_attributes, seed)
        request = Request(
            encoding=plan.matrix_encoding or plan.table_encoding or Encoding([], {}),
            columns=plan.separate_columns,
            named=() if self.columns is None else plan.separate_columns,
            wants_typical=graph.encoding is not None,
            seed=seed,
        )
        self._tables = TableModel.fit(self._as_table(graph), request, self._resources())
        if plan.table_encoding is not None:
            self._fitted_encoding = without_orders_on_codes(plan.table_encoding, self._tables.models)

    def _encoding_of(self, graph: Graph) -> Encoding | None:
        return self._fitted_encoding

    def _filled_columns(self) -> list[str]:
        fields = [] if self.encoding_ is None else self.encoding_.fields
        is_wide = self._is_wide(self.n_features_in_)
        filled = [
            field.name for field in fields if field.name in self._tables.columns or is_wide[field.start]
        ]
        if self.columns is not None:
            return filled
        return [name for name in super()._filled_columns() if name in filled]

    def _policy(self) -> Policy:
        is_complete = bool(self.complete) or self._matrix_encoding is not None
        return Policy(complete=is_complete, min_confidence=self._checked_min_confidence())

    def _checked_min_confidence(self) -> float | None:
        if self.min_confidence is None:
            return None
        return check_number("min_confidence (--min-confidence)", self.min_confidence, most=1)

    def _resources(self) -> Resources:
        return Resources(n_jobs=self.n_jobs, client=self.client)

    def _findings(self, table: str) -> pd.DataFrame:
        check_is_fitted(self)
        rows = self._tables.findings(self._policy())[table]
        if self._wide is not None:
            rows += self._wide.findings[table]
        return pd.DataFrame(rows, columns=verdicts.FINDING_COLUMNS[table])

    def _is_wide(self, n_columns: int) -> np.ndarray:
        return np.zeros(n_columns, bool) if self._wide is None else self._wide.targeted

    def _as_table(self, graph: Graph) -> Graph:
        if self._matrix_encoding is None:
            return graph
        return narrow_matrix.as_table(graph, self._matrix_encoding)

    def _in_memory(self, graph: Any) -> Graph:
        graph = self._conform(graph)
        if not isinstance(graph, Graph):
            raise InputError(
                "Figures per cell and draws need a graph in one machine's memory, not a partitioned one."
            )
        return graph

    def _unskipped(self, graph: Graph | PartitionedGraph) -> list[str]:
        """The columns with models of their own, less those that `skip` names now."""
        self._refuse_skipping_wide_columns(graph)
        is_skipped = skipped_attributes(graph, self.skip)
        fields = [] if graph.encoding is None else graph.encoding.fields
        skipped = {field.name for field in fields if field.filled and is_skipped[field.start]}
        return [name for name in self._tables.columns if name not in skipped]

    def _refuse_skipping_wide_columns(self, graph: Graph | PartitionedGraph) -> None:
        is_refused = skipped_attributes(graph, self.skip) & self._is_wide(graph.n_columns)
        if is_refused.any():
            name = str(graph.column_names[is_refused.argmax()]).partition("=")[0]  # Without its level.
            raise InputError(f"This model always fills {name!r}. To leave it blank, fit again with --skip.")

    def _fills(self, graph: Graph, spreads: bool) -> Fills:
        check_placement(graph, device=self.device, client=self.client)
        policy = self._policy()
        table_graph = self._as_table(graph)
        names = self._unskipped(table_graph)
        predicted = {}
        if names:
            predicted = predict_in_memory(self._tables, table_graph, names, self._resources())
        wide = None
        if self._wide is not None:
            with self._place(graph) as space:
                wide = self._wide.predict(space, graph, spreads, policy.min_confidence)
        outcome = Outcome(
            graph=graph,
            table_graph=table_graph,
            columns=names,
            predicted=predicted,
            wide=wide,
            is_wide=self._is_wide(table_graph.n_columns),
            open_store=partial(self._tables.opened, table_graph, Resources(n_jobs=self.n_jobs, client=None)),
            policy=policy,
            verdicts=self.verdicts_,
            seed=self._tables.seed,
        )
        return Fills(outcome)

    def _estimates(self, graph: Graph) -> Iterator[Matrix]:
        return self._fills(graph, spreads=False).estimates()

    def _filled_runs(self, graph: Graph) -> Iterator[pa.Table]:
        return self._fills(graph, spreads=False).tables()

    def _filled_partitions(self, graph: PartitionedGraph) -> Any:
        if self._wide is not None and not self._tables.columns:
            return super()._filled_partitions(graph)
        names = self._unskipped(graph)
        return fill_partitioned(
            graph, self._tables, self._wide, names=names, policy=self._policy(), resources=self._resources()
        )

    def _is_in_strips(self) -> bool:
        is_matrix = self.encoding_ is None or self.encoding_.is_wide
        has_strips = self._wide is not None and self._wide.has_strips
        return is_matrix and has_strips and not self.min_confidence

    def _strips(self, space: Workspace, graph: Graph) -> Iterator[tuple[Strip, Tall]]:
        assert self._wide is not None
        self._refuse_skipping_wide_columns(graph)
        return self._wide.strips(space, graph)

    def _partitioned_estimates(self, space: Workspace, graph: Graph) -> Tall:
        if self._wide is None or self._is_in_strips():
            return super()._partitioned_estimates(space, graph)
        return self._wide.estimates(space, graph, self._policy().min_confidence)

    def _state(self) -> dict[str, Any]:
        return {
            "blocks": None if self._wide is None else self._wide.state(),
            "tables": self._tables.state(self._resources()),
            "matrix_encoding": None if self._matrix_encoding is None else self._matrix_encoding.to_dict(),
        }

    def _restore(self, state: dict[str, Any]) -> None:
        self._wide = None if state["blocks"] is None else load_blocks(state["blocks"])
        self._tables = TableModel.from_state(state["tables"])
        saved = state["matrix_encoding"]
        self._matrix_encoding = None if saved is None else Encoding.from_dict(saved)
