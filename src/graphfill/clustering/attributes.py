"""Turn attributes of any kind and unit into a few well-scaled coordinates."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from graphfill.compute import Block, blocks

MOST_ATTRIBUTE_AXES = 128
ROWS_PER_COORDINATE = 4
POWER_STEPS = 3


class ColumnScales(NamedTuple):
    """How each column is brought to a common scale.

    `kind` is "bag" for mostly zero matrices (words, counts), "measurements" for other matrices, and
    "table" for columns that their encoding has already weighed. `share` and `group_share` are the parts of
    a bag's squared length that each column and each group of columns usually has.
    """

    kind: str
    groups: np.ndarray
    centre: np.ndarray
    unit: np.ndarray
    weight: np.ndarray
    share: np.ndarray
    group_share: np.ndarray


class AttributeMap(NamedTuple):
    """Scaling, then centring on the known values, then projection on the principal axes."""

    scaling: ColumnScales
    axes: np.ndarray
    mean: np.ndarray
    group_offset: np.ndarray
    lift: float


def coordinates(attributes: Block, known: Block, *, mapping: AttributeMap) -> Block:
    """A unit row per node with attributes, and a zero row per other node.

    The first coordinate is a constant before the row is scaled. It keeps the row's length readable,
    without which one or two columns could tell no more than a sign or an angle.
    """
    xp = blocks.namespace(known)
    present = blocks.floats(known)
    projected = _scaled_times(attributes, present, mapping.scaling, mapping.axes)
    lift = mapping.lift * xp.max(present, axis=1, keepdims=True)
    return blocks.unit_rows(blocks.side_by_side(lift, projected - present @ mapping.group_offset))


def regrouped(mapping: AttributeMap, groups: np.ndarray) -> AttributeMap:
    """The same map for a graph in which other columns go missing together."""
    groups = np.asarray(groups, dtype=np.int64)
    group_share = np.bincount(groups, mapping.scaling.share).astype(np.float32)
    return mapping._replace(
        scaling=mapping.scaling._replace(groups=groups, group_share=group_share),
        group_offset=_by_group(mapping.mean, groups) @ mapping.axes,
    )


def fit_attribute_map(
    attributes: Any, known: np.ndarray, graph: Any, rng: np.random.Generator
) -> AttributeMap | None:
    """Learn the map from rows that have attributes. There is none if these rows are all alike."""
    groups = np.asarray(graph.groups, dtype=np.int64)
    n_known = np.maximum(known.sum(axis=0), 1)[groups]
    if graph.encoding is not None and not graph.encoding.is_wide:
        scaling = table_scales(groups, graph.column_weights)
    elif (attributes != 0).sum() < n_known.sum() / 2:
        scaling = _bag_scales(attributes, groups, n_known)
    else:
        scaling = _measurement_scales(blocks.dense(attributes), known, groups)
    return fit_axes(attributes, known, scaling, MOST_ATTRIBUTE_AXES, rng)


def fit_axes(
    attributes: Any, known: np.ndarray, scaling: ColumnScales, most: int, rng: np.random.Generator
) -> AttributeMap | None:
    """The map for columns whose scales are given, with at most `most` principal axes."""
    present = known.astype(np.float32)
    scaled = _scaled(attributes, present, scaling)
    if scaling.kind == "bag":
        scaled = sparse.diags_array(_row_factor(scaled, present, scaling)[:, 0]) @ sparse.csr_array(scaled)
    n_known = np.maximum(known.sum(axis=0), 1)[scaling.groups]
    mean = (scaled.sum(axis=0, dtype=np.float64) / n_known).astype(np.float32)
    offset = _by_group(mean, scaling.groups)
    rank = min(most, len(mean), max(len(known) // ROWS_PER_COORDINATE, min(len(known) - 1, 4)))
    axes, variances = _principal_axes(scaled, present, offset, rank, rng)
    useful = variances > max(1e-6 * variances.max(initial=0), 1e-9 * float(mean @ mean))
    if not useful.any():
        return None
    axes = axes[:, useful]
    lift = 0.0 if scaling.kind == "bag" else float(np.sqrt(variances.sum()))
    return AttributeMap(scaling, axes=axes, mean=mean, group_offset=offset @ axes, lift=lift)


def level_noise(attributes: Any, known: np.ndarray, mapping: AttributeMap) -> np.ndarray:
    """The covariance that the columns with only two values would give the axes if they were independent.

    It is in units of the map's `lift`, and zero for a bag.
    """
    if not mapping.lift:
        return np.zeros((mapping.axes.shape[1],) * 2)
    scaled = sparse.csr_array(_scaled(attributes, known.astype(np.float32), mapping.scaling), dtype=float)
    sums = scaled.sum(axis=0)
    squares = (scaled * scaled).sum(axis=0)
    has_two_values = np.isclose(squares * (scaled != 0).sum(axis=0), sums**2, rtol=1e-4)
    variances = np.where(has_two_values, squares - sums * mapping.mean, 0) / len(known)
    return (mapping.axes.T * variances) @ mapping.axes / mapping.lift**2


def table_scales(groups: np.ndarray, weights: np.ndarray) -> ColumnScales:
    """For columns that need only be multiplied by their `weights`."""
    zeros = np.zeros(len(groups))
    return ColumnScales(
        kind="table",
        groups=groups,
        centre=zeros,
        unit=np.ones(len(groups)),
        weight=weights.astype(np.float32),
        share=zeros,
        group_share=zeros,
    )


def _bag_scales(attributes: Any, groups: np.ndarray, n_known: np.ndarray) -> ColumnScales:
    """Each column is divided by its usual value, and weighed by its inverse document frequency."""
    uses = (attributes != 0).sum(axis=0)
    unit = np.where(uses > 0, abs(attributes).sum(axis=0, dtype=np.float64) / np.maximum(uses, 1), 1)
    rarity = np.where(uses > 0, 1 + np.log((1 + n_known) / (1 + uses)), 0)
    energy = rarity**2 * uses / n_known
    share = energy / max(energy.sum(), 1e-30)
    group_share = np.bincount(groups, share).astype(np.float32)
    return table_scales(groups, rarity)._replace(kind="bag", unit=unit, share=share, group_share=group_share)


def _measurement_scales(attributes: np.ndarray, known: np.ndarray, groups: np.ndarray) -> ColumnScales:
    """Each column is centred on its median, and scaled by its median deviation."""
    scales = table_scales(groups, np.zeros(len(groups)))._replace(
        kind="measurements", centre=np.zeros(len(groups))
    )
    for column, every in enumerate(np.ascontiguousarray(attributes.T)):
        values = every[known[:, groups[column]]]
        if len(values) and values.min() < values.max():
            scales.centre[column] = np.median(values)
            deviations = values - scales.centre[column]
            scales.unit[column] = 4 * np.median(np.abs(deviations[deviations != 0]))
            scales.weight[column] = 1 / _squash(deviations / scales.unit[column]).std()
    return scales


def _by_group(values: np.ndarray, groups: np.ndarray) -> sparse.csr_array:
    """A row per group, with the values of its own columns."""
    return sparse.csr_array((values, (groups, np.arange(len(groups)))))


def _squash(values: Block) -> Block:
    """Nearly the identity up to one, and bounded, so that no outlier outweighs its column."""
    return values / blocks.namespace(values).sqrt(1 + values * values / 4)


def _signed_root(values: Block) -> Block:
    xp = blocks.namespace(values)
    return xp.sign(values) * xp.sqrt(xp.abs(values))


def _scaled(attributes: Block, present: Block, scaling: ColumnScales) -> Block:
    """The columns on their common scale, zero in the gaps and sparse if a sparse matrix allows it."""
    if scaling.kind == "table":
        return blocks.scale_columns(attributes, scaling.weight)
    if scaling.kind == "bag":
        roots = blocks.with_values(attributes, _signed_root)
        return blocks.scale_columns(roots, scaling.weight / scaling.unit**0.5)
    values = blocks.dense(attributes)
    xp = blocks.namespace(values)
    deviations = (values - xp.astype(scaling.centre, values.dtype)) / xp.astype(scaling.unit, values.dtype)
    mask = present if present.shape[1] == 1 else present[:, scaling.groups]
    return _squash(blocks.floats(xp.clip(deviations, -1e6, 1e6))) * scaling.weight * mask


def _row_factor(scaled: Block, present: Block, scaling: ColumnScales) -> Block:
    """What gives a bag the length one, or less in so far as some of its cells are unknown."""
    xp = blocks.namespace(present)
    squares = blocks.times(blocks.with_values(scaled, lambda v: v * v), xp.ones_like(scaling.weight)[:, None])
    return xp.sqrt(present @ scaling.group_share[:, None] / xp.where(squares > 0, squares, 1.0))


def _scaled_times(attributes: Block, present: Block, scaling: ColumnScales, axes: Block) -> Block:
    scaled = _scaled(attributes, present, scaling)
    projected = blocks.times(scaled, axes)
    return projected * _row_factor(scaled, present, scaling) if scaling.kind == "bag" else projected


def _principal_axes(
    scaled: Any, present: np.ndarray, offset: sparse.csr_array, rank: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Axes and variances of ``scaled - present @ offset``, by subspace iteration that never forms it."""

    def rows(axes: np.ndarray) -> np.ndarray:
        return scaled @ axes - present @ (offset @ axes)

    def columns(image: np.ndarray) -> np.ndarray:
        return _orthonormal(scaled.T @ image - offset.T @ (present.T @ image))

    n_columns = scaled.shape[1]
    if n_columns <= 2 * rank:
        axes = np.eye(n_columns, dtype=np.float32)
    else:
        axes = columns(rng.standard_normal((len(present), rank), dtype=np.float32))
        for _ in range(POWER_STEPS):
            axes = columns(rows(axes))
    image = rows(axes).astype(np.float64)
    variances, rotation = np.linalg.eigh(image.T @ image / len(image))
    return axes @ rotation[:, ::-1][:, :rank].astype(np.float32), variances[::-1][:rank]


def _orthonormal(vectors: np.ndarray) -> np.ndarray:
    wide = vectors.astype(np.float64)
    return vectors @ whitening(wide.T @ wide).astype(np.float32)


def whitening(gram: np.ndarray) -> np.ndarray:
    """The matrix that makes columns with this Gram matrix orthonormal, less the dependent ones."""
    values, vectors = np.linalg.eigh(gram)
    kept = values > max(1e-9 * values.max(initial=0), 1e-30)
    return vectors[:, kept] / np.sqrt(values[kept])
