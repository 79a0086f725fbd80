"""What is known of each attribute column, and how columns are cut into strips that fit in memory."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from graphfill.compute import Block, Tall, Workspace, blocks

STRIP_CELLS = 2**23
NARROWEST_STRIP = 32
WIDEST_STRIP = 512


class Strip(NamedTuple):
    """A range of columns, and their mask's columns: a single one if they all go missing together."""

    start: int
    stop: int
    groups: np.ndarray

    @classmethod
    def of(cls, groups: np.ndarray, start: int, stop: int) -> "Strip":
        """Given the mask `groups` of all columns."""
        own = groups[start:stop]
        return cls(start, start + len(own), collapsed(own))


class Moments(NamedTuple):
    """Per column, over its known values. Binary columns are bounded by 0 and 1, non-negative ones by 0."""

    n_known: np.ndarray
    mean: np.ndarray
    low: np.ndarray
    high: np.ndarray

    def bounded(self, space: Workspace, estimates: Tall, strip: Strip) -> Tall:
        """A strip's estimates, held within their columns' bounds."""
        low = self.low[strip.start : strip.stop].astype(np.float32)
        high = self.high[strip.start : strip.stop].astype(np.float32)
        return space.map(_clipped, estimates, low=low, high=high)


def collapsed(groups: np.ndarray) -> np.ndarray:
    """Some columns' mask groups, or just one if they are all the same."""
    return groups[:1] if (groups == groups[0]).all() else groups


def strip_width(n_nodes: int) -> int:
    """A multiple of 16 columns, which fills whole cache lines."""
    return int(np.clip(STRIP_CELLS // n_nodes // 16 * 16, NARROWEST_STRIP, WIDEST_STRIP))


def strips(groups: np.ndarray, width: int) -> Iterator[Strip]:
    """Cover the columns in order."""
    return (Strip.of(groups, start, start + width) for start in range(0, len(groups), width))


def strip_values(attributes: Block, strip: Strip) -> Block:
    """A strip as a dense block, with zeros in its gaps."""
    return blocks.dense(attributes, strip.start, strip.stop)


def strip_mask(known: Block, strip: Strip) -> Block:
    """True where a strip's values are known; it broadcasts against them."""
    return blocks.namespace(known).take(known, strip.groups, axis=1)


def column_moments(space: Workspace, groups: np.ndarray) -> Moments:
    """Count and average the known values, without making sparse attributes dense."""
    n_known = space.total(known_counts, space.known)[groups]
    sums, n_not_binary, n_negative = space.total(_tallies, space.attributes)
    return Moments(
        n_known=n_known,
        mean=sums / np.maximum(n_known, 1),
        low=np.where(n_negative > 0, -np.inf, 0),
        high=np.where(n_not_binary > 0, np.inf, 1),
    )


def known_counts(known: Block) -> Block:
    """How many rows have each mask group."""
    return blocks.namespace(known).count_nonzero(known, axis=0)


def column_sums(block: Block) -> Block:
    """Of a dense or sparse block, in double precision."""
    xp = blocks.namespace(block)
    ones = xp.ones((block.shape[0], 1), dtype=xp.float64, device=getattr(block, "device", None))
    return blocks.cross(block, ones)[:, 0]


def _tallies(attributes: Block) -> Block:
    not_binary = blocks.with_values(attributes, lambda x: blocks.floats((x != 0) & (x != 1)))
    negative = blocks.with_values(attributes, lambda x: blocks.floats(x < 0))
    return blocks.namespace(attributes).stack([column_sums(x) for x in (attributes, not_binary, negative)])


def _clipped(estimates: Block, *, low: Block, high: Block) -> Block:
    xp = blocks.namespace(estimates)
    return xp.minimum(xp.maximum(estimates, low), high)
