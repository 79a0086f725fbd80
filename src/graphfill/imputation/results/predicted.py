"""A column's prediction in memory."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from graphfill.graph import Graph
from graphfill.imputation.check.scorecard import Policy
from graphfill.imputation.column_model import NO_DOUBT, ColumnModel, Judged
from graphfill.imputation.estimates import ColumnGuess
from graphfill.imputation.features.store import FeatureStore
from graphfill.imputation.prediction import Predictor, unpacked
from graphfill.imputation.table_model import Resources, TableModel
from graphfill.imputation.target import Target
from graphfill.utils.progress import progress


class Predicted(NamedTuple):
    """A model's answers for the gaps at `nodes`, which are in rising order."""

    model: ColumnModel
    nodes: np.ndarray
    judged: Judged

    def is_eligible(self, policy: Policy) -> np.ndarray:
        """Whether only the threshold could keep each gap blank."""
        return (self.judged.doubts == NO_DOUBT) | policy.complete

    def is_sure(self, policy: Policy) -> np.ndarray:
        if not self.model.reading.has_levels:
            return np.ones(len(self.nodes), bool)
        return self.judged.guess.confidence(self.model.reading) >= policy.threshold

    def column_guess(self, policy: Policy) -> ColumnGuess:
        written = self.is_eligible(policy) & self.is_sure(policy)
        return ColumnGuess(
            name=self.model.name,
            reading=self.model.reading,
            rows=self.nodes,
            guess=self.judged.guess,
            written=written,
        )


def targets_with_gaps(
    model: TableModel, store: FeatureStore, names: Collection[str], resources: Resources
) -> list[Target]:
    """Those of the named columns that have gaps in the store's graph. Any that has no model yet gets one."""
    targets = [Target(store, store.tables.fields[name]) for name in names]
    targets = [target for target in targets if len(target.gaps)]
    model.require([target.field.name for target in targets], resources)
    return targets


def predict_in_memory(
    model: TableModel, graph: Graph, names: Collection[str], resources: Resources
) -> dict[str, Predicted]:
    with model.opened(graph, resources) as store:
        targets = targets_with_gaps(model, store, names, resources)
        with progress("Filling", len(targets)) as advance:

            def predict(target: Target) -> Predicted:
                own = model.models[target.field.name]
                packed = target.nodes.take(Predictor(own, target).packed(), target.gaps)
                advance()
                return Predicted(model=own, nodes=target.gaps, judged=unpacked(packed))

            return {own.model.name: own for own in store.tables.typed.each(predict, targets)}
