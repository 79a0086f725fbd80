"""The ids at the ends of the edges."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphfill.columns.cells import Cells, is_text, matches
from graphfill.errors import InputError
from graphfill.ingest.edges.roles import EdgeRoles
from graphfill.ingest.id_hashing import distinct_ids
from graphfill.ingest.ids import id_values
from graphfill.ingest.table import Table


@dataclass(frozen=True)
class Ends:
    """Edge i joins `values[sources[i]]` and `values[targets[i]]`; -1 is a blank cell."""

    values: pa.Array
    sources: np.ndarray
    targets: np.ndarray


def read_ends(edges: Table, roles: EdgeRoles) -> Ends:
    """The distinct ids of both ends, and each row's two places among them."""
    sources, targets = (
        id_values(edges.cells[name], f"Column {name!r} of {edges.name}") for name in roles.ends
    )
    if sources.type != targets.type:
        sources = sources.cast(pa.large_string())
        targets = targets.cast(pa.large_string())
    if is_text(sources.type):
        _refuse_brackets(edges.name, sources, targets)
        # A column of whole numbers with a gap gets saved as `12.0`, beside one that still says `12`.
        if _all_end_in_point_zero(sources) != _all_end_in_point_zero(targets):
            sources = _without_point_zero(sources)
            targets = _without_point_zero(targets)
    both = distinct_ids(pa.chunked_array(sources.chunks + targets.chunks, sources.type))
    if is_text(both.values.type) and not both.texts.equals(both.values):
        unpadded = Cells.of(both.texts)
        both = Cells(unpadded.values, both.spread(unpadded.codes, -1))
    pa.default_memory_pool().release_unused()
    n_rows = len(edges.cells)
    return Ends(values=both.values, sources=both.codes[:n_rows], targets=both.codes[n_rows:])


def _refuse_brackets(place: str, sources: pa.ChunkedArray, targets: pa.ChunkedArray) -> None:
    opens = matches(sources[:100], r"^\s*[(\[{<][^)\]}>]*$")
    closes = matches(targets[:100], r"^[^(\[{<]*[)\]}>]")
    if len(sources) and opens.all() and closes.all():
        raise InputError(
            f"{place} has brackets around each pair, which would be part of the ids. Delete them."
        )


def _all_end_in_point_zero(column: pa.ChunkedArray) -> bool:
    pattern = r"(?i)^\s*(-?\d+\.0|nan?|)\s*$"
    # The first rows nearly always settle it.
    if not matches(column[:100].drop_null(), pattern).all():
        return False
    return bool(matches(column.drop_null(), pattern).all() and matches(column, r"\.0").any())


def _without_point_zero(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.replace_substring_regex(column, r"\.0\s*$", "") if _all_end_in_point_zero(column) else column
