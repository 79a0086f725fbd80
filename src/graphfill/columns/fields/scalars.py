"""Fields that are encoded as one column: the 0/1 columns of a wide block, and the base of quantities."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pyarrow as pa

from graphfill.columns.cells import Cells
from graphfill.columns.fields.base import CLIP, EncodedEntries, Field
from graphfill.columns.outliers import find_fences
from graphfill.columns.scales import PLAIN, Scale
from graphfill.utils.wording import counted

BITS = {"0": 0.0, "1": 1.0, "0.0": 0.0, "1.0": 1.0, "false": 0.0, "true": 1.0}
NAMED_OUTLIERS = 3
# A value whose square could overflow is always an outlier.
ENORMOUS = 1e150
# What stands for infinity in a saved model, since JSON has none.
INFINITE = 1e307


def _single_column(values: np.ndarray) -> EncodedEntries:
    known = ~np.isnan(values)
    rows = np.flatnonzero(known & (values != 0)).astype(np.int32)
    columns = np.zeros(len(rows), np.int32)
    return EncodedEntries(rows=rows, columns=columns, values=values[rows].astype(np.float32), known=known)


@dataclass
class Binary(Field):
    """A column of a wide 0/1 block. Its fills are scores."""

    kind = "binary"

    wide: bool = True

    def parse(self, cells: Cells) -> np.ndarray:
        return np.array([BITS.get(text.lower(), np.nan) for text in cells.texts.to_pylist()])

    def encode(self, cells: Cells) -> EncodedEntries:
        return _single_column(cells.spread(self.parse(cells), np.nan))

    def decode(self, block: np.ndarray, rounded: bool = True) -> np.ndarray:
        return np.clip(np.ravel(block), 0, 1).astype(float)

    def spell(self, values: np.ndarray) -> list[str]:
        return list(pa.array(values.round(6)).cast(pa.string()).to_pylist())


@dataclass
class Scalar(Field):
    """A quantity, encoded as ``(scale.forward(value) - centre) / spread``. A date's value is its seconds.

    Attributes
    ----------
    low, high : float
        The range of the values that the model uses.
    lower_fence, upper_fence : float or None
        A value at or beyond one is an outlier: it stays in its cell, and the model takes it as unknown.
    outliers, n_outliers : list of float, int
        A few of the outliers, and how many cells hold one.
    """

    scale: Scale = PLAIN
    centre: float = 0.0
    spread: float = 1.0
    low: float = 0.0
    high: float = 0.0
    lower_fence: float | None = None
    upper_fence: float | None = None
    outliers: list[float] = field(default_factory=list)
    n_outliers: int = 0

    def parse(self, cells: Cells) -> np.ndarray:
        """Each distinct value as a float, or NaN if it spells none."""
        raise NotImplementedError

    def measured(self, cells: Cells) -> np.ndarray:
        """Each distinct value as the model takes it, outliers included."""
        return self.parse(cells)

    def usable(self, values: np.ndarray) -> np.ndarray:
        """`values` with NaN for the outliers."""
        lower = -ENORMOUS if self.lower_fence is None else self.lower_fence
        upper = ENORMOUS if self.upper_fence is None else self.upper_fence
        return np.where((lower < values) & (values < upper), values, np.nan)

    def ordered(self, cells: Cells) -> np.ndarray:
        """The measured value of every row that has one, in rising order."""
        values = self.measured(cells).clip(-INFINITE, INFINITE)
        order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
        return np.repeat(values[order], cells.counts[order])

    def fences(self, ordered: np.ndarray) -> tuple[float | None, float | None]:
        """`find_fences`, but for the values that the user has declared not to be missing."""
        if self.wide:
            return None, None
        texts = [text.upper() for text in self.never_missing]
        spared = self.parse(Cells.of(pa.array(texts))).tolist() if texts else []
        first = np.searchsorted(ordered, -ENORMOUS, "right")
        finite = ordered[first : np.searchsorted(ordered, ENORMOUS)]
        return find_fences(finite, spared, dates=self.kind == "date")

    def fitted(self, cells: Cells) -> Self:
        ordered = self.ordered(cells)
        lower, upper = self.fences(ordered)
        first = np.searchsorted(ordered, -ENORMOUS if lower is None else lower, "right")
        kept = ordered[first : np.searchsorted(ordered, ENORMOUS if upper is None else upper)]
        fitted = replace(self, lower_fence=lower, upper_fence=upper, outliers=[], n_outliers=0)
        if len(kept) < len(ordered):
            fitted._note_outliers(ordered)
        fitted._standardise(kept[:0] if self.wide else kept, self._choose_scale(kept))
        fitted.low = float(kept[0]) if len(kept) else 0.0
        fitted.high = float(kept[-1]) if len(kept) else 0.0
        if len(kept):
            fitted._learn_values(cells, kept)
        return fitted

    def _choose_scale(self, kept: np.ndarray) -> Scale:
        return PLAIN

    def _standardise(self, kept: np.ndarray, scale: Scale) -> None:
        """Set the scale, centre, spread and weight from these rising values. With none, change no value."""
        self.scale = scale
        self.centre = 0.0
        self.spread = 1.0
        self.weight = 1.0
        if len(kept):
            scaled = scale.forward(kept)
            self.centre = float(scaled.sum()) / len(kept)
            deviations = np.abs(scaled - self.centre)
            if kept[0] < kept[-1]:
                self.spread = _root_mean_square(deviations)
            self.weight = _root_mean_square(np.minimum(deviations / self.spread, CLIP))

    def _learn_values(self, cells: Cells, kept: np.ndarray) -> None:
        """Set what says which values a fill can have, from the known ones that are no outliers."""
        raise NotImplementedError

    def compared(self, cells: Cells) -> Self:
        """A copy that also leaves out the new outliers of a later table's clean cells."""
        ordered = self.ordered(cells)
        if not len(ordered):
            return self
        lower, upper = self.fences(ordered)
        fenced = replace(self)
        # What lay within the range at the fit is no outlier now.
        if lower is not None and lower < self.low:
            fenced.lower_fence = lower if self.lower_fence is None else max(lower, self.lower_fence)
        if upper is not None and upper > self.high:
            fenced.upper_fence = upper if self.upper_fence is None else min(upper, self.upper_fence)
        fenced._note_outliers(ordered)
        return fenced

    def _note_outliers(self, ordered: np.ndarray) -> None:
        outliers = ordered[np.isnan(self.usable(ordered))]
        self.outliers = sorted(set(outliers.tolist()), key=abs)[:NAMED_OUTLIERS]
        self.n_outliers = len(outliers)

    def standardised(self, values: np.ndarray) -> np.ndarray:
        """Values in the user's units as they are encoded. `in_units` is the inverse."""
        return (self.scale.forward(values) - self.centre) / self.spread

    def in_units(self, block: np.ndarray) -> np.ndarray:
        """Estimates of shape (n_rows,) or (n_rows, 1) as unrounded values of shape (n_rows,)."""
        return self.scale.inverse(np.ravel(block).astype(float) * self.spread + self.centre)

    @property
    def resolution(self) -> float:
        """The step between two values that the column could spell."""
        raise NotImplementedError

    def rounded(self, values: np.ndarray) -> np.ndarray:
        """The nearest values that the column could spell."""
        raise NotImplementedError

    def encode(self, cells: Cells) -> EncodedEntries:
        return _single_column(cells.spread(self.standardised(self.usable(self.measured(cells))), np.nan))

    def _shown(self, value: float) -> str:
        return f"{value * np.inf if abs(value) >= INFINITE else value:.15g}"

    def remarks(self) -> list[str]:
        if not self.n_outliers:
            return []
        values = [self._shown(value) for value in self.outliers]
        cells = counted(self.n_outliers, "cell")
        reverse = f", and --not-missing={values[0]} uses them" if abs(self.outliers[0]) < ENORMOUS else ""
        return [
            f"Column {self.name!r} has {cells} far from the rest ({', '.join(values)}), kept but left out of "
            f"the model. --missing={values[0]} makes them gaps{reverse}."
        ]


def nearest(options: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each of `values`, the nearest of the rising `options`."""
    return options[np.searchsorted((options[1:] + options[:-1]) / 2, values)]


def _root_mean_square(values: np.ndarray) -> float:
    return float(values @ values / len(values)) ** 0.5 or 1.0
