"""Keep a database's password out of everything that is shown or stored."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

_HIDDEN_URLS: dict[str, str] = {}


def masked(text: str) -> str:
    """An argument as it may be shown: a URL loses its password and its parameters, which may be secret too.

    The result is only for showing. It is libpq that parses the URL itself.

    >>> masked("postgresql://ann:p%40ss@db.example/shop?sslpassword=hush")
    'postgresql://ann@db.example/shop'
    """
    scheme, separator, rest = text.partition("://")
    if not separator:
        return text
    address = re.split(r"\?[\w%]+=", rest)[0]
    if "@" in rest[len(address) :]:
        # Either a password holds what looks like a parameter, or a parameter holds an @.
        return f"{scheme}://..."
    login, at, place = address.rpartition("@")
    return f"{scheme}://{login.partition(':')[0]}{at}{place}"


@contextmanager
def secrets_aside(arguments: Sequence[str]) -> Iterator[list[str]]:
    """The `masked` arguments, so that no message can quote a secret. In the block, `revealed` undoes it."""
    _HIDDEN_URLS.update({masked(argument): argument for argument in arguments})
    try:
        yield [masked(argument) for argument in arguments]
    finally:
        _HIDDEN_URLS.clear()


def revealed(url: str) -> str:
    return _HIDDEN_URLS.get(url, url)
