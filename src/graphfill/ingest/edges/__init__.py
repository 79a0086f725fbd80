"""Edges: the columns of an edge list, its ends, weights and relations, and the edges made from cells."""
