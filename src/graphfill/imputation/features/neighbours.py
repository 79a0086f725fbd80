"""Means of the columns over a node's neighbours of its own type."""

import numpy as np
from scipy import sparse

from graphfill.imputation.features.children import mean_terms, term_columns
from graphfill.imputation.features.feature import Feature, FeatureBlock, Recipe
from graphfill.imputation.features.tables import Tables, Types


def neighbour_block(tables: Tables, home: Types, recipe: Recipe) -> FeatureBlock:
    """The weighted means one step away or, if the path takes its step twice, two steps away.

    A walk that returns is left out, since a row with a gap may lack the cells that it would bring back.
    """
    fields = [tables.fields[name] for name in recipe.columns]
    terms = mean_terms(fields)
    nodes = tables.nodes(home)
    edges = tables.typed.edges(home, recipe.path[0])
    columns = nodes.map(term_columns, tables.cells(home, recipe.columns), terms=terms, fields=fields)
    own = nodes.map(_with_masks, columns)
    sums = edges.product(own)
    who = "neighbours"
    if len(recipe.path) == 2:
        inverse_degrees = edges.map(_inverse_degrees, [])
        onward = edges.product(nodes.map(np.multiply, sums, inverse_degrees))
        returning = edges.map(_returning_weight, [inverse_degrees])
        sums = nodes.map(_without_own, onward, own, returning)
        who = "neighbours' neighbours"
    features = []
    for term in terms:
        field = fields[term.places[0]]
        name = recipe.name_for(field.name, str(term.level))
        features.append(Feature(name, f"{field.name} of {who}{recipe.via}", column=field))
    return FeatureBlock(features, nodes.map(_means, sums))


def _with_masks(columns: np.ndarray) -> np.ndarray:
    """The columns with zeros in their gaps, and then whether each is known."""
    known = ~np.isnan(columns)
    return np.hstack([np.where(known, columns, 0), known], dtype=np.float32)


def _means(sums: np.ndarray) -> np.ndarray:
    values, weights = np.hsplit(sums, 2)
    return values / np.where(weights > 0, weights, np.nan)


def _inverse_degrees(edges: sparse.csr_array) -> np.ndarray:
    degrees = edges.sum(axis=1)[:, None]
    return (1 / np.where(degrees > 0, degrees, np.inf)).astype(np.float32)


def _returning_weight(edges: sparse.csr_array, inverse_degrees: np.ndarray) -> np.ndarray:
    return edges.power(2) @ inverse_degrees


def _without_own(sums: np.ndarray, own: np.ndarray, returning: np.ndarray) -> np.ndarray:
    others = sums - returning * own
    weights = np.hsplit(others, 2)[1]
    weights[weights < 1e-3 * returning] = 0  # What is left is rounding.
    return others
