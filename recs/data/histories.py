"""What a model knows of a user: each item once, with its hits and how long ago it was."""

from typing import NamedTuple

import numpy as np

from recs import threads
from recs.data.events import NANOSECONDS, Events
from recs.kernels.compiler import inlined, kernel, subroutine
from recs.kernels.sparse import starts

ENTRY = np.dtype([("time", "<f8"), ("item", "<i4"), ("hits", "<f4"), ("steps", "<i8")], align=True)
_GAP_SAMPLE = 200_000


class Histories(NamedTuple):
    """Every user's entries, latest first. `steps` counts instants back from the user's latest."""

    indptr: np.ndarray  # (users + 1,) int64
    entries: np.ndarray  # (pairs,) ENTRY
    last_time: float  # T_max
    median_gap: float  # seconds between a user's instants
    typical_value: float  # what an event of a query counts, in the unit of the log's values


class Queries(NamedTuple):
    """Whom to rank for: a stored user, events that follow training, or both."""

    user: np.ndarray  # (queries,) int32 code, or UNKNOWN
    indptr: np.ndarray  # (queries + 1,) int64, into the next two
    item: np.ndarray  # int32 codes, oldest first, and rising within an instant
    instant: np.ndarray  # int32, counting from 0 in each query

    @classmethod
    def of_users(cls, codes: np.ndarray) -> Queries:
        nothing = np.empty(0, np.int32)
        return cls(codes.astype(np.int32), np.zeros(len(codes) + 1, np.int64), nothing, nothing)

    def take(self, rows: np.ndarray) -> Queries:
        """The queries with these rising indexes."""
        lengths = np.diff(self.indptr)
        kept = np.repeat(np.isin(np.arange(len(lengths)), rows), lengths)
        return Queries(self.user[rows], starts(lengths[rows]), self.item[kept], self.instant[kept])


def histories_of(events: Events) -> Histories:
    """Fold a log's repeats: an item takes its latest position, and its hits add up."""
    ranges, items = threads.chunks(events.indptr), len(events.items)
    indptr = np.zeros(len(events.users) + 1, np.int64)
    threads.run(lambda a, b: _count_items(a, b, events.indptr, events.item, items, indptr), ranges)
    np.cumsum(indptr, out=indptr)
    entries = np.empty(indptr[-1], ENTRY)
    columns = (events.indptr, events.item, events.value, events.position, events.time)
    unit = NANOSECONDS if events.timing == "clock" else np.inf
    threads.run(lambda a, b: _fold(a, b, *columns, float(unit), items, indptr, entries), ranges)
    return Histories(indptr, entries, events.span[1], _median_gap(events), events.typical_value)


def _median_gap(events: Events) -> float:
    if events.timing != "clock":
        return 0.0
    step = max(1, len(events) // _GAP_SAMPLE)
    gaps = events.time[1::step] - events.time[:-1:step]
    gaps = gaps[(gaps > 0) & (events.position[1::step] > 0)]
    return float(np.median(gaps)) / NANOSECONDS if len(gaps) else 1.0


@kernel
def _count_items(
    start: int, stop: int, indptr: np.ndarray, item: np.ndarray, items: int, counts: np.ndarray
) -> None:
    last_user = np.full(items, -1, np.int32)
    for user in range(start, stop):
        distinct = 0
        for at in range(indptr[user], indptr[user + 1]):
            distinct += last_user[item[at]] != user
            last_user[item[at]] = user
        counts[user + 1] = distinct


@inlined
def _absorb(
    entries: np.ndarray, size: int, place: np.ndarray, item: int, hits: float, steps: int, t: float
) -> int:
    """Add an event that is no later than those before it. `place` may hold stale indexes."""
    at = min(np.uint32(place[item]), np.uint32(size - 1))
    if size and entries[at].item == item:
        entries[at].hits += hits
        return size
    place[item] = size
    entry = entries[size]
    entry.item, entry.hits, entry.steps, entry.time = item, hits, steps, t
    return size + 1


@kernel
def _fold(
    start: int,
    stop: int,
    rows: np.ndarray,
    item: np.ndarray,
    value: np.ndarray,
    position: np.ndarray,
    time: np.ndarray,
    unit: float,
    items: int,
    indptr: np.ndarray,
    entries: np.ndarray,
) -> None:
    place = np.zeros(items, np.int32)
    for user in range(start, stop):
        own, size, last = entries[indptr[user] : indptr[user + 1]], 0, rows[user + 1] - 1
        for at in range(last, rows[user] - 1, -1):
            steps = position[last] - position[at]
            size = _absorb(own, size, place, item[at], value[at], steps, time[at] / unit)


@subroutine
def history_of(stored: Histories, queries: Queries, query: int, place: np.ndarray) -> np.ndarray:
    """One query's entries. Its new events follow T_max, spaced by the median gap.

    `place` is scratch space of one int32 per item, with any contents.
    """
    user, first, last = queries.user[query], queries.indptr[query], queries.indptr[query + 1]
    old = stored.entries[stored.indptr[user] : stored.indptr[user + 1] if user >= 0 else 0]
    if first == last:
        return old
    entries, size = np.empty(len(old) + last - first, ENTRY), np.int64(0)
    added, hits = np.int64(queries.instant[last - 1]) + 1, np.float32(stored.typical_value)
    for at in range(last - 1, first - 1, -1):
        count = queries.instant[at] + 1
        time = stored.last_time + count * stored.median_gap
        size = _absorb(entries, size, place, queries.item[at], hits, added - count, time)
    for at in range(len(old)):
        entry = old[at]
        size = _absorb(
            entries, size, place, entry.item, entry.hits, entry.steps + added, entry.time
        )
    return entries[:size]
