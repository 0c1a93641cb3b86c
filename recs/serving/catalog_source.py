"""A catalog that changes while it is served, and is read only once it is whole."""

import os
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from recs.data.catalog import Catalog, read_catalog
from recs.data.sql import SQLITE_ENDINGS, is_url
from recs.errors import RecsError

REREAD_SECONDS = 60  # for a database, a folder or a glob, which have no one file to watch
SUSPECT_LOSS = 0.1


class Stamp(NamedTuple):
    inode: int
    size: int
    changed: int


def stamp(path: Path) -> Stamp | None:
    """What changes when a file is written or replaced. None if it is not there."""
    try:
        status = path.stat()
    except OSError:
        return None
    return Stamp(status.st_ino, status.st_size, status.st_ctime_ns)


def _watched(source: str | Path) -> Path | None:
    """The one file that changes whenever `source` does. SQLite may write to another beside it."""
    path = Path(os.path.expanduser(source))  # noqa: PTH111  (an unknown ~name stays as it is)
    is_database = is_url(source) or path.suffix.lower() in SQLITE_ENDINGS
    return path if not is_database and path.is_file() else None


class CatalogSource:
    """A catalog's file or other source, with `read_catalog`'s options."""

    def __init__(self, source: str | Path, options: Mapping[str, Any] | None = None) -> None:
        self._source, self._options = source, dict(options or {})
        self._file = _watched(source)
        self._seen = self._tried = self._stamp()
        self._good: Catalog | None = None
        self._inode = self._seen.inode if self._seen else None
        self._ended_a_line = False
        self._doubted: int | None = None  # the size of the file that was last held back

    def read(self) -> Catalog:
        """The catalog as it stands."""
        return self._trusted(read_catalog(self._source, **self._options))

    def changed(self) -> Catalog | None:
        """The new catalog, once it has stood still from one call to the next. Raises if broken."""
        before, self._seen = self._seen, self._stamp()
        if self._seen != before or self._seen == self._tried:
            return None
        self._tried = self._seen
        catalog = read_catalog(self._source, **self._options)
        if self._file is None:
            return catalog
        if self._seen is None or self._stamp() != self._seen:
            return None  # it was written to while it was read
        in_place, self._inode = self._seen.inode == self._inode, self._seen.inode
        # A CSV that stops early may still parse, and its lost rows would put items back on offer.
        # A rename says that the writer has finished. So does the same size twice.
        if in_place and self._seen.size != self._doubted and self._is_cut_short(catalog):
            self._doubted = self._seen.size
            raise RecsError(
                f"{self._file} looks half-written: it stops after {len(catalog):,} items. "
                "If it is complete, touch it. Writing it aside and renaming it avoids this."
            )
        return self._trusted(catalog)

    def _trusted(self, catalog: Catalog) -> Catalog:
        self._good, self._ended_a_line, self._doubted = catalog, self._ends_a_line(), None
        return catalog

    def _ends_a_line(self) -> bool:
        if self._file is None:
            return False
        with self._file.open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - 1))
            return file.read(1) == b"\n"

    def _stamp(self) -> Stamp | None:
        if self._file is None:
            return Stamp(0, 0, int(time.monotonic() // REREAD_SECONDS))
        return stamp(self._file)

    def _is_cut_short(self, catalog: Catalog) -> bool:
        if self._ended_a_line and not self._ends_a_line():
            return True
        if self._good is None or len(catalog) >= len(self._good):
            return False
        last = self._good.table["item"][-1].as_py()
        lost_its_end = catalog.table["item"].index(last).as_py() < 0
        return lost_its_end or len(catalog) < (1 - SUSPECT_LOSS) * len(self._good)
