"""Fit the stages to known nodes that are hidden a fold at a time."""
