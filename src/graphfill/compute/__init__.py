"""The few heavy operations that the default methods are written against, once per back end."""

from graphfill.compute.placeable import Placeable
from graphfill.compute.placement import place
from graphfill.compute.relations import Direction
from graphfill.compute.workspace import Block, Tall, Workspace

__all__ = ["Block", "Direction", "Placeable", "Tall", "Workspace", "place"]
