"""The rules that a table's rows obey: finding them in the known cells, and keeping them in the fills.

`columns.rules` says what each kind of rule is, and `graph.rules` runs the search on a whole graph.
"""

from graphfill.rules.completion import CompletedColumn, Completion, complete_rows, fill_table
from graphfill.rules.finding.search import reconfirmed_rules, rules_of_cells

__all__ = [
    "CompletedColumn",
    "Completion",
    "complete_rows",
    "fill_table",
    "reconfirmed_rules",
    "rules_of_cells",
]
