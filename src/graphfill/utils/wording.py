"""Counts and lists in messages."""

from collections.abc import Sequence


def counted(count: int, noun: str) -> str:
    """A count with its noun, whose plural ends in s.

    >>> counted(1, "node"), counted(2000, "node")
    ('1 node', '2,000 nodes')
    """
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some(values: Sequence[object], most: int = 5) -> str:
    """The first few values, quoted."""
    return ", ".join(repr(value)[:60] for value in values[:most]) + (", ..." if len(values) > most else "")
