"""Fields that are encoded as a sparse column per level: categories, lists and texts."""

import re
import unicodedata
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
import pyarrow as pa
from scipy import sparse

from graphfill.columns import tokens
from graphfill.columns.cells import MARKERS, Cells, positions_in
from graphfill.columns.fields.base import CLIP, FIELD_KEYS, Entries, Field
from graphfill.utils.records import saved_as
from graphfill.utils.wording import counted

MOST_WORDS = 2_000
MOST_ITEMS = 20_000
_WHOLE, _WORD = re.compile(r"-?\d+\.0"), re.compile(r"[^\W\d]{3}")


def level_key(text: str) -> str:
    """One spelling for `1` and `1.0`, or for `Red` and `red`. Short codes such as `Aa` keep their case."""
    text = unicodedata.normalize("NFKC", text)
    if _WHOLE.fullmatch(text):
        return text[:-2]
    return text.casefold().removesuffix(".") if _WORD.search(text) else text


def _unit_weight(variance: float) -> float:
    """The factor that brings a block's total variance to one, unless a rare level would then pass `CLIP`."""
    return float(max(variance, 2 / CLIP**2) ** -0.5)


@dataclass
class Levelled(Field):
    markers = MARKERS
    unit: ClassVar[str]

    @property
    def width(self) -> int:
        return max(1, len(self.levels))

    def describe(self) -> str:
        return counted(len(self.levels), self.unit)


@saved_as(*FIELD_KEYS, "coded")
@dataclass
class Category(Levelled):
    """`coded` marks integers that were taken for codes. The levels of a `relation` are keys, and exact."""

    kind, unit = "category", "level"

    coded: bool = False

    def _key(self, text: str) -> str:
        return level_key(text) if self.relation is None else text

    def fitted(self, cells: Cells) -> Self:
        # A level takes its commonest spelling.
        spellings: dict[str, str] = {}
        counts: dict[str, int] = {}
        for count, text in sorted(zip((-cells.counts).tolist(), cells.texts.to_pylist(), strict=True)):
            if count:
                level = spellings.setdefault(self._key(text), text)
                counts[level] = counts.get(level, 0) - count
        shares = np.array(list(counts.values()), float) / max(1, sum(counts.values()))
        return replace(self, levels=sorted(counts), weight=_unit_weight(shares.sum() - shares @ shares))

    @cached_property
    def _places(self) -> dict[str, int]:
        return {level: place for place, level in enumerate(self.levels)}

    @cached_property
    def _places_by_key(self) -> dict[str, int]:
        return {self._key(level): place for place, level in enumerate(self.levels)}

    def positions(self, cells: Cells) -> np.ndarray:
        """Each row's position in `levels`, or -1 for a blank or a new level."""
        exact = self._places
        found = [
            exact[text] if text in exact else self._places_by_key.get(self._key(text), -1)
            for text in cells.texts.to_pylist()
        ]
        return cells.spread(np.array(found, np.int32), -1)

    def encode(self, cells: Cells) -> Entries:
        places = self.positions(cells)
        rows = np.flatnonzero(places >= 0).astype(np.int32)
        return Entries(rows, places[rows], np.ones(len(rows), np.float32), places >= 0)

    def decode(self, block: np.ndarray, rounded: bool = True) -> np.ndarray:
        return np.array([*self.levels, None], object)[best_columns(block)]

    def describe(self) -> str:
        return super().describe() + (", integers read as codes" if self.coded else "")

    def remarks(self) -> list[str]:
        remark = (
            f"The integers of {self.name!r} look like codes, so they are a category and are never averaged. "
            f"If they are quantities, pass --kind {self.name}=number."
        )
        return [remark] if self.coded else []


def best_columns(block: np.ndarray | sparse.csr_array) -> np.ndarray:
    """The position of each row's largest score in a block of shape (n_rows, n_columns).

    Of a sparse block, only the stored entries compete.
    """
    if isinstance(block, np.ndarray):
        return block.argmax(axis=1)
    best, rows = np.zeros(block.shape[0], int), np.repeat(np.arange(block.shape[0]), np.diff(block.indptr))
    starts = block.indptr[:-1][np.diff(block.indptr) > 0]
    best[rows[starts]] = block.indices[np.lexsort((block.indices, -block.data, rows))[starts]]
    return best


