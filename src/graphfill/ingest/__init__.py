"""From tables of edges and nodes to ids, an adjacency, a node table and the account of the load."""
