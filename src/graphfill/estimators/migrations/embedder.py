"""A saved Embedder of an earlier format in the layout of the next."""

from typing import Any


def from_format_2(saved: dict[str, Any]) -> None:
    """Rewrite `saved` in place. Format 2 did not record how far its walks were summed."""
    saved["state"]["tolerance"] = 0.02
