"""Sparse counts of what a path reaches: words, list items, a large category's levels, or nodes."""

import numpy as np
from scipy import sparse

from graphfill.imputation.features.feature import Feature, FeatureBlock, Recipe
from graphfill.imputation.features.tables import Tables, Types, end_of


def bag_block(tables: Tables, home: Types, recipe: Recipe) -> FeatureBlock:
    """The bag of the recipe's one column or, if it has none, of the nodes themselves."""
    end = end_of(home, recipe.path)
    if recipe.columns:
        (name,) = recipe.columns
        bag = tables.sparse_cells(end, name)
        source = f"{name} of neighbours" if recipe.path and end == home else name
        feature = Feature(recipe.name_for(name), source + recipe.via, column=tables.fields.get(name))
    else:
        nodes = tables.nodes(end)
        bag = nodes.map(_own_number, nodes.index, n_nodes=tables.graph.n_nodes)
        linked = "neighbours" if end == home else end[0] or recipe.path[-1].relations[0]
        feature = Feature(recipe.name_for(), f"which {linked} it links to{recipe.via}", names_nodes=True)
    for _, edges in tables.edges_back(home, recipe.path):
        bag = edges.map(_added_up, [bag])
    return FeatureBlock([feature], tables.nodes(home).map(_log_sizes, bag), bag)


def _own_number(index: np.ndarray, *, n_nodes: int) -> sparse.csr_array:
    entries = (np.ones(len(index), np.float32), index, np.arange(len(index) + 1))
    return sparse.csr_array(entries, (len(index), n_nodes))


def _added_up(edges: sparse.csr_array, bag: sparse.csr_array) -> sparse.csr_array:
    return edges @ bag


def _log_sizes(bag: sparse.csr_array) -> np.ndarray:
    sizes = np.diff(bag.indptr)[:, None]
    return np.where(sizes > 0, np.log1p(sizes), np.nan).astype(np.float32)
