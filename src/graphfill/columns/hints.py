"""What the user, the file and a column's name say about it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

KEY_WORDS = frozenset(
    {"id", "uid", "uuid", "guid", "key", "code", "fips", "isbn", "phone"}
    | {"zip", "zip5", "zipcode", "postcode", "postal", "plz"}
)
CLASS_WORDS = frozenset({"class", "category", "type", "group", "cluster", "community", "label"})
NAME_WORDS = frozenset({"name", "label", "username", "email", "url"})
PROSE_WORDS = frozenset(
    {"text", "description", "bio", "abstract", "comment", "comments", "notes", "summary", "title"}
)
COUNTER_WORDS = frozenset({"", "unnamed", "index", "row", "column1"})
DATE_WORDS = frozenset({"date", "day", "dob", "birthdate"})
STAMP_WORDS = frozenset({"time", "timestamp", "ts", "at", "created", "updated", "epoch"})


@dataclass
class Hints:
    """What the user or the file says about the columns.

    Attributes
    ----------
    kinds : column to the kind that overrides the guess
        Beside `inference.KINDS` it takes "string", for a declared string, which may be anything but a
        number, and "key", for a category whose cells are all values.
    missing, not_missing : texts that are gaps, and texts that are not; they are kept in lower case
    date_order : "dmy" or "mdy"
    own_names : for a column that is called TYPE.COLUMN, the name that it has in its own table
    typed : whether the source has a null of its own, as frames, Parquet files and databases do
    """

    kinds: Mapping[str, str] = field(default_factory=dict)
    missing: Sequence[str] = ()
    not_missing: Sequence[str] = ()
    date_order: str | None = None
    own_names: Mapping[str, str] = field(default_factory=dict)
    typed: bool = False

    def __post_init__(self) -> None:
        self.missing = [text.strip().lower() for text in self.missing]
        self.not_missing = [text.strip().lower() for text in self.not_missing]

    def words_of(self, name: str) -> list[str]:
        """The words of a column's name in lower case, and at least one: `zipCode` has two."""
        own_name = self.own_names.get(name, name)
        # Neo4j's headers are name:type.
        untyped = own_name.split(":")[0] or own_name
        spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", untyped).lower()
        return re.findall(r"[^\W_]+", spaced) or [""]
