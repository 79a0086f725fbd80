"""A column as the search for keys sees it. Each fact about its values is worked out when first needed."""

from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphfill.columns.cells import NUMERIC_MARKERS, Cells, flags, matches
from graphfill.ingest.heads import DATE_OR_TIME
from graphfill.ingest.ids import id_texts, loosely
from graphfill.ingest.keys.names import column_name

SAMPLED_VALUES = 1_000
# An export's key may have a few rows twice.
LEAST_DISTINCT = 0.95
# Values alone show a key only if this many match, or half as many words.
FEWEST_TELLING_VALUES = 10
# Integers count as a counter if their usual step is below this.
_COUNTER_STEP = 20
_NO_ROW = ("0", "-1")
_FRACTION_OR_PRICE = r"^-?\d*[.,]\d*[1-9]\d*$|^-?\d+[.,]\d\d$"
_INTEGER_KEY = r"^-?\d{1,18}$"


def key_spellings(values: pa.Array | pa.ChunkedArray) -> pa.Array:
    """The values as text, without the differences that a key may have between two files."""
    texts = id_texts(values)
    if pa.types.is_integer(values.type) or matches(texts, r"^(0|[1-9]\d*)$").all():
        return texts
    return loosely(texts)


class KeyColumn:
    """The column `name` of the table called `table`, which may be a key or refer to one."""

    def __init__(self, table: str, name: str, raw: pa.ChunkedArray) -> None:
        self.table = table
        self.name = name
        self.raw = raw
        self.parsed_name = column_name(name)

    @cached_property
    def cells(self) -> Cells:
        return Cells.of(self.raw).without([""])

    @cached_property
    def spellings(self) -> pa.Array:
        """All distinct values, as they are compared."""
        return key_spellings(self.cells.values)

    @cached_property
    def sample(self) -> pa.Array:
        """Evenly spaced distinct values, as they are compared, without those that stand for no row."""
        values = self.cells.without(NUMERIC_MARKERS).values
        places = np.linspace(0, len(values), min(SAMPLED_VALUES, len(values)), endpoint=False).astype(int)
        texts = key_spellings(values.take(places))
        return texts.filter(pc.invert(pc.is_in(texts, pa.array(_NO_ROW, texts.type))))

    @cached_property
    def sampled_integers(self) -> np.ndarray:
        return _integers(self.sample)

    @cached_property
    def is_measured(self) -> bool:
        """Whether it holds mostly fractions, dates or times, and is not called an id."""
        if self.parsed_name.is_id or pa.types.is_integer(self.raw.type):
            return False
        head = id_texts(self.raw[:SAMPLED_VALUES].drop_null())
        return bool(2 * matches(head, f"{_FRACTION_OR_PRICE}|{DATE_OR_TIME}").sum() > len(head))

    @cached_property
    def is_unique(self) -> bool:
        return len(self.cells.values) >= LEAST_DISTINCT * len(self.raw) > 0

    @cached_property
    def counter(self) -> np.ndarray | None:
        """The values in rising order, if most are integers that fill much of their range."""
        if 2 * len(self.sampled_integers) < len(self.sample):
            return None
        numbers = np.sort(_integers(self.spellings))
        if not len(numbers) or (len(numbers) > 1 and np.median(np.diff(numbers)) >= _COUNTER_STEP):
            return None
        return numbers

    @cached_property
    def is_telling(self) -> bool:
        """Whether its values are too many or too long to be a key's by chance. A word counts twice."""
        if len(self.sample) >= FEWEST_TELLING_VALUES:
            return True
        n_words = sum(sum(map(str.isalpha, text)) >= 3 for text in self.sample.to_pylist())
        return len(self.sample) + n_words >= FEWEST_TELLING_VALUES

    def share_in(self, key: "KeyColumn") -> float:
        """The share of the sampled values that `key` holds."""
        # Hashing the sample is cheaper than hashing the key.
        held = key.spellings.filter(pc.is_in(key.spellings, self.sample))
        return float(flags(pc.is_in(self.sample, held)).mean())


def _integers(texts: pa.Array) -> np.ndarray:
    return np.asarray(texts.filter(matches(texts, _INTEGER_KEY)).cast(pa.int64()))
