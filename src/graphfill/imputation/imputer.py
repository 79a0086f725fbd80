"""The default imputer."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from graphfill.compute import Tall, Workspace
from graphfill.errors import InputError
from graphfill.graph import Graph
from graphfill.imputation import model, saving, trust, verdicts
from graphfill.imputation.columns import Moments, Strip, column_moments
from graphfill.imputation.filler import Filler
from graphfill.imputation.layout import Scaling
from graphfill.imputation.stripwise import StripwiseImputer
from graphfill.utils.memory import require_memory

TRUST_CELL_BYTES = 36


class Imputer(StripwiseImputer):
    """Fill a graph's missing attributes, and say how far each column and each cell can be trusted.

    A gap gets several estimates: the averages of its column along walks of 1, 2, 4, ... steps, a regression
    on the node's surroundings, and what the node's other cells suggest. Their blend is tuned on held-out
    known values and checked on others. A column on which it does not beat the mean gets the mean.

    Parameters
    ----------
    random_state : int, RandomState or None, default 0
        Decides which values are held out.
    n_jobs : int, optional
        Threads; by default one per processor. The result does not depend on it.
    device : "cpu", "cuda" or "cuda:N", default "cpu"
    client : dask.distributed.Client, optional
        Run on this cluster.

    Attributes
    ----------
    verdicts_ : DataFrame with a row per column, or per wide block of columns
        `kind`; the `metric`, its held-out `score`, and the `baseline` that the mean or mode scores; the
        `coverage` of the 90% intervals; the number of nodes `held_out`; a `note` in plain words; and the
        `verdict`: good, fair, weak, none (gaps get the mean) or unchecked (too few known values).
    calibration_ : DataFrame
        Per `column`: a `stated` probability or coverage, the share `observed` in the check, and the `count`.
    held_out_ : DataFrame
        Up to 300 checked cells per `column`, half of them ones if it is binary:
        `predicted`, `actual`, and `probability` or `low` and `high`.
        It holds the user's own values, so it is not saved: a loaded model's is empty.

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

    def trust(self, graph: Graph) -> pd.DataFrame:
        """Which cells `transform` fills, and how sure each fill is. A row per node, indexed by id.

        Each column NAME has `NAME_filled`. A number or date adds `NAME_low` and `NAME_high`, a 90% interval.
        The other kinds add `NAME_probability`: that the category is right, that the binary attribute is 1,
        or that a list's item is right, on average. These figures are NaN where the cell is known.
        """
        graph = self._conform(graph)
        if not isinstance(graph, Graph):
            raise InputError("Figures per cell need a graph in one machine's memory, not a partitioned one.")
        remedy = "For binary attributes, the scores of top_k (--top-k) are the same probabilities."
        width = graph.n_columns if graph.encoding is None else len(graph.encoding.fields)
        job = f"A table of figures for {graph.n_nodes:,} rows and {width:,} columns"
        require_memory(float(TRUST_CELL_BYTES) * graph.n_nodes * width, job, remedy)
        if not self._model.targets:
            return pd.DataFrame(index=graph.ids)
        with self._place(graph) as space:
            return trust.cell_figures(space, graph, self._model)

    def summary(self) -> str:
        """The verdicts in words."""
        check_is_fitted(self, "verdicts_")
        return verdicts.describe(self.verdicts_)

    def _fit(self, graph: Graph) -> None:
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31 - 1))
        judgements: list[verdicts.Judgement] = []
        self._model = model.Model(Scaling(*np.zeros((3, 0))), np.zeros(0), [], [], None)
        with self._place(graph) as space:
            self._moments = column_moments(space, graph.groups)
            if graph.n_columns:
                self._model, judgements = model.fit(space, graph, self._moments, rng)
        self._keep_check([x.verdict for x in judgements], [row for x in judgements for row in x.calibration])
        self.held_out_ = trust.held_out_cells(graph, self._model.targets, judgements)

    def _keep_check(self, verdict_rows: list[dict[str, Any]], calibration_rows: list[dict[str, Any]]) -> None:
        figures = dict.fromkeys(["score", "baseline", "coverage"], float)
        frame = pd.DataFrame(verdict_rows, columns=verdicts.VERDICT_COLUMNS)
        self.verdicts_ = frame.astype(figures).set_index("column")
        self.calibration_ = pd.DataFrame(calibration_rows, columns=verdicts.CALIBRATION_COLUMNS)

    def _strips(self, space: Workspace, graph: Graph) -> Iterator[tuple[Strip, Tall]]:
        return Filler(space, graph.groups, self._model).estimates() if graph.n_columns else iter(())

    def _state(self) -> dict[str, Any]:
        rows = self.verdicts_.reset_index().astype(object)
        return {
            "moments": saving.plain(self._moments),
            "model": saving.plain(self._model),
            "verdicts": rows.where(rows.notna(), None).to_dict("records"),
            "calibration": self.calibration_.to_dict("records"),
        }

    def _restore(self, state: dict[str, Any]) -> None:
        self._moments = saving.rebuilt(Moments, state["moments"])
        self._model = saving.rebuilt(model.Model, state["model"])
        self._keep_check(state["verdicts"], state["calibration"])
        self.held_out_ = pd.DataFrame(columns=verdicts.HELD_OUT_COLUMNS)
