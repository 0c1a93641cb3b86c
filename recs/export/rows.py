"""The rows of an export, in bounded pieces."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pyarrow as pa
from orjson import dumps

from recs.data.catalog import Catalog
from recs.serving.shelf import Shelf, Where

if TYPE_CHECKING:
    from recs.recommender import Recommender

REASON = pa.struct([("item", pa.string()), ("contribution", pa.float64())])
COLUMNS = {
    "user": pa.string(),
    "rank": pa.int32(),
    "item": pa.string(),
    "score": pa.float64(),
    "source": pa.string(),
    "title": pa.string(),
    "reasons": pa.list_(REASON),
}
ALWAYS = ["user", "rank", "item", "score", "source"]
FLAT_ROWS = 10_000  # rows that are Python objects at one time


class Rows:
    """`recommend_all`'s columns, then `title` if there are titles and `reasons` if asked for."""

    def __init__(
        self,
        model: "Recommender",
        n: int,
        explain: bool,
        catalog: Catalog | None,
        where: Where | None,
    ) -> None:
        self.model, self.count = model, 0
        self._n, self._explain = n, explain
        self._shelf = Shelf(model, catalog)
        self._allow = self._shelf.allowed(where)
        names = ALWAYS + ["title"] * self._shelf.has_titles + ["reasons"] * explain
        self.schema = pa.schema([(name, COLUMNS[name]) for name in names])

    def nested(self) -> Iterator[pa.Table]:
        """Pieces in `schema`, with reasons as lists."""
        for piece in self.model.batches(n=self._n, explain=self._explain, allow=self._allow):
            if self._shelf.has_titles:
                items = piece["item"].combine_chunks().dictionary_encode()
                titles = [self._shelf.title(item) for item in items.dictionary.to_pylist()]
                column = pa.array(titles, pa.string()).take(items.indices)
                piece = piece.append_column("title", column)
            self.count += piece.num_rows
            yield piece.select(self.schema.names).cast(self.schema)

    def flat(self) -> Iterator[pa.Table]:
        """Pieces with reasons as JSON text, for formats that have no lists."""
        for whole in self.nested():
            for start in range(0, whole.num_rows, FLAT_ROWS):
                piece = whole.slice(start, FLAT_ROWS)
                if self._explain:
                    texts = [dumps(cell.as_py()) for cell in piece["reasons"]]
                    column = pa.array(texts, pa.string())
                    piece = piece.set_column(piece.num_columns - 1, "reasons", column)
                yield piece
