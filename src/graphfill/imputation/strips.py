"""What is known of each attribute column, and how columns are cut into strips that fit in memory."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from graphfill.compute import Block, Workspace, blocks
from graphfill.utils.records import saved_as

STRIP_CELLS = 2**23
NARROWEST_STRIP, WIDEST_STRIP = 32, 512


class Strip(NamedTuple):
    """A range of columns, and their mask's columns: a single one if they all go missing together."""

    start: int
    stop: int
    groups: np.ndarray

    @classmethod
    def of(cls, groups: np.ndarray, start: int, stop: int) -> "Strip":
        """Given the mask `groups` of all columns."""
        own = groups[start:stop]
        return cls(start, start + len(own), own[:1] if (own == own[0]).all() else own)


@saved_as("n_known", "mean", "low", "high")
class Moments(NamedTuple):
    """Per column, over its known values. Binary columns are bounded by 0 and 1, non-negative ones by 0."""

    n_known: np.ndarray
    mean: np.ndarray
    low: np.ndarray
    high: np.ndarray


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
    count = space.total(_count, space.known)[groups]
    sums, not_binary, negative = space.total(_tally, space.attributes).reshape(3, -1)
    low, high = np.where(negative, -np.inf, 0), np.where(not_binary, np.inf, 1)
    return Moments(count, sums / np.maximum(count, 1), low, high)


def _count(known: Block) -> Block:
    return blocks.namespace(known).count_nonzero(known, axis=0)


def _tally(attributes: Block) -> Block:
    xp = blocks.namespace(attributes)
    ones = xp.ones((attributes.shape[0], 1), dtype=xp.float64, device=getattr(attributes, "device", None))
    parts = (
        attributes,
        blocks.with_values(attributes, lambda x: blocks.floats((x != 0) & (x != 1))),
        blocks.with_values(attributes, lambda x: blocks.floats(x < 0)),
    )
    return xp.concat([blocks.cross(part, ones) for part in parts])
