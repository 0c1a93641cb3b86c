"""Where Optuna's studies are kept, and which sweep a run continues."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Any

from filelock import FileLock
from optuna.exceptions import StorageInternalError
from optuna.storages import BaseStorage, JournalStorage, RDBStorage
from optuna.storages.journal import JournalFileBackend
from optuna.storages.journal._file import BaseJournalFileLock
from sqlalchemy.exc import SQLAlchemyError

from flows import sources
from flows.errors import first_cause, is_full_disk
from flows.home import Home
from recs.data import sql
from recs.errors import RecsError


def journal(home: Home) -> Path:
    return home.studies / "journal.log"


def location(home: Home, url: str | None) -> str:
    """Where the studies are: at `url`, whose tables are made if need be, or else in the home."""
    if url is None:
        return str(journal(home))
    if not sql.is_url(url):
        raise RecsError("--studies needs a URL like postgresql://user:${DB_PASSWORD}@host/optuna.")
    with home.lock("studies"):  # two first creations at once would collide
        open_storage(url)
    return url


@lru_cache(maxsize=1)
def open_storage(location: str, sweep: str = "") -> BaseStorage:
    """The database or journal at `location`. Opening replays a journal, so a sweep shares one."""
    if sql.is_url(location):
        with sql.connect(sources.opened(location)) as connection:
            url = connection.engine.url.render_as_string(hide_password=False)
        with explained(location):
            return RDBStorage(url, engine_kwargs={"pool_pre_ping": True})
    path = Path(location)
    path.parent.mkdir(mode=0o700, exist_ok=True)
    return JournalStorage(JournalFileBackend(location, _JournalLock(path)))


@contextmanager
def explained(location: str) -> Iterator[None]:
    """Turn a failure of the studies' database into one message, without the URL's password."""
    try:
        yield
    except (StorageInternalError, SQLAlchemyError) as error:
        if is_full_disk(error):
            raise
        raise RecsError(
            f"The studies' database {sql.redacted(location)} failed: {first_cause(error)}. "
            "Check --studies, and that its server is up and lets this user write."
        ) from None


def begin_sweep(home: Home, name: str, conditions: Any) -> tuple[str, bool]:
    """A sweep's name, and whether it resumes one that was cut short under equal `conditions`."""
    key = hashlib.sha256(json.dumps(conditions, sort_keys=True, default=str).encode()).hexdigest()
    marker = _marker(home, name)
    earlier_key, _, sweep = marker.read_text().partition(" ") if marker.exists() else ("", "", "")
    if earlier_key == key:
        return sweep, True
    sweep = f"{name} {datetime.now(UTC):%Y-%m-%d %H:%M:%S} {os.urandom(2).hex()}"
    marker.parent.mkdir(mode=0o700, exist_ok=True)
    fresh = marker.with_suffix(".new")
    fresh.write_text(f"{key} {sweep}")
    fresh.replace(marker)
    return sweep, False


def end_sweep(home: Home, name: str) -> None:
    _marker(home, name).unlink(missing_ok=True)


def _marker(home: Home, name: str) -> Path:
    return home.studies / f"{name}.unfinished"


class _JournalLock(BaseJournalFileLock):
    """Unlike Optuna's own, it ends with a killed process, and removes that one's half line."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = FileLock(path.with_suffix(".lock"))

    def acquire(self) -> bool:
        self._lock.acquire()
        try:
            with self._path.open("r+b") as file:
                file.seek(max(file.seek(0, os.SEEK_END) - 1, 0))
                if file.read() not in (b"", b"\n"):
                    file.seek(0)
                    file.truncate(file.read().rfind(b"\n") + 1)
        except BaseException:
            self.release()
            raise
        return True

    def release(self) -> None:
        self._lock.release()
