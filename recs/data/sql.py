"""Databases, reached through SQLAlchemy URLs whose passwords are never shown."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote

from recs.errors import RecsError

if TYPE_CHECKING:
    from sqlalchemy import Connection, Engine

CONNECT_SECONDS = 20
SQLITE = "sqlite:///"
SQLITE_ENDINGS = (".db", ".sqlite", ".sqlite3")

_URL = re.compile(r"(?!(?:https?|ftp|file|s3a?|gs|gcs|az|abfss?|hdfs)://)[a-z][\w+]+://", re.I)
_VARIABLE = re.compile(r"\$\{(\w+)\}")
# The first pattern runs to the last @, so a password with a bare @ in it is hidden whole.
_PASSWORDS = (
    re.compile(r"(://[^:/]*:)(.+)(?=@)", re.S),
    re.compile(r"((?:[?&;]|%3B)\w*(?:password|passwd|pwd|secret|token)(?:=|%3D))([^&]+)", re.I),
)
_LASTING = re.compile(r"authentication|password|denied|does not exist|unknown database", re.I)


class SourceUnavailable(RecsError):
    """The database did not answer. The fault may pass, so it is worth another try."""


def is_url(source: object) -> bool:
    """Whether `source` is a SQLAlchemy URL, or a `${VARIABLE}` that stands for one."""
    return isinstance(source, str) and bool(_URL.match(source) or _VARIABLE.fullmatch(source))


def sqlite_url(path: Path) -> str:
    """The URL of a SQLite file, whatever signs its path holds."""
    return SQLITE + "".join(quote(sign) if sign in "%?" else sign for sign in str(path))


def redacted(url: str) -> str:
    """The URL as it may be shown and stored: `${VARIABLE}` stays, and a password becomes ***."""
    for pattern in _PASSWORDS:
        url = pattern.sub(lambda at: at[0] if _VARIABLE.fullmatch(at[2]) else f"{at[1]}***", url)
    return url


def has_literal_password(url: str) -> bool:
    """Whether the URL spells a password out, so that it cannot be stored for a later run."""
    return any(
        not _VARIABLE.fullmatch(at[2]) for pattern in _PASSWORDS for at in pattern.finditer(url)
    )


def engine(url: str) -> "Engine":
    """An engine without a pool. Prefer `connect`, which also explains the errors of its use."""
    import sqlalchemy as sa

    try:
        parsed = sa.make_url(_expanded(url))
        if "@" in (parsed.host or ""):
            raise ValueError
        if parsed.drivername in ("postgres", "postgresql"):
            parsed = parsed.set(drivername="postgresql+psycopg")
        if parsed.drivername == "postgresql+psycopg" and "connect_timeout" not in parsed.query:
            parsed = parsed.update_query_dict({"connect_timeout": str(CONNECT_SECONDS)})
        return sa.create_engine(parsed, poolclass=sa.NullPool, hide_parameters=True)
    except RecsError:
        raise
    except ImportError as error:
        wanted = "psycopg[binary]" if error.name == "psycopg" else error.name
        fault = f"needs a driver that is not installed. Install {wanted}"
    except sa.exc.ArgumentError, ValueError:
        fault = (
            "is not a URL that SQLAlchemy knows. Write it like "
            "postgresql://user:${DB_PASSWORD}@host/database or sqlite:///shop.db"
        )
    raise RecsError(f"{redacted(url)} {fault}.")  # outside the handler: its error may hold the URL


@contextmanager
def connect(url: str) -> "Iterator[Connection]":
    """A connection that commits only when told to. Errors become `RecsError`, without secrets."""
    import sqlalchemy as sa

    connected = False
    try:
        with engine(url).connect() as connection:
            connected = True
            yield connection
        return
    except sa.exc.SQLAlchemyError as error:
        cause = _scrubbed(str(getattr(error, "orig", None) or error), url)
        dropped = getattr(error, "connection_invalidated", False) or "database is locked" in cause
    if dropped or not (connected or _LASTING.search(cause) or url.startswith("sqlite")):
        raise SourceUnavailable(
            f"{redacted(url)} does not answer: {cause}. Check that the database is up."
        ) from None
    mend = "the table or query" if connected else "the URL"
    raise RecsError(f"{redacted(url)} refused: {cause}. Check {mend}.") from None


def _expanded(url: str) -> str:
    def lookup(name: str) -> str:
        if name not in os.environ:
            raise RecsError(f"{redacted(url)} needs the environment variable {name}. Set it.")
        return os.environ[name]

    # In a user name or password, characters such as @ and / must not act as punctuation.
    passwords = {at.start(2) for pattern in _PASSWORDS for at in pattern.finditer(url)}
    return _VARIABLE.sub(
        lambda at: (
            quote(lookup(at[1]), safe="")
            if at.start() in passwords or at.start() < url.rfind("@")
            else lookup(at[1])
        ),
        url,
    )


def _scrubbed(message: str, url: str) -> str:
    """A driver's first line, without the password that it may have echoed."""
    for pattern in _PASSWORDS:
        for at in pattern.finditer(_expanded(url)):
            for secret in (at[2], unquote(at[2])):
                message = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "***", message)
    return message.strip().partition("\n")[0].rstrip(".")
