"""Match the ids in an edge list with those in a node table, without merging any by accident."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphfill.columns.cells import MARKERS, Cells, as_text, decoded, flags, is_text, matches, positions_in
from graphfill.errors import InputError
from graphfill.ingest.id_hashing import distinct_ids
from graphfill.utils.wording import some

NEVER_AN_ID = ("", "\\N", "#N/A")
SPREADSHEET_NOTATION = r"^\d[.,]\d{1,5}E\+[1-9]\d$"


def id_values(column: pa.ChunkedArray, place: str) -> pa.ChunkedArray:
    """A column of ids as integers or as text."""
    column = decoded(column)
    if pa.types.is_integer(column.type) or is_text(column.type):
        return column
    if pa.types.is_nested(column.type):
        raise InputError(f"{place} holds lists or records, which cannot be ids.")
    if pa.types.is_floating(column.type):
        numbers = np.asarray(column)
        gaps = np.isnan(numbers)
        if (np.abs(numbers) >= 2.0 ** (np.finfo(numbers.dtype).nmant + 1)).any():
            raise InputError(
                f"{place} holds large ids as floating-point numbers, which has rounded their last digits. "
                "Load them as text or as integers."
            )
        if not (numbers[~gaps] % 1).any():
            return pa.chunked_array([pa.array(np.where(gaps, 0, numbers).astype(np.int64), mask=gaps)])
    return pa.chunked_array([as_text(column.combine_chunks())], pa.string())


def id_texts(values: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Ids as unpadded text, in the one Arrow type in which they are compared."""
    values = values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
    return as_text(values).cast(pa.large_string())


def joined_key(columns: pa.Table) -> pa.Array:
    """A composite key as one text per row."""
    texts = [id_texts(column) for column in columns.columns]
    return pc.binary_join_element_wise(*texts, pa.scalar(", ", pa.large_string()))


def blank_ids(texts: pa.Array, missing: list[str]) -> np.ndarray:
    """True where there is no id at all."""
    return flags(pc.is_in(texts, pa.array([*NEVER_AN_ID, *missing], texts.type))) | flags(texts.is_null())


def markers_among_numbers(texts: pa.Array) -> np.ndarray:
    """True for `NA`, `NULL` and the like, if every other id is a plain number. Elsewhere they are names."""
    found = flags(pc.is_in(pc.utf8_lower(texts), pa.array(list(MARKERS), texts.type)))
    return found & bool(found.any() and matches(texts.filter(~found), r"^-?(0|[1-9]\d*)(\.0)?$").all())


def without_zeros(texts: pa.Array) -> pa.Array:
    """`007` and `7.0` as `7`."""
    return pc.replace_substring_regex(texts, r"^0*(\d+?)(\.0+)?$", r"\1")


def _as_digits(texts: pa.Array) -> pa.Array:
    """`1,001` as `1001`, and the exact exponents that R and NumPy write, such as `1e+05`, spelt out."""
    found = matches(texts, r"^([1-9]\d{0,2}(,\d{3})+|\d(\.\d{18})?e\+(0\d|1[0-4]))$")
    if not found.any():
        return texts
    digits = [
        f"{float(text.replace(',', '')):.17g}" if "e" in text else text.replace(",", "")
        for text in texts.filter(found).to_pylist()
    ]
    return pc.replace_with_mask(texts, pa.array(found), pa.array(digits, texts.type))


def _as_seen(texts: pa.Array) -> pa.Array:
    """One spelling for texts that look the same: accents decomposed, plain spaces and no invisible marks."""
    spaced = pc.replace_substring(pc.utf8_normalize(texts, "NFD"), "\N{NO-BREAK SPACE}", " ")
    return pc.replace_substring_regex(spaced, "[\N{ZERO WIDTH SPACE}\N{BYTE ORDER MARK}]", "")


