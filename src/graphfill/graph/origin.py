"""What the reader knew of a graph's source. No method looks at it: it serves the summary and the writers."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from graphfill.ingest.load_summary import LoadSummary
from graphfill.ingest.table import Table


@dataclass(frozen=True)
class Origin:
    """A graph that was made from matrices has an empty one.

    Attributes
    ----------
    load : what became of the source's rows
    options : the reading options, with those added that make a later file be read in the same way
    sources : the user's tables by name, if keys joined them
    edge_tables : relation to the user's further columns, beside ends that are node numbers
    """

    load: LoadSummary = field(default_factory=LoadSummary)
    options: Mapping[str, Any] = field(default_factory=dict)
    sources: Mapping[str, Table] = field(default_factory=dict)
    edge_tables: Mapping[str, Table] = field(default_factory=dict)
