"""Fields that are encoded as a sparse column per level: categories, lists and texts."""

import re
import unicodedata
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from graphfill.columns import tokens
from graphfill.columns.cells import MARKERS, Cells, matches, positions_in
from graphfill.columns.fields.base import CLIP, EncodedEntries, Field
from graphfill.utils.wording import counted

MOST_WORDS = 2_000
MOST_LIST_ITEMS = 20_000
# A later table's category has drifted if most of its cells hold new levels, and at least this many do.
FEWEST_NEW_LEVELS = 10
_WHOLE = re.compile(r"-?\d+\.0")
_WORD = re.compile(r"[^\W\d]{3}")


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


@dataclass
class Category(Levelled):
    """`coded` marks integers that were taken for codes. The levels of a `relation` are keys, and exact."""

    kind = "category"
    unit = "level"

    coded: bool = False

    def _keys(self, texts: pa.Array) -> pa.Array:
        """For each text, the spelling that it shares with the others of its level."""
        if self.relation is not None or matches(texts, r"^[0-9]+$").all():
            return texts
        return pa.array([level_key(text) for text in texts.to_pylist()], pa.string())

    def fitted(self, cells: Cells) -> Self:
        used = cells.counts > 0
        texts = cells.texts.filter(used)
        counts = cells.counts[used]
        level_of_text = np.asarray(self._keys(texts).dictionary_encode().indices)
        # A level takes its commonest spelling.
        spellings = pa.table({"count": counts, "text": texts})
        order = np.asarray(pc.sort_indices(spellings, [("count", "descending"), ("text", "ascending")]))
        _, first = np.unique(level_of_text[order], return_index=True)
        levels = texts.take(order[first]).sort().to_pylist()
        shares = np.bincount(level_of_text, counts) / max(1, counts.sum())
        return replace(self, levels=levels, weight=_unit_weight(shares.sum() - shares @ shares))

    @cached_property
    def _level_texts(self) -> pa.Array:
        return pa.array(self.levels, pa.large_string())

    @cached_property
    def _level_keys(self) -> pa.Array:
        return self._keys(self._level_texts)

    def positions(self, cells: Cells) -> np.ndarray:
        """Each row's position in `levels`, or -1 for a blank or a new level."""
        places = positions_in(cells.texts, self._level_texts)
        respelt = places < 0
        if respelt.any():
            places[respelt] = positions_in(self._keys(cells.texts.filter(respelt)), self._level_keys)
        return cells.spread(places, -1)

    def compared(self, cells: Cells) -> Self:
        n_known = int(cells.counts.sum())
        n_new = n_known - np.count_nonzero(self.positions(cells) >= 0)
        # New keys and codes come with new rows.
        if self.relation is not None or self.coded or n_new < max(FEWEST_NEW_LEVELS, n_known / 2):
            return self
        drift = f"Column {self.name!r} has values that the fit did not see in {n_new:,} of {n_known:,} cells."
        return replace(self, drift=drift)

    def encode(self, cells: Cells) -> EncodedEntries:
        places = self.positions(cells)
        rows = np.flatnonzero(places >= 0).astype(np.int32)
        ones = np.ones(len(rows), np.float32)
        return EncodedEntries(rows=rows, columns=places[rows], values=ones, known=places >= 0)

    def decode(self, block: np.ndarray, rounded: bool = True) -> np.ndarray:
        return np.array([*self.levels, None], object)[best_columns(block)]

    def describe(self) -> str:
        return super().describe() + (", integers read as codes" if self.coded else "")

    def remarks(self) -> list[str]:
        if not self.coded or len(self.levels) <= 2:
            return []
        return [
            f"The integers of {self.name!r} look like codes, so they are a category and are never averaged. "
            f"If they are quantities, pass --kind {self.name}=number."
        ]


