"""Models from a matrix of features to a column's values. They know nothing of graphs or tables."""
