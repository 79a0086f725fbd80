"""The modelled columns: their mask groups, their common scale, and the targets among them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from graphfill.compute import Block, blocks
from graphfill.imputation.strips import WIDEST_STRIP, Strip, collapsed, strip_mask, strip_values

SAMPLED_CELLS = 400_000
FEWEST_SAMPLED_COLUMNS = 96
MOST_SAMPLED_COLUMNS = 768


class BlockTarget(NamedTuple):
    """Columns that share their settings and their verdict. `kind` is "number" or "binary".

    `columns` are its modelled columns, and `attributes` the graph's columns that they stand for.
    """

    name: str
    kind: str
    columns: np.ndarray
    attributes: np.ndarray


class CommonScale(NamedTuple):
    """Per column: it is modelled as ``(value - mean) / scale``, and has this `share` of a row's variance."""

    mean: np.ndarray
    scale: np.ndarray
    share: np.ndarray


class ColumnPart(NamedTuple):
    """Some columns in rising order, the strip that spans them, and what is needed to scale them."""

    columns: np.ndarray
    strip: Strip
    mean: np.ndarray
    scale: np.ndarray


class ColumnSample(NamedTuple):
    """Some of a target's `columns`, each of which stands for `weights` of them."""

    columns: np.ndarray
    weights: np.ndarray


class ColumnLayout(NamedTuple):
    """The modelled columns of one graph. `groups` has each one's column of the mask."""

    groups: np.ndarray
    scaling: CommonScale
    targets: Sequence[BlockTarget]

    @property
    def n_columns(self) -> int:
        return len(self.groups)

    @property
    def group_shares(self) -> np.ndarray:
        """Of shape (n_groups, 1): it turns a row of the mask into the share of the row that is known."""
        return np.bincount(self.groups, self.scaling.share).astype(np.float32)[:, None]

    def part(self, columns: np.ndarray | None = None) -> ColumnPart:
        """The given columns, which are in rising order; by default all."""
        if columns is None:
            columns = np.arange(self.n_columns)
        strip = Strip(int(columns[0]), int(columns[-1]) + 1, collapsed(self.groups[columns]))
        return ColumnPart(columns, strip, mean=self.scaling.mean[columns], scale=self.scaling.scale[columns])

    def parts(self, columns: np.ndarray | None = None, width: int = WIDEST_STRIP) -> list[ColumnPart]:
        """The same, `width` at a time."""
        if columns is None:
            columns = np.arange(self.n_columns)
        return [self.part(columns[start : start + width]) for start in range(0, len(columns), width)]

    def commonness(self, target: BlockTarget, columns: np.ndarray) -> np.ndarray:
        """The log standard deviation of each of these columns, less that of its target's typical column."""
        shares = self.scaling.share[target.columns]
        typical = np.average(np.log(shares), weights=shares)
        return np.clip((np.log(self.scaling.share[columns]) - typical) / 2, -3, 3).astype(np.float32)

    def sample_columns(self, target: BlockTarget, n_rows: int, rng: np.random.Generator) -> ColumnSample:
        """All columns of a small target. Of a large one, a sample that favours those that vary."""
        count = int(np.clip(SAMPLED_CELLS // max(n_rows, 1), FEWEST_SAMPLED_COLUMNS, MOST_SAMPLED_COLUMNS))
        chance = np.ones(len(target.columns))
        if len(chance) > count:
            shares = self.scaling.share[target.columns]
            chance = np.minimum(1, count * (0.9 * shares / shares.sum() + 0.1 / len(shares)))
        # Systematic sampling: even steps through the running total draw each column with its chance.
        drawn = np.diff(np.floor(np.r_[0, np.cumsum(chance)] + rng.random())) > 0
        return ColumnSample(target.columns[drawn], weights=1 / chance[drawn])


def all_columns(samples: Sequence[ColumnSample | BlockTarget]) -> np.ndarray:
    """Their columns together, in rising order."""
    return np.sort(np.concatenate([np.zeros(0, int), *(sample.columns for sample in samples)]))


def standardised(attributes: Block, known: Block, *, part: ColumnPart) -> Block:
    """A part's columns on the common scale, with zeros in the gaps: the shape is (n_rows, part's width)."""
    values = strip_values(attributes, part.strip)
    xp = blocks.namespace(values)
    if len(part.mean) < values.shape[1]:
        values = xp.take(values, part.columns - part.strip.start, axis=1)
    centred = (values - xp.astype(part.mean, values.dtype)) / xp.astype(part.scale, values.dtype)
    return xp.where(strip_mask(known, part.strip), blocks.floats(centred), 0.0)


def part_mask(known: Block, *, part: ColumnPart) -> Block:
    """One where a part's values are known. It has a single column if they all go missing together."""
    return blocks.floats(strip_mask(known, part.strip))


def known_share(known: Block, *, shares: Block) -> Block:
    """The share of each row that is known, given `ColumnLayout.group_shares`."""
    return blocks.floats(known) @ shares
