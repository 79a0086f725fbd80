"""The principal components of a node's row, whose walk averages describe the surroundings of others."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from graphfill.compute import Block, blocks
from graphfill.imputation.blocks.layout import Part, standardised
from graphfill.imputation.strips import strip_mask
from graphfill.utils.records import saved_as

OUTLIER = 6.0
MOST_CELLS = 2**23
DOUBT = 2.0
"""Averages of the components are pulled to zero as if this many more neighbours were average."""


@saved_as("axes", "balanced", "unit")
class Components(NamedTuple):
    """Axes of shape (n_columns, rank), on which standardised rows have a mean square length of one.

    If `balanced`, the rows are binary, and one with many ones counts for less: recall judges each row alike.
    `unit` is a typical row's weight.
    """

    axes: np.ndarray
    balanced: bool
    unit: float

    @classmethod
    def fit(cls, attributes: Any, known: np.ndarray, whole: Part, rank: int, balanced: bool) -> "Components":
        """From a sample of rows: `attributes` (n_rows, n_columns) and `known` (n_rows, n_groups)."""
        thinned = slice(None, None, 1 + len(known) * attributes.shape[1] // MOST_CELLS)
        values = standardised(attributes[thinned], known[thinned], part=whole)
        weights = cls(np.zeros(0), balanced, 1.0).row_weights(attributes[thinned])
        unit = float(weights.mean())
        values = values * weights / unit if balanced else np.clip(values, -OUTLIER, OUTLIER)
        if values.shape[1] <= rank:
            axes = np.eye(values.shape[1])
        else:
            _, sizes, directions = randomized_svd(values, min(rank, len(values)), n_iter=3, random_state=0)
            # Halfway to whitening, or the few largest components alone would decide which nodes are alike.
            axes = directions.T / np.sqrt(sizes + 1e-3 * sizes[0] + 1e-12)
        length = np.sqrt(np.mean(np.sum((values @ axes.astype(np.float32)) ** 2, axis=1)))
        return cls((axes / (length or 1.0)).astype(np.float32), balanced, unit)

    def row_weights(self, attributes: Block) -> Block:
        """How much each row counts, of shape (n_rows, 1)."""
        xp, device = blocks.namespace(attributes), getattr(attributes, "device", None)
        ones = xp.ones((attributes.shape[1], 1), dtype=xp.float32, device=device)
        count = blocks.times(attributes, ones * self.balanced)
        return xp.where(count > 1, count, 1.0) ** -0.5 / self.unit

    def predict(self, attributes: Block, known: Block, share: Block, parts: Sequence[Part]) -> Block:
        """Each row's weight, then its components times that weight: the shape is (n_rows, 1 + rank)."""
        xp = blocks.namespace(known)
        found: Any = 0
        for part in parts:
            columns = slice(part.strip.start, part.strip.stop)
            if self.balanced and sparse.issparse(attributes) and len(part.strip.groups) == 1:
                axes = self.axes[columns] / part.scale[:, None].astype(np.float32)
                centre = (part.mean @ axes).astype(np.float32)
                found = found + attributes[:, columns] @ axes - strip_mask(known, part.strip) * centre
                continue
            values = standardised(attributes, known, part=part)
            values = values if self.balanced else xp.clip(values, -OUTLIER, OUTLIER)
            found = found + blocks.times(values, self.axes[columns])
        return blocks.side_by_side(share, blocks.floats(found)) * self.row_weights(attributes)


def surroundings(degree: Block, *sums: Block, levels: Sequence[int]) -> Block:
    """The log degree, and for each level the confidence and the averages of the components."""
    pairs = zip(sums, levels, strict=True)
    averages = [x / (x[:, :1] + DOUBT / 2**level / (degree + 1)) for x, level in pairs]
    return blocks.side_by_side(blocks.namespace(degree).log1p(degree), *averages)
