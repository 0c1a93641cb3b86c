"""What is known about items besides their events: titles, availability and any other columns."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from recs.data.ids import UNKNOWN, Ids
from recs.errors import RecsError


@dataclass(frozen=True, repr=False)
class Catalog:
    """A row for each item: the text column `item`, then `title` and `available` if known."""

    table: pa.Table
    notes: tuple[str, ...] = ()  # what the reader understood, if a reader made this catalog

    def __post_init__(self) -> None:
        if self.table.column_names[:1] != ["item"]:
            raise RecsError("A catalog's first column must be 'item'. Use recs.read_catalog.")

    def __len__(self) -> int:
        return self.table.num_rows

    def __repr__(self) -> str:
        return f"Catalog({len(self):,} items; {', '.join(self.table.column_names)})"

    @cached_property
    def _index(self) -> tuple[Ids, np.ndarray]:
        ids, codes = Ids.sort(self.table["item"])
        return ids, np.argsort(codes)

    def rows(self, items: Ids) -> np.ndarray:
        """For each of `items`, its row in the table, or UNKNOWN."""
        ids, rows = self._index
        return np.append(rows, UNKNOWN)[ids.codes_of(items)]

    def title(self, item: object) -> str | None:
        """The item's title, if the catalog has one."""
        if "title" not in self.table.column_names:
            return None
        ids, rows = self._index
        code = ids.code(item)
        return None if code == UNKNOWN else self.table["title"][int(rows[code])].as_py()


def read_catalog(
    source: Any,
    *,
    item: str | None = None,
    title: str | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    table: str | None = None,
    query: str | None = None,
) -> Catalog:
    """Read a catalog from any source that `read_events` takes. A `Catalog` is returned as it is."""
    if isinstance(source, Catalog):
        return source
    from recs.data.reading.items import read_items
    from recs.data.reading.options import ReadOptions

    options = ReadOptions(
        item=item, encoding=encoding, separator=separator, table=table, query=query
    )
    return Catalog(*read_items(source, options, title))
