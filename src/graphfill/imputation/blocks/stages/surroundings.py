"""A node's surroundings: the walks' averages of the principal components of other nodes' rows."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from graphfill.compute import Block, Tall, Workspace, blocks
from graphfill.imputation.blocks.layout import ColumnLayout, ColumnPart, known_share, standardised
from graphfill.imputation.blocks.stages.svd import leading_axes
from graphfill.imputation.strips import strip_mask

CLIPPED_DEVIATIONS = 6.0
COMPONENT_FIT_CELLS = 2**23
SURROUNDINGS_PRIOR = 2.0
"""Averages of the components are pulled to zero as if this many more neighbours were average."""


class RowComponents(NamedTuple):
    """Axes of shape (n_columns, rank), on which standardised rows have a mean square length of one.

    If `balanced`, the rows are binary, and one with many ones counts for less: recall judges each row alike.
    `unit` is a typical row's weight.
    """

    axes: np.ndarray
    balanced: bool
    unit: float

    @classmethod
    def fit(
        cls, attributes: Any, known: np.ndarray, whole: ColumnPart, rank: int, balanced: bool
    ) -> "RowComponents":
        """From a sample of rows: `attributes` (n_rows, n_columns) and `known` (n_rows, n_groups)."""
        step = 1 + len(known) * attributes.shape[1] // COMPONENT_FIT_CELLS
        values = standardised(attributes[::step], known[::step], part=whole)
        weights = _row_weights(attributes[::step], balanced)
        unit = float(weights.mean())
        if balanced:
            values *= weights / unit
        else:
            values = np.clip(values, -CLIPPED_DEVIATIONS, CLIPPED_DEVIATIONS)
        if values.shape[1] <= rank:
            axes = np.eye(values.shape[1])
        else:
            sizes, directions = leading_axes(values, min(rank, len(values)))
            # Halfway to whitening, or the few largest components alone would decide which nodes are alike.
            axes = directions.T / np.sqrt(sizes + 1e-3 * sizes[0] + 1e-12)
        length = np.sqrt(np.mean(np.sum((values @ axes.astype(np.float32)) ** 2, axis=1)))
        return cls(axes=(axes / (length or 1.0)).astype(np.float32), balanced=balanced, unit=unit)

    @property
    def width(self) -> int:
        """The number of columns that `of_nodes` gives."""
        return 1 + self.axes.shape[1]

    def row_weights(self, attributes: Block) -> Block:
        """How much each row counts, of shape (n_rows, 1)."""
        return _row_weights(attributes, self.balanced) / self.unit

    def of_nodes(self, space: Workspace, layout: ColumnLayout) -> Tall:
        """Each node's weight, and then its components times that weight."""
        share = space.map(known_share, space.known, shares=layout.group_shares)
        return space.map(
            _weighted_components, space.attributes, space.known, share, model=self, parts=layout.parts()
        )


class WalkSettings(NamedTuple):
    """Walks have `n_levels`, and at these `levels` they average the `components`.

    `log_degree` is the mean of log(1 + degree) at the fit.
    """

    components: RowComponents
    n_levels: int
    levels: list[int]
    log_degree: float


def surroundings(degree: Block, *sums: Block, levels: Sequence[int]) -> Block:
    """The log degree, and for each level the confidence and the averages of the components.

    `sums` are the walks' sums of `RowComponents.of_nodes` at the `levels`.
    """
    features = [blocks.namespace(degree).log1p(degree)]
    for level_sums, level in zip(sums, levels, strict=True):
        mass = level_sums[:, :1]
        features.append(level_sums / (mass + SURROUNDINGS_PRIOR / 2**level / (degree + 1)))
    return blocks.side_by_side(*features)


def _row_weights(attributes: Block, balanced: bool) -> Block:
    """One over the root of the number of ones if `balanced`, and otherwise one."""
    xp = blocks.namespace(attributes)
    device = getattr(attributes, "device", None)
    if not balanced:
        return xp.ones((attributes.shape[0], 1), dtype=xp.float32, device=device)
    n_ones = blocks.times(attributes, xp.ones((attributes.shape[1], 1), dtype=xp.float32, device=device))
    return xp.where(n_ones > 1, n_ones, 1.0) ** -0.5


def _weighted_components(
    attributes: Block, known: Block, share: Block, *, model: RowComponents, parts: Sequence[ColumnPart]
) -> Block:
    components = sum(_part_components(attributes, known, model, part) for part in parts)
    return blocks.side_by_side(share, blocks.floats(components)) * model.row_weights(attributes)


def _part_components(attributes: Block, known: Block, model: RowComponents, part: ColumnPart) -> Block:
    """What a run of consecutive columns adds to the components."""
    columns = slice(part.strip.start, part.strip.stop)
    if model.balanced and sparse.issparse(attributes) and len(part.strip.groups) == 1:
        # Centred after the product, the rows stay sparse.
        axes = model.axes[columns] / part.scale[:, None].astype(np.float32)
        centre = (part.mean @ axes).astype(np.float32)
        return attributes[:, columns] @ axes - strip_mask(known, part.strip) * centre
    values = standardised(attributes, known, part=part)
    if not model.balanced:
        values = blocks.namespace(known).clip(values, -CLIPPED_DEVIATIONS, CLIPPED_DEVIATIONS)
    return blocks.times(values, model.axes[columns])
