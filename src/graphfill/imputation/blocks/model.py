"""The model that an `Imputer` holds for its wide columns."""

from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np

from graphfill.compute import Block, Tall, Workspace, blocks
from graphfill.graph import Graph
from graphfill.graph.protocol import GraphLike
from graphfill.imputation.blocks.check import verdicts
from graphfill.imputation.blocks.fitting import fit_submodel
from graphfill.imputation.blocks.layout import BLOCK_FROM, NARROW
from graphfill.imputation.blocks.prediction import NodePiece, Prediction
from graphfill.imputation.blocks.problem import Problem
from graphfill.imputation.blocks.projection import MOST_ITEMS
from graphfill.imputation.blocks.results import BlockResults
from graphfill.imputation.blocks.slots import Reader
from graphfill.imputation.blocks.submodel import Submodel, scopes
from graphfill.imputation.spool import Spool
from graphfill.imputation.strips import Moments, Strip, column_moments
from graphfill.utils.records import from_plain, to_plain


class BlockModel:
    """A fitted model of some of a graph's attributes. It works on the `Workspace` of any back end.

    Attributes
    ----------
    moments : of all attributes
    findings : the rows of the tables "verdicts", "calibration", "thresholds", "importances" and "held_out"
    """

    def __init__(
        self,
        moments: Moments,
        submodels: list[Submodel],
        seed: int,
        findings: dict[str, list[dict[str, Any]]],
    ) -> None:
        self.moments = moments
        self.findings = findings
        self._submodels = submodels
        self._seed = seed

    @classmethod
    def fit(cls, space: Workspace, graph: GraphLike, wanted: np.ndarray, seed: int) -> Self:
        """Fit and check a model of the attributes that the mask `wanted`, of shape (n_columns,), marks."""
        rng = np.random.default_rng(seed)
        moments = column_moments(space, graph.groups)
        submodels = []
        findings = list[Any]()
        for scope, own in scopes(space, graph, wanted):
            submodel, found = fit_submodel(Problem(space, graph, moments, scope, own, rng), rng)
            submodels.append(submodel)
            findings += zip(submodel.targets, found, strict=True)
        findings.sort(key=lambda pair: pair[0].attributes[0])
        return cls(moments, submodels, seed, verdicts.tables([(x.name, own) for x, own in findings]))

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
        return len(self._submodels) == 1 and self._submodels[0].projection is None and self.targeted.all()

    def strips(self, space: Workspace, graph: GraphLike) -> Iterator[tuple[Strip, Tall]]:
        """An estimate of every cell of a matrix, in consecutive strips of columns. See `has_strips`."""
        for _, attributes, values in self._pieces(space, graph, spreads=False):
            strip = Strip.of(graph.groups, int(attributes[0]), int(attributes[-1]) + 1)
            yield strip, self.moments.bounded(space, values, strip)

    def estimates(self, space: Workspace, graph: GraphLike, min_confidence: float | None = None) -> Tall:
        """What `BlockResults.estimates` gives, as one array that stays on the back end."""
        pieces = list(self._pieces(space, graph, spreads=False))
        reader = self._reader(graph, [x[:2] for x in pieces], min_confidence)
        arrays = [x.values for x in pieces] or [space.degree]
        return space.map_on_host(lambda *own: reader.estimates(np.hstack(own)), *arrays)

    def predict(
        self, space: Workspace, graph: Graph, spreads: bool = False, min_confidence: float | None = None
    ) -> BlockResults:
        """Predict a graph in memory. Figures per cell and draws need `spreads`."""
        places = []
        spool = Spool(graph.n_nodes)
        for piece in self._pieces(space, graph, spreads):
            places.append(piece[:2])
            spool.add(space, piece.values)
        reader = self._reader(graph, places, min_confidence)
        return BlockResults(graph, reader, spool, self._submodels, self._seed)

    def state(self) -> dict[str, Any]:
        """The model as plain dicts, lists and arrays. The user's held-out values are left out."""
        tables = {
            name: [{key: None if value != value else value for key, value in row.items()} for row in rows]
            for name, rows in self.findings.items()
            if name != "held_out"
        }
        return {
            "moments": to_plain(self.moments),
            "submodels": to_plain(self._submodels),
            "seed": self._seed,
            **tables,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """The inverse of `state`."""
        return cls(
            moments=from_plain(Moments, state["moments"]),
            submodels=from_plain(list[Submodel], state["submodels"]),
            seed=int(state["seed"]),
            findings={name: state.get(name, []) for name in verdicts.COLUMNS},
        )

    def _pieces(self, space: Workspace, graph: GraphLike, spreads: bool) -> Iterator[NodePiece]:
        for submodel in self._submodels:
            yield from Prediction(space, graph, submodel, self.moments).pieces(spreads)

    def _reader(
        self, graph: GraphLike, pieces: Sequence[tuple[str, np.ndarray]], min_confidence: float | None
    ) -> Reader:
        blank = ~self.targeted
        fields = graph.encoding.fields if graph.encoding is not None else ()
        for field in fields:
            # One NaN leaves a cell blank, so a column with many levels stays sparse.
            blank[field.start + field.filled : field.columns.stop] = False
        lists = {field.start for field in fields if field.kind == "list"}
        return Reader(self._submodels, pieces, self.moments, lists, np.flatnonzero(blank), min_confidence)


def wide_columns(space: Workspace, graph: GraphLike) -> np.ndarray:
    """The mask of the attributes that are too many to be modelled one by one.

    They are all columns of a matrix or a table's wide block of over 32 columns; 16 or more binary columns;
    16 or more that are mostly zero; and over 256 numbers. Each type of node is counted on its own.
    """
    wide = np.zeros(graph.n_columns, bool)
    if graph.n_columns < BLOCK_FROM:
        return wide
    in_block = np.ones(graph.n_columns, bool)
    by_types = {(): list(range(graph.n_columns))}
    if graph.encoding is not None:
        by_types = {}
        for field in graph.encoding.fields:
            in_block[field.columns] = field.wide
            if field.kind in ("number", "date", "binary"):
                by_types.setdefault(tuple(field.node_types), []).append(field.start)
    moments = column_moments(space, graph.groups)
    binary = (moments.high == 1) & in_block
    mostly_zero = (moments.low == 0) & (space.total(_count_nonzero, space.attributes) < moments.n_known / 4)
    pools = [
        (in_block, MOST_ITEMS + 1),
        (binary, BLOCK_FROM),
        (mostly_zero, BLOCK_FROM),
        (~binary, NARROW + 1),
    ]
    for columns in map(np.array, by_types.values()):
        for members, fewest in pools:
            pool = columns[members[columns] & ~wide[columns]]
            wide[pool] = len(pool) >= fewest
    return wide


def _count_nonzero(attributes: Block) -> Block:
    xp = blocks.namespace(attributes)
    ones = xp.ones((attributes.shape[0], 1), dtype=xp.float64, device=getattr(attributes, "device", None))
    return blocks.cross(blocks.with_values(attributes, lambda x: blocks.floats(x != 0)), ones)[:, 0]
