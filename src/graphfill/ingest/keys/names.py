"""What the names of a column and of a table say about a key between them."""

import re
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from graphfill.ingest.names import word_set, words

_IDS = word_set("id key fk pk sk uid uuid guid")
_CODES = word_set("code cd no nr nbr num number ref")
_GLUED = re.compile(r"(.{2,}?)(uuid|id|key|code|number|num|no|nr)")
# Words that a warehouse, a framework or an export puts around a table's name.
_DECORATIONS = word_set("""
    dim fact fct tbl tb table stg staging raw lookup lkp lu ref master mst data dataset export list dbo public
    csv final clean all
""")
_IRREGULAR = {"person": "people", "child": "children", "man": "men", "woman": "women"}
# Many tables have a type or a status, each of their own.
_GENERIC = word_set("type status state kind class group level category item line detail role stage reason")
_CAPTIONS = ((), ("name",), ("title",), ("label",))
_OTHER_SYSTEMS = word_set("legacy external ext old crm erp stripe remote")
_STAFF = word_set("employee emp staff personnel worker agent")
_PEOPLE = word_set("user customer client person member account profile")
_STAFF_ROLES = word_set("manager mgr supervisor boss rep representative salesperson reportsto")
_PERSON_ROLES = word_set("""
    by owner author creator assignee reporter approver reviewer editor buyer seller sender receiver recipient
    follower followee followed following friend referrer inviter invitee mentor mentee payer payee
""")
_SIDES = word_set("source target src dst origin destination dest winner loser child")
_RELATIVES = word_set("parent father mother spouse predecessor successor root replyto")


class Evidence(IntEnum):
    """How far the names speak for a key."""

    NONE = 0
    HINT = 1  # `owner_id` or `cust_no`, for `customers`
    QUALIFIED = 2  # `billing_customer_id`
    EXACT = 3  # `customer_id`


class Name(NamedTuple):
    """`BillToCustomerID` has the stem bill, to, customer and the suffix id."""

    stem: tuple[str, ...]
    suffix: str

    @property
    def is_id(self) -> bool:
        return self.suffix in _IDS


@lru_cache(2**16)
def column_name(name: str) -> Name:
    parts = [word for word in words(name.removesuffix("__c")) if not word.isdigit()]
    if len(parts) > 1 and len(parts[0]) == 1:
        # The table's initial, as in o_custkey.
        parts = parts[1:]
    for place in (-1, 0):
        if parts and parts[place] in (_IDS | _CODES if place else _IDS | {"cod"}):
            suffix = parts.pop(place)
            return Name(tuple(word for word in parts if word not in _IDS), suffix)
    if parts and (glued := _GLUED.fullmatch(parts[-1])):
        return Name((*parts[:-1], glued[1]), glued[2])
    return Name(tuple(parts), "")


@lru_cache(2**12)
def table_name(name: str) -> tuple[str, ...]:
    """`olist`, `orders` for `olist_orders_dataset`, and `customer` for `DimCustomer2024`."""
    parts = [word for word in words(name.removesuffix("__c")) if not word.isdigit()]
    return tuple([word for word in parts if word not in _DECORATIONS and len(word) > 1] or parts)


def _is_plural(one: str, many: str) -> bool:
    """Whether `many` is `one` or its plural in English, or a regular one in German, Dutch or Spanish."""
    return many in (one, *(one + x for x in ("s", "es", "en")), _IRREGULAR.get(one)) or (
        (one[-1:], many.removeprefix(one[:-1])) in (("y", "ies"), ("e", "en"))
    )


def _is_one_of(word: str, nouns: frozenset[str]) -> bool:
    return any(_is_plural(noun, word) for noun in nouns)


def _endings(parts: tuple[str, ...]) -> list[str]:
    return ["".join(parts[start:]) for start in range(len(parts))]


def _abbreviates(short: str, word: str) -> bool:
    """`cust` for `customers` and `dept` for `departments`, but not `car` for `cards`."""
    word = word.removesuffix("s")
    return 3 <= len(short) <= len(word) - 3 and bool(
        word.startswith(short) or re.fullmatch(".*".join(map(re.escape, short)) + "[a-z]{0,3}", word)
    )


