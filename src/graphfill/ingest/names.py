"""The names that exports give their columns."""

import re
from collections.abc import Iterable, Sequence

from graphfill.errors import InputError

USUAL_ENDS = [
    ("source", "target"),
    ("src", "dst"),
    ("src", "tgt"),
    ("src", "trg"),
    ("src", "dest"),
    ("source", "destination"),
    ("source", "dest"),
    ("from", "to"),
    (":startid", ":endid"),
]
OTHER_ENDS = [
    ("origin", "destination"),
    ("origin", "dest"),
    ("start", "end"),
    ("node1", "node2"),
    ("nodea", "nodeb"),
    ("id1", "id2"),
    ("vertex1", "vertex2"),
    ("outv", "inv"),
    ("u", "v"),
    ("head", "tail"),
    ("subject", "object"),
    ("parent", "child"),
    ("sender", "receiver"),
    ("sender", "recipient"),
    ("follower", "followee"),
    ("follower", "followed"),
    ("citing", "cited"),
]
IDS = (":id", "id", "nodeid", "node", "vertexid", "vertex")
TOTALS = ("total", "totals", "grand total", "sum", "average")
TYPES = (":type", ":label", "type", "edgetype", "nodetype", "label", "labels", "relation", "relationship")

_STORAGE = (
    r"(string|int|integer|long|short|byte|float|double|bool|boolean|date|datetime|point)(\[\])?(\(\w+\))?"
)


def plain(name: str) -> str:
    """A name without its case, punctuation or declared type: `~From`, `weight:double`, `movie:ID(Movie)`."""
    name = name.strip().lower()
    if role := re.search(r":(start_id|end_id|id|type|label)(\(.*\))?$", name):
        return ":" + role[1].replace("_", "")
    return re.sub(r"[\W_]+", "", re.sub(f":{_STORAGE}$", "", name))


def _end_name(name: str) -> str:
    """`source_id` and `FromNodeId` are `source` and `from`."""
    return (
        re.sub(r"(?<=[a-z]{2})(nodeid|node|id)$", "", plain(name)) if ":" not in plain(name) else plain(name)
    )


def named_ends(names: Sequence[str]) -> list[tuple[str, str]]:
    """The pairs of columns that are named like an edge's ends, from the most usual tier that has any."""
    for spell, tier in (
        (plain, USUAL_ENDS),
        (_end_name, USUAL_ENDS),
        (plain, OTHER_ENDS),
        (_end_name, OTHER_ENDS),
    ):
        spelt = [(spell(name), name) for name in names]
        pairs = [
            (first, second)
            for source, target in tier
            for first in (name for key, name in spelt if key == source)
            for second in (name for key, name in spelt if key == target)
        ]
        if pairs:
            return pairs
    return []


def named(names: Sequence[str], usual: Iterable[str]) -> list[str]:
    """The columns that have one of the `usual` names, the most usual first."""
    spelt = [(plain(name), name) for name in names]
    return [name for wanted in usual for key, name in spelt if key == wanted]


def find_column(names: Sequence[str], wanted: str | int, flag: str, place: str) -> str:
    """The column that the user means: by exact name, by name in any spelling, or by number from 1."""
    text = str(wanted).strip()
    if text in names:
        return text
    if len(alike := named(names, [plain(text)])) == 1:
        return alike[0]
    if text.isdecimal() and 1 <= int(text) <= len(names):
        return names[int(text) - 1]
    raise InputError(f"{place} has no column {text!r} ({flag}). Its columns are {some(names, 20)}.")


def some(values: Sequence[object], most: int = 5) -> str:
    """The first few values, for a message."""
    return ", ".join(repr(value)[:60] for value in values[:most]) + (", ..." if len(values) > most else "")


def distinct_names(names: Iterable[str]) -> list[str]:
    """Names for a header in which some are blank or repeated."""
    given = [name.strip() for name in names]
    taken, seen, result = set(given), set(), []
    for number, name in enumerate(given, 1):
        if not name or name in seen:
            name = f"{name}.{number}" if name else f"column{number}"
            while name in taken:
                name += "_"
        taken.add(name)
        seen.add(name)
        result.append(name)
    return result
