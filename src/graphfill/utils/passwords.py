"""Keep a database's password out of everything that is shown or stored."""

import re
from urllib.parse import unquote

# A password may hold any character, so it ends at the last @ before the URL's parameters.
_AFTER_USER = re.compile(r"(?s)(\w://[^:/?]*):(?!\d+/[^@?]*\?\w+=)(.*?)(?=@[^@]*?(?:\?\w+=.*)?$)")
_PARAMETER = re.compile(r"(?s)(://.*[?&])password=([^&]*)&?")


def split_password(url: str) -> tuple[str, str | None]:
    """A URL without its password, and the password. Any other text comes back as it is.

    >>> split_password("postgresql://ann:p@ss%21@db.example/shop?sslmode=require")
    ('postgresql://ann@db.example/shop?sslmode=require', 'p@ss!')
    """
    password = None
    for pattern in (_AFTER_USER, _PARAMETER):
        if found := pattern.search(url):
            url, password = (url[: found.end(1)] + url[found.end() :]).rstrip("?&"), unquote(found[2])
    return url, password


def masked(text: str) -> str:
    """An argument as it may be shown: a URL loses its password and the passphrase of its key file."""
    return re.sub(r"(?<=[?&]sslpassword=)[^&]*", "***", split_password(text)[0])
