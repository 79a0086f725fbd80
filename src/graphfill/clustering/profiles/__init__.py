"""Segments: nodes that are alike in what they link to, or in their own columns."""
