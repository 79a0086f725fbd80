"""Apply a column's model to the gaps of a graph, on any back end."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from graphfill.columns import Field
from graphfill.compute import Tall
from graphfill.imputation.column_model import ColumnModel, Judged
from graphfill.imputation.features.evidence.known import Known
from graphfill.imputation.features.feature import Batch, Feature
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
        bags = {block.features[0].name: block.bag for block in self._blocks if block.bag is not None}
        self._arrays = [*(block.values for block in self._blocks), *bags.values(), *walked]
        self._reader = _RowReader(model, target.field, [block.features for block in self._blocks], list(bags))

    def packed(self) -> Tall:
        """A row for each node, which `unpacked` reads. It is NaN but in the gaps."""
        return self.target.nodes.map(self._reader.packed, self.target.is_gap, *self._arrays)

    def rows(self, nodes: np.ndarray) -> Rows:
        """What the graph says of these nodes."""
        return self._reader.rows([self.target.nodes.take(array, nodes) for array in self._arrays], len(nodes))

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
    """What goes to the workers.

    Its arrays are each block's values, then each bag, then what each walk found.
    """

    model: ColumnModel
    field: Field
    features: list[list[Feature]]
    bag_names: list[str]

    def rows(self, arrays: Sequence[Any], n_rows: int) -> Rows:
        first_bag = len(self.features)
        first_walk = first_bag + len(self.bag_names)
        batches = [
            Batch(features, values)
            for features, values in zip(self.features, arrays[:first_bag], strict=True)
        ]
        bags = dict(zip(self.bag_names, arrays[first_bag:first_walk], strict=True))
        shared = Batch.joined([Batch([], np.zeros((n_rows, 0), np.float32), bags), *batches])
        return Rows(
            shared=shared, walks=self.model.walks.evidence(self.field.name, list(arrays[first_walk:]), n_rows)
        )

    def packed(self, is_gap: np.ndarray, *arrays: Any) -> np.ndarray:
        # A block without gaps predicts its first row, which tells the result's width.
        gaps = np.flatnonzero(is_gap) if is_gap.any() else np.arange(min(len(is_gap), 1))
        guess, doubts = self.model.judge(self.rows([array[gaps] for array in arrays], len(gaps)), self.field)
        packed = np.full((len(is_gap), 1 + 2 * guess.values.shape[1]), np.nan, np.float32)
        packed[gaps] = np.column_stack([doubts, guess.values, guess.certainty])
        packed[~is_gap] = np.nan
        return packed
