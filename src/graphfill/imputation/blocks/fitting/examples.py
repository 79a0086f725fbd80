"""The known nodes that the stages learn from. Each sees the graph with its own fold hidden."""

from collections.abc import Sequence

import numpy as np

from graphfill.compute import Block, Tall, Workspace, blocks
from graphfill.imputation.blocks.fitting.task import FitTask
from graphfill.imputation.blocks.sampling import N_NODE_FOLDS, draw_known_nodes, new_seed
from graphfill.imputation.blocks.stages.walks import LazyWalks

N_EXAMPLE_PARTS = 5


class TrainingNodes:
    """A sample of the nodes that have a target in `space`, in random order.

    Attributes
    ----------
    attributes, known, degree : their rows of the workspace's arrays
    parts : of shape (n_rows,): what a stage predicts of one part, it has learned from the others
    are_patches : whether the folds are patches, each of which lies in one part
    """

    def __init__(self, space: Workspace, task: FitTask, rng: np.random.Generator) -> None:
        self.space = space
        self.walks = LazyWalks(space, rough=True)
        self._fold_numbers = task.folds.numbers
        n_folds = _folds_needed(task)
        self._nodes_per_example = N_NODE_FOLDS / n_folds
        among = space.map(_in_first_folds, task.folds.numbers, count=n_folds)
        rows = draw_known_nodes(space, among, task.target_groups, task.most_rows, new_seed(rng))
        self.rows = rng.permutation(rows)
        self.attributes = space.take(space.attributes, self.rows)
        self.known = space.take(space.known, self.rows)
        self.degree = space.take(space.degree, self.rows)
        self._folds = space.take(task.folds.numbers, self.rows)[:, 0].astype(int)
        distinct, fold_places = np.unique(self._folds, return_inverse=True)
        self.are_patches = task.folds.are_patches and len(distinct) > 2
        self.parts = (fold_places if self.are_patches else np.arange(len(rows))) % N_EXAMPLE_PARTS

    def __len__(self) -> int:
        return len(self.rows)

    def means_outside_fold(self, values: np.ndarray, known: np.ndarray) -> np.ndarray:
        """For each node, the mean of the centred `values` (n_rows, any) in the other folds.

        It is low where the fold's own values are high, so a long walk's average would give those away.
        """
        members = np.equal.outer(np.arange(N_NODE_FOLDS), self._folds).astype(np.float32)
        n_outside = self._nodes_per_example * known.sum(axis=0) - members @ known
        return (-(members @ values) / np.maximum(n_outside, 1)).astype(np.float32)[self._folds]

    def walk_sums(self, values: Tall, width: int, levels: Sequence[int]) -> np.ndarray:
        """The sums of `values` (n_nodes, width) outside each node's fold: (n_levels, n_rows, width)."""
        found = np.empty((len(levels), len(self), width), np.float32)
        numbers = np.unique(self._folds).tolist()
        for batch, sums in self.walks.sums_without_folds(
            values, width, levels, folds=self._fold_numbers, numbers=numbers
        ):
            members = np.flatnonzero(np.isin(self._folds, batch))
            places = np.searchsorted(batch, self._folds[members])
            for level_found, level_sums in zip(found, sums, strict=True):
                by_fold = self.space.take(level_sums, self.rows[members]).reshape(len(members), -1, width)
                level_found[members] = by_fold[np.arange(len(members)), places]
        return found


def _folds_needed(task: FitTask) -> int:
    """Each fold costs a set of walks. On a large graph, a few random ones hold enough examples."""
    if task.folds.are_patches:
        return N_NODE_FOLDS
    return int(np.clip(np.ceil(N_NODE_FOLDS * task.most_rows / task.fewest_known), 1, N_NODE_FOLDS))


def _in_first_folds(numbers: Block, *, count: int) -> Block:
    return blocks.floats((numbers >= 0) & (numbers < count))
