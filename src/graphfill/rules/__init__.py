"""The rules that a table's rows obey."""

from graphfill.rules.finding.search import find_rules

__all__ = ["find_rules"]
