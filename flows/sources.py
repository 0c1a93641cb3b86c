"""Sources as Prefect and MLflow may store them: absolute, and with no password or data in them."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from recs.data.sql import SQLITE, has_literal_password, is_url, redacted
from recs.errors import RecsError

_IN_MEMORY = "in memory: "

_lent: ContextVar[dict[str, Any]] = ContextVar("lent")


def is_path(source: str) -> bool:
    """False for any URL, which `Path` would garble so that its password is no longer hidden."""
    return not (is_url(source) or "://" in source or source.startswith(_IN_MEMORY))


def absolute(source: str) -> str:
    """The source as a run in any working folder would name it."""
    if source.startswith(SQLITE) and "${" not in source:
        return SQLITE + str(Path(source.removeprefix(SQLITE)).absolute())
    return str(Path(source).expanduser().absolute()) if is_path(source) else source


@contextmanager
def lent(role: str, source: Any) -> Iterator[str | None]:
    """A name for `source` that is safe to store. Inside the block, `opened` gives the source."""
    if source is None:
        yield None
        return
    if isinstance(source, str | Path):
        source = absolute(str(source))
        name = redacted(source) if "://" in source else source
    else:
        name = f"{_IN_MEMORY}the {role}, as {type(source).__name__}"
    token = _lent.set(_lent.get({}) | {name: source})
    try:
        yield name
    finally:
        _lent.reset(token)


def opened(name: str) -> Any:
    """The source that `name` stands for."""
    if name in _lent.get({}):
        return _lent.get()[name]
    if name.startswith(_IN_MEMORY):
        raise RecsError(f"The champion's source was {name}. Pass it again, or name a file.")
    if is_url(name) and has_literal_password(name):
        raise RecsError(
            f"A password is never stored, so {redacted(name)} cannot be opened. Give the URL again,"
            " with the password as ${DB_PASSWORD}, which later runs take from the environment."
        )
    return name
