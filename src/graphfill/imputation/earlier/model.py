"""A saved model that fills every kind of column."""

from collections.abc import Iterator, Sequence
from typing import Any, Self

from graphfill.compute import Workspace
from graphfill.graph.protocol import GraphLike
from graphfill.imputation.blocks.model import WideModel
from graphfill.imputation.blocks.outputs import ResultPlaces, TargetOutput
from graphfill.imputation.blocks.prediction import ResultPiece
from graphfill.imputation.blocks.scopes import ScopedGraph, numbered_by_id
from graphfill.imputation.earlier.outputs import CategoryOutput, ListOutput
from graphfill.imputation.earlier.prediction import StackedPredictor
from graphfill.imputation.earlier.records import SubmodelStacks
from graphfill.utils.records import from_plain, to_plain


def load_blocks(state: dict[str, Any]) -> WideModel:
    """The model whose `state` this is, whichever release fitted it."""
    return EarlierModel.from_state(state) if "stacks" in state else WideModel.from_state(state)


class EarlierModel(WideModel):
    """A `WideModel` with the stacks that the migration of formats 1 and 2 sets beside it."""

    _stacks: list[SubmodelStacks]

    def state(self) -> dict[str, Any]:
        return super().state() | {"stacks": to_plain(self._stacks)}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        model = super().from_state(state)
        model._stacks = from_plain(list[SubmodelStacks], state["stacks"])
        return model

    def _pieces(self, space: Workspace, graph: GraphLike, spreads: bool) -> Iterator[ResultPiece]:
        space = numbered_by_id(space, graph)
        for submodel, stacks in zip(self._submodels, self._stacks, strict=True):
            scoped = ScopedGraph.of(space, graph, submodel.scope, submodel.projection)
            predictor = StackedPredictor(
                scoped, submodel, stacks, attributes=space.attributes, means=self.moments.mean
            )
            yield from predictor.pieces(spreads)

    def _outputs(self, graph: GraphLike, pieces: Sequence[ResultPiece]) -> list[list[TargetOutput]]:
        outputs = super()._outputs(graph, pieces)
        places = ResultPlaces(pieces, len(self.moments.mean))
        kinds = {field.start: field.kind for field in graph.encoding.fields} if graph.encoding else {}
        for own, submodel, stacks in zip(outputs, self._submodels, self._stacks, strict=True):
            for number, target in enumerate(submodel.targets):
                model = stacks.targets[number]
                curve = submodel.models[number].curve
                if target.kind == "category":
                    own[number] = CategoryOutput(target, places, self.moments, model=model, curve=curve)
                elif kinds.get(target.attributes[0]) == "list":
                    # The estimates of a short list have been through the curve already.
                    curve = curve if model.ranked else None
                    own[number] = ListOutput(target, places, self.moments, model=model, curve=curve)
        return outputs
