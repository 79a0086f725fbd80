"""The outer check: hold out known rows that are like the gaps, and score the pipeline on them."""
