"""What the names of a column and of a table say about a key between them."""

import re
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from graphfill.ingest.names import word_set, words

Words = tuple[str, ...]

_ID_WORDS = word_set("id key fk pk sk uid uuid guid")
_CODE_WORDS = word_set("code cd no nr nbr num number ref")
_GLUED = re.compile(r"(.{2,}?)(uuid|id|key|code|number|num|no|nr)")
# Words that a warehouse, a framework or an export puts around a table's name.
_DECORATIONS = word_set("""
    dim fact fct tbl tb table stg staging raw lookup lkp lu ref master mst data dataset export list dbo public
    csv final clean all
""")
_IRREGULAR = {"people": "person", "children": "child", "men": "man", "women": "woman"}
# Many tables have a type or a status, each of their own.
_GENERIC = word_set("type status state kind class group level category item line detail role stage reason")
_CAPTIONS = ((), ("name",), ("title",), ("label",))
_OTHER_SYSTEMS = word_set("legacy external ext old crm erp stripe remote")
_STAFF = word_set("employee emp staff personnel worker agent")
_USERS = word_set("user customer client person member account profile")
_STAFF_ROLES = word_set("manager mgr supervisor boss rep representative salesperson reportsto")
_PERSON_ROLES = word_set("""
    by owner author creator assignee reporter approver reviewer editor buyer seller sender receiver recipient
    follower followee followed following friend referrer inviter invitee mentor mentee payer payee
""")
_END_ROLES = word_set("source target src dst origin destination dest winner loser child")
_MEASURES = word_set("n nb num number count total sum max min avg mean sort display")
_RELATIVES = word_set("parent father mother spouse predecessor successor root replyto")


class NameEvidence(IntEnum):
    """How far the names speak for a key."""

    NONE = 0
    HINT = 1  # `owner_id` or `cust_no`, for `customers`
    QUALIFIED = 2  # `billing_customer_id`
    EXACT = 3  # `customer_id`


class KeyName(NamedTuple):
    """`BillToCustomerID` has the stem bill, to, customer and the suffix id."""

    stem: Words
    suffix: str

    @property
    def is_id(self) -> bool:
        return self.suffix in _ID_WORDS


@lru_cache(2**16)
def column_name(name: str) -> KeyName:
    parts = [word for word in words(name.removesuffix("__c")) if not word.isdigit()]
    # A table's initial may come before a key, as in o_custkey. Before anything else it is a word: n_users.
    if len(parts) > 1 and len(parts[0]) == 1:
        without_initial = _key_name(parts[1:])
        if without_initial.suffix:
            return without_initial
    return _key_name(parts)


def _key_name(parts: list[str]) -> KeyName:
    if not parts:
        return KeyName((), "")
    if parts[-1] in _ID_WORDS | _CODE_WORDS:
        return KeyName(tuple(word for word in parts[:-1] if word not in _ID_WORDS), parts[-1])
    if parts[0] in _ID_WORDS | {"cod"}:
        return KeyName(tuple(word for word in parts[1:] if word not in _ID_WORDS), parts[0])
    glued = _GLUED.fullmatch(parts[-1])
    if glued:
        return KeyName((*parts[:-1], glued[1]), glued[2])
    return KeyName(tuple(parts), "")


@lru_cache(2**12)
def table_name(name: str) -> Words:
    """`olist`, `orders` for `olist_orders_dataset`, and `customer` for `DimCustomer2024`."""
    parts = [word for word in words(name.removesuffix("__c")) if not word.isdigit()]
    return tuple([word for word in parts if word not in _DECORATIONS and len(word) > 1] or parts)


@lru_cache(2**16)
def _singulars(word: str) -> frozenset[str]:
    """`word`, and whatever it could be the plural of in English, or regularly in German, Dutch or Spanish."""
    forms = {word, _IRREGULAR.get(word, word)}
    for plural, singular in (("s", ""), ("es", ""), ("en", ""), ("en", "e"), ("ies", "y")):
        if word.endswith(plural):
            forms.add(word.removesuffix(plural) + singular)
    return frozenset(forms)


def _is_plural(one: str, many: str) -> bool:
    """Whether `many` is `one` or its plural."""
    return one in _singulars(many)


def _is_one_of(word: str, nouns: frozenset[str]) -> bool:
    return any(_is_plural(noun, word) for noun in nouns)


def _endings(parts: Words) -> list[str]:
    return ["".join(parts[start:]) for start in range(len(parts))]


def _abbreviates(short: str, word: str) -> bool:
    """`cust` for `customers` and `dept` for `departments`, but not `car` for `cards`."""
    word = word.removesuffix("s")
    return 3 <= len(short) <= len(word) - 3 and bool(
        word.startswith(short) or re.fullmatch(".*".join(map(re.escape, short)) + "[a-z]{0,3}", word)
    )


@lru_cache(2**16)
def is_named_for(column: str, table: str) -> bool:
    """Whether a column is called the key of this table, as `CustNo` is of `shop_customers`."""
    name = column_name(column)
    if not name.suffix or not name.stem:
        return False
    has_short_prefix = len(name.stem[0]) <= 2
    stems = _endings(name.stem)[: 2 if has_short_prefix else 1]
    nouns = _endings(table_name(table))
    return any(_is_plural(stem, noun) or _abbreviates(stem, noun) for stem in stems for noun in nouns)


def terms_of_key(table: str, key: str) -> set[str]:
    """A column that names this key or its table in full has one of these among its `terms_of_column`."""
    terms = {"".join(column_name(key).stem)}
    for noun in _endings(table_name(table)):
        terms |= _singulars(noun)
    return terms


