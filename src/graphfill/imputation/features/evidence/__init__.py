"""Features from other rows' values of the column to fill. A training row's are made without its own fold."""
