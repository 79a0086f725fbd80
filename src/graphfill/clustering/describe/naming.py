"""Name a cluster by what most of its members have, and word a mere excess as one."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

Attribute = dict[str, Any]

MOST_PHRASES = 3, 2
NAME_LENGTH = 80
"""A phrase that would take a name past this many characters is left out, unless it is the first."""
MOST_LEVELS = 3
TELLING_FROM = 0.15
"""The difference from the other nodes, as Somers' D, below which a majority or a median says little."""
NEARLY_ALL = 0.9
LEAST_RATIO, LEAST_EXCESS = 1.5, 0.04
MOST_RATIO = 20


def cluster_names(profiles: list[dict[str, Any]]) -> list[str]:
    """A few words for each profile. Typical members name those that would have none, or the same."""
    names = [_description(profile["attributes"]) for profile in profiles]
    uses = Counter(names)
    return [
        name
        if name and uses[name] == 1
        else " · ".join(filter(None, [name, _by_members(own, 2 - bool(name))]))
        for name, own in zip(names, profiles, strict=True)
    ]


def _description(attributes: list[Attribute]) -> str:
    """What most members have, then mere excesses if that makes fewer than two phrases."""
    by_column: dict[tuple[str, str], list[Attribute]] = {}
    for attribute in attributes:
        column = "" if attribute["kind"] == "present" else attribute["column"]
        by_column.setdefault((column, attribute["kind"]), []).append(attribute)
    found = [(PHRASES[kind](own), " (ignored)" * own[0]["ignored"]) for (_, kind), own in by_column.items()]
    phrases: list[str] = []
    for place, most in enumerate(MOST_PHRASES):
        for phrase in (pair[place] + mark for pair, mark in found if pair[place]):
            if not phrases or (len(phrases) < most and len("".join([*phrases, phrase])) <= NAME_LENGTH):
                phrases.append(phrase)
    return " · ".join(phrases)


def _by_members(profile: dict[str, Any], most: int) -> str:
    pairs = list(zip(profile["members"], profile["member_names"], strict=True))[:most]
    called = [name or f"{'node ' * str(node).isdigit()}{node}" for node, name in pairs]
    return (
        f"{'only' if profile['size'] == len(called) else 'around'} {_series(called, 'and')}" if called else ""
    )


def column_label(attribute: Attribute) -> str:
    """The column's name without its table's, and for a key whose row is named, without `_id`."""
    label = attribute["column"].removeprefix(f"{attribute['node_type']}.")
    return re.sub(r"(?<=\w)([_ ][Ii][Dd]|Id|ID)$", "", label) if attribute["kind"] == "key" else label


def _number(own: list[Attribute]) -> tuple[str, str]:
    """`high` means that three quarters of the members are above the median of the other nodes."""
    (attribute,), rises = own, own[0]["effect"] > 0
    words = [("low", "lower"), ("high", "higher")]
    if attribute["kind"] == "date" or ("year" in attribute["column"].lower() and attribute["inside"] > 1000):
        words = [("early", "earlier"), ("late", "later")]
    (lower, upper), (plain, comparative) = attribute["quartiles"], words[rises]
    beyond = lower > attribute["outside"] if rises else upper < attribute["outside"]
    if beyond and attribute["strength"] >= 2 * TELLING_FROM:
        return f"{plain} {column_label(attribute)}", ""
    return "", f"somewhat {comparative} {column_label(attribute)}" * (attribute["strength"] >= TELLING_FROM)


def _flag(own: list[Attribute]) -> tuple[str, str]:
    label, inside, outside = column_label(own[0]), own[0]["inside"], own[0]["outside"]
    if _is_majority(inside, outside):
        return _mostly(inside) + label, ""
    if _is_majority(1 - inside, 1 - outside):
        return f"{_mostly(1 - inside)}not {label}", ""
    if _is_excess(own[0]):
        return "", f"{_times(inside, outside)} {label}"
    if outside - inside >= LEAST_EXCESS and outside >= LEAST_RATIO * inside:
        return "", f"{'less often' if inside else 'never'} {label}"
    return "", ""


def _category(own: list[Attribute]) -> tuple[str, str]:
    """The fewest levels that together hold most of the members."""
    label, inside, outside = column_label(own[0]), 0.0, 0.0
    for count, attribute in enumerate(own[:MOST_LEVELS], 1):
        inside, outside = inside + attribute["inside"], outside + attribute["outside"]
        if _is_majority(inside, outside):
            return f"{label}: {_mostly(inside)}{_series((x['level'] for x in own[:count]), 'or')}", ""
    excess = next(filter(_is_excess, own), None)
    return "", f"{label}: {_times(excess['inside'], excess['outside'])} {excess['level']}" if excess else ""


def _items(own: list[Attribute]) -> tuple[str, str]:
    """A list's items, a text's words, or the columns of a bag of words. A cell holds several."""
    kind = own[0]["kind"]
    label = "" if kind == "present" else f"{column_label(own[0])}: "

    def spelt(attributes: list[Attribute]) -> str:
        items = [x["level"] or x["column"] for x in attributes[:MOST_LEVELS]]
        return ", ".join(f"“{item}”" if kind == "word" else item for item in items)

    if most := [x for x in own if _is_majority(x["inside"], x["outside"])]:
        return f"{label}{_mostly(min(x['inside'] for x in most))}has {spelt(most)}", ""
    excess = list(filter(_is_excess, own))
    return "", f"{label}more often has {spelt(excess)}" if excess else ""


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
    return "mostly " * (share < NEARLY_ALL)


def _is_majority(inside: float, outside: float) -> bool:
    """What most other nodes have too needs twice the difference."""
    return inside > 0.5 and inside - outside >= TELLING_FROM * (1 + (outside > 0.5))


def _is_excess(attribute: Attribute) -> bool:
    inside, outside = attribute["inside"], attribute["outside"]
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