def terms_of_column(column: str) -> set[str]:
    """The words and phrases by which a column may name a key or a table."""
    stem = column_name(column).stem
    phrases = [phrase for stop in range(1, len(stem) + 1) for phrase in _endings(stem[:stop])]
    return {term for phrase in phrases for term in _singulars(phrase)}


def may_hint_at_any_table(column: str) -> bool:
    """Whether a column may abbreviate a table's name, or name a role, and so share no term with its key."""
    name = column_name(column)
    if not name.stem:
        return name.suffix == "uid"
    return bool(name.suffix) or any(_is_role(name, noun) for noun in ("user", "staff"))


def may_be_a_count(column: str, parent: str) -> bool:
    """Whether a column's name suits a count or a position as well as a reference to the table `parent`.

    Such are `users`, `num_users` and `sort_order`, but not `user`, `user_no` or `billing_user_id`.
    """
    name = column_name(column)
    if name.is_id or not name.stem:
        return False
    last = name.stem[-1]
    nouns = table_name(parent)
    if not any(_is_plural(last, noun) for noun in nouns):
        return False
    is_plural = last.endswith("s") and not last.endswith(("ss", "us"))
    if name.suffix:
        return is_plural or name.stem[0] in _MEASURES
    return is_plural or last == "order" or not _MEASURES.isdisjoint(name.stem[:-1])


def name_evidence(table: str, column: str, parent: str, key: str) -> NameEvidence:
    """How far the names alone say that `column` of `table` holds values of the unique `key` of `parent`."""
    name = column_name(column)
    own = column_name(key)
    nouns = table_name(parent)
    if name.suffix == "uid" and nouns[-1:] in (("user",), ("users",)) and table != parent:
        return NameEvidence.HINT
    if not name.stem or not nouns or _OTHER_SYSTEMS.intersection(name.stem).difference(own.stem + nouns):
        return NameEvidence.NONE
    found = NameEvidence.NONE
    # A phrase such as days_since_last_order is no reference.
    if name.suffix or name == own or len(name.stem) < 3:
        found = _mention_of_key(name, own) or _mention_of_table(name, own, nouns, table_name(table))
    if table == parent:
        if name.stem[-1] in _RELATIVES or "".join(name.stem[-2:]) in _RELATIVES:
            return NameEvidence.QUALIFIED
        # A column that is just named for its own table is its second key, and no reference.
        if found != NameEvidence.QUALIFIED or not name.suffix:
            found = NameEvidence.NONE
    # Beside order_id, a column called order, order_number or order_code may well be something else.
    if not name.is_id and name.suffix != own.suffix:
        found = min(found, NameEvidence.HINT)
    if not found and _is_role(name, nouns[-1]):
        return NameEvidence.HINT
    return found


def _mention_of_key(name: KeyName, own: KeyName) -> NameEvidence:
    """Whether the column is called like the key itself."""
    stems = _endings(name.stem)
    if own.stem in _CAPTIONS or (name.suffix and not own.suffix) or "".join(own.stem) not in stems:
        return NameEvidence.NONE
    return NameEvidence.EXACT if "".join(own.stem) == stems[0] else NameEvidence.QUALIFIED


def _mention_of_table(name: KeyName, own: KeyName, nouns: Words, child: Words) -> NameEvidence:
    """Whether a column of the table called `child` is called after the table called `nouns`."""
    stem = name.stem
    if own.stem and not own.suffix and stem[-len(own.stem) :] == own.stem:
        # As customer_email is, for the key email.
        stem = stem[: -len(own.stem)]
    stems = _endings(stem)
    whole = "".join(nouns)
    for place, ending in enumerate(stems):
        if _is_plural(ending, whole) or (name.suffix and _is_plural(whole, ending)):
            return NameEvidence.QUALIFIED if place else NameEvidence.EXACT
    # The table has a prefix, as in auth_user or product_type.
    shares_prefix = any(_is_plural(word, other) for word in nouns[:-1] for other in child)
    for place, ending in enumerate(stems if name.suffix else stems[:1]):
        is_specific = ending not in _GENERIC or (shares_prefix and not place)
        if is_specific and any(_is_plural(ending, noun) for noun in _endings(nouns)):
            return NameEvidence.QUALIFIED if shares_prefix or not place else NameEvidence.HINT
    single = nouns[-1].removesuffix("s")
    is_glued = len(name.stem) == len(stem) == 1 and len(single) > 4 and stem[0].endswith(single)
    if name.suffix and (is_glued or _abbreviates(name.stem[-1], nouns[-1])):
        return NameEvidence.HINT
    return NameEvidence.NONE


def _is_role(name: KeyName, noun: str) -> bool:
    """Whether the column names a part that a row of the table called `noun` could play."""
    last = name.stem[-1]
    if last in _STAFF_ROLES or "".join(name.stem[-2:]) in _STAFF_ROLES:
        return _is_one_of(noun, _STAFF | {"user", "person"})
    if last in _PERSON_ROLES or name.stem[-2:] == ("assigned", "to"):
        return _is_one_of(noun, _STAFF | _USERS)
    return last in _END_ROLES or (name.is_id and last in ("from", "to", "parent"))


def names_an_end(column: str) -> bool:
    """Whether a column is called `source`, `target` or the like, as a label or a category may be too."""
    name = column_name(column)
    return not name.suffix and not _END_ROLES.isdisjoint(name.stem[-1:])
