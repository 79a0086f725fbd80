"""Name a cluster by what most of its members have, and word a mere excess as one."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

Attribute = dict[str, Any]

MOST_PHRASES = 3
MOST_WITH_EXCESSES = 2
NAME_LENGTH = 80
"""A phrase that would take a name past this many characters is left out, unless it is the first."""
MOST_NAMED_LEVELS = 3
TELLING_FROM = 0.15
"""The difference from the other nodes, as Somers' D, below which a majority or a median says little."""
NEARLY_ALL = 0.9
LEAST_RATIO = 1.5
LEAST_EXCESS = 0.04
MOST_RATIO = 20


class Phrases(NamedTuple):
    """What most members have in one column, or else what they merely have more often. Either may be empty."""

    majority: str = ""
    excess: str = ""


def cluster_names(profiles: list[dict[str, Any]]) -> list[str]:
    """A few words for each profile. Typical members name those that would have none, or the same."""
    descriptions = [_description(profile) for profile in profiles]
    uses = Counter(descriptions)
    names = []
    for description, profile in zip(descriptions, profiles, strict=True):
        if not description:
            names.append(_by_members(profile, 2))
        elif uses[description] > 1 and profile["members"]:
            names.append(f"{description} · {_by_members(profile, 1)}")
        else:
            names.append(description)
    return names


def column_label(attribute: Attribute) -> str:
    """The column's name without its table's, and for a key whose row is named, without `_id`."""
    label = attribute["column"].removeprefix(f"{attribute['node_type']}.")
    return re.sub(r"(?<=\w)([_ ][Ii][Dd]|Id|ID)$", "", label) if attribute["kind"] == "key" else label


def _description(profile: dict[str, Any]) -> str:
    """What the members do, what most of them have, then mere excesses if that is under two phrases."""
    by_column: dict[tuple[str, str], list[Attribute]] = {}
    for attribute in profile["attributes"]:
        column = "" if attribute["kind"] == "present" else attribute["column"]
        by_column.setdefault((column, attribute["kind"]), []).append(attribute)
    majorities = []
    excesses = []
    for attributes in by_column.values():
        found = PHRASES[attributes[0]["kind"]](attributes)
        mark = " (ignored)" if attributes[0]["ignored"] else ""
        if found.majority:
            majorities.append(found.majority + mark)
        if found.excess:
            excesses.append(found.excess + mark)

    phrases = _activity(profile["activity"])
    room = NAME_LENGTH + len("".join(phrases)) // 2
    for candidates, most in ((majorities, MOST_PHRASES), (excesses, MOST_WITH_EXCESSES)):
        for phrase in candidates:
            if not phrases or (len(phrases) < most and len("".join([*phrases, phrase])) <= room):
                phrases.append(phrase)
    return " · ".join(phrases)


def _activity(activity: list[dict[str, Any]]) -> list[str]:
    if not activity:
        return []
    label = activity[0]["column"].rpartition(".")[2]
    return [f"{label}: more {_series((entry['item'] for entry in activity[:MOST_NAMED_LEVELS]), 'and')}"]


def _by_members(profile: dict[str, Any], most: int) -> str:
    called = [
        name or (f"node {node}" if str(node).isdigit() else str(node))
        for node, name in zip(profile["members"][:most], profile["member_names"], strict=False)
    ]
    if not called:
        return ""
    return f"{'only' if profile['size'] == len(called) else 'around'} {_series(called, 'and')}"


def _number(own: list[Attribute]) -> Phrases:
    """`high` means that three quarters of the members are above the median of the other nodes."""
    attribute = own[0]
    is_time = attribute["kind"] == "date" or (
        "year" in attribute["column"].lower() and attribute["inside"] > 1000
    )
    lower, upper = attribute["quartiles"]
    if attribute["effect"] > 0:
        plain, comparative = ("late", "later") if is_time else ("high", "higher")
        is_beyond = lower > attribute["outside"]
    else:
        plain, comparative = ("early", "earlier") if is_time else ("low", "lower")
        is_beyond = upper < attribute["outside"]
    if is_beyond and attribute["strength"] >= 2 * TELLING_FROM:
        return Phrases(majority=f"{plain} {column_label(attribute)}")
    if attribute["strength"] >= TELLING_FROM:
        return Phrases(excess=f"somewhat {comparative} {column_label(attribute)}")
    return Phrases()