@dataclass
class Tokenised(Levelled):
    """A column whose cells hold several levels each."""

    def _tokens(self, cells: Cells) -> tuple[sparse.csr_array, pa.Array]:
        """Which of the tokens, in alphabetical order, each distinct value holds."""
        raise NotImplementedError

    def _commonest(self, cells: Cells, fewest: int, most: int) -> tuple[list[str], np.ndarray]:
        """In alphabetical order, up to `most` tokens that `fewest` rows have, and how many rows have each."""
        incidence, vocabulary = self._tokens(cells)
        rows = cells.counts @ incidence
        kept = np.sort(np.argsort(-rows, kind="stable")[: min(most, int((rows >= fewest).sum()))])
        return vocabulary.take(kept).to_pylist(), rows[kept]

    def _block(self, cells: Cells) -> sparse.csr_array:
        """A row for each distinct value."""
        incidence, vocabulary = self._tokens(cells)
        places = positions_in(vocabulary, pa.array(self.levels, pa.string()))
        columns = places[incidence.indices]
        found = columns >= 0
        starts = np.append(0, np.cumsum(found, dtype=np.int64))[incidence.indptr]
        parts = np.ones(starts[-1], np.float32), columns[found], starts
        return sparse.csr_array(parts, shape=(len(cells.values), self.width))

    def _weighted(self, cells: Cells) -> Self:
        block, shares = self._block(cells), cells.counts / max(1, cells.counts.sum())
        return replace(self, weight=_unit_weight((shares @ block**2).sum() - ((shares @ block) ** 2).sum()))

    def encode(self, cells: Cells) -> Entries:
        rows = np.flatnonzero(cells.present).astype(np.int32)
        block = self._block(cells)[cells.codes[rows]].tocoo()
        return Entries(rows[block.row], block.col, block.data, cells.present & bool(self.levels))


@saved_as(*FIELD_KEYS, "separator")
@dataclass
class List(Tokenised):
    kind, unit = "list", "item"

    separator: str = tokens.BRACKETS

    def _tokens(self, cells: Cells) -> tuple[sparse.csr_array, pa.Array]:
        def split() -> tuple[sparse.csr_array, pa.Array]:
            return tokens.incidence(*tokens.list_items(cells.values, self.separator), len(cells.values))

        return cells.cached(("items", self.separator), split)

    def fitted(self, cells: Cells) -> Self:
        return replace(self, levels=self._commonest(cells, 1, MOST_ITEMS)[0])._weighted(cells)

    def decode(self, block: np.ndarray, rounded: bool = True) -> np.ndarray:
        scores = sparse.csr_array(block * (block >= 0.5) if isinstance(block, np.ndarray) else block)
        rows, best = np.arange(block.shape[0]), best_columns(block)
        chosen = (scores >= 0.5) + sparse.csr_array((block[rows, best] > 0, (rows, best)), shape=block.shape)
        chosen = chosen[:, : len(self.levels)].sorted_indices()
        items = np.split(np.array(self.levels, object)[chosen.indices], chosen.indptr[1:-1])
        return np.fromiter(map(list, items), object, len(rows))

    def spell(self, values: np.ndarray) -> list[str]:
        return [tokens.spell_list(items, self.separator) for items in values]


@saved_as(*FIELD_KEYS, "idf")
@dataclass
class Text(Tokenised):
    """TF-IDF in rows of unit length. `idf` is each word's inverse document frequency."""

    kind, unit = "text", "word"

    idf: list[float] = field(default_factory=list)

    def _tokens(self, cells: Cells) -> tuple[sparse.csr_array, pa.Array]:
        return cells.cached("words", lambda: tokens.incidence(*tokens.words(cells.values), len(cells.values)))

    def fitted(self, cells: Cells) -> Self:
        levels, rows = self._commonest(cells, 2, MOST_WORDS)
        idf = 1 + np.log((1 + cells.counts.sum()) / (1 + rows))
        return replace(self, levels=levels, idf=idf.tolist())._weighted(cells)

    def _block(self, cells: Cells) -> sparse.csr_array:
        block = super()._block(cells)
        block.data *= np.array(self.idf, np.float32)[block.indices]
        block.data /= np.repeat(np.sqrt((block**2).sum(axis=1)), np.diff(block.indptr))
        return block

    def decode(self, block: np.ndarray, rounded: bool = True) -> np.ndarray:
        return np.full(block.shape[0], None)
