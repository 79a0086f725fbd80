"""Compare methods on the user's own graph, by hiding some of what it knows."""
