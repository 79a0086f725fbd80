"""Whether the first row of a table names its columns."""

import re
from itertools import groupby

import pyarrow as pa

from graphfill.columns.cells import NUMERIC_MARKERS
from graphfill.ingest.names import plain
from graphfill.io.formats.request import OtherTables
from graphfill.io.formats.text.grid import NUMBER_CELL, corner, names_columns, occur, occur_in_any

_HEADER_WORDS = re.compile(
    r"(user|friend|person|name|author|actor|paper|page|item|product|customer|account|weight|label)(id|name)?[ab]?"
)


class _FirstRow:
    """A table's first row, compared with the rows below it.

    Attributes
    ----------
    columns : each known cell of the row, with the known cells below it
    above_numbers : those of its cells that have numbers below them
    words : its cells that would be ids if it were data, and are no numbers
    """

    def __init__(self, cells: pa.Table, is_edges: bool) -> None:
        self.cells, *rest = corner(cells)
        self.n_below = len(rest)
        self.body = cells[1:]
        self.columns = []
        for cell, below in zip(self.cells, zip(*rest, strict=True), strict=False):
            known = [text for text in below if text.lower() not in NUMERIC_MARKERS]
            if known and cell.lower() not in NUMERIC_MARKERS:
                self.columns.append((cell, known))
        self.above_numbers = [cell for cell, below in self.columns if _are_numbers(below)]
        self.n_ids = 2 if is_edges else 1
        self.words = [cell for cell in self.cells[: self.n_ids] if cell and not NUMBER_CELL.fullmatch(cell)]

    def is_spelt_differently(self) -> bool:
        """Whether there are columns of words, and in each the first cell has a shape that no other has."""
        worded = [(cell, below) for cell, below in self.columns if cell not in self.above_numbers]
        return bool(worded) and all(_shape(cell) not in set(map(_shape, below)) for cell, below in worded)


def is_header(cells: pa.Table, beside: OtherTables, is_edges: bool) -> bool | None:
    """The evidence, strongest first. None if an edge list's first row could as well be an edge.

    `beside` gives the graph's other tables, where a row of data would find its ids.
    """
    row = _FirstRow(cells, is_edges)
    lacks_only_a_corner = len(row.cells) > row.n_ids and not row.cells[0] and all(row.cells[1:])
    if names_columns(row.cells) or lacks_only_a_corner:
        return True
    if len(row.cells) > 1 and row.cells == list(map(str, range(len(row.cells)))):
        # pandas' default names, unless they could be an edge among small numbers.
        small_numbers = list(map(str, range(10)))
        could_be_data = len(row.cells) <= 3 and occur(small_numbers, row.body.select(range(row.n_ids)))
        return row.n_below > 0 and not could_be_data
    if not all(map(NUMBER_CELL.fullmatch, row.above_numbers)):
        return is_edges or not occur_in_any(row.words, beside())
    if not row.words or (is_edges and occur(row.words, row.body)) or occur_in_any(row.words, beside()):
        return False
    return bool(_HEADER_WORDS.fullmatch(plain(row.cells[0]))) or _by_spelling(row, is_edges)


def _by_spelling(row: _FirstRow, is_edges: bool) -> bool | None:
    """The weakest evidence, for a row whose ids are found nowhere else."""
    if row.above_numbers:
        is_year = [bool(re.fullmatch(r"(19|20)\d\d", cell)) for cell in row.above_numbers]
        are_years = len(is_year) > 1 and all(is_year)
        return not is_edges and (are_years or (row.n_below >= 10 and row.is_spelt_differently()))
    if not is_edges or len(row.cells) > 3:
        return not any(cell in below for cell, below in row.columns)
    if row.n_below >= 2 and row.is_spelt_differently():
        return True
    could_be_names = all(word.isalpha() and len(word) > 2 for word in row.words)
    return None if row.n_below >= 8 and could_be_names else False


def _are_numbers(texts: list[str]) -> bool:
    return sum(bool(NUMBER_CELL.fullmatch(text)) for text in texts) > 0.9 * len(texts)


def _shape(text: str) -> str:
    """`Aa9` for `Node12`."""
    return "".join(kind for kind, _ in groupby(map(_character_class, text)))


def _character_class(character: str) -> str:
    if character.isupper():
        return "A"
    if character.isalpha():
        return "a"
    return "9" if character.isdigit() else character
