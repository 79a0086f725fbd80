"""Nested named tuples as plain dicts and lists, and back."""

from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints


def plain(value: Any) -> Any:
    """`value` with each named tuple turned into a dict."""
    if hasattr(value, "_asdict"):
        return {name: plain(item) for name, item in value._asdict().items()}
    return [plain(item) for item in value] if isinstance(value, list) else value


def rebuilt(kind: Any, value: Any) -> Any:
    """The inverse of `plain`, for a value of the annotated type `kind`."""
    if value is None:
        return None
    if get_origin(kind) is list:
        return [rebuilt(get_args(kind)[0], item) for item in value]
    if isinstance(kind, UnionType):
        return rebuilt(get_args(kind)[0], value)
    if hasattr(kind, "_fields"):
        return kind(**{name: rebuilt(hint, value[name]) for name, hint in get_type_hints(kind).items()})
    return value