def _flag(own: list[Attribute]) -> Phrases:
    label = column_label(own[0])
    inside = own[0]["inside"]
    outside = own[0]["outside"]
    if _is_majority(inside, outside):
        return Phrases(majority=_mostly(inside) + label)
    if _is_majority(1 - inside, 1 - outside):
        return Phrases(majority=f"{_mostly(1 - inside)}not {label}")
    if _is_excess(own[0]):
        return Phrases(excess=f"{_times(inside, outside)} {label}")
    if outside - inside >= LEAST_EXCESS and outside >= LEAST_RATIO * inside:
        return Phrases(excess=f"{'less often' if inside else 'never'} {label}")
    return Phrases()


def _category(own: list[Attribute]) -> Phrases:
    """The fewest levels that together hold most of the members."""
    label = column_label(own[0])
    inside = outside = 0.0
    for count, attribute in enumerate(own[:MOST_NAMED_LEVELS], 1):
        inside += attribute["inside"]
        outside += attribute["outside"]
        if _is_majority(inside, outside):
            levels = _series((x["level"] for x in own[:count]), "or")
            return Phrases(majority=f"{label}: {_mostly(inside)}{levels}")
    excess = next(filter(_is_excess, own), None)
    if excess is None:
        return Phrases()
    return Phrases(excess=f"{label}: {_times(excess['inside'], excess['outside'])} {excess['level']}")


def _items(own: list[Attribute]) -> Phrases:
    """A list's items, a text's words, or the columns of a bag of words. A cell holds several."""
    kind = own[0]["kind"]
    label = "" if kind == "present" else f"{column_label(own[0])}: "

    def spelt(attributes: list[Attribute]) -> str:
        items = [x["level"] or x["column"] for x in attributes[:MOST_NAMED_LEVELS]]
        return ", ".join(f"“{item}”" if kind == "word" else item for item in items)

    most = [x for x in own if _is_majority(x["inside"], x["outside"])]
    if most:
        return Phrases(majority=f"{label}{_mostly(min(x['inside'] for x in most))}has {spelt(most)}")
    excess = list(filter(_is_excess, own))
    return Phrases(excess=f"{label}more often has {spelt(excess)}") if excess else Phrases()


PHRASES = {
    "number": _number,
    "date": _number,
    "flag": _flag,
    "category": _category,
    "key": _category,
    "item": _items,
    "word": _items,
    "present": _items,
}


def _mostly(share: float) -> str:
    return "mostly " if share < NEARLY_ALL else ""


def _is_majority(inside: float, outside: float) -> bool:
    """What most other nodes have too needs twice the difference."""
    least = 2 * TELLING_FROM if outside > 0.5 else TELLING_FROM
    return inside > 0.5 and inside - outside >= least


def _is_excess(attribute: Attribute) -> bool:
    inside = attribute["inside"]
    outside = attribute["outside"]
    return bool(inside - outside >= LEAST_EXCESS and inside >= LEAST_RATIO * outside)


def _times(inside: float, outside: float) -> str:
    """
    >>> _times(0.1, 0.048), _times(0.3, 0.06), _times(0.3, 0.19), _times(0.1, 0)
    ('twice as often', '5 times as often', 'more often', 'far more often')
    """
    if inside > MOST_RATIO * outside:
        return "far more often"
    ratio = int(inside / outside + 0.2)
    return {1: "more often", 2: "twice as often"}.get(ratio, f"{ratio} times as often")


def _series(items: Iterable[str], conjunction: str) -> str:
    *first, last = items
    return f"{', '.join(first)} {conjunction} {last}" if first else last
