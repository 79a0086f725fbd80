"""Communities of the edges: the objectives, the moves that raise them, and the levels."""
