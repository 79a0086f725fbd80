"""The names that exports give their columns."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import product

from graphfill.errors import InputError
from graphfill.utils.wording import some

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
    ("level0", "level1"),
    ("preferrednamea", "preferrednameb"),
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
TYPE_NAMES = [
    ":type",
    ":label",
    "type",
    "edgetype",
    "nodetype",
    "label",
    "labels",
    "relation",
    "relationship",
]
TYPE_NAMES += ["relationtype", "relationshiptype", "reltype", "interaction", "predicate", "kind", "bipartite"]
WEIGHTS = ["weight", "edgeweight", "weights", "wt", "combinedscore", "count", "counts", "frequency", "freq"]
WEIGHTS += ["strength", "occurrences", "cooccurrences", "n", "w"]
TIES = ("tie", "edge", "link", "linked", "connected", "adjacent", "isedge", "hasedge", "exists")
# What R, pandas, Spark and spreadsheets call a column of row numbers. A blank name is read as column1.
UNNAMED = ("column1", "unnamed0", "unnamed01")
COUNTERS = [*UNNAMED, "index", "level0", "indexlevel0", "x", "x1", "1", "c0", "", "no", "nr", "row"]
COUNTERS += ["rowid", "rownum", "rownumber", "rownames", "rowname", "sno", "slno", "srno"]

_STORAGE = (
    r"(string|int|integer|long|short|byte|float|double|bool|boolean|date|datetime|point)(\[\])?(\(\w+\))?"
)


@lru_cache(2**18)
def plain(name: str) -> str:
    """A name without its case, punctuation or declared type: `~From`, `weight:double`, `movie:ID(Movie)`."""
    name = name.strip().lower()
    role = re.search(r":(start_id|end_id|id|type|label)(\(.*\))?$", name)
    if role:
        return ":" + role[1].replace("_", "")
    return re.sub(r"[\W_]+", "", re.sub(f":{_STORAGE}$", "", name))


def words(name: str) -> list[str]:
    """The lower-case words of a name: `fromUserID2:int` has from, user, id and 2."""
    bare = re.sub(f"(?i):{_STORAGE}$", "", name)
    return [word.lower() for word in re.findall(r"\d+|[A-Z]+(?![^\W\dA-Z_])|[^\W\d_][^\W\dA-Z_]*", bare)]


def word_set(text: str) -> frozenset[str]:
    """A vocabulary that is written as one text."""
    return frozenset(text.split())


def _end_name(name: str) -> str:
    """`source_id` and `FromNodeId` are `source` and `from`."""
    bare = plain(name)
    return bare if ":" in bare else re.sub(r"(?<=[a-z]{2})(nodeid|node|id)$", "", bare)


def named_ends(names: Sequence[str]) -> list[tuple[str, str]]:
    """The pairs of columns that are named like an edge's ends. The usual names hide the others."""
    return _pairs_called(names, USUAL_ENDS) or _pairs_called(names, OTHER_ENDS)


def usual_ends(names: Sequence[str]) -> list[tuple[str, str]]:
    """The pairs of columns whose names mean nothing but an edge's ends, such as `source` and `target`."""
    return _pairs_called(names, USUAL_ENDS)


def _pairs_called(names: Sequence[str], wanted: Sequence[tuple[str, str]]) -> list[tuple[str, str]]:
    for spell in (plain, _end_name):
        columns: dict[str, list[str]] = {}
        for name in names:
            columns.setdefault(spell(name), []).append(name)
        pairs: list[tuple[str, str]] = []
        for source, target in wanted:
            pairs += product(columns.get(source, ()), columns.get(target, ()))
        if pairs:
            return pairs
    return []


def named(names: Sequence[str], usual: Iterable[str]) -> list[str]:
    """The columns that have one of the `usual` names, the most usual first."""
    rank = {key: place for place, key in enumerate(usual)}
    return sorted((name for name in names if plain(name) in rank), key=lambda name: rank[plain(name)])


def find_column(names: Sequence[str], wanted: str | int, flag: str, place: str) -> str:
    """The column that the user means: by exact name, by name in any spelling, or by number from 1."""
    text = str(wanted).strip()
    if text in names:
        return text
    alike = named(names, [plain(text)])
    if len(alike) == 1:
        return alike[0]
    if text.isdecimal() and 1 <= int(text) <= len(names):
        return names[int(text) - 1]
    raise InputError(f"{place} has no column {text!r} ({flag}). Its columns are {some(names, 20)}.")


def distinct_names(names: Iterable[str]) -> list[str]:
    """Names for a header in which some are blank or repeated."""
    given = [name.strip() for name in names]
    taken = set(given)
    seen = set()
    result = []
    for number, name in enumerate(given, 1):
        if not name or name in seen:
            name = f"{name}.{number}" if name else f"column{number}"
            while name in taken:
                name += "_"
        taken.add(name)
        seen.add(name)
        result.append(name)
    return result
