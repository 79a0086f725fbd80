import numpy as np
import pytest

from graphfill.compute.typed.memory import GraphInMemory
from graphfill.imputation.features.feature import Batch, Feature, Role
from graphfill.imputation.features.store import FeatureStore
from graphfill.imputation.features.tables import Tables


@pytest.fixture(scope="session")
def store_of():
    return lambda graph: FeatureStore(Tables(graph, GraphInMemory(graph, graph.type_names, map)))


@pytest.fixture(scope="session")
def features_of(store_of):
    """The features that describe the rows of a column, in the table's order: all, or one builder's."""

    def build(graph, column, builder=None):
        store = store_of(graph)
        field = store.tables.fields[column]
        home = store.tables.home_of(field)
        recipes = [recipe for recipe in store.plan(field) if builder in (None, recipe.builder)]
        nodes = store.tables.nodes(home)
        return store.take(home, store.blocks(home, recipes), nodes.where(nodes.member))

    return build


@pytest.fixture(scope="session")
def batch_of():
    """A batch of named numbers."""

    def make(**columns):
        features = [Feature(name, name, Role.NUMBER, distance=0) for name in columns]
        return Batch(features, np.column_stack(list(columns.values())).astype(np.float32))

    return make
