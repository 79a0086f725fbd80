"""A named feature, the recipe of a block of them, and their values for some rows."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from graphfill.columns import Field
from graphfill.compute import Tall
from graphfill.compute.typed import Step


class Role(Enum):
    """What a feature's numbers mean."""

    NUMBER = auto()
    DATE = auto()
    CATEGORY = auto()
    """Positions in a list of levels."""
    PARENT = auto()
    """The number of the row that a key names. Like the next two, it means nothing in another graph."""
    ORDER = auto()
    """The rank of the row's id."""
    PATCH = auto()
    """A number that nearby nodes share."""


LEARNED_ROLES = (Role.NUMBER, Role.DATE, Role.CATEGORY)
"""The roles whose numbers keep their meaning from one graph to the next."""


@dataclass(frozen=True)
class Feature:
    """One column of features.

    Attributes
    ----------
    name : its key, the same in every graph
    source : what users are told, such as "orders.amount (mean)"
    column : the table column that it was made from, if one
    units : turns its values into the user's units, if it has any
    distance : for a cell of the row or of a row that it refers to, the keys between them; else None
    names_nodes : whether it counts a bag whose columns are node numbers
    """

    name: str
    source: str
    role: Role = Role.NUMBER
    column: Field | None = None
    units: Callable[[np.ndarray], np.ndarray] | None = None
    distance: int | None = None
    names_nodes: bool = False


class Recipe(NamedTuple):
    """How to build a block: by which `builder`, at the end of which `path`, from which table `columns`.

    `via` tells users which way is meant, where several lead to the same columns.
    """

    builder: str
    path: tuple[Step, ...] = ()
    columns: tuple[str, ...] = ()
    via: str = ""

    def name_for(self, *parts: str) -> str:
        steps = ["/".join([*step.relations, step.way, *step.ends, step.values or ""]) for step in self.path]
        return "|".join([self.builder, *steps, *parts])


class FeatureBlock(NamedTuple):
    """`values` has a float32 column for each feature, with NaN where unknown.

    A block may have a sparse `bag` too, such as of words. Its first feature then says how full each row is.
    """

    features: list[Feature]
    values: Tall
    bag: Tall | None = None


@dataclass
class Batch:
    """The features of some rows, in memory. `bags` go by the name of the feature that counts them."""

    features: list[Feature]
    values: np.ndarray
    bags: dict[str, sparse.csr_array] = field(default_factory=dict)

    @classmethod
    def joined(cls, batches: Sequence["Batch"]) -> "Batch":
        """Several batches of the same rows, side by side."""
        return cls(
            features=[feature for batch in batches for feature in batch.features],
            values=np.hstack([batch.values for batch in batches], dtype=np.float32),
            bags={name: bag for batch in batches for name, bag in batch.bags.items()},
        )

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def places(self) -> dict[str, int]:
        return {feature.name: place for place, feature in enumerate(self.features)}

    @property
    def names(self) -> list[str]:
        return [feature.name for feature in self.features]

    @property
    def is_category(self) -> np.ndarray:
        return np.array([feature.role is Role.CATEGORY for feature in self.features], bool)

    def feature(self, name: str) -> Feature:
        return self.features[self.places[name]]

    def column(self, name: str) -> np.ndarray:
        return self.values[:, self.places[name]]

    def columns(self, names: Iterable[str]) -> np.ndarray:
        """Of shape (n_rows, n_names). A feature that the batch lacks is unknown."""
        places = np.array([self.places.get(name, -1) for name in names], int)
        values = np.full((len(self), len(places)), np.nan, np.float32)
        values[:, places >= 0] = self.values[:, places[places >= 0]]
        return values

    def take(self, rows: np.ndarray | slice) -> "Batch":
        return Batch(self.features, self.values[rows], {name: bag[rows] for name, bag in self.bags.items()})

    def only(self, names: Collection[str]) -> "Batch":
        places = [place for place, feature in enumerate(self.features) if feature.name in names]
        bags = {name: bag for name, bag in self.bags.items() if name in names}
        return Batch([self.features[place] for place in places], self.values[:, places], bags)

    def without_bags(self) -> "Batch":
        return Batch(self.features, self.values)

    def without(self, hidden: np.ndarray) -> "Batch":
        """With NaN wherever a mask of the values' shape is true."""
        return Batch(self.features, np.where(hidden, np.float32(np.nan), self.values), self.bags)


def arrays_of(blocks: Sequence[FeatureBlock]) -> list[Tall]:
    """Each block's values, and then each bag."""
    return [block.values for block in blocks] + [block.bag for block in blocks if block.bag is not None]


class BatchLayout(NamedTuple):
    """How rows of `arrays_of` some blocks make a batch. It holds no array, so it can go to a worker."""

    features: list[Feature]
    n_blocks: int
    bag_names: list[str]

    @classmethod
    def of(cls, blocks: Sequence[FeatureBlock]) -> "BatchLayout":
        return cls(
            features=[feature for block in blocks for feature in block.features],
            n_blocks=len(blocks),
            bag_names=[block.features[0].name for block in blocks if block.bag is not None],
        )

    @property
    def n_arrays(self) -> int:
        return self.n_blocks + len(self.bag_names)

    def batch(self, arrays: Sequence[Any], n_rows: int) -> Batch:
        values = np.hstack([np.zeros((n_rows, 0)), *arrays[: self.n_blocks]], dtype=np.float32)
        bags = dict(zip(self.bag_names, arrays[self.n_blocks :], strict=True))
        return Batch(self.features, values, bags)
