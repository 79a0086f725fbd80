"""Small parts that know nothing of graphs."""
