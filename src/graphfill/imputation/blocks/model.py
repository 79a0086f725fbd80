"""The model that an `Imputer` holds for wide matrices and wide blocks of columns."""

from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd

from graphfill.columns.fields import Scalar
from graphfill.compute import Tall, Workspace
from graphfill.graph import Graph
from graphfill.graph.protocol import GraphLike
from graphfill.imputation.blocks.check.findings import find_rows, refuted_targets
from graphfill.imputation.blocks.check.rounds import check_and_fit
from graphfill.imputation.blocks.copula import RowCopula
from graphfill.imputation.blocks.fitting.task import FitTask
from graphfill.imputation.blocks.layout import ColumnLayout
from graphfill.imputation.blocks.outputs import BinaryOutput, NumberOutput, ResultPlaces, TargetOutput
from graphfill.imputation.blocks.prediction import ResultPiece, SubmodelPredictor
from graphfill.imputation.blocks.results import BlockResults, EstimateReader
from graphfill.imputation.blocks.scopes import ScopedGraph, find_scopes, numbered_by_id
from graphfill.imputation.blocks.submodel import Submodel
from graphfill.imputation.spool import Spool
from graphfill.imputation.strips import Moments, Strip, column_moments
from graphfill.imputation.verdicts import FindingRows
from graphfill.utils.progress import progress
from graphfill.utils.records import from_plain, to_plain

SAVED_FINDINGS = ("verdicts", "calibration", "thresholds", "importances")
"""The table "held_out" has the user's own values, so it is not saved."""


