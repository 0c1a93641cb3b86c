"""The rules of promotion: which settings ship, and when a candidate is refused."""

from datetime import UTC, datetime

import numpy as np

from flows.registry.record import Coverage
from recs.data.events import DAY, NANOSECONDS, Events
from recs.evaluation import Difference, Evaluation, compare

MARKS = 200
MAX_LOST = 0.25
MIN_SPAN = 0.5


def coverage(events: Events) -> Coverage:
    """What the gate needs to remember of a log."""
    if events.timing != "clock":
        return Coverage(len(events), [], [])
    seconds = _seconds(events)
    marks = np.unique(seconds[np.linspace(0, len(seconds) - 1, MARKS).round().astype(int)])
    return Coverage(len(events), marks.tolist(), np.searchsorted(seconds, marks, "right").tolist())


def log_fault(events: Events, champion: Coverage) -> str | None:
    """Why today's log looks broken beside the champion's, if it does."""
    if events.timing != "clock" or not champion.marks:
        return _loss(len(events), champion.events, "")
    seconds = _seconds(events)
    first, last = int(seconds[0]), int(seconds[-1])
    old_first, old_last = champion.marks[0], champion.marks[-1]
    if last < old_last - DAY:
        return f"it ends on {_day(last)}, over a day before the champion's ({_day(old_last)})"
    if last - first < MIN_SPAN * (old_last - old_first):
        return (
            f"it spans {(last - first) / DAY:,.1f} days, under half of the champion's "
            f"{(old_last - old_first) / DAY:,.1f}"
        )
    # Both logs are counted exactly, between the champion's marks inside the shared period.
    marks, counts = np.array([old_first - 1, *champion.marks]), np.array([0, *champion.counts])
    shared = np.flatnonzero((marks <= last) & ((marks >= first) | (first <= old_first)))
    if len(shared) < 2:
        return None
    start, stop = np.searchsorted(seconds, marks[shared[[0, -1]]], "right")
    period = f" from {_day(max(first, old_first))} to {_day(min(last, old_last))}"
    return _loss(int(stop - start), int(counts[shared[-1]] - counts[shared[0]]), period)


def is_ahead(challenger: Evaluation, champion: Evaluation, metric: str) -> tuple[bool, Difference]:
    """Whether the challenger beats the champion's settings on the same cases, and by how much."""
    difference = compare(challenger, champion, metric)
    return difference.mean > 0, difference


def refusal(fault: str | None, against_popular: Difference | None, metric: str) -> str | None:
    """Why a candidate must not be promoted, if it must not."""
    if fault:
        return f"the log looks broken: {fault}"
    if against_popular is not None and against_popular.high < 0:
        return f"it is significantly worse than popular ({describe(against_popular, metric)})"
    return None


def describe(difference: Difference, metric: str) -> str:
    interval = f"95% interval {difference.low:+.4f} to {difference.high:+.4f}"
    return f"{metric} on test {difference.mean:+.4f}, {interval}"


def _loss(now: int, before: int, period: str) -> str | None:
    if now >= (1 - MAX_LOST) * before:
        return None
    return (
        f"it has lost {1 - now / before:.0%} of its events{period} "
        f"({now:,} where the champion's had {before:,})"
    )


def _seconds(events: Events) -> np.ndarray:
    seconds = events.time // NANOSECONDS
    seconds.sort()
    return seconds


def _day(seconds: int) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d}"
