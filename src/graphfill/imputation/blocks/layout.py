"""Which columns are modelled together, and the common scale on which all of them are modelled."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from graphfill.columns import Field
from graphfill.compute import Block, blocks
from graphfill.imputation.blocks.projection import MOST_ITEMS, is_reduced
from graphfill.imputation.strips import Moments, Strip, strip_mask, strip_values
from graphfill.utils.records import saved_as

BLOCK_FROM = 16
"""This many binary or mostly-zero columns are one bag of words, and share their settings."""
NARROW = 256
"""More numeric columns than this are one block too."""
CHECKED_CELLS, FEWEST_CHECKED, MOST_CHECKED = 600_000, 192, 768
CHUNK = 512


@saved_as("name", "kind", "columns", "attributes", "ranked")
class Target(NamedTuple):
    """Columns that share their settings and their verdict. `kind` is number, binary or category.

    `columns` are its modelled columns and `attributes` the graph's. They match one to one unless it is
    `ranked`: it then has so many levels that only a few candidates are scored for each cell.
    """

    name: str
    kind: str
    columns: np.ndarray
    attributes: np.ndarray
    ranked: bool = False

    @property
    def is_narrow(self) -> bool:
        return not self.ranked and len(self.columns) <= MOST_ITEMS


@saved_as("mean", "scale", "share")
class Scaling(NamedTuple):
    """Per column: it is modelled as ``(value - mean) / scale``, and `share` is its part of a whole row."""

    mean: np.ndarray
    scale: np.ndarray
    share: np.ndarray


class Part(NamedTuple):
    """Some columns in rising order, the strip that spans them, and what is needed to scale them."""

    columns: np.ndarray
    strip: Strip
    mean: np.ndarray
    scale: np.ndarray


class Layout(NamedTuple):
    """The modelled columns of one graph: each one's mask group and scale, and the targets among them."""

    groups: np.ndarray
    scaling: Scaling
    targets: Sequence[Target]

    @property
    def group_shares(self) -> np.ndarray:
        """Of shape (n_groups, 1): it turns a row of the mask into the share of the row that is known."""
        return np.bincount(self.groups, self.scaling.share).astype(np.float32)[:, None]

    def part(self, columns: np.ndarray | None = None) -> Part:
        """The given columns, which are in rising order; by default all."""
        columns = np.arange(len(self.groups)) if columns is None else columns
        own = self.groups[columns]
        strip = Strip(int(columns[0]), int(columns[-1]) + 1, own[:1] if (own == own[0]).all() else own)
        return Part(columns, strip, self.scaling.mean[columns], self.scaling.scale[columns])

    def parts(self, columns: np.ndarray | None = None, width: int = CHUNK) -> list[Part]:
        """The same, `width` at a time."""
        columns = np.arange(len(self.groups)) if columns is None else columns
        return [self.part(columns[start : start + width]) for start in range(0, len(columns), width)]

    def commonness(self, target: Target, columns: np.ndarray) -> np.ndarray:
        """The centred log variance of each of these columns, beside the others of its target."""
        shares = self.scaling.share[target.columns]
        typical = np.average(np.log(shares), weights=shares)
        return np.clip((np.log(self.scaling.share[columns]) - typical) / 2, -3, 3).astype(np.float32)

    def checked(self, target: Target, n_rows: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """The columns of a target that are held out, and how many of its columns each stands for.

        Of a wide block they are a sample that favours those that vary.
        """
        wanted = int(np.clip(CHECKED_CELLS // n_rows, FEWEST_CHECKED, MOST_CHECKED))
        chance = np.ones(len(target.columns))
        if len(chance) > wanted:
            shares = self.scaling.share[target.columns]
            chance = np.minimum(1, wanted * (0.9 * shares / shares.sum() + 0.1 / len(shares)))
        # Even steps through the running total draw each column with its chance, and a steady number of them.
        drawn = np.diff(np.floor(np.r_[0, np.cumsum(chance)] + rng.random())) > 0
        return target.columns[drawn], 1 / chance[drawn]


def lay_out(
    fields: Sequence[tuple[Field, np.ndarray]],
    names: Sequence[Any],
    wanted: np.ndarray,
    sources: np.ndarray,
    groups: np.ndarray,
    moments: Moments,
    sample: Any,
    known: np.ndarray,
) -> Layout:
    """Group the modelled columns into targets, and find their scales.

    Parameters
    ----------
    fields : each table column, with its modelled columns; none for a matrix
    names, wanted : of shape (n_attributes,): the name of each of the graph's columns, and whether to fill it
    sources, groups : of shape (n_columns,): the graph's column and the mask group of each modelled column
    sample, known : some rows, of shape (n_rows, n_columns), and their mask, of shape (n_rows, n_groups)
    """
    spread, density = _spread(sample, known, groups, moments.mean)
    scale, wanted = np.where(spread > 0, spread, 1.0), wanted[sources]
    single, binary, targets = np.ones(len(groups), bool), moments.high == 1, []
    for field, columns in fields:
        if field.kind in ("number", "date") and not field.wide:
            binary[columns] = False
        if field.kind in ("category", "list", "text"):
            single[columns], scale[columns] = False, 1 / field.weight
            if wanted[columns[0]]:
                kind = "category" if field.kind == "category" else "binary"
                own = field.start + np.arange(field.width)
                targets.append(Target(field.name, kind, columns, own, is_reduced(field)))
    pools = (
        (binary, BLOCK_FROM, "binary"),
        ((moments.low == 0) & (density < 0.25), BLOCK_FROM, "mostly-zero"),
        (~binary, NARROW + 1, "numeric"),
    )
    for members, fewest, word in pools:
        pool = np.flatnonzero(single & members)
        if len(pool) >= fewest and word != "numeric":
            scale[pool] = np.sqrt(np.mean(spread[pool] ** 2)) or 1.0
        if len(pool := pool[wanted[pool]]) >= fewest:
            single[pool] = False
            kind = "binary" if word == "binary" else "number"
            targets.append(Target(f"{len(pool):,} {word} columns", kind, pool, sources[pool]))
    for column in np.flatnonzero(single & wanted)[:, None]:
        kind = "binary" if binary[column] and moments.mean[column] > 0 else "number"
        targets.append(Target(str(names[sources[column[0]]]), kind, column, sources[column]))
    variance = (spread / scale) ** 2 + 1e-9
    scaling = Scaling(moments.mean, scale, variance / variance.sum())
    return Layout(groups, scaling, sorted(targets, key=lambda x: x.columns[0]))


def standardised(attributes: Block, known: Block, *, part: Part) -> Block:
    """A part's columns on the common scale, with zeros in the gaps: the shape is (n_rows, part's width)."""
    values = strip_values(attributes, part.strip)
    xp = blocks.namespace(values)
    if len(part.mean) < values.shape[1]:
        values = xp.take(values, part.columns - part.strip.start, axis=1)
    centred = (values - xp.astype(part.mean, values.dtype)) / xp.astype(part.scale, values.dtype)
    return xp.where(strip_mask(known, part.strip), blocks.floats(centred), 0.0)


def part_mask(known: Block, *, part: Part) -> Block:
    """One where a part's values are known. It has a single column if they all go missing together."""
    return blocks.floats(strip_mask(known, part.strip))


def floors(sample: Any, known: np.ndarray, groups: np.ndarray, moments: Moments) -> np.ndarray:
    """The least that each column's fill may be. A positive one stays at or above its least sampled value."""
    if sparse.issparse(sample) and len(groups) > NARROW:
        return moments.low
    smallest = np.min(blocks.dense(sample), axis=0, where=known[:, groups], initial=np.inf)
    return np.where((moments.low == 0) & (moments.high > 1) & np.isfinite(smallest), smallest, moments.low)


def _spread(sample: Any, known: np.ndarray, groups: np.ndarray, mean: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each column's standard deviation, and the share of its known values that are not zero."""
    count = np.maximum(known.sum(axis=0)[groups], 1)
    if sparse.issparse(sample):
        entries = sample.tocoo()
        filled = np.bincount(entries.col, minlength=len(mean))
        squares = np.bincount(entries.col, (entries.data - mean[entries.col]) ** 2, len(mean))
        squares = squares + (known.sum(axis=0)[groups] - filled) * mean**2
    else:
        filled = np.count_nonzero(sample, axis=0)
        squares = np.sum((sample - mean) ** 2, axis=0, where=known[:, groups])
    spread = np.sqrt(squares / count)
    return np.where(spread > 1e-12 * np.abs(mean), spread, 0), filled / count
