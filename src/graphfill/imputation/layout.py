"""Which columns are modelled together, and the common scale on which all of them are modelled."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from graphfill.compute import Block, blocks
from graphfill.imputation.columns import Moments, Strip, strip_mask, strip_values, strips

BLOCK_FROM = 16
"""This many binary or mostly-zero columns are one bag of words, and share their settings."""
NARROW = 256
"""More numeric columns than this are one block too."""
CHECKED_CELLS, FEWEST_CHECKED, MOST_CHECKED = 600_000, 192, 768
CHUNK = 512


class Target(NamedTuple):
    """Columns that share their settings and their verdict. `kind` is number, binary or category."""

    name: str
    kind: str
    columns: np.ndarray


class Checked(NamedTuple):
    """A target's held-out columns, and how many of its columns each stands for."""

    columns: np.ndarray
    stands_for: np.ndarray


class Scaling(NamedTuple):
    """Per column: it is modelled as ``(value - mean) / scale``, and `share` is its part of a whole row."""

    mean: np.ndarray
    scale: np.ndarray
    share: np.ndarray


class Part(NamedTuple):
    """Some columns of a strip (all, if `picked` is None), with what is needed to scale them."""

    strip: Strip
    picked: np.ndarray | None
    mean: np.ndarray
    scale: np.ndarray


def lay_out(graph: Any, moments: Moments, sample: Any, known: np.ndarray) -> tuple[list[Target], Scaling]:
    """Group the columns into targets and find their scales, from a `sample` of rows and its mask."""
    spread, density = _spread(sample, known, graph.groups, moments.mean)
    scale = np.where(spread > 0, spread, 1.0)
    single, binary, targets = np.ones(graph.n_columns, bool), moments.high == 1, []
    for field in graph.encoding.fields if graph.encoding is not None else ():
        if field.kind in ("number", "date") and not field.wide:
            binary[field.columns] = False
        if field.kind in ("category", "list", "text"):
            single[field.columns] = False
            scale[field.columns] = 1 / field.weight
            if field.filled:
                kind = "category" if field.kind == "category" else "binary"
                targets.append(Target(field.name, kind, np.arange(graph.n_columns)[field.columns]))
    pools = (
        (binary, BLOCK_FROM, "binary"),
        ((moments.low == 0) & (density < 0.25), BLOCK_FROM, "mostly-zero"),
        (~binary, NARROW + 1, "numeric"),
    )
    for members, fewest, word in pools:
        columns = np.flatnonzero(single & members)
        if len(columns) >= fewest:
            single[columns] = False
            targets.append(Target(f"{len(columns):,} {word} columns", _kind(word == "binary"), columns))
            if word != "numeric":
                scale[columns] = np.sqrt(np.mean(spread[columns] ** 2)) or 1.0
    names, binary = graph.column_names, binary & (moments.mean > 0)
    targets += [Target(str(names[j]), _kind(binary[j]), np.array([j])) for j in np.flatnonzero(single)]
    variance = (spread / scale) ** 2 + 1e-9
    return sorted(targets, key=lambda x: x.columns[0]), Scaling(
        moments.mean, scale, variance / variance.sum()
    )


def checked_columns(target: Target, scaling: Scaling, n_rows: int, rng: np.random.Generator) -> Checked:
    """The columns of a target that are held out: of a wide block, a sample that favours those that vary."""
    wanted = int(np.clip(CHECKED_CELLS // n_rows, FEWEST_CHECKED, MOST_CHECKED))
    chance = np.ones(len(target.columns))
    if target.kind != "category" and len(chance) > wanted:
        shares = scaling.share[target.columns]
        chance = np.minimum(1, wanted * (0.9 * shares / shares.sum() + 0.1 / len(shares)))
    # Even steps through the running total draw each column with its chance, and a steady number of them.
    drawn = np.diff(np.floor(np.r_[0, np.cumsum(chance)] + rng.random())) > 0
    return Checked(target.columns[drawn], 1 / chance[drawn])


def parts(groups: np.ndarray, scaling: Scaling, width: int = CHUNK) -> list[Part]:
    """All columns, in order."""
    return [
        Part(strip, None, scaling.mean[strip.start : strip.stop], scaling.scale[strip.start : strip.stop])
        for strip in strips(groups, width)
    ]


def picked_part(groups: np.ndarray, scaling: Scaling, columns: np.ndarray) -> Part:
    """The given columns, in the given order."""
    start, own = int(columns.min()), groups[columns]
    strip = Strip(start, int(columns.max()) + 1, own[:1] if (own == own[0]).all() else own)
    return Part(strip, columns - start, scaling.mean[columns], scaling.scale[columns])


def standardised(attributes: Block, known: Block, *, part: Part) -> Block:
    """A part's columns on the common scale, with zeros in the gaps."""
    values = strip_values(attributes, part.strip)
    xp = blocks.namespace(values)
    if part.picked is not None:
        values = xp.take(values, part.picked, axis=1)
    centred = (values - xp.astype(part.mean, values.dtype)) / xp.astype(part.scale, values.dtype)
    return xp.where(strip_mask(known, part.strip), blocks.floats(centred), 0.0)


def group_shares(groups: np.ndarray, scaling: Scaling) -> np.ndarray:
    """A column that turns a row of the mask into the share of the row that is known."""
    return np.bincount(groups, scaling.share).astype(np.float32)[:, None]


def _kind(binary: bool) -> str:
    return "binary" if binary else "number"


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


def most_checked(graph: Any) -> int:
    """About how many columns `checked_columns` will choose on a large graph."""
    fields = graph.encoding.fields if graph.encoding is not None else ()
    levels = sum(field.width for field in fields if field.kind == "category")
    return int(levels + min(graph.n_columns - levels, FEWEST_CHECKED))


def floors(sample: Any, known: np.ndarray, groups: np.ndarray, moments: Moments) -> np.ndarray:
    """The least that a fill may be. A positive column stays at or above its smallest sampled value."""
    if sparse.issparse(sample) and len(groups) > NARROW:
        return moments.low
    smallest = np.min(blocks.dense(sample), axis=0, where=known[:, groups], initial=np.inf)
    return np.where((moments.low == 0) & (moments.high > 1) & np.isfinite(smallest), smallest, moments.low)


def user_columns(graph: Any) -> np.ndarray:
    """For each attribute column, the number of the user's column that it encodes."""
    if graph.encoding is None:
        return np.arange(graph.n_columns)
    return np.repeat(np.arange(len(graph.encoding.fields)), [field.width for field in graph.encoding.fields])
