"""A log of who touched which item, in one canonical order."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from recs import threads
from recs.data.ids import Ids
from recs.errors import RecsError
from recs.kernels.compiler import kernel

if TYPE_CHECKING:
    import pandas as pd

Timing = Literal["clock", "order", "none"]
Ties = Literal["simultaneous", "file-order"]

NANOSECONDS = 10**9
DAY = 86_400
GATHER_ROWS = 2**17


@dataclass(frozen=True, eq=False, repr=False)
class Events:
    """Events sorted by user and position. Every user and item in it has at least one event."""

    users: Ids
    items: Ids
    indptr: np.ndarray  # (users + 1,) int64: where each user's events start
    item: np.ndarray  # (events,) int32 codes
    time: np.ndarray  # (events,) int64: Unix nanoseconds on a clock, else an order, else 0
    value: np.ndarray  # (events,) float32 hits, above 0
    position: np.ndarray  # (events,) int32: how many distinct instants the user had before
    timing: Timing
    ties: Ties = "simultaneous"
    report: Any = None  # what the reader understood, if a reader made this log

    @classmethod
    def from_codes(
        cls,
        user_labels: Any,
        item_labels: Any,
        user: np.ndarray,
        item: np.ndarray,
        time: np.ndarray | None = None,
        value: np.ndarray | None = None,
        *,
        timing: Timing = "none",
        ties: Ties = "simultaneous",
        report: Any = None,
    ) -> Events:
        """Sort rows whose `user` and `item` index two arrays of distinct labels, in any order."""
        if len(user) == 0:
            raise RecsError("The log has no events. Give it at least one row with a user and item.")
        users, user_code = _used(user_labels, user)
        items, item_code = _used(item_labels, item)
        indptr, rows = _group_by_user(len(users), user_code, user.astype(np.int32, copy=False))
        item = item_code[_gathered(item, rows)]
        time = np.zeros(len(rows), np.int64) if time is None else _gathered(time, rows, np.int64)
        value = (
            np.ones(len(rows), np.float32) if value is None else _gathered(value, rows, np.float32)
        )
        del rows
        position = np.empty(len(item), np.int32)
        strict = ties == "file-order"
        threads.run(
            lambda start, stop: _order(start, stop, indptr, item, time, value, strict, position),
            threads.chunks(indptr),
        )
        timing = "order" if strict and timing == "none" else timing
        return cls(users, items, indptr, item, time, value, position, timing, ties, report)

    @staticmethod
    def required(given: object) -> Events:
        """`given`, after checking that it is Events."""
        if not isinstance(given, Events):
            kind = type(given).__name__
            raise RecsError(f"Events are needed, not a {kind}: pass it to recs.read_events first.")
        return given

    def __len__(self) -> int:
        return len(self.item)

    def __repr__(self) -> str:
        period = self.period
        when = f"{period[0]:.10} to {period[1]:.10}" if period else f"timing={self.timing!r}"
        sizes = f"{len(self):,} events, {len(self.users):,} users, {len(self.items):,} items"
        return f"Events({sizes}, {when})"

    @property
    def user(self) -> np.ndarray:
        """(events,) int32: each event's user code."""
        return self.per_event(np.arange(len(self.users), dtype=np.int32))

    @property
    def instants(self) -> np.ndarray:
        """(users,): how many distinct instants each user has."""
        return self.position[self.indptr[1:] - 1] + 1

    @property
    def period(self) -> tuple[str, str] | None:
        """The first and last time, as ISO text in UTC, if there is a clock."""
        if self.timing != "clock":
            return None
        first, last = (np.datetime64(int(at), "s") for at in self.span)
        return f"{first}Z", f"{last}Z"

    @cached_property
    def span(self) -> tuple[float, float]:
        """T_min and T_max in Unix seconds, or zeros without a clock."""
        if self.timing != "clock":
            return 0.0, 0.0
        return int(self.time.min()) / NANOSECONDS, int(self.time.max()) / NANOSECONDS

    @cached_property
    def typical_value(self) -> float:
        """The median event's value: 1 for hits, and more or less for seconds or grams."""
        return float(np.median(self.value[:: max(1, len(self) // 100_000)]))

    @cached_property
    def fingerprint(self) -> str:
        """A digest that is equal for equal logs, however their rows were ordered or saved."""
        digest = hashlib.sha256(self.timing.encode())
        ids = (self.users.text, self.users.offsets, self.items.text, self.items.offsets)
        for array in (*ids, self.indptr, self.item, self.time, self.value, self.position):
            digest.update(array.data)
        return digest.hexdigest()[:16]

    def per_event(self, per_user: np.ndarray) -> np.ndarray:
        """Repeat each user's entry once for each of their events."""
        return np.repeat(per_user, np.diff(self.indptr))

    def where(self, keep: np.ndarray) -> Events:
        """The events marked in `keep`, as if the log had never held the others."""
        if not keep.any():
            raise RecsError("No events are left. Loosen the filters, or bring a longer log.")
        counts = np.add.reduceat(keep, self.indptr[:-1], dtype=np.int64)
        indptr = np.concatenate([[0], np.cumsum(counts[counts > 0])])
        item, position = self.item[keep], self.position[keep]
        present = _present(item, len(self.items))
        _renumber(indptr, position)
        return replace(
            self,
            users=self.users.take(np.flatnonzero(counts)),
            items=self.items.take(np.flatnonzero(present)),
            indptr=indptr,
            item=(np.cumsum(present, dtype=np.int32) - 1)[item],
            time=self.time[keep],
            value=self.value[keep],
            position=position,
        )

    def to_frame(self) -> "pd.DataFrame":
        """Columns user, item, timestamp (UTC; whole numbers for an order) and value."""
        import pandas as pd

        timestamp: Any = self.time
        if self.timing == "clock":
            timestamp = pd.to_datetime(self.time, unit="ns", utc=True)
        elif self.timing == "none":
            timestamp = pd.Series(pd.NaT, range(len(self)), "datetime64[ns, UTC]")
        return pd.DataFrame(
            {
                "user": self.users.to_arrow().take(self.user).to_pandas(),
                "item": self.items.to_arrow().take(self.item).to_pandas(),
                "timestamp": timestamp,
                "value": self.value.astype(np.float64),
            }
        )


def _used(labels: Any, rows: np.ndarray) -> tuple[Ids, np.ndarray]:
    """The labels that `rows` refers to, and each label's code among them."""
    ids, code = Ids.sort(labels)
    present = np.zeros(len(ids), np.bool_)
    present[code] = _present(rows.astype(np.int32, copy=False), len(ids))
    if present.all():
        return ids, code
    return ids.take(np.flatnonzero(present)), (np.cumsum(present, dtype=np.int32) - 1)[code]


@kernel
def _present(codes: np.ndarray, count: int) -> np.ndarray:
    present = np.zeros(count, np.bool_)
    for code in codes:
        present[code] = True
    return present


@kernel
def _group_by_user(
    users: int, user_code: np.ndarray, user: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A counting sort of row numbers, which keeps the order of each user's rows."""
    counts = np.zeros(len(user_code), np.int32)
    for label in user:
        counts[label] += 1
    indptr = np.zeros(users + 1, np.int64)
    for label in np.flatnonzero(counts):
        indptr[user_code[label] + 1] = counts[label]
    indptr = np.cumsum(indptr)
    free = indptr[user_code].astype(np.int32)
    rows = np.empty(len(user), np.int32)
    for row, label in enumerate(user):
        rows[free[label]] = row
        free[label] += 1
    return indptr, rows


def _gathered(column: np.ndarray, rows: np.ndarray, kind: type = np.int32) -> np.ndarray:
    """`column[rows]` on all threads: nearly every read misses the cache."""
    column = column.astype(kind, copy=False)
    found = np.empty(len(rows), column.dtype)
    threads.run(
        lambda start, stop: column.take(rows[start:stop], out=found[start:stop], mode="clip"),
        [(start, start + GATHER_ROWS) for start in range(0, len(rows), GATHER_ROWS)],
    )
    return found


@kernel
def _order(
    start: int,
    stop: int,
    indptr: np.ndarray,
    item: np.ndarray,
    time: np.ndarray,
    value: np.ndarray,
    strict: bool,
    position: np.ndarray,
) -> None:
    """Sort each user's rows by time, then by row if `strict` or else by content; number them."""
    rows = [(time[0], item[0], item[0], value[0])]
    for user in range(start, stop):
        first, last = indptr[user], indptr[user + 1]
        rising = True
        for at in range(first + 1, last):
            rising &= time[at - 1] < time[at]
        if not rising:
            rows.clear()
            for at in range(first, last):
                rows.append((time[at], np.int32(at - first if strict else 0), item[at], value[at]))
            rows.sort()
            for at in range(first, last):
                time[at], _, item[at], value[at] = rows[at - first]
        position[first] = 0
        for at in range(first + 1, last):
            position[at] = position[at - 1] + (strict or time[at] != time[at - 1])


@kernel
def _renumber(indptr: np.ndarray, position: np.ndarray) -> None:
    """Close the gaps that removed instants left."""
    for user in range(len(indptr) - 1):
        old, new = position[indptr[user]], 0
        for at in range(indptr[user], indptr[user + 1]):
            new += position[at] != old
            old, position[at] = position[at], new
