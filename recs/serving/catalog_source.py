"""A catalog that changes while it is served, and is read only once it is whole."""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from recs.data.catalog import Catalog, read_catalog
from recs.data.sql import is_url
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


class CatalogSource:
    """A catalog's file or other source, with `read_catalog`'s options."""

    def __init__(self, source: str | Path, options: Mapping[str, Any] | None = None) -> None:
        self._source, self._options = source, dict(options or {})
        self._file = Path(source) if not is_url(source) and Path(source).is_file() else None
        self._seen = self._tried = self._stamp()
        self._good: Catalog | None = None
        self._inode = self._seen.inode if self._seen else None
        self._doubted: int | None = None

    def read(self) -> Catalog:
        """The catalog as it stands."""
        self._good = read_catalog(self._source, **self._options)
        return self._good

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
        # A CSV that stops at the end of a line still parses, and its lost rows would put items
        # back on offer. A rename says that the writer has finished. So does the same size twice.
        if in_place and len(catalog) != self._doubted and self._is_cut_short(catalog):
            self._doubted = len(catalog)
            raise RecsError(
                f"{self._file} looks half-written: it has shrunk to {len(catalog):,} items. "
                "If it is complete, touch it. Writing it aside and renaming it avoids this."
            )
        self._good, self._doubted = catalog, None
        return catalog

    def _stamp(self) -> Stamp | None:
        if self._file is None:
            return Stamp(0, 0, int(time.monotonic() // REREAD_SECONDS))
        return stamp(self._file)

    def _is_cut_short(self, catalog: Catalog) -> bool:
        if self._good is None or len(catalog) >= len(self._good):
            return False
        last = self._good.table["item"][-1].as_py()
        lost_its_end = catalog.table["item"].index(last).as_py() < 0
        return lost_its_end or len(catalog) < (1 - SUSPECT_LOSS) * len(self._good)
