"""Fill a graph that stays on a Dask cluster."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from graphfill.columns import Encoding
from graphfill.compute.typed.placed import GraphOnWorkspace
from graphfill.graph.partitioned import PartitionedGraph
from graphfill.imputation.blocks.model import WideModel
from graphfill.imputation.check.scorecard import Policy
from graphfill.imputation.column_model import ColumnModel
from graphfill.imputation.estimates import estimate_matrix, with_wide_estimates
from graphfill.imputation.prediction import Predictor, unpacked
from graphfill.imputation.results.predicted import Predicted, targets_with_gaps
from graphfill.imputation.table_model import Resources, TableModel


def fill_partitioned(
    graph: PartitionedGraph,
    model: TableModel,
    wide_model: WideModel | None,
    *,
    names: Sequence[str],
    policy: Policy,
    resources: Resources,
) -> Any:
    """The table, or one for each type, with the columns `names` and any of a `wide_model` filled."""
    with model.opened(graph, resources) as store:
        typed = store.tables.typed
        assert isinstance(typed, GraphOnWorkspace)
        space = typed.space
        targets = targets_with_gaps(model, store, names, resources)
        models = [model.models[target.field.name] for target in targets]
        packed = [Predictor(own, target).packed() for own, target in zip(models, targets, strict=True)]
        # The workers need only what reads the packed rows.
        readers = [own._replace(pipeline=None, scorecard=None) for own in models]
        estimates = space.map(
            _estimates, space.index, *packed, models=readers, encoding=graph.encoding, policy=policy
        )
        filled = {own.name for own in models}
        if wide_model is not None:
            wide = wide_model.estimates(space, graph, policy.min_confidence)
            estimates = space.map(with_wide_estimates, estimates, wide, is_wide=wide_model.targeted)
            filled |= {field.name for field in graph.encoding.fields if wide_model.targeted[field.start]}
        exclude = {field.name for field in graph.encoding.fields} - filled
        return graph.filled_table(space.result(estimates), exclude=exclude, complete=policy.complete)


def _estimates(
    index: np.ndarray, *packed: np.ndarray, models: list[ColumnModel], encoding: Encoding, policy: Policy
) -> sparse.csr_array:
    guesses = []
    for model, own in zip(models, packed, strict=True):
        gaps = np.flatnonzero(~np.isnan(own[:, 0]))
        guesses.append(Predicted(model=model, nodes=gaps, judged=unpacked(own[gaps])).column_guess(policy))
    return estimate_matrix(encoding, guesses, len(index))
