"""The one serialiser: named tuples and dataclasses as plain dicts, lists and arrays, and back."""

import dataclasses
from collections.abc import Callable
from types import NoneType, UnionType
from typing import Any, TypeVar, Union, get_args, get_origin, get_type_hints

Record = TypeVar("Record", bound=type)

_KEYS: dict[type, dict[str, str]] = {}


def saved_as(*keys: str) -> Callable[[Record], Record]:
    """Give each field of a named tuple or dataclass, in order, its key in a saved model.

    The keys are the file format. The class and its fields can be renamed without changing it.

    >>> from typing import NamedTuple
    >>> @saved_as("low", "high")
    ... class Span(NamedTuple):
    ...     start: int
    ...     stop: int
    >>> to_plain([Span(1, 2)]), from_plain(Span, {"low": 1, "high": 2})
    ([{'low': 1, 'high': 2}], Span(start=1, stop=2))
    """

    def register(kind: Record) -> Record:
        fields = getattr(kind, "_fields", None) or [field.name for field in dataclasses.fields(kind)]
        _KEYS[kind] = dict(zip(fields, keys, strict=True))
        return kind

    return register


def to_plain(value: Any) -> Any:
    """`value` with each record, however nested in lists and dicts, as a dict under its saved keys."""
    if type(value) in _KEYS:
        return {key: to_plain(getattr(value, field)) for field, key in _KEYS[type(value)].items()}
    if hasattr(value, "_fields") or dataclasses.is_dataclass(value):
        raise TypeError(f"{type(value).__name__} has no saved keys. Give it some with @saved_as.")
    if isinstance(value, dict):
        return {key: to_plain(item) for key, item in value.items()}
    return [to_plain(item) for item in value] if isinstance(value, list | tuple) else value


def from_plain(kind: Any, value: Any) -> Any:
    """The inverse of `to_plain`, for a value annotated as `kind`.

    That may be a record, a list, a dict or a tuple of one type, or any of them or None.
    """
    origin, arguments = get_origin(kind), get_args(kind)
    if value is None:
        return None
    if origin in (UnionType, Union):
        return from_plain(next(option for option in arguments if option is not NoneType), value)
    if origin in (list, tuple):
        return origin(from_plain(arguments[0], item) for item in value)
    if origin is dict:
        return {key: from_plain(arguments[1], item) for key, item in value.items()}
    if kind in _KEYS:
        hints = get_type_hints(kind)
        return kind(**{field: from_plain(hints[field], value[key]) for field, key in _KEYS[kind].items()})
    return value
