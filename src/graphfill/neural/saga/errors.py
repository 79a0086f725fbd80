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
        self._known, self._groups = graph.known[nodes], graph.groups
        cells = values[nodes].astype(float)
        self._sums, self._counts = cells.sum(axis=0), self._known.sum(axis=0)[self._groups]
        self._energy = float(cells.data @ cells.data)
        self._means = self._sums / np.maximum(self._counts, 1)
        self._variation = max(self._energy - float(self._sums @ self._means), 1.0)

    @property
    def column_means(self) -> np.ndarray:
        """The decoder's output for a node that nothing is known of."""
        return self._means

    def __call__(self, hidden: Tensor, weights: Weights) -> Tensor:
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
        total, by_rows, by_layer = rows.new_zeros(()), torch.empty_like(rows), torch.zeros_like(layer)
        step = max(1, chunk_size(CHUNK_CELLS, rows.device) // len(layer))
        with torch.no_grad():
            for span in (slice(start, start + step) for start in range(0, len(rows), step)):
                costs, slopes = cost((rows[span] @ layer.T).float(), span)
                if not self._known[span].all():
                    known = torch.as_tensor(self._known[span][:, self._groups], device=rows.device)
                    costs, slopes = costs * known, slopes * known
                total += costs.sum()
                by_rows[span] = slopes @ layer
                by_layer += slopes.T @ rows[span]
        return with_gradient(total, (rows, by_rows), (layer, by_layer))


class CrossEntropy(AttributeLoss):
    """The mean cross-entropy of 0/1 cells, with the ones weighing as much as the zeros.

    The output is then in log odds. The weighting's shift is added here, so that they stay unbiased.
    """

    @property
    def column_means(self) -> np.ndarray:
        return np.log((self._sums + 0.5) / (self._counts - self._sums + 0.5))

    def _error(self, rows: Tensor, layer: Tensor) -> Tensor:
        ones, cells = self._sums.sum(), self._counts.sum()
        weight = rows.new_tensor(max(cells - ones, 1) / max(ones, 1))

        def cost(output: Tensor, span: slice) -> tuple[Tensor, Tensor]:
            """Every cell is costed as a zero, and then the few ones are put right."""
            logits = output.add_(weight.log())
            costs, slopes = functional.softplus(logits), torch.sigmoid(logits)
            at = tuple(torch.as_tensor(x, device=rows.device) for x in self._values.matrix[span].nonzero())
            costs[at], slopes[at] = weight * (costs[at] - logits[at]), weight * (slopes[at] - 1)
            return costs, slopes

        return self._over_known(rows, layer, cost) / cells