def best_columns(block: np.ndarray | sparse.csr_array) -> np.ndarray:
    """The position of each row's largest score in a block of shape (n_rows, n_columns).

    Of a sparse block, only the stored entries compete.
    """
    if isinstance(block, np.ndarray):
        return block.argmax(axis=1)
    n_stored = np.diff(block.indptr)
    starts = block.indptr[:-1][n_stored > 0]
    scores = np.where(np.isnan(block.data), -np.inf, block.data)
    is_best = scores == np.repeat(np.maximum.reduceat(scores, starts), n_stored[n_stored > 0])
    best = np.zeros(block.shape[0], int)
    best[n_stored > 0] = np.minimum.reduceat(np.where(is_best, block.indices, block.shape[1]), starts)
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
        n_kept = min(most, np.count_nonzero(rows >= fewest))
        kept = np.sort(np.argsort(-rows, kind="stable")[:n_kept])
        return vocabulary.take(kept).to_pylist(), rows[kept]

    def _block(self, cells: Cells) -> sparse.csr_array:
        """A row for each distinct value."""
        incidence, vocabulary = self._tokens(cells)
        places = positions_in(vocabulary, pa.array(self.levels, pa.string()))
        columns = places[incidence.indices]
        found = columns >= 0
        starts = np.append(0, np.cumsum(found, dtype=np.int64))[incidence.indptr]
        ones = np.ones(starts[-1], np.float32)
        return sparse.csr_array((ones, columns[found], starts), shape=(len(cells.values), self.width))

    def _weighted(self, cells: Cells) -> Self:
        block = self._block(cells)
        shares = cells.counts / max(1, cells.counts.sum())
        variance = (shares @ block**2).sum() - ((shares @ block) ** 2).sum()
        return replace(self, weight=_unit_weight(variance))

    def encode(self, cells: Cells) -> EncodedEntries:
        rows = np.flatnonzero(cells.present).astype(np.int32)
        block = self._block(cells)[cells.codes[rows]].tocoo()
        known = cells.present & bool(self.levels)
        return EncodedEntries(rows=rows[block.row], columns=block.col, values=block.data, known=known)


@dataclass
class List(Tokenised):
    kind = "list"
    unit = "item"

    separator: str = tokens.BRACKETS

    def _tokens(self, cells: Cells) -> tuple[sparse.csr_array, pa.Array]:
        def split() -> tuple[sparse.csr_array, pa.Array]:
            return tokens.incidence(*tokens.list_items(cells.values, self.separator), len(cells.values))

        return cells.cached(("items", self.separator), split)

    def fitted(self, cells: Cells) -> Self:
        levels, _ = self._commonest(cells, fewest=1, most=MOST_LIST_ITEMS)
        return replace(self, levels=levels)._weighted(cells)

    def decode(self, block: np.ndarray, rounded: bool = True) -> np.ndarray:
        """The items that score a half or more, and the best one if its score is positive."""
        rows = np.arange(block.shape[0])
        best = best_columns(block)
        likely = sparse.csr_array(block >= 0.5)
        best_items = sparse.csr_array((block[rows, best] > 0, (rows, best)), shape=block.shape)
        chosen = (likely + best_items)[:, : len(self.levels)].sorted_indices()
        items = np.split(np.array(self.levels, object)[chosen.indices], chosen.indptr[1:-1])
        return np.fromiter(map(list, items), object, len(rows))

    def spell(self, values: np.ndarray) -> list[str]:
        return [tokens.spell_list(items, self.separator) for items in values]


@dataclass
class Text(Tokenised):
    """TF-IDF in rows of unit length. `idf` is each word's inverse document frequency."""

    kind = "text"
    unit = "word"

    idf: list[float] = field(default_factory=list)

    def _tokens(self, cells: Cells) -> tuple[sparse.csr_array, pa.Array]:
        return cells.cached("words", lambda: tokens.incidence(*tokens.words(cells.values), len(cells.values)))

    def fitted(self, cells: Cells) -> Self:
        levels, rows = self._commonest(cells, fewest=2, most=MOST_WORDS)
        idf = 1 + np.log((1 + cells.counts.sum()) / (1 + rows))
        return replace(self, levels=levels, idf=idf.tolist())._weighted(cells)

    def _block(self, cells: Cells) -> sparse.csr_array:
        block = super()._block(cells)
        block.data *= np.array(self.idf, np.float32)[block.indices]
        block.data /= np.repeat(np.sqrt((block**2).sum(axis=1)), np.diff(block.indptr))
        return block

    def decode(self, block: np.ndarray, rounded: bool = True) -> np.ndarray:
        return np.full(block.shape[0], None)
