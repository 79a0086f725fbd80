"""Apply a column's model to the gaps of a graph, on any back end."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from graphfill.columns import Field
from graphfill.compute import Tall
from graphfill.imputation.column_model import ColumnModel, Judged
from graphfill.imputation.features.evidence.known import Known
from graphfill.imputation.features.feature import BatchLayout, arrays_of
from graphfill.imputation.pipeline import Rows
from graphfill.imputation.readings import Guess
from graphfill.imputation.target import MOST_RECALLED, Target


class Predictor:
    """`model` has its evidence gathered from the graph of `target`."""

    def __init__(self, model: ColumnModel, target: Target) -> None:
        self.target = target
        self._model = model
        self._blocks = target.store.blocks(target.home, model.recipes)
        self._known = np.zeros(0, int)
        if model.pipeline is not None and model.pipeline.sources:
            self._known = target.shuffled(target.is_known, seed=0)[:MOST_RECALLED]
            model = model._replace(pipeline=model.pipeline.refit(self._recall))
        self.model = model
        nobody = np.zeros(0, int)
        walked = target.walked(model.walks, model.reading, nobody, nobody)
        self._arrays = [*arrays_of(self._blocks), *walked]
        self._reader = _RowReader(model=model, field=target.field, layout=BatchLayout.of(self._blocks))

    def packed(self) -> Tall:
        """A row for each node, which `unpacked` reads. It is NaN but in the gaps."""
        return self.target.nodes.map(self._reader.packed, self.target.is_gap, *self._arrays)

    def rows(self, nodes: np.ndarray) -> Rows:
        """What the graph says of these nodes."""
        return self._reader.rows(self.target.nodes.take_each(self._arrays, nodes), len(nodes))

    def _recall(self, names: Sequence[str]) -> Known:
        target = self.target
        is_bag = any(block.bag is not None and block.features[0].name in names for block in self._blocks)
        nodes = self._known[: 2 * self._model.n_examples] if is_bag else self._known
        cells = target.nodes.take(target.cells, nodes)
        reading = self._model.reading
        # A later graph may have codes that the fit did not see.
        usable = np.flatnonzero(~np.isnan(reading.values(cells, target.field)))
        batch = target.store.take(target.home, self._blocks, nodes[usable], names)
        return Known(
            batch=batch,
            outputs=reading.outputs(cells[usable], target.field),
            folds=np.zeros(len(usable), int),
        )


def unpacked(packed: np.ndarray) -> Judged:
    values, certainty = np.hsplit(packed[:, 1:], 2)
    return Judged(guess=Guess(values=values, certainty=certainty), doubts=packed[:, 0].astype(int))


class _RowReader(NamedTuple):
    """What goes to the workers. Its arrays are those of the `layout`, and then what each walk found."""

    model: ColumnModel
    field: Field
    layout: BatchLayout

    def rows(self, arrays: Sequence[Any], n_rows: int) -> Rows:
        shared = self.layout.batch(arrays[: self.layout.n_arrays], n_rows)
        walked = list(arrays[self.layout.n_arrays :])
        return Rows(shared=shared, walks=self.model.walks.evidence(self.field.name, walked, n_rows))

    def packed(self, is_gap: np.ndarray, *arrays: Any) -> np.ndarray:
        # A block without gaps predicts its first row, which tells the result's width.
        gaps = np.flatnonzero(is_gap) if is_gap.any() else np.arange(min(len(is_gap), 1))
        guess, doubts = self.model.judge(self.rows([array[gaps] for array in arrays], len(gaps)), self.field)
        packed = np.full((len(is_gap), 1 + 2 * guess.values.shape[1]), np.nan, np.float32)
        packed[gaps] = np.column_stack([doubts, guess.values, guess.certainty])
        packed[~is_gap] = np.nan
        return packed
