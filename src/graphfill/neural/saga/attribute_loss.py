"""The error of SAGA's decoder on known cells: the attribute term of Eq. 13."""

from collections.abc import Callable

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional

from graphfill.graph import Graph
from graphfill.neural.layers import Weights, full_precision
from graphfill.neural.operators import Operator, chunk_size, with_gradient

CHUNK_CELLS = 2**19

Cost = Callable[[Tensor, slice], tuple[Tensor, Tensor]]
"""Some rows of the output, and their span, to each cell's cost and its derivative."""


class AttributeLoss:
    """The decoder's square error on the known cells of some nodes, relative to that of their column means."""

    def __init__(
        self, graph: Graph, values: sparse.csr_array, nodes: np.ndarray, device: torch.device
    ) -> None:
        self._nodes = torch.as_tensor(nodes, device=device)
        self._values = Operator(values[nodes], device)
        self._known = graph.known[nodes]
        self._groups = graph.groups
        cells = values[nodes].astype(float)
        self._sums = cells.sum(axis=0)
        self._counts = self._known.sum(axis=0)[self._groups]
        self._energy = float(cells.data @ cells.data)
        self._means = self._sums / np.maximum(self._counts, 1)
        self._variation = max(self._energy - float(self._sums @ self._means), 1.0)

    @property
    def column_means(self) -> np.ndarray:
        """The decoder's output for a node that nothing is known of."""
        return self._means

    def __call__(self, hidden: Tensor, weights: Weights) -> Tensor:
        # A column of ones lets the column means be one more row of the last layer.
        rows = functional.pad(hidden.index_select(0, self._nodes).float(), (0, 1), value=1.0)
        layer = torch.cat([weights["decoder2"], weights["column_means"].detach()[None]]).T.contiguous()
        return self._error(rows, layer)

    @full_precision()
    def _error(self, rows: Tensor, layer: Tensor) -> Tensor:
        """With output P and values X, this is |P|^2 - 2 P.X + |X|^2, in which X can stay sparse.

        For whole rows two Gram matrices give |P|^2, and P is never formed.
        """
        if self._known.all():
            energy = ((rows.T @ rows) * (layer.T @ layer)).sum()
        else:
            energy = self._over_known(rows, layer, lambda output, span: (output.square(), 2 * output))
        cross = (rows * self._values(layer)).sum()
        return (energy - 2 * cross + self._energy) / self._variation

    def _over_known(self, rows: Tensor, layer: Tensor, cost: Cost) -> Tensor:
        """The known cells' summed `cost`, with only a few rows of the output in memory at a time."""
        total = rows.new_zeros(())
        row_gradient = torch.empty_like(rows)
        layer_gradient = torch.zeros_like(layer)
        step = max(1, chunk_size(CHUNK_CELLS, rows.device) // len(layer))
        with torch.no_grad():
            for start in range(0, len(rows), step):
                span = slice(start, start + step)
                costs, slopes = cost((rows[span] @ layer.T).float(), span)
                if not self._known[span].all():
                    known = torch.as_tensor(self._known[span][:, self._groups], device=rows.device)
                    costs = costs * known
                    slopes = slopes * known
                total += costs.sum()
                row_gradient[span] = slopes @ layer
                layer_gradient += slopes.T @ rows[span]
        return with_gradient(total, (rows, row_gradient), (layer, layer_gradient))


class CrossEntropy(AttributeLoss):
    """The mean cross-entropy of 0/1 cells, with the ones weighing as much as the zeros.

    The output is then in log odds. The weighting's shift is added here, so that they stay unbiased.
    """

    @property
    def column_means(self) -> np.ndarray:
        return np.log((self._sums + 0.5) / (self._counts - self._sums + 0.5))

    def _error(self, rows: Tensor, layer: Tensor) -> Tensor:
        n_ones = self._sums.sum()
        n_cells = self._counts.sum()
        weight = rows.new_tensor(max(n_cells - n_ones, 1) / max(n_ones, 1))

        def cost(output: Tensor, span: slice) -> tuple[Tensor, Tensor]:
            """Every cell is costed as a zero, and then the few ones are put right."""
            logits = output.add_(weight.log())
            costs = functional.softplus(logits)
            slopes = torch.sigmoid(logits)
            ones = tuple(torch.as_tensor(x, device=rows.device) for x in self._values.matrix[span].nonzero())
            costs[ones] = weight * (costs[ones] - logits[ones])
            slopes[ones] = weight * (slopes[ones] - 1)
            return costs, slopes

        return self._over_known(rows, layer, cost) / n_cells
