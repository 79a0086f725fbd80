"""Which of a text file's missing markers are words of their column, and what the user is told of them."""

from collections import Counter
from collections.abc import Collection

import numpy as np

from graphfill.columns.cells import MARKERS, NUMERIC_MARKERS, Cells, is_text
from graphfill.columns.fields import Field
from graphfill.columns.numbers import parse_numbers
from graphfill.utils.wording import counted, some

# The markers that are also words, as sodium, a province and a first name.
_WORDS = ("na", "nan", "nat")
_SALES_REGIONS = frozenset({"EMEA", "APAC", "LATAM"})
_MOST_COMPARED_TEXTS = 1000


def gaps_are_blank(columns: Collection[Cells]) -> bool:
    """Whether a table's columns of numbers have gaps, and none of those is written as a marker."""
    numeric = [cells for cells in columns if _spells_numbers(cells)]
    written_markers = NUMERIC_MARKERS - {""}
    if not numeric or any(cells.without(written_markers) is not cells for cells in numeric):
        return False
    # A node that only an edge names has no row in the file.
    in_file = np.zeros(len(numeric[0].codes), bool)
    for cells in columns:
        in_file |= cells.present
    return any((in_file & ~cells.without(NUMERIC_MARKERS).present).any() for cells in numeric)


def _spells_numbers(cells: Cells) -> bool:
    if not is_text(cells.values.type):
        return False
    return bool(np.isfinite(parse_numbers(cells.without(NUMERIC_MARKERS).values[:1])).any())


def markers_that_are_values(cells: Cells, blank_gaps: bool) -> list[str]:
    """In lower case, the markers in a column of words that could be words of it.

    `blank_gaps` says that the file leaves its other gaps blank, so that an `NA` in it was meant.
    """
    if not is_text(cells.values.type):
        return []
    others = cells.without(MARKERS).texts[:_MOST_COMPARED_TEXTS].to_pylist()
    if "+" in others:
        return ["-"]
    spellings = set(cells.texts.filter(cells.marked(frozenset(_WORDS))).to_pylist())
    code_lengths = _code_lengths(others)
    # No program writes a gap as Na or Nan.
    words = {word for word in _WORDS if word.capitalize() in spellings}
    words |= {word for word in _WORDS if len(word) in code_lengths}
    if blank_gaps and "NA" in spellings:
        words.add("na")
    return sorted(words)


def _code_lengths(texts: list[str]) -> set[int]:
    """The lengths that a column's values could have, if they are abbreviations such as `US` and `DE`."""
    codes = [text for text in texts if text.isalpha() and text.isupper() and len(text) <= 5]
    are_answers = "YES" in codes or "TRUE" in codes
    lengths = {len(code) for code in codes} if len(codes) >= 0.8 * len(texts) and not are_answers else set()
    two_letters = len(texts) > 2 and all(len(text) == 2 and text.isalpha() for text in texts)
    if two_letters or not _SALES_REGIONS.isdisjoint(texts):
        lengths.add(2)
    return lengths


def marker_remarks(fields: Collection[Field]) -> list[str]:
    """A line for the markers that were taken for gaps, and one for those that were not."""
    remarks = []
    gaps = _marker_list(fields, taken=True)
    if gaps:
        remarks.append(f"Taken for gaps: {gaps}. --not-missing makes one a value in columns of words.")
    values = _marker_list(fields, taken=False)
    if values:
        remarks.append(f"Kept as they are: {values}. --missing makes one a gap.")
    return remarks


def _marker_list(fields: Collection[Field], taken: bool) -> str:
    n_cells: Counter[str] = Counter()
    columns: dict[str, list[str]] = {}
    for field in fields:
        for marker, count in field.marker_counts.items():
            if (marker.lower() in field.gap_markers) == taken:
                n_cells[marker] += count
                columns.setdefault(marker, []).append(field.name)
    return "; ".join(
        f"{marker!r} in {counted(count, 'cell')} of {some(columns[marker])}"
        for marker, count in n_cells.most_common()
    )
