"""Which columns are modelled together, and the common scale on which all of them are modelled."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from graphfill.compute import Block, blocks
from graphfill.imputation.columns import Moments, Strip, strip_mask, strip_values, strips

BLOCK_FROM = 16
"""This many binary or mostly-zero columns are one bag of words, and share their settings."""
MOST_SEPARATE = 256
MOST_CHECKED = 256
CHUNK = 512


class Target(NamedTuple):
    """Columns that share their settings and their verdict. `kind` is number, binary or category."""

    name: str
    kind: str
    columns: np.ndarray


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
    single, targets = np.ones(graph.n_columns, bool), []
    for field in graph.encoding.fields if graph.encoding is not None else ():
        if field.kind in ("category", "list", "text"):
            single[field.columns] = False
            scale[field.columns] = 1 / field.weight
            if field.filled:
                kind = "category" if field.kind == "category" else "binary"
                targets.append(Target(field.name, kind, np.arange(graph.n_columns)[field.columns]))
    binary = moments.high == 1
    pools = (
        (binary, BLOCK_FROM, "binary"),
        ((moments.low == 0) & (density < 0.25), BLOCK_FROM, "mostly-zero"),
        (~binary, MOST_SEPARATE + 1, "numeric"),
    )
    for members, fewest, word in pools:
        columns = np.flatnonzero(single & members)
        if len(columns) >= fewest:
            single[columns] = False
            targets.append(Target(f"{len(columns):,} {word} columns", _kind(word == "binary"), columns))
            if word != "numeric":
                scale[columns] = np.sqrt(np.mean(spread[columns] ** 2)) or 1.0
    names = graph.column_names
    targets += [Target(str(names[j]), _kind(binary[j]), np.array([j])) for j in np.flatnonzero(single)]
    variance = (spread / scale) ** 2 + 1e-9
    return sorted(targets, key=lambda x: x.columns[0]), Scaling(
        moments.mean, scale, variance / variance.sum()
    )


def checked_columns(targets: list[Target], scaling: Scaling, rng: np.random.Generator) -> list[np.ndarray]:
    """The columns of each target that are held out: a sample of a wide block, favouring those that vary."""

    def pick(target: Target) -> np.ndarray:
        if target.kind == "category" or len(target.columns) <= MOST_CHECKED:
            return target.columns
        odds = scaling.share[target.columns]
        return np.sort(rng.choice(target.columns, MOST_CHECKED, replace=False, p=odds / odds.sum()))

    return [pick(target) for target in targets]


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
    """About how many columns `checked_columns` will choose."""
    fields = graph.encoding.fields if graph.encoding is not None else ()
    levels = sum(field.width for field in fields if field.kind == "category")
    return int(levels + min(graph.n_columns - levels, MOST_CHECKED))
