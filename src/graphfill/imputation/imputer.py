"""The default imputer."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from graphfill.compute import Tall, Workspace
from graphfill.errors import InputError
from graphfill.graph import Graph
from graphfill.graph.rules import find_rules
from graphfill.imputation.blocks.check import verdicts
from graphfill.imputation.blocks.model import BlockModel
from graphfill.imputation.fills import Fills, require_trust_memory
from graphfill.imputation.strips import Strip
from graphfill.imputation.stripwise import StripwiseImputer
from graphfill.utils.parameters import check_number

MOST_LISTED_RULES = 20


class Imputer(StripwiseImputer):
    """Fill a graph's missing attributes, and say how far each column and each cell can be trusted.

    A gap gets linear estimates from random walks, from the node's surroundings and from its other cells.
    Ridge regression and boosted trees improve on their blend, from the structure, each relation, the node's
    words and its particular neighbours. Each stage is kept only where held-out known values show a gain.

    Parameters
    ----------
    columns : str or list of str, optional
        Fill these columns only. The others still inform, and their gaps stay blank.
    complete : bool, default False
        Fill every gap.
    min_confidence : float from 0 to 1, optional
        Leave a category, flag or list blank if its fill is less likely than this to be right.
        It can be changed after the fit.
    random_state : int, RandomState or None, default 0
        Decides which values are held out, and the draws.
    n_jobs : int, optional
        Threads; by default one per processor. The result does not depend on it.
    device : "cpu", "cuda" or "cuda:N", default "cpu"
    client : dask.distributed.Client, optional
        Run on this cluster.

    Attributes
    ----------
    verdicts_ : DataFrame with a row per column, or per wide block of columns
        `kind`; the `metric`, its held-out `score`, and the `baseline` that the mean or mode scores; the
        `coverage` of the 90% intervals; the number of nodes `held_out`; the `verdict`: good, fair, weak, none
        (gaps get a typical value) or unchecked (too few known values); and in words a `note`, a number's
        `typical_error`, and what `helped`.
    importances_ : DataFrame
        Per `column`: each `source` of evidence, and its `share` in the estimates.
    thresholds_ : DataFrame
        Per category or flag `column`: for each `min_confidence`, the `share_filled` and its `accuracy`.
    calibration_ : DataFrame
        Per `column`: a `stated` probability or coverage, the share `observed` in the check, and the `count`.
    held_out_ : DataFrame
        Up to 300 checked cells per `column`, half of them ones if it is binary:
        `predicted`, `actual`, and `probability` or `low` and `high`.
        It holds the user's own values, so it is not saved: a loaded model's is empty.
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
        columns: str | Sequence[Any] | None = None,
        complete: bool = False,
        min_confidence: float | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
        device: str = "cpu",
        client: Any = None,
    ) -> None:
        super().__init__(random_state=random_state, n_jobs=n_jobs, device=device, client=client)
        self.columns = columns
        self.complete = complete
        self.min_confidence = min_confidence

    def fit(self, graph: Any, y: Any = None) -> "Imputer":
        """Learn from a `Graph`, or a NetworkX, igraph or PyG graph. `y` is ignored."""
        super().fit(graph := self._as_graph(graph))
        if self.encoding_ is not None:
            filled = self._filled_names()
            self.encoding_ = self.encoding_.with_rules(
                x for x in find_rules(graph) if filled & set(x.columns)
            )
        return self

    @property
    def rules_(self) -> list[str]:
        check_is_fitted(self, "verdicts_")
        return [] if self.encoding_ is None else [str(rule) for rule in self.encoding_.rules]

    def fill(self, graph: Any) -> Fills:
        """Predict once, for those who want several of the result, the figures per cell and the draws."""
        return self._fills(self._in_memory(graph), spreads=True)

    def trust(self, graph: Any) -> pd.DataFrame | dict[str, pd.DataFrame]:
        """Which cells `transform` fills, and how sure each fill is. A row per node, indexed by id.

        Each column NAME has `NAME_filled`. A number or date adds `NAME_low` and `NAME_high`, a 90% interval.
        The other kinds add `NAME_probability`: that the category is right, that the binary attribute is 1,
        or that a list's item is right, on average. These figures are NaN where the cell is not filled.
        With a table per node type, the result is a dict of frames.
        """
        require_trust_memory(graph := self._in_memory(graph))
        return self.fill(graph).trust()

    def draws(self, graph: Any, n_draws: int = 5) -> list[Any]:
        """Multiple imputation: results like `transform`'s, whose fills are drawn from the predictions.

        Compute a statistic on each, and pool them by Rubin's rules.
        """
        graph = self._in_memory(graph)
        return [self._output(x, graph) for x in self.fill(graph).draws(n_draws)]

    def summary(self) -> str:
        """The verdicts and the rules in words."""
        rules = [f"  {rule}" for rule in self.rules_]
        if rest := rules[MOST_LISTED_RULES:]:
            rules[MOST_LISTED_RULES:] = [f"  ... and {len(rest)} more"]
        heading = ["Every known row obeys these rules, so the filled rows do too:"] * bool(rules)
        return "\n".join([verdicts.describe(self.verdicts_), *heading, *rules])

    def _fit(self, graph: Graph) -> None:
        self._checked_confidence()
        wanted = self._wanted(graph)
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        with self._place(graph) as space:
            self._blocks = BlockModel.fit(space, graph, wanted, seed)
        self._keep(self._blocks.findings)

    def _keep(self, tables: dict[str, list[dict[str, Any]]]) -> None:
        frames = {name: pd.DataFrame(tables.get(name, []), columns=x) for name, x in verdicts.COLUMNS.items()}
        self.verdicts_ = (
            frames["verdicts"]
            .astype(dict.fromkeys(["score", "baseline", "coverage"], float))
            .set_index("column")
        )
        self.calibration_, self.importances_ = frames["calibration"], frames["importances"]
        self.thresholds_, self.held_out_ = (
            frames["thresholds"].astype({"accuracy": float}),
            frames["held_out"],
        )

    def _wanted(self, graph: Graph) -> np.ndarray:
        """Which attributes to fill."""
        wanted = np.full(graph.n_columns, graph.encoding is None and self.columns is None)
        names = [self.columns] if isinstance(self.columns, str | int) else self.columns
        if names is not None and not len(names):
            raise InputError("`columns` is empty. Name the columns to fill, or pass None for all.")
        if graph.encoding is None:
            known = [str(name) for name in graph.column_names] if names is not None else []
            for name in map(str, names if names is not None else ()):
                if name not in known:
                    raise InputError(f"The attributes have no column {name!r} (--only).")
                wanted[known.index(name)] = True
            return wanted
        named = (
            None if names is None else [x for name in names for x in graph.find_fields(str(name), "--only")]
        )
        for field in graph.encoding.fields if named is None else named:
            if not field.filled and named is not None:
                reason = "no value of it is known" if field.empty else "text is never invented"
                raise InputError(f"Column {field.name!r} (--only) cannot be filled: {reason}. See --kind.")
            wanted[field.columns] = field.filled
        return wanted

    def _filled_names(self) -> set[str]:
        targeted = self._blocks.targeted
        return {x.name for x in self.encoding_.fields if targeted[x.start]} if self.encoding_ else set()

    def _checked_confidence(self) -> float | None:
        value = self.min_confidence
        return None if value is None else check_number("min_confidence (--min-confidence)", value, most=1)

    def _in_memory(self, graph: Any) -> Graph:
        if not isinstance(graph := self._conform(graph), Graph):
            raise InputError(
                "Figures per cell and draws need a graph in one machine's memory, not a partitioned one."
            )
        return graph

    def _fills(self, graph: Graph, spreads: bool) -> Fills:
        with self._place(graph) as space:
            return Fills(graph, self._blocks.predict(space, graph, spreads, self._checked_confidence()))

    def _estimates(self, graph: Graph) -> Iterator[Any]:
        return self._fills(graph, spreads=False).estimates()

    def _is_in_strips(self) -> bool:
        """Whether the pieces are consecutive strips of all attributes, and need no reading."""
        is_matrix = self.encoding_ is None or self.encoding_.is_wide
        return is_matrix and self._blocks.has_strips and not self.min_confidence

    def _strips(self, space: Workspace, graph: Graph) -> Iterator[tuple[Strip, Tall]]:
        return self._blocks.strips(space, graph)

    def _partitioned_estimates(self, space: Workspace, graph: Graph) -> Tall:
        if self._is_in_strips():
            return super()._partitioned_estimates(space, graph)
        return self._blocks.estimates(space, graph, self._checked_confidence())

    def _state(self) -> dict[str, Any]:
        return {"blocks": self._blocks.state(), "tables": None}

    def _restore(self, state: dict[str, Any]) -> None:
        self._blocks = BlockModel.from_state(state["blocks"])
        self._keep(self._blocks.findings)
