"""The one serialiser: named tuples and dataclasses as plain dicts, lists and arrays, and back.

A field is saved under its own name. So renaming a field changes the file format, unless `saved_as` keeps
its key.
"""

import dataclasses
from collections.abc import Callable
from types import NoneType, UnionType
from typing import Any, TypeVar, Union, get_args, get_origin, get_type_hints

from scipy import sparse

RecordClass = TypeVar("RecordClass", bound=type)

_KEY_OF_FIELD: dict[type, dict[str, str]] = {}


def saved_as(*keys: str, **key_of_field: str) -> Callable[[RecordClass], RecordClass]:
    """Save some fields of a named tuple or dataclass under other keys than their names.

    Name each such field, as below, or else list a key for every field in order.

    >>> from typing import NamedTuple
    >>> @saved_as(stop="end")
    ... class Span(NamedTuple):
    ...     start: int
    ...     stop: int
    >>> to_plain([Span(1, 2)]), from_plain(Span, {"start": 1, "end": 2})
    ([{'start': 1, 'end': 2}], Span(start=1, stop=2))
    """

    def register(kind: RecordClass) -> RecordClass:
        fields = _field_names(kind)
        unknown = key_of_field.keys() - set(fields)
        if unknown:
            raise TypeError(f"{kind.__name__} has no field called {min(unknown)!r}.")
        _KEY_OF_FIELD[kind] = dict(zip(fields, keys, strict=True)) if keys else key_of_field
        return kind

    return register


def to_plain(value: Any) -> Any:
    """`value` with each record, however nested in lists and dicts, as a dict under its saved keys."""
    if _is_record(type(value)):
        return {key: to_plain(getattr(value, field)) for field, key in _saved_keys(type(value)).items()}
    if isinstance(value, sparse.csr_array):
        return {"data": value.data, "indices": value.indices, "indptr": value.indptr, "width": value.shape[1]}
    if isinstance(value, dict):
        return {key: to_plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_plain(item) for item in value]
    return value


def from_plain(kind: Any, value: Any) -> Any:
    """The inverse of `to_plain`, for a value annotated as `kind`.

    That may be a record, a CSR array, a list, a dict or a tuple of one type, or a union. The records of a
    union are told apart by their keys. A record whose arrays are followed without bounds checks has a method
    `check_loaded`, which raises ValueError if they do not fit together.
    """
    if value is None:
        return None
    origin = get_origin(kind)
    arguments = get_args(kind)
    if origin in (UnionType, Union):
        return from_plain(_option_of(value, arguments), value)
    if origin in (list, tuple):
        return origin(from_plain(arguments[0], item) for item in value)
    if origin is dict:
        return {key: from_plain(arguments[1], item) for key, item in value.items()}
    return _single_from_plain(kind, value)


def _single_from_plain(kind: Any, value: Any) -> Any:
    if kind is sparse.csr_array:
        shape = (len(value["indptr"]) - 1, int(value["width"]))
        matrix = sparse.csr_array((value["data"], value["indices"], value["indptr"]), shape)
        matrix.check_format()
        return matrix
    if _is_record(kind):
        hints = get_type_hints(kind)
        fields = {field: from_plain(hints[field], value[key]) for field, key in _saved_keys(kind).items()}
        record = kind(**fields)
        if hasattr(record, "check_loaded"):
            record.check_loaded()
        return record
    return value


def _option_of(value: Any, options: tuple[Any, ...]) -> Any:
    """The member of a union that `value` was saved from."""
    kinds = [option for option in options if option is not NoneType]
    if len(kinds) == 1 or not isinstance(value, dict):
        return kinds[0]
    by_keys = {frozenset(_saved_keys(kind).values()): kind for kind in kinds if _is_record(kind)}
    return by_keys.get(frozenset(value), kinds[0])


def _is_record(kind: Any) -> bool:
    return dataclasses.is_dataclass(kind) or hasattr(kind, "_fields")


def _field_names(kind: Any) -> list[str]:
    if dataclasses.is_dataclass(kind):
        return [field.name for field in dataclasses.fields(kind)]
    return list(kind._fields)


def _saved_keys(kind: type) -> dict[str, str]:
    """The key of each field."""
    other_keys = _KEY_OF_FIELD.get(kind, {})
    return {field: other_keys.get(field, field) for field in _field_names(kind)}
