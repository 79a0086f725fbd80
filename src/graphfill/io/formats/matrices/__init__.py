"""Files and folders that hold a graph as arrays."""
