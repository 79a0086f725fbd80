"""The four kinds of rule that an encoding can hold. `graphfill.rules` finds them and keeps them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from graphfill.columns.fields import Date, Field, Number
from graphfill.columns.floats import float_step, set_value

# Relative errors of a stored number.
SINGLE_PRECISION = 3e-7
DOUBLE_PRECISION = 1e-13
# Two values are the same if they differ by less than this share of their column's step.
STEP_TOLERANCE = 1e-3


@dataclass
class Rule:
    """Something that holds in every known row.

    Its methods take the `fields` of its columns, and their `values` from `as_floats`, of shape
    (n_rows, n_columns).

    Attributes
    ----------
    columns : list of str
        The names of its fields.
    sentence : str
        The rule in words.
    within_range : bool
        Whether the fills that it moves stay within their column's known range. Rules of format 2 did not.
    """

    kind: ClassVar[str]

    columns: list[str]
    sentence: str = ""
    within_range: bool = True

    def __str__(self) -> str:
        return self.sentence

    def broken(self, fields: Sequence[Field], values: np.ndarray) -> np.ndarray:
        """True for each row that breaks it, whatever the row's NaN cells may hold."""
        raise NotImplementedError

    def summary_rows(self, fields: Sequence[Field], values: np.ndarray) -> np.ndarray:
        """A few of these complete rows, from which `confirmed` learns as much as from all."""
        return values[self.broken(fields, values)][:1]

    def confirmed(self, fields: Sequence[Field], values: np.ndarray) -> Self | None:
        """This rule, with what it learns from these complete rows, or None if one of them breaks it."""
        return None if self.broken(fields, values).any() else self


@dataclass
class Equation(Rule):
    """``signs @ x == constant``, where x holds the columns or, for a product, their logarithms.

    Unless it is `exact`, it holds only as far as each column's rounding allows.
    """

    kind = "equation"

    signs: list[int] = field(default_factory=list)
    constant: float = 0.0
    logarithmic: bool = False
    exact: bool = True

    def terms(self, values: np.ndarray) -> np.ndarray:
        """What is added up: the values, or their logarithms."""
        if not self.logarithmic:
            return values
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.log(np.maximum(values, 0))

    def rounding_errors(self, fields: Sequence[Field]) -> np.ndarray:
        """How far rounding may have taken each column from the value for which the equation holds."""
        rounded = [not self.exact or _has_many_decimals(member) for member in fields]
        return np.where(rounded, [float_step(member) / 2 for member in fields], 0)

    def broken(self, fields: Sequence[Field], values: np.ndarray) -> np.ndarray:
        single = not self.exact or any(map(_has_many_decimals, fields))
        precision = SINGLE_PRECISION if single else DOUBLE_PRECISION
        slack = (np.abs(values) * precision + self.rounding_errors(fields)) * self.signs
        with np.errstate(invalid="ignore"):
            least = (self.terms(values - slack) * self.signs).sum(axis=1)
            most = (self.terms(values + slack) * self.signs).sum(axis=1)
        return np.asarray((least > self.constant) | (most < self.constant))

    def solved(self, values: np.ndarray, place: int) -> np.ndarray:
        """The column at `place` as the others imply it. It is not finite where they imply nothing."""
        others = np.arange(len(self.signs)) != place
        with np.errstate(invalid="ignore", over="ignore"):
            rest = (self.terms(values[:, others]) * np.array(self.signs)[others]).sum(axis=1)
            term = (self.constant - rest) * self.signs[place]
            return np.asarray(np.exp(term) if self.logarithmic else term)


def _has_many_decimals(member: Field) -> bool:
    """Such a column may have been stored in single precision, and its fills have fewer decimals."""
    return isinstance(member, Number) and member.places is None


@dataclass
class Order(Rule):
    """The first column is never above the second, which exceeds it by between `least` and `most`."""

    kind = "order"

    least: float = 0.0
    most: float = 0.0

    def stated_differences(self, first: Field) -> tuple[float, float]:
        """The least and the most difference that the sentence allows. It gives them for dates only."""
        return (self.least, self.most) if isinstance(first, Date) else (0.0, np.inf)

    def broken(self, fields: Sequence[Field], values: np.ndarray) -> np.ndarray:
        least, most = self.stated_differences(fields[0])
        tolerance = STEP_TOLERANCE * min(map(float_step, fields))
        differences = values[:, 1] - values[:, 0]
        return np.asarray((differences < least - tolerance) | (differences > most + tolerance))

    def summary_rows(self, fields: Sequence[Field], values: np.ndarray) -> np.ndarray:
        if not len(values):
            return values
        differences = values[:, 1] - values[:, 0]
        return values[[differences.argmin(), differences.argmax()]]

    def confirmed(self, fields: Sequence[Field], values: np.ndarray) -> Self | None:
        differences = values[:, 1] - values[:, 0]
        least = float(differences.min())
        most = float(differences.max())
        if least < 0:
            return None
        first, second = self.columns
        if isinstance(fields[0], Date):
            sentence = f"{second} is never before {first} ({least:,.6g} to {most:,.6g} days later)"
        else:
            sentence = f"{second} is never below {first}"
        return replace(self, sentence=sentence, least=least, most=most)


@dataclass
class Dependency(Rule):
    """Where the first column has ``keys[i]``, the second has ``values[i]``. Commoner keys come first."""

    kind = "dependency"

    keys: list[float] = field(default_factory=list)
    values: list[float] = field(default_factory=list)

    def implied(self, keys: np.ndarray) -> np.ndarray:
        """The value of each key; NaN for a key that was never seen with one."""
        places = pd.Index(self.keys, dtype=float).get_indexer(keys)
        return np.append(self.values, np.nan)[places]

    def extended(self, values: np.ndarray) -> Self:
        """A copy in which each new key has the value of the first complete row that holds it."""
        new = np.isnan(self.implied(values[:, 0])) & ~np.isnan(values).any(axis=1)
        if not new.any():
            return self
        keys, first_rows = np.unique(values[new, 0], return_index=True)
        implied = values[new, 1][first_rows]
        return replace(self, keys=self.keys + keys.tolist(), values=self.values + implied.tolist())

    def broken(self, fields: Sequence[Field], values: np.ndarray) -> np.ndarray:
        implied = self.extended(values).implied(values[:, 0])
        return np.asarray(np.abs(implied - values[:, 1]) > STEP_TOLERANCE * float_step(fields[1]))

    def summary_rows(self, fields: Sequence[Field], values: np.ndarray) -> np.ndarray:
        return pd.DataFrame(values).drop_duplicates().to_numpy()

    def confirmed(self, fields: Sequence[Field], values: np.ndarray) -> Self | None:
        pairs = pd.DataFrame(values, columns=["key", "value"]).value_counts().reset_index()
        if not pairs["key"].is_unique:
            return None
        return replace(self, keys=pairs["key"].tolist(), values=pairs["value"].tolist())


@dataclass
class OneHot(Rule):
    """At most one of the flags is set, and if it is `exact`, one always is."""

    kind = "one-hot"

    exact: bool = True

    def broken(self, fields: Sequence[Field], values: np.ndarray) -> np.ndarray:
        n_set = (values == [set_value(flag) for flag in fields]).sum(axis=1)
        if not self.exact:
            return np.asarray(n_set > 1)
        all_clear = (n_set == 0) & ~np.isnan(values).any(axis=1)
        return np.asarray((n_set > 1) | all_clear)


RULE_TYPES: dict[str, type[Rule]] = {kind.kind: kind for kind in (Dependency, OneHot, Equation, Order)}
