"""A saved imputer of format 1 in today's layout."""

from typing import Any


def from_format_1(saved: dict[str, Any]) -> None:
    """Rewrite `saved` in place."""
