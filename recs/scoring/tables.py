"""Every stored user's list, as Arrow tables of bounded size."""

from collections.abc import Iterator
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from recs import threads
from recs.data.histories import Queries
from recs.kernels.sparse import starts
from recs.scoring.ranking import NO_ITEM, Lists
from recs.scoring.reasons import TREND, reasons

if TYPE_CHECKING:
    from recs.recommender import Allowed, Recommender

_ROWS = 1_000_000  # recommendations or reasons in one table, give or take one user's
_SOURCES = ("model", "fallback")


def tables(model: "Recommender", n: int, explain: bool, allow: "Allowed") -> Iterator[pa.Table]:
    """Columns user, rank, item, score, source and, with `explain`, reasons."""
    allow = allow if allow is None or isinstance(allow, np.ndarray | str) else list(allow)
    users = len(model.users)
    rows_before = n * (np.arange(users + 1) + explain * model.histories.indptr)
    cuts = np.searchsorted(rows_before, np.arange(0, rows_before[-1], _ROWS))
    for start, stop in pairwise(np.unique([*cuts, users])):
        queries = Queries.of_users(np.arange(start, stop))
        lists = model.rank(queries, n, allow)
        table = _table(model, queries, lists)
        yield table.append_column("reasons", _reasons(model, queries, lists)) if explain else table


def _table(model: "Recommender", queries: Queries, lists: Lists) -> pa.Table:
    users, items = model.users.to_arrow(), model.items.to_arrow()

    def piece(start: int, stop: int) -> pa.Table:
        listed = lists.items[start:stop] != NO_ITEM
        row, place = np.nonzero(listed)
        fallback = (place >= lists.scored[start:stop][row]).view(np.int8)
        columns = {
            "user": users.take(queries.user[start:stop][row]),
            "rank": place + 1,
            "item": items.take(lists.items[start:stop][listed]),
            "score": lists.scores[start:stop][listed].astype(np.float64),
            "source": pa.array(_SOURCES, pa.large_string()).take(fallback),
        }
        return pa.table(columns)

    rows_before = np.arange(len(lists.items) + 1) * lists.items.shape[1]
    return pa.concat_tables(threads.run(piece, threads.chunks(rows_before // 3)))


def _reasons(model: "Recommender", queries: Queries, lists: Lists) -> pa.Array:
    def explain(query: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        items, scored = lists.items[query], lists.scored[query]
        ends, causes, terms = reasons(
            model.handle, *queries, query, items[:scored], lists.scores[query]
        )
        fallback = np.ones(np.count_nonzero(items != NO_ITEM) - scored, np.int64)
        return (
            np.concatenate([np.diff(ends), fallback]),
            np.concatenate([causes, fallback * TREND]),
            np.concatenate([terms[0], fallback * 0.0]),
        )

    ranges = threads.chunks(np.arange(len(queries.user) + 1) * 200)
    pieces = threads.run(lambda start, stop: list(map(explain, range(start, stop))), ranges)
    each = [user for piece in pieces for user in piece]
    counts, causes, contributions = map(np.concatenate, zip(*each, strict=True))
    names = model.items.to_arrow().take(pa.array(causes, mask=causes == TREND)).cast(pa.string())
    pairs = pa.StructArray.from_arrays([names, contributions], ["item", "contribution"])
    return pa.ListArray.from_arrays(starts(counts).astype(np.int32), pairs)