class WideModel:
    """A fitted linear model of many numeric or binary attributes. It works on any back end's `Workspace`.

    A gap is filled with a blend of three estimates: averages of its column over random walks, a kernel
    regression on the node's surroundings, and a factor model of the node's other cells.

    Attributes
    ----------
    moments : of all attributes
    findings : the rows of the tables "verdicts", "calibration", "thresholds", "importances" and "held_out"
    """

    def __init__(self, moments: Moments, submodels: list[Submodel], seed: int, findings: FindingRows) -> None:
        self.moments = moments
        self.findings = findings
        self._submodels = submodels
        self._seed = seed

    @classmethod
    def fit(cls, space: Workspace, graph: GraphLike, wanted: np.ndarray, seed: int) -> Self:
        """Check and fit a model of the attributes that the mask `wanted`, of shape (n_columns,), marks."""
        rng = np.random.default_rng(seed)
        moments = column_moments(space, graph.groups)
        submodels = []
        by_attribute: dict[int, FindingRows] = {}
        scopes = find_scopes(space, graph, wanted)
        with progress("Fitting", len(scopes)) as advance:
            for scope, own in scopes:
                task = FitTask.of(space, graph, moments=moments, scope=scope, wanted=own, rng=rng)
                submodel, rows = _fit_scope(task, graph, rng)
                submodels.append(submodel)
                by_attribute |= rows
                advance()
        findings: FindingRows = {table: [] for table in (*SAVED_FINDINGS, "held_out")}
        for attribute in sorted(by_attribute):
            for table, table_rows in by_attribute[attribute].items():
                findings[table] += table_rows
        return cls(moments, submodels, seed, findings)

    @property
    def targeted(self) -> np.ndarray:
        """The mask of the attributes that the model fills."""
        found = np.zeros(len(self.moments.mean), bool)
        for submodel in self._submodels:
            for target in submodel.targets:
                found[target.attributes] = True
        return found

    @property
    def has_strips(self) -> bool:
        """Whether `strips` covers all attributes."""
        if len(self._submodels) != 1 or self._submodels[0].projection is not None:
            return False
        return bool(self.targeted.all())

    def strips(self, space: Workspace, graph: GraphLike) -> Iterator[tuple[Strip, Tall]]:
        """An estimate of every cell of a matrix, in consecutive strips of columns. See `has_strips`."""
        for piece in self._pieces(space, graph, spreads=False):
            strip = Strip.of(graph.groups, int(piece.attributes[0]), int(piece.attributes[-1]) + 1)
            yield strip, self.moments.bounded(space, piece.values, strip)

    def estimates(self, space: Workspace, graph: GraphLike, min_confidence: float | None = None) -> Tall:
        """What `BlockResults.estimates` gives, as one array that stays on the back end."""
        pieces = list(self._pieces(space, graph, spreads=False))
        reader = self._reader(graph, self._outputs(graph, pieces), min_confidence)
        arrays = [piece.values for piece in pieces] or [space.degree]
        return space.map_on_host(lambda *own: reader.estimates(np.hstack(own)), *arrays)

    def predict(
        self, space: Workspace, graph: Graph, spreads: bool = False, min_confidence: float | None = None
    ) -> BlockResults:
        """Predict a graph in memory. Figures per cell and draws need `spreads`."""
        spool = Spool(graph.n_nodes)
        pieces = []
        for piece in self._pieces(space, graph, spreads):
            spool.add(space, piece.values)
            pieces.append(piece._replace(values=None))
        outputs = self._outputs(graph, pieces)
        copulas = map(RowCopula.of, self._submodels, outputs)
        return BlockResults(
            graph,
            spool,
            reader=self._reader(graph, outputs, min_confidence),
            copulas=[copula for copula in copulas if copula is not None],
            seed=self._seed,
        )

    def state(self) -> dict[str, Any]:
        """The model as plain dicts, lists and arrays."""
        state = {
            "moments": to_plain(self.moments),
            "submodels": to_plain(self._submodels),
            "seed": self._seed,
        }
        for table in SAVED_FINDINGS:
            state[table] = [
                {key: None if pd.isna(value) else value for key, value in row.items()}
                for row in self.findings[table]
            ]
        return state

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """The inverse of `state`."""
        return cls(
            moments=from_plain(Moments, state["moments"]),
            submodels=from_plain(list[Submodel], state["submodels"]),
            seed=int(state["seed"]),
            findings={"held_out": [], **{table: state.get(table, []) for table in SAVED_FINDINGS}},
        )

    def _pieces(self, space: Workspace, graph: GraphLike, spreads: bool) -> Iterator[ResultPiece]:
        if graph.groups.any():
            space = numbered_by_id(space, graph)
        for submodel in self._submodels:
            scoped = ScopedGraph.of(space, graph, submodel.scope, submodel.projection)
            yield from SubmodelPredictor(scoped, submodel).pieces(spreads)

    def _outputs(self, graph: GraphLike, pieces: Sequence[ResultPiece]) -> list[list[TargetOutput]]:
        """For each submodel, an output per target."""
        places = ResultPlaces(pieces, len(self.moments.mean))
        return [
            [self._output(submodel, number, places) for number in range(len(submodel.targets))]
            for submodel in self._submodels
        ]

    def _output(self, submodel: Submodel, number: int, places: ResultPlaces) -> TargetOutput:
        target = submodel.targets[number]
        errors = submodel.models[number].errors
        if errors is None:
            return BinaryOutput(target, places, self.moments)
        return NumberOutput(target, places, self.moments, errors=errors, scaling=submodel.scaling)

    def _reader(
        self, graph: GraphLike, outputs: list[list[TargetOutput]], min_confidence: float | None
    ) -> EstimateReader:
        blank = ~self.targeted
        for field in graph.encoding.fields if graph.encoding is not None else ():
            # One NaN leaves a cell blank, so a column with many levels stays sparse.
            first_spare = field.start + 1 if field.filled else field.start
            blank[first_spare : field.columns.stop] = False
        flat = [output for own in outputs for output in own]
        return EstimateReader(flat, self.moments.mean, np.flatnonzero(blank), min_confidence)


def _fit_scope(
    task: FitTask, graph: GraphLike, rng: np.random.Generator
) -> tuple[Submodel, dict[int, FindingRows]]:
    """The submodel, and each target's findings by its first attribute."""
    checks, fit = check_and_fit(task, rng)
    layout = ColumnLayout(task.graph.groups, fit.submodel.scaling, task.targets)
    fields = graph.encoding.fields if graph.encoding is not None else ()
    scalars = {field.start: field for field in fields if isinstance(field, Scalar)}
    models = []
    findings = {}
    # With no gaps to imitate, the check hides whole rows. Later gaps may have other cells to go by.
    refuted = [False] * len(checks)
    if len(task.gaps.rows):
        refuted = refuted_targets(task.targets, checks, layout.scaling.scale)
    for target, tuned, check, is_refuted in zip(task.targets, fit.targets, checks, refuted, strict=True):
        part = layout.part(check.sample.columns)
        models.append(tuned.plain if is_refuted else tuned.model)
        attributes = task.graph.sources[part.columns].tolist()
        findings[int(target.attributes[0])] = find_rows(
            target,
            check,
            part=part,
            fields={place: scalars[x] for place, x in enumerate(attributes) if x in scalars},
            importances={} if is_refuted else tuned.importances,
            n_known=int(task.moments.n_known[target.attributes].max()),
        )
    return fit.submodel.with_models(models), findings
