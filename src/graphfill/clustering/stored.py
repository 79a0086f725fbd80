"""A fitted model as plain data. The names of its fields are part of the saved file's format."""

from typing import Any

from graphfill.clustering.attributes import AttributeMap, Scaling
from graphfill.clustering.mixture import Mixture
from graphfill.clustering.model import Model
from graphfill.clustering.views import Recipe
from graphfill.clustering.votes import Links, Round

PARTS = {
    "mapping": AttributeMap,
    "scaling": Scaling,
    "recipe": Recipe,
    "mixture": Mixture,
    "rounds": Round,
    "own": Mixture,
    "links": Links,
}


def to_plain(value: Any) -> Any:
    if isinstance(value, list):
        return [to_plain(item) for item in value]
    if isinstance(value, tuple):
        return {name: to_plain(field) for name, field in value._asdict().items()}  # type: ignore[attr-defined]
    return value


def from_plain(value: Any, kind: Any = Model) -> Any:
    if isinstance(value, list):
        return [from_plain(item, kind) for item in value]
    if isinstance(value, dict):
        return kind(**{name: from_plain(field, PARTS.get(name)) for name, field in value.items()})
    return value
