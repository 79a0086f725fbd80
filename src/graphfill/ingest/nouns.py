"""What the name of an edge's end says that its ids are ids of."""

from typing import Literal

from graphfill.ingest.names import IDS, named_ends, plain, word_set, words

_KEYS = word_set("id ids key code no nr num number uid uuid fk idx index name")
_COUNTING = word_set("code no nr num number idx index")
_END_WORDS = word_set("from to src dst source target a b i j u v 0 1 2")
_SIDES = _END_WORDS | word_set("""
    start end first second left right other home away old new prev previous next in out node vertex x y one
    two col column var field unnamed
""")
_TIME_WORDS = word_set("date day time year month week valid")
# Words for a person's part in a tie, and for a part that leaves open what the node is.
_PERSONAL = word_set("""
    friend manager boss supervisor mother father spouse follower inviter invitee mentor mentee advisor
    adviser advisee coauthor colleague
""")
_PARTS = _PERSONAL | word_set("""
    parent child sibling partner contact neighbor neighbour peer ego alter followee followed following
    referrer referral referred sender receiver recipient winner loser opponent who whom citing cited
    reference related similar linked duplicate predecessor successor prerequisite dependency dependent origin
    destination dest head tail subject object collaborator reply mention mentioned report upstream downstream
    predator prey regulator bait lender borrower exporter importer giver
""")
_PEOPLE = _PERSONAL | word_set("""
    user customer client person people member author actor student employee patient player buyer seller
    reviewer reader viewer visitor shopper developer inventor director woman account rater voter donor
""")
_THINGS = word_set("""
    movie film item product sku book isbn asin song track artist album game anime recipe tag genre category
    topic keyword word term group club team event paper article publication document page post video
    question order basket store shop merchant business restaurant hotel venue course school company project
    repo repository skill job device app ad drug disease gene patent
""")


def _singular(word: str) -> str:
    if word.endswith("ies") and word[:-1] not in _THINGS:
        return word[:-3] + "y"
    return word if word.endswith(("ss", "us")) or len(word) < 3 else word.removesuffix("s")


def is_key(name: str) -> bool:
    """Whether a column is named as the id of something: `user_id`, `movieId`, `itemid`."""
    parts = words(name)
    return bool(noun(name)) and (parts[-1] in _KEYS - {"name"} or parts[-1] == noun(name) + "id")


def noun(name: str) -> str:
    """The thing that a column or table is named for: "user" for `from_user_id`, `user2` and `Users`."""
    if plain(name) in ("uid", "iid"):
        return "user" if plain(name) == "uid" else "item"
    parts = [word for word in words(name) if word not in _KEYS and word not in _SIDES and not word.isdigit()]
    last = parts[-1] if parts else ""
    if last.endswith("id") and last[:-2] in _PARTS | _PEOPLE | _THINGS | _SIDES:
        last = "" if last[:-2] in _SIDES else last[:-2]
    return _singular(last)


def are_alike(first: str, second: str) -> bool:
    """Whether two names of types or tables are for one thing."""
    return plain(first) == plain(second) or noun(first) == noun(second) != ""


def compare_ends(source: str, target: str) -> Literal["same", "different", "keys", "unknown"]:
    """Whether two ends are named for the same thing, for different things, or as two keys of some kind."""
    nouns = noun(source), noun(target)
    if named_ends([source, target]) or not all(nouns) or nouns[0] == nouns[1]:
        return "same"
    if set(nouns) <= _PEOPLE | _THINGS and not set(nouns) <= _PEOPLE:
        return "different"
    if _share_a_stem(*nouns) or _PARTS.intersection(map(_singular, words(source) + words(target))):
        return "same"
    return "keys" if is_key(source) and is_key(target) and not set(nouns) <= _PEOPLE else "unknown"


def _share_a_stem(first: str, second: str) -> bool:
    """As in payer and payee, or author and coauthor."""
    shorter, longer = sorted((first, second), key=len)
    stem = shorter[: max(3, len(shorter) - 2)]
    return (len(stem) >= 3 and longer.startswith(stem)) or longer.endswith(shorter)


def is_part(name: str) -> bool:
    """Whether a column is named for a node's part in a tie, as `partner_id` is."""
    return noun(name) in _PARTS


def is_entity(name: str) -> bool:
    """Whether a column is named as if its cells were nodes."""
    return is_key(name) or is_part(name) or noun(name) in _PEOPLE or noun(name) in _THINGS


def names_nodes(name: str) -> bool:
    """As `is_entity`, but a name such as `visit_number` or `status_code` is not enough."""
    if plain(name) in IDS or "id" in words(name) or noun(name) in _PARTS | _PEOPLE | _THINGS:
        return True
    return is_key(name) and words(name)[-1] not in _COUNTING


def are_counterparts(first: str, second: str) -> bool:
    """Whether two columns are named as the sides of one tie: `gene1` and `gene2`, or `payer` and `payee`."""
    if noun(first) == noun(second):
        return set(words(first)) ^ set(words(second)) <= _END_WORDS and noun(first) not in _TIME_WORDS
    return are_giver_and_taker(first, second)


def are_giver_and_taker(first: str, second: str) -> bool:
    """As `payer` and `payee`, or `lessor` and `lessee`."""
    endings = {noun(first)[-2:], noun(second)[-2:]}
    return noun(first)[:-2] == noun(second)[:-2] and endings in ({"er", "ee"}, {"or", "ee"})
