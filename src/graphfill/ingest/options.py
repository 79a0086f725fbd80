"""What a user can say about how tables are to be read."""

from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

from graphfill.errors import InputError


class TableOptions(TypedDict, total=False):
    """Each option overrides a guess. A column is given by its name or by its number, counted from 1.

    source, target : the columns of the edges' ends
    id : the node table's id column
    weight : the column of edge weights; "none" leaves a column called weight unused
    edge_type, node_type : keep only the rows with one of these types, given as VALUE or COLUMN=VALUE
    kinds : column name to "number", "category", "list", "text", "date" or "identifier"
    ignore : columns to leave out of the model
    missing : further cell values that mean missing
    not_missing : usual markers of a missing value, such as NA, that are values in columns of words
    decimal : "." or ","
    date_order : "dmy" or "mdy"
    """

    source: str | int | None
    target: str | int | None
    id: str | int | None
    weight: str | int | None
    edge_type: str | Sequence[str] | None
    node_type: str | Sequence[str] | None
    kinds: Mapping[str, str] | None
    ignore: str | Sequence[str] | None
    missing: str | Sequence[str] | None
    not_missing: str | Sequence[str] | None
    decimal: str | None
    date_order: str | None


def listed(option: Any) -> list[str]:
    """An option that takes one value or several, as a list."""
    if option is None:
        return []
    return [str(option)] if isinstance(option, str | int | float) else [str(value) for value in option]


def check_choice(flag: str, value: str | None, choices: Sequence[str]) -> None:
    if value is not None and value not in choices:
        raise InputError(f"{flag} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def check_options(options: Mapping[str, Any]) -> None:
    if unknown := sorted(set(options) - set(TableOptions.__annotations__)):
        raise TypeError(
            f"Unknown option {unknown[0]!r}. The options are {', '.join(TableOptions.__annotations__)}."
        )
    check_choice("--decimal", options.get("decimal"), (".", ","))
    check_choice("--date-order", options.get("date_order"), ("dmy", "mdy"))
