"""The models of a table's columns, each fitted when it is first needed."""

import zlib
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, NamedTuple

import numpy as np

from graphfill.columns import Encoding
from graphfill.compute import place
from graphfill.compute.threads import thread_count, threads
from graphfill.compute.typed.memory import GraphInMemory
from graphfill.compute.typed.placed import GraphOnWorkspace
from graphfill.graph import Graph
from graphfill.imputation.check.examples import Settings
from graphfill.imputation.check.scorecard import Policy
from graphfill.imputation.column_model import ColumnModel, fit_column
from graphfill.imputation.features.store import FeatureStore
from graphfill.imputation.features.tables import Tables
from graphfill.imputation.target import Target
from graphfill.imputation.verdicts import FINDING_COLUMNS, FindingRows
from graphfill.utils.progress import progress
from graphfill.utils.records import from_plain, to_plain

EXAMPLE_CELLS = 200_000
"""The examples of all of one table's columns together."""
FEWEST_EXAMPLES = 3000
MOST_EXAMPLES = 50_000
CHECKED_CELLS = 10_000
"""The cells of the held-out rows of all of one table's columns together."""
FEWEST_CASES = 60
MOST_CASES = 600
WORKING_COLUMNS = 128


class Resources(NamedTuple):
    """Where the work is done."""

    n_jobs: int | None
    client: Any


class Request(NamedTuple):
    """The columns to fill with their `encoding`, those that the user `named`, and two of `Settings`."""

    encoding: Encoding
    columns: list[str]
    named: Collection[str]
    wants_typical: bool
    seed: int


class TableModel:
    """Until all columns are fitted it keeps the graph of its fit, and in memory that graph's features.

    Attributes
    ----------
    columns : the names of all that it fills
    models : those that are fitted, by name
    held_out : for each that was fitted in this process, its cases in the user's units
    """

    def __init__(self, models: Sequence[ColumnModel], seed: int) -> None:
        self.models = {model.name: model for model in models}
        self.columns = list(self.models)
        self.held_out: dict[str, dict[str, Any]] = {}
        self.seed = seed
        self._request: Request | None = None
        self._graph: Any = None
        self._store: FeatureStore | None = None

    @classmethod
    def fit(cls, graph: Any, request: Request, resources: Resources) -> "TableModel":
        """Fit the columns that are named or have gaps.

        If there are none, the models are for later, so fit all.
        """
        model = cls([], request.seed)
        model.columns = request.columns
        model._request = request
        model._graph = graph
        fields = () if request.encoding is None else request.encoding.fields
        with_gaps = {field.name for field in fields if field.had_gaps}
        needed = [name for name in request.columns if name in with_gaps or name in request.named]
        model.require(needed or request.columns, resources)
        return model

    def require(self, names: Collection[str], resources: Resources) -> None:
        """Fit those of these columns that are not fitted yet."""
        pending = [name for name in self.columns if name in names and name not in self.models]
        if not pending:
            return
        with self.opened(self._graph, resources) as store, progress("Fitting", len(pending)) as advance:
            settings = self._settings(store.tables, pending)
            for name in pending:  # Built here, the shared blocks have all the threads.
                field = store.tables.fields[name]
                store.blocks(store.tables.home_of(field), store.plan(field))

            def fit(name: str) -> tuple[ColumnModel, dict[str, Any]]:
                fitted = fit_column(Target(store, store.tables.fields[name]), settings[name])
                advance()
                return fitted

            for model, cases in store.tables.typed.each(fit, pending):
                self.models[model.name] = model
                self.held_out[model.name] = cases
        self.models = {name: self.models[name] for name in self.columns if name in self.models}

    def opened(self, graph: Any, resources: Resources) -> AbstractContextManager[FeatureStore]:
        """The graph's features, on the back end that `resources` name."""
        if resources.client is None and isinstance(graph, Graph):
            return self._opened_in_memory(graph, resources.n_jobs)
        return _opened_on_cluster(graph, resources)

    @contextmanager
    def _opened_in_memory(self, graph: Graph, n_jobs: int | None) -> Iterator[FeatureStore]:
        """The features of the fit's own graph are kept, since it is usually filled next."""
        is_fitted_graph = self._is_fitted_graph(graph)
        store = self._store if is_fitted_graph else None
        if store is None:
            store = FeatureStore(Tables(graph, GraphInMemory(graph, graph.type_names, map)))
        if is_fitted_graph:
            self._store = store
        typed = store.tables.typed
        assert isinstance(typed, GraphInMemory)
        with threads(thread_count(n_jobs)) as spread:
            typed.spread = spread
            try:
                yield store
            finally:
                typed.spread = map

    def findings(self, policy: Policy) -> FindingRows:
        rows: FindingRows = {table: [] for table in FINDING_COLUMNS}
        for model in self.models.values():
            for table, own in model.findings(policy).items():
                rows[table] += own
        return rows

    def cases(self, policy: Policy) -> Iterator[dict[str, Any]]:
        """For each column, the columns of `held_out_`."""
        for name, cases in self.held_out.items():
            card = self.models[name].scorecard
            if card is not None:
                marks = {
                    "weight": card.weights,
                    "eligible": card.is_eligible(policy),
                    "written": card.is_written(policy),
                }
                if card.has_levels:
                    marks["right"] = 1 - card.losses
                yield {"column": np.full(len(card.weights), name, object), **cases, **marks}

    def state(self, resources: Resources) -> dict[str, Any]:
        """All columns' models as plain dicts, lists and arrays."""
        self.require(self.columns, resources)
        return {"models": to_plain(list(self.models.values())), "seed": self.seed}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "TableModel":
        return cls(from_plain(list[ColumnModel], state["models"]), int(state["seed"]))

    def __getstate__(self) -> dict[str, Any]:
        """A copy leaves the features behind, and the graph too once nothing is left to fit."""
        is_fitted = len(self.models) == len(self.columns)
        return vars(self) | {"_store": None, "_graph": None if is_fitted else self._graph}

    def _is_fitted_graph(self, graph: Graph) -> bool:
        """A graph that was conformed to the model is a copy that shares the arrays."""
        parts = ("attributes", "known", "adjacency", "ids")
        is_same = all(getattr(graph, name) is getattr(self._graph, name, None) for name in parts)
        return is_same and not graph.tabular()[1].drifted

    def _settings(self, tables: Tables, names: Sequence[str]) -> dict[str, Settings]:
        request = self._request
        assert request is not None
        homes = {name: tables.home_of(tables.fields[name]) for name in names}
        n_columns = Counter(homes.values())
        return {
            name: Settings(
                encoding=request.encoding,
                most_examples=int(np.clip(EXAMPLE_CELLS // n_columns[home], FEWEST_EXAMPLES, MOST_EXAMPLES)),
                enough_cases=int(np.clip(CHECKED_CELLS // n_columns[home] ** 2, FEWEST_CASES, MOST_CASES)),
                wants_typical=request.wants_typical,
                is_asked_for=name in request.named,
                seed=zlib.crc32(name.encode(errors="replace"), request.seed) % 2**31,
            )
            for name, home in homes.items()
        }


@contextmanager
def _opened_on_cluster(graph: Any, resources: Resources) -> Iterator[FeatureStore]:
    with place(graph, n_jobs=resources.n_jobs, client=resources.client, columns=WORKING_COLUMNS) as space:
        typed = GraphOnWorkspace(space, graph.type_names, graph.relation_names)
        yield FeatureStore(Tables(graph, typed))
