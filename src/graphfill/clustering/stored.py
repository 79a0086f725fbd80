"""A fitted model as plain data. The names of its fields are part of the saved file's format."""

from typing import Any

from graphfill.clustering.attributes import AttributeMap, Scaling
from graphfill.clustering.mixture import Mixture
from graphfill.clustering.model import Model
from graphfill.clustering.views import Recipe
from graphfill.clustering.votes import Links

PARTS = {
    "mapping": AttributeMap,
    "scaling": Scaling,
    "recipe": Recipe,
    "mixture": Mixture,
    "own": Mixture,
    "links": Links,
}


def model_to_dict(model: Any) -> dict[str, Any]:
    return {
        name: model_to_dict(value) if name in PARTS and value is not None else value
        for name, value in model._asdict().items()
    }


def model_from_dict(fields: dict[str, Any], kind: Any = Model) -> Any:
    return kind(
        **{
            name: model_from_dict(value, PARTS[name]) if name in PARTS and value is not None else value
            for name, value in fields.items()
        }
    )
