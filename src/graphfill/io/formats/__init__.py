"""A module per file format. Each yields named tables, and decides nothing about their roles."""
