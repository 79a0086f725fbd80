"""One prediction of a graph's gaps, and what is read from it: estimates, figures per cell and draws."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from graphfill.columns import Encoding
from graphfill.columns.cells import Cells
from graphfill.columns.floats import as_floats
from graphfill.columns.rules import Dependency
from graphfill.graph import Graph
from graphfill.imputation.blocks.copula import RowCopula
from graphfill.imputation.blocks.outputs import (
    AttributeValues,
    CellFigures,
    FigureContext,
    RuledCells,
    TargetOutput,
)
from graphfill.rules import fill_table
from graphfill.utils.parameters import check_count

SPARSE_ESTIMATES_RATIO = 8
"""Estimates stay sparse if the attributes have this many times more columns than are predicted."""


class EstimateReader:
    """Turns blocks of results into estimates of all attributes, in which NaN leaves a gap blank.

    Parameters
    ----------
    means : of all attributes
    blank : the attributes that get NaN
    """

    def __init__(
        self,
        outputs: Iterable[TargetOutput],
        means: np.ndarray,
        blank: np.ndarray,
        min_confidence: float | None,
    ) -> None:
        self.outputs = sorted(outputs, key=lambda output: output.attributes[0])
        self.min_confidence = min_confidence
        self._means = means
        self._blank = blank

    def estimates(self, block: np.ndarray) -> Any:
        """Of shape (n_rows, n_attributes), dense or sparse."""
        return self.assembled(block, [output.fills(block) for output in self.outputs])

    def assembled(self, block: np.ndarray, by_output: Sequence[AttributeValues]) -> Any:
        """The same from each output's values."""
        n_rows = len(block)
        pieces = [AttributeValues(np.full((n_rows, len(self._blank)), np.nan, block.dtype), self._blank)]
        for output, piece in zip(self.outputs, by_output, strict=True):
            values = np.where(output.is_unsure(block, self.min_confidence), np.nan, piece.values)
            pieces.append(AttributeValues(values, piece.attributes))
        width = sum(piece.values.shape[1] for piece in pieces)
        if (
            all(piece.attributes.ndim == 1 for piece in pieces)
            and len(self._means) <= SPARSE_ESTIMATES_RATIO * width
        ):
            dense = np.tile(self._means.astype(block.dtype), (n_rows, 1))
            for piece in pieces:
                dense[:, piece.attributes] = piece.values
            return dense
        values = np.hstack([piece.values for piece in pieces], dtype=block.dtype)
        indices = np.hstack([np.broadcast_to(piece.attributes, piece.values.shape) for piece in pieces])
        indptr = np.arange(n_rows + 1) * width
        found = sparse.csr_array((values.ravel(), indices.ravel(), indptr), (n_rows, len(self._means)))
        found.sum_duplicates()
        return found


class BlockResults:
    """What `WideModel.predict` returns. Each method reads the same prediction, and needs no workspace."""

    def __init__(
        self,
        graph: Graph,
        blocks: Iterable[np.ndarray],
        *,
        reader: EstimateReader,
        copulas: Sequence[RowCopula],
        seed: int,
    ) -> None:
        self._graph = graph
        self._blocks = blocks
        self._reader = reader
        self._copulas = copulas
        self._seed = seed

    def estimates(self) -> Iterator[Any]:
        """Dense or sparse blocks of rows of all attributes. NaN leaves a gap blank."""
        return map(self._reader.estimates, self._blocks)

    def draws(self, n_draws: int) -> Iterator[Iterator[Any]]:
        """Multiple imputation: for each draw, blocks like those of `estimates`."""
        seeds = np.random.SeedSequence(self._seed).spawn(
            check_count("The number of draws (--draws)", n_draws)
        )
        return (self._draw(np.random.default_rng(seed)) for seed in seeds)

    def figures(self) -> dict[Any, CellFigures]:
        """For each column by name: `filled`, and `low` and `high` or `probability`, of shape (n_nodes,)."""
        graph = self._graph
        fields = {field.start: field for field in graph.encoding.fields} if graph.encoding is not None else {}
        by_block: dict[int, list[CellFigures]] = {}
        for rows, block in self._spans():
            context = FigureContext(fields, self._ruled(rows, block), self._reader.min_confidence)
            for output in self._reader.outputs:
                for attribute, figures in output.figures(block, context):
                    by_block.setdefault(attribute, []).append(figures)
        names = graph.column_names
        columns = {}
        for attribute in sorted(by_block):
            if attribute in fields:
                columns[fields[attribute].name] = _in_gaps(
                    by_block.pop(attribute), graph.gaps(fields[attribute])
                )
            else:
                columns[names[attribute]] = _in_gaps(
                    by_block.pop(attribute), ~graph.known[:, graph.groups[attribute]]
                )
        return columns

    def _spans(self) -> Iterator[tuple[slice, np.ndarray]]:
        start = 0
        for block in self._blocks:
            yield slice(start, start + len(block)), block
            start += len(block)

    def _draw(self, rng: np.random.Generator) -> Iterator[Any]:
        outputs = self._reader.outputs
        shared = [output.draw_shared(rng) for output in outputs]
        for rows, block in self._spans():
            joint_chances: dict[int, np.ndarray] = {}
            for copula in self._copulas:
                chances = copula.chances(
                    ~self._graph.known[rows][:, self._graph.groups[copula.attributes]], rng
                )
                joint_chances |= {
                    first: chances[:, [place]] for place, first in enumerate(copula.attributes.tolist())
                }
            drawn = []
            for output, own_shared in zip(outputs, shared, strict=True):
                own_chances = joint_chances.get(int(output.attributes[0]))
                if own_chances is None:
                    own_chances = rng.random((len(block), output.n_chances))
                drawn.append(output.draw(block, own_chances, own_shared, rng))
            yield self._reader.assembled(block, drawn)

    def _ruled(self, rows: slice, block: np.ndarray) -> dict[str, RuledCells]:
        """These rows' cells in each column that is under a rule."""
        encoding = self._graph.encoding
        if encoding is None or not encoding.rules:
            return {}
        under_rules = {name for rule in encoding.rules for name in rule.columns}
        names = [field.name for field in encoding.fields if field.name in under_rules]
        cells = self._graph.cells(names, np.arange(rows.start, rows.stop))
        given = _as_floats(encoding, cells)
        written = _as_floats(encoding, fill_table(encoding, cells, self._reader.estimates(block)))
        certain = {name: np.zeros(len(block), bool) for name in names}
        for rule in encoding.rules:
            if isinstance(rule, Dependency):
                cause, effect = rule.columns
                certain[effect] |= rule.implied(given[cause]) == written[effect]
        return {name: RuledCells(written[name], certain[name]) for name in names}


def _as_floats(encoding: Encoding, cells: Any) -> dict[str, np.ndarray]:
    fields = [field for field in encoding.fields if field.name in cells.column_names]
    return {field.name: as_floats(field, field.clean(Cells.of(cells[field.name]))) for field in fields}


def _in_gaps(by_block: list[CellFigures], gaps: np.ndarray) -> CellFigures:
    """One column's figures for all rows, blank wherever no gap is filled."""
    figures = {name: np.concatenate([block[name] for block in by_block]) for name in by_block[0]}
    figures["filled"] &= gaps
    for name in figures.keys() - {"filled"}:
        figures[name][~figures["filled"]] = "NaT" if figures[name].dtype.kind == "M" else np.nan
    return figures
