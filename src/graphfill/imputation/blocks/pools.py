"""Group the columns to fill into targets. Many columns of one kind are pooled into one."""

from typing import NamedTuple

import numpy as np

from graphfill.compute import Block, Workspace, blocks
from graphfill.graph.protocol import GraphLike
from graphfill.imputation.blocks.layout import BlockTarget
from graphfill.imputation.strips import Moments, column_sums

FEWEST_WORD_COLUMNS = 16
"""This many binary or mostly-zero columns are taken for a bag of words."""
MOST_SINGLE_NUMBERS = 256
"""Up to this many other numbers each get settings and a verdict of their own."""
MOSTLY_ZERO_DENSITY = 0.25


class ColumnPool(NamedTuple):
    """Attributes of one type of node. `kind` is "binary", "mostly-zero" or "numeric"."""

    kind: str
    attributes: np.ndarray
    node_types: tuple[str, ...]

    @property
    def fewest(self) -> int:
        """How many attributes make a pool of this kind."""
        return MOST_SINGLE_NUMBERS + 1 if self.kind == "numeric" else FEWEST_WORD_COLUMNS


def find_pools(space: Workspace, graph: GraphLike, moments: Moments) -> list[ColumnPool]:
    """The pools among all attributes. No attribute is in two."""
    binary = _is_binary(graph, moments)
    mostly_zero = moments.low == 0
    if np.any(mostly_zero & ~binary):
        n_nonzero = space.total(_nonzero_counts, space.attributes)
        mostly_zero &= n_nonzero <= MOSTLY_ZERO_DENSITY * moments.n_known
    pools = []
    for node_types, attributes in _numbers_by_type(graph).items():
        for kind, members in {"binary": binary, "mostly-zero": mostly_zero, "numeric": ~binary}.items():
            pool = ColumnPool(kind, attributes[members[attributes]], node_types)
            if len(pool.attributes) >= pool.fewest:
                pools.append(pool)
                attributes = np.setdiff1d(attributes, pool.attributes)
    return pools


def find_targets(
    graph: GraphLike, moments: Moments, pools: list[ColumnPool], wanted: np.ndarray, column_of: np.ndarray
) -> list[BlockTarget]:
    """A target for each pool's `wanted` attributes, and one for each other wanted attribute.

    `column_of`, like `wanted` of shape (n_attributes,), gives an attribute's modelled column.
    """
    targets = []
    single = wanted.copy()
    n_wide_types = sum(len(own) >= FEWEST_WORD_COLUMNS for own in _numbers_by_type(graph).values())
    for pool in pools:
        attributes = pool.attributes[wanted[pool.attributes]]
        if len(attributes) >= pool.fewest:
            name = f"{len(attributes):,} {pool.kind} columns"
            if n_wide_types > 1 and pool.node_types:
                name += f" of {', '.join(pool.node_types)}"
            kind = "binary" if pool.kind == "binary" else "number"
            targets.append(BlockTarget(name, kind, column_of[attributes], attributes))
            single[attributes] = False
    is_flag = _is_binary(graph, moments) & (moments.mean > 0)
    names = graph.column_names
    for attribute in np.flatnonzero(single):
        kind = "binary" if is_flag[attribute] else "number"
        attributes = np.array([attribute])
        targets.append(BlockTarget(str(names[attribute]), kind, column_of[attributes], attributes))
    return sorted(targets, key=lambda target: target.columns[0])


def _is_binary(graph: GraphLike, moments: Moments) -> np.ndarray:
    """A table's standardised number is never binary, even if it holds only 0 and 1."""
    found = moments.high == 1
    for field in graph.encoding.fields if graph.encoding is not None else ():
        found[field.columns] &= field.wide
    return found


def _numbers_by_type(graph: GraphLike) -> dict[tuple[str, ...], np.ndarray]:
    """The numeric and binary attributes of each type of node."""
    if graph.encoding is None:
        return {(): np.arange(graph.n_columns)}
    found: dict[tuple[str, ...], list[int]] = {}
    for field in graph.encoding.fields:
        if field.kind in ("number", "date", "binary"):
            found.setdefault(tuple(field.node_types), []).append(field.start)
    return {node_types: np.array(attributes) for node_types, attributes in found.items()}


def _nonzero_counts(attributes: Block) -> Block:
    return column_sums(blocks.with_values(attributes, lambda x: blocks.floats(x != 0)))
