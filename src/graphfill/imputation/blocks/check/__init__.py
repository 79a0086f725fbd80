"""Score the whole fit on known values that it never sees."""