RESPELLINGS: dict[str, Callable[[pa.Array], pa.Array]] = {
    "leading zeros or a trailing .0": without_zeros,
    "number format": _as_digits,
    "Unicode form": _as_seen,
    "letter case": pc.utf8_lower,
}


def loosely(texts: pa.Array) -> pa.Array:
    """The ids under every respelling, for judging which column holds them."""
    for respell in RESPELLINGS.values():
        texts = respell(texts)
    return texts


class IdMatch(NamedTuple):
    """Each end's row in the table or -1, and how many were matched despite each of the `RESPELLINGS`."""

    rows: np.ndarray
    respelt: dict[str, int]


def match_ids(ends: pa.Array, ids: pa.Array, places: str) -> IdMatch:
    """Find each of the distinct `ends` among the distinct `ids`. `places` names the two files in messages.

    A respelling is allowed only if the two files differ by it throughout, and only between ids left over.
    """
    rows = _exact_rows(ends, ids)
    respelt: dict[str, int] = {}
    for difference, respell in RESPELLINGS.items():
        loose = np.flatnonzero(rows < 0)
        if not len(loose):
            return IdMatch(rows, respelt)
        free = np.setdiff1d(np.arange(len(ids)), rows)
        if not len(free):
            break
        end_keys = respell(ends.take(loose))
        id_keys = respell(ids.take(free))
        found = positions_in(end_keys, id_keys)
        n_found = int((found >= 0).sum())
        if not n_found or not _differs_throughout(respell, ends.filter(rows >= 0), n_found):
            continue
        rivals = _rivals(ends.take(loose), end_keys, id_keys) or _rivals(ids.take(free), id_keys, end_keys)
        if rivals:
            raise InputError(
                f"The ids in {places} differ by {difference}, and cannot be matched because "
                f"{some(rivals)} would become one. Save the ids as text in both."
            )
        rows[loose[found >= 0]] = free[found[found >= 0]]
        respelt[difference] = n_found
    if (rows < 0).any():
        refuse_rounded(ends.filter(rows < 0), places)
        refuse_rounded(ids.take(np.setdiff1d(np.arange(len(ids)), rows)), places)
    return IdMatch(rows, respelt)


def _exact_rows(ends: pa.Array, ids: pa.Array) -> np.ndarray:
    """The row of each of the `ends` among the distinct `ids`, or -1."""
    both = distinct_ids(pa.chunked_array([ids, ends]))
    row_of_code = np.full(len(both.values) + 1, -1, np.int32)
    row_of_code[both.codes[: len(ids)]] = np.arange(len(ids))
    return np.asarray(row_of_code[both.codes[len(ids) :]])


def _differs_throughout(respell: Callable[[pa.Array], pa.Array], matched: pa.Array, n_found: int) -> bool:
    """False if the ids that are `matched` already show that both files keep zeros, or letter case."""
    if respell is without_zeros:
        return not flags(pc.not_equal(respell(matched), matched)).any()
    if respell is pc.utf8_lower:
        return bool(n_found > matches(matched, r"\pL").sum())
    return True


def _rivals(ids: pa.Array, respelt: pa.Array, wanted: pa.Array) -> list[str]:
    """Some `ids` that are `respelt` alike, as one of the `wanted`; none if there are no such ids."""
    cells = Cells.of(respelt)
    clashes = (cells.counts[cells.codes] > 1) & flags(pc.is_in(respelt, wanted))
    if not clashes.any():
        return []
    return list(ids.filter(cells.codes == cells.codes[clashes.argmax()]).to_pylist())


def refuse_rounded(ids: pa.Array, places: str, notation: str = r"^\d([.,]\d+)?[eE]\+\d\d$") -> None:
    """Refuse ids in scientific `notation`: several nodes may have become one."""
    if not is_text(ids.type):
        return
    rounded = ids.filter(matches(ids, notation))
    if len(rounded):
        raise InputError(
            f"The ids in {places} are damaged: {rounded[0].as_py()!r} was saved in scientific notation, "
            "which loses digits. Save the ids as text."
        )