def is_named_for(column: str, table: str) -> bool:
    """Whether a column is called the key of this table, as `CustNo` is of `shop_customers`."""
    name = column_name(column)
    return bool(name.suffix) and any(
        _is_plural(stem, ending) or _abbreviates(stem, ending)
        for stem in _endings(name.stem)[: 2 if name.stem and len(name.stem[0]) <= 2 else 1]
        for ending in _endings(table_name(table))
    )


def name_evidence(table: str, column: str, parent: str, key: str) -> Evidence:
    """How far the names alone say that `column` of `table` holds values of the unique `key` of `parent`."""
    name, own, nouns = column_name(column), column_name(key), table_name(parent)
    if name.suffix == "uid" and nouns[-1:] in (("user",), ("users",)) and table != parent:
        return Evidence.HINT
    if not name.stem or not nouns or _OTHER_SYSTEMS.intersection(name.stem).difference(own.stem + nouns):
        return Evidence.NONE
    # A phrase such as days_since_last_order is no reference.
    may_mention = name.suffix or name == own or len(name.stem) < 3
    # This spares most pairs the comparison.
    may_mention = may_mention and (name.suffix or name.stem[-1][:2] in "".join(nouns + own.stem))
    found = _mention(name, own, nouns, table_name(table)) if may_mention else Evidence.NONE
    if table == parent:
        # A column that is just named for its own table is its second key, and no reference.
        if name.stem[-1] in _RELATIVES or "".join(name.stem[-2:]) in _RELATIVES:
            return Evidence.QUALIFIED
        found = found if found == Evidence.QUALIFIED and name.suffix else Evidence.NONE
    # Beside order_id, a column called order, order_number or order_code may well be something else.
    if not name.is_id and (name.suffix or own.suffix) and name.suffix != own.suffix:
        found = min(found, Evidence.HINT)
    return found or Evidence(_is_role(name, nouns[-1]))


def _mention(name: Name, own: Name, nouns: tuple[str, ...], child: tuple[str, ...]) -> Evidence:
    """Whether the column is called like the key itself, or after the key's table."""
    whole, stems = "".join(nouns), _endings(name.stem)
    if own.stem not in _CAPTIONS and (own.suffix or not name.suffix) and "".join(own.stem) in stems:
        return Evidence.EXACT if "".join(own.stem) == stems[0] else Evidence.QUALIFIED
    if own.stem and not own.suffix and name.stem[-len(own.stem) :] == own.stem:
        stems = _endings(name.stem[: -len(own.stem)])
    for place, stem in enumerate(stems):
        if _is_plural(stem, whole) or (name.suffix and _is_plural(whole, stem)):
            return Evidence.QUALIFIED if place else Evidence.EXACT
    # The table has a prefix, as in auth_user or product_type.
    related = any(_is_plural(word, other) for word in nouns[:-1] for other in child)
    for stem in stems if name.suffix else stems[:1]:
        specific = stem not in _GENERIC or (related and stem == stems[0])
        if specific and any(_is_plural(stem, x) for x in _endings(nouns)):
            return Evidence.QUALIFIED if related or stem == stems[0] else Evidence.HINT
    single = nouns[-1].removesuffix("s")
    glued = len(name.stem) == 1 and len(single) > 4 and stems[0].endswith(single) if stems else False
    return Evidence(bool(name.suffix) and (glued or _abbreviates(name.stem[-1], nouns[-1])))


def _is_role(name: Name, noun: str) -> bool:
    """Whether the column names a part that a row of the table called `noun` could play."""
    last = name.stem[-1]
    if last in _STAFF_ROLES or "".join(name.stem[-2:]) in _STAFF_ROLES:
        return _is_one_of(noun, _STAFF | {"user", "person"})
    if last in _PERSON_ROLES or name.stem[-2:] == ("assigned", "to"):
        return _is_one_of(noun, _STAFF | _PEOPLE)
    return last in _SIDES or (name.is_id and last in ("from", "to", "parent"))
