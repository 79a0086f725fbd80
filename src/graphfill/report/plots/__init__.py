"""Each plot draws a part of a `Report` on Matplotlib axes, and returns the axes."""
