"""One prediction of a graph's gaps, and what is read from it: estimates, figures per cell and draws."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from graphfill.columns import Category, Field
from graphfill.columns.cells import Cells
from graphfill.columns.dates import DAY
from graphfill.columns.fields import Date, Number, Scalar
from graphfill.columns.floats import as_floats
from graphfill.columns.rules import Dependency
from graphfill.graph import Graph
from graphfill.imputation.blocks.check.calibration import COVERAGE
from graphfill.imputation.blocks.draws import Draw
from graphfill.imputation.blocks.slots import Reader, Slot
from graphfill.imputation.blocks.submodel import Submodel
from graphfill.rules import fill_table
from graphfill.utils.parameters import check_count


class BlockResults:
    """What `BlockModel.predict` returns. Each method reads the same prediction, and needs no workspace."""

    def __init__(
        self,
        graph: Graph,
        reader: Reader,
        blocks: Iterable[np.ndarray],
        submodels: Sequence[Submodel],
        seed: int,
    ) -> None:
        self._graph = graph
        self._reader = reader
        self._blocks = blocks
        self._submodels = submodels
        self._seed = seed

    def estimates(self) -> Iterator[Any]:
        """Dense or sparse blocks of rows of all attributes. NaN leaves a gap blank."""
        return map(self._reader.estimates, self._blocks)

    def draws(self, n_draws: int) -> Iterator[Iterator[Any]]:
        """For each draw, blocks like those of `estimates`."""
        seeds = np.random.SeedSequence(self._seed).spawn(
            check_count("The number of draws (--draws)", n_draws)
        )

        def drawn(seed: np.random.SeedSequence) -> Iterator[Any]:
            draw = Draw(self._reader, self._submodels, np.random.default_rng(seed))
            for rows, block in self._spans():
                yield draw.estimates(block, self._graph.known[rows], self._graph.groups)

        return map(drawn, seeds)

    def figures(self) -> dict[Any, dict[str, np.ndarray]]:
        """For each column by name: `filled`, and `low` and `high` or `probability`, of shape (n_nodes,)."""
        graph = self._graph
        fields = {x.start: x for x in graph.encoding.fields} if graph.encoding is not None else {}
        pieces: dict[int, list[dict[str, np.ndarray]]] = {}
        for rows, block in self._spans():
            written = self._written(rows, block)
            for slot in self._reader.slots:
                for attribute, figures in _figures(slot, block, fields, written, self._reader):
                    pieces.setdefault(attribute, []).append(figures)
        columns = {}
        for attribute in sorted(pieces):
            field, own = fields.get(attribute), pieces.pop(attribute)
            figures = {name: np.concatenate([x[name] for x in own]) for name in own[0]}
            figures["filled"] &= graph.gaps(field) if field else ~graph.known[:, graph.groups[attribute]]
            for name in figures.keys() - {"filled"}:
                figures[name][~figures["filled"]] = "NaT" if figures[name].dtype.kind == "M" else np.nan
            columns[field.name if field else graph.column_names[attribute]] = figures
        return columns

    def _spans(self) -> Iterator[tuple[slice, np.ndarray]]:
        start = 0
        for block in self._blocks:
            yield slice(start, start := start + len(block)), block

    def _written(self, rows: slice, block: np.ndarray) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """For each column under a rule, the values as written, and where a known cell determines them."""
        graph, encoding = self._graph, self._graph.encoding
        if encoding is None or not encoding.rules:
            return {}
        fields = {
            x.name: x for x in encoding.fields if any(x.name in rule.columns for rule in encoding.rules)
        }
        cells = graph.cells(list(fields), np.arange(rows.start, rows.stop))
        filled = fill_table(encoding, cells, self._reader.estimates(block))
        given, written = (
            {name: as_floats(x, x.clean(Cells.of(table[name]))) for name, x in fields.items()}
            for table in (cells, filled)
        )
        certain = {name: np.zeros(len(block), bool) for name in fields}
        for rule in (x for x in encoding.rules if isinstance(x, Dependency)):
            certain[rule.columns[1]] |= rule.implied(given[rule.columns[0]]) == written[rule.columns[1]]
        return {name: (written[name], certain[name]) for name in fields}


def _figures(
    slot: Slot, block: np.ndarray, fields: dict[int, Field], written: dict[str, Any], reader: Reader
) -> Iterator[tuple[int, dict[str, np.ndarray]]]:
    """For each of the user's columns in the slot, its first attribute and its figures in these rows."""
    attributes = slot.target.attributes.tolist()
    if slot.target.kind == "number":
        ends = np.stack([slot.value_at(block, (1 + side * COVERAGE) / 2) for side in (-1, 1)])
        for place, attribute in enumerate(attributes):
            field, fill = fields.get(attribute), block[:, slot.scores[place]]
            if isinstance(field, Scalar):
                low, high = _interval(field, fill, ends[:, :, place], written.get(field.name, [None])[0])
            else:
                low, high = np.maximum(ends[:, :, place], reader.moments.low[attribute])
                low, high = np.minimum(low, fill), np.maximum(high, fill)
            yield attribute, {"filled": np.ones(len(block), bool), "low": low, "high": high}
        return
    chances = slot.probability(block)
    filled = np.broadcast_to(~slot.is_unsure(block, reader.min_confidence), chances.shape)
    if isinstance(field := fields.get(attributes[0]), Category) and field.name in written:
        levels, certain = written[field.name]
        chances = np.maximum(
            np.max(slot.chances(block) * (slot.levels_of(block) == levels[:, None]), axis=1), certain
        )[:, None]
    for place, chance in enumerate(chances.T):
        yield attributes[place], {"filled": filled[:, place], "probability": chance}


def _interval(field: Scalar, estimate: np.ndarray, ends: np.ndarray, written: Any) -> np.ndarray:
    """In the user's units. The ends are moved out, if need be, to hold the fill and to leave some width."""
    fill, (low, high) = field.decode(estimate).astype(float), map(field.in_units, ends)
    if written is not None:
        ruled = np.where(np.isnan(written), fill, written * (DAY if isinstance(field, Date) else 1))
        low, high, fill = np.minimum(low, ruled), np.maximum(high, ruled), ruled
    step = field.resolution * (field.low < field.high)
    if isinstance(field, Number) and field.places is not None:
        # Rounding inwards to the column's own digits loses no value that it could hold.
        low, high = field.rounded(low + 0.4999 * step), field.rounded(high - 0.4999 * step)
    low, high = np.minimum(np.maximum(low, 0) if field.low >= 0 else low, fill), np.maximum(high, fill)
    closed, at_top = low == high, fill >= field.high
    ends = np.where(
        closed, field.rounded(np.stack([low - step * at_top, high + step * ~at_top])), [low, high]
    )
    return ends.round().astype("datetime64[s]") if isinstance(field, Date) else ends
