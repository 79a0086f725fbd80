"""The mean or the median of a row's neighbours in a forest that also sees the estimate so far."""

from typing import NamedTuple

import numpy as np

from graphfill.imputation.learners.random_trees import (
    RandomTrees,
    grow_trees,
    mean_over_trees,
    median_over_trees,
)
from graphfill.imputation.learners.task import Fitted, Inputs, Layout, Task
from graphfill.imputation.learners.tree_inputs import completed_columns, relevance_from_gains, tree_matrix


class Forest(NamedTuple):
    """`table` has each leaf's means, of shape (n_leaves, n_outputs), or its median, (n_leaves,)."""

    trees: RandomTrees
    completed: np.ndarray
    table: np.ndarray

    @classmethod
    def fit(cls, inputs: Inputs, task: Task, layout: Layout) -> Fitted | None:
        completed = completed_columns(inputs, layout)
        matrix = tree_matrix(inputs, completed)
        grown = grow_trees(
            matrix, layout.is_category, task.outputs, task.folds, smallest_leaf=3, seed=task.seed
        )
        table = (
            grown.leaf_medians(task.outputs[:, 0]) if task.wants_typical else grown.leaf_means(task.outputs)
        )
        model = cls(trees=grown.trees, completed=completed, table=table)
        return Fitted(
            model=model,
            estimates=model._combined(grown.leaves, ~grown.in_bag),
            relevance=relevance_from_gains(grown.gains, completed, layout),
        )

    def predict(self, inputs: Inputs) -> np.ndarray:
        return self._combined(self.trees.leaves(tree_matrix(inputs, self.completed)), None)

    def check_loaded(self) -> None:
        self.trees.check_against(len(self.table))

    def _combined(self, leaves: np.ndarray, usable: np.ndarray | None) -> np.ndarray:
        if self.table.ndim == 1:
            return median_over_trees(leaves, self.table, usable)[:, None]
        return mean_over_trees(leaves, self.table, usable)
