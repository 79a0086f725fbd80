"""Connect to PostgreSQL, read-only, without showing a password."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from graphfill.errors import InputError, require_extra
from graphfill.utils.passwords import masked, revealed

CONNECT_SECONDS = 10
# JDBC's and SQLAlchemy's spellings of the scheme are taken too.
POSTGRES_SCHEME = re.compile(r"(?i)(jdbc:)?postgres(ql)?(\+\w+)?://")
# Every type is then spelt in one way, whatever the server's own settings.
_SPELLING = "SET LOCAL datestyle = 'ISO'; SET LOCAL timezone = 'UTC'; SET LOCAL extra_float_digits = 3"


class Server:
    """A database's address and credentials, as libpq parses them from a URL."""

    def __init__(self, url: str) -> None:
        require_extra("sql", "psycopg", "Reading PostgreSQL")
        self._shown = masked(url)
        self._settings = _parsed(POSTGRES_SCHEME.sub("postgresql://", revealed(url), count=1))
        if not self._settings:
            raise InputError(
                f"Cannot open {self._shown.partition('://')[0]}://...: the URL is not "
                "postgresql://USER:PASSWORD@HOST:PORT/NAME?KEY=VALUE. In a password, write @ as %40, "
                "/ as %2F, % as %25 and a space as %20, or put it in PGPASSWORD."
            )

    @property
    def database_name(self) -> str:
        return str(self._settings.get("dbname") or "PostgreSQL")

    @contextmanager
    def transaction(self) -> Iterator[Any]:
        """A psycopg connection that sees one snapshot and cannot write. Its queries take $1 for a value."""
        import psycopg

        doing = "Cannot open"
        try:
            with psycopg.connect(**self._settings, cursor_factory=psycopg.RawCursor) as connection:
                doing = "Cannot read"
                connection.server_cursor_factory = psycopg.RawServerCursor
                connection.read_only = True
                connection.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
                connection.execute(_SPELLING)
                yield connection
            return
        except psycopg.Error as error:
            cause = " ".join(str(error).strip().partition("\n")[0].split())[:300]
        # Raised after the handler, so that the error keeps no frame with the password in it.
        hint = " Put it in the URL, in PGPASSWORD or in ~/.pgpass." if "no password supplied" in cause else ""
        raise InputError(f"{doing} {self._shown}: {cause.rstrip('.')}.{hint}")


def _parsed(url: str) -> dict[str, Any]:
    """libpq's settings, or none if the URL is malformed. The driver's own message would quote it."""
    import psycopg

    try:
        given = psycopg.conninfo.conninfo_to_dict(url)
    except psycopg.ProgrammingError:
        return {}
    # After an @ or a / in a password, libpq takes the rest of it for the host or the database's name.
    place = "".join(str(given.get(part, "")).lstrip("@") for part in ("host", "port", "dbname"))
    if "@" in place and "%40" not in url.rpartition("@")[2]:
        return {}
    usual = {"connect_timeout": os.environ.get("PGCONNECT_TIMEOUT", CONNECT_SECONDS)}
    return usual | given | {"client_encoding": "utf8", "fallback_application_name": "graphfill"}
