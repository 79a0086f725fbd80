"""The relations that a column of edge types names."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from graphfill.columns.cells import Cells, positions_in
from graphfill.ingest.type_labels import commonest_spellings, folded_texts

ONLY_RELATION = "edges"
MOST_RELATIONS = 32
_OTHER = "(other)"


def type_tally(column: pa.ChunkedArray) -> pa.Table:
    """Each distinct `text` of a column, in order of appearance, and its `count`."""
    cells = Cells.of(column).without({""})
    return pa.table({"text": cells.texts.cast(pa.string()), "count": cells.counts})


def relation_names(tallies: Sequence[pa.Table]) -> list[str]:
    """A name for each of the commonest types, then one for all other rows.

    `tallies` are the `type_tally` of each part of the column. Types that differ only in case are one.
    """
    tally = pa.concat_tables(tallies)
    spellings = Cells.of(tally["text"])
    counts = np.bincount(spellings.codes, tally["count"].to_numpy())
    types = Cells.of(folded_texts(spellings.values)).codes
    names = commonest_spellings(spellings.values, types, counts)
    commonest = np.argsort(-np.bincount(types, counts), kind="stable")[: MOST_RELATIONS - 1]
    return [*names.take(np.sort(commonest)).to_pylist(), _OTHER]


def relation_codes(column: pa.ChunkedArray, names: Sequence[str]) -> np.ndarray:
    """Each row's place among the `names` that `relation_names` gave."""
    cells = Cells.of(column)
    other = len(names) - 1
    places = positions_in(folded_texts(cells.texts), folded_texts(pa.array(names[:other], pa.string())))
    return cells.spread(np.where(places < 0, other, places).astype(np.int8), other)
