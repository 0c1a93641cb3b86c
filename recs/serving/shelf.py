"""A catalog laid over a model's items: what may be offered, and under which title."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recs.data.catalog import Catalog
from recs.data.ids import UNKNOWN
from recs.errors import RecsError

if TYPE_CHECKING:
    from recs.recommender import Recommender

Where = Mapping[str, Any]  # column -> one value, or a list of which any may match
Conditions = frozenset[tuple[str, frozenset[str]]]

CACHED_MASK_BYTES = 32 * 2**20
MAX_CHOICES = 100  # a column with more values than this is no menu


class Shelf:
    """Masks over the model's item codes, from `catalog` or else from the model's own.

    An item that the catalog does not list is available, has no title, and matches no filter.
    """

    def __init__(self, model: "Recommender", catalog: Catalog | None = None) -> None:
        if catalog is None:
            catalog = model.catalog
        if catalog is None:
            catalog = Catalog(pa.table({"item": pa.array([], pa.string())}))
        self._items = model.items
        self._table = catalog.table
        self._rows = catalog.rows(model.items)
        self.has_titles = "title" in self._table.column_names
        self._masks: dict[Conditions, np.ndarray] = {}
        self.title = self._titles().get  # an answer with reasons asks for hundreds
        self.available = np.ones(len(model.items), bool)
        if "available" in self._table.column_names:
            self.available = ~self._per_item(pc.invert(self._table["available"]))
        self.available.flags.writeable = False

    def allowed(
        self,
        where: Where | None = None,
        allow: Iterable[object] | None = None,
        exclude: Iterable[object] | None = None,
    ) -> np.ndarray:
        """The available items that match every column of `where` and pass both lists."""
        mask = self._filtered(_conditions(where)) if where else self.available
        if allow is not None:
            mask = mask & self._among(allow)
        if exclude is not None:
            mask = mask & ~self._among(exclude)
        return mask

    def remembers(self, where: Where) -> bool:
        """Whether `allowed` can answer without a pass over the catalog."""
        return _conditions(where) in self._masks

    def search(self, text: str, limit: int) -> list[str]:
        """Items with every word of `text` in their id or title. An exact id comes first."""
        found = np.ones(len(self._items), bool)
        titles = self._table["title"] if self.has_titles else None
        for word in text.split():
            hits = _as_mask(pc.match_substring(self._items.to_arrow(), word, ignore_case=True))
            if titles is not None:
                hits = hits | self._per_item(pc.match_substring(titles, word, ignore_case=True))
            found &= hits
        exact = [text] if text in self._items else []
        items = [self._items[code] for code in np.flatnonzero(found)[:limit]]
        return list(dict.fromkeys(exact + items))[:limit]

    @cached_property
    def choices(self) -> dict[str, list[str]]:
        """The values of each column that has few enough for a menu."""
        menus = {}
        for name in self._table.column_names:
            if name in ("item", "title", "available"):
                continue
            try:
                values = pc.unique(self._cells(name)[0]).drop_null()
            except RecsError:
                continue
            if 1 < len(values) <= MAX_CHOICES:
                menus[name] = sorted(values.to_pylist())
        return menus

    def _titles(self) -> dict[str, str | None]:
        if not self.has_titles:
            return {}
        titles = self._table["title"].take(pa.array(self._rows, mask=self._rows == UNKNOWN))
        return dict(zip(self._items.index, titles.to_pylist(), strict=True))

    def _among(self, items: Iterable[object]) -> np.ndarray:
        mask = np.zeros(len(self._items), bool)
        mask[self._items.known(items)] = True
        return mask

    def _filtered(self, conditions: Conditions) -> np.ndarray:
        """The same read-only array each time, so that the model can remember it too."""
        mask = self._masks.get(conditions)
        if mask is None:
            mask = self.available.copy()
            for name, values in conditions:
                cells, rows = self._cells(name)
                matched = np.zeros(self._table.num_rows, bool)
                matched[rows[_as_mask(pc.is_in(cells, pa.array(list(values), cells.type)))]] = True
                mask &= self._per_item(pa.array(matched))
            mask.flags.writeable = False
            # Small catalogs count as 32 KiB a mask, which also bounds the room that keys take.
            if len(self._masks) * max(mask.nbytes, 2**15) >= CACHED_MASK_BYTES:
                self._masks.clear()
            self._masks[conditions] = mask
        return mask

    def _cells(self, name: str) -> tuple[pa.ChunkedArray, np.ndarray]:
        """A column's values as text, and the row of each. A list, such as tags, gives several."""
        if name not in self._table.column_names:
            others = ", ".join(self._table.column_names[1:])
            mend = f"Its columns are {others}" if others else "Give a catalog with --catalog"
            raise RecsError(f"where: the catalog has no column {name!r}. {mend}.")
        column, rows = self._table[name], np.arange(self._table.num_rows)
        if pa.types.is_list(column.type) or pa.types.is_large_list(column.type):
            rows = np.repeat(rows, pc.list_value_length(column).fill_null(0).to_numpy())
            column = pc.list_flatten(column)
        try:
            return column.cast(pa.large_string()), rows
        except pa.ArrowException:
            raise RecsError(
                f"where: the column {name!r} holds {column.type}. Filter on text or numbers."
            ) from None

    def _per_item(self, per_row: pa.Array | pa.ChunkedArray) -> np.ndarray:
        return np.append(_as_mask(per_row), False)[self._rows]  # UNKNOWN takes the last place


def parse_where(pairs: Iterable[str]) -> dict[str, list[str]]:
    """Filters written as `column=value`. Several values of one column are alternatives."""
    where: dict[str, list[str]] = {}
    for pair in pairs:
        name, equals, value = pair.partition("=")
        if not equals:
            raise RecsError(f"where: write column=value, such as category=Toys, not {pair!r}.")
        where.setdefault(name, []).append(value)
    return where


def _conditions(where: Where) -> Conditions:
    return frozenset(
        (name, frozenset(map(_text, value if isinstance(value, list | tuple) else [value])))
        for name, value in where.items()
    )


def _text(value: object) -> str:
    """A value as Arrow writes it, so that 5, 5.0 and "5" all match a cell of 5."""
    if isinstance(value, bool | float):
        return pa.scalar(value).cast(pa.string()).as_py()
    return str(value)


def _as_mask(flags: pa.Array | pa.ChunkedArray) -> np.ndarray:
    return flags.fill_null(False).to_numpy(zero_copy_only=False)
