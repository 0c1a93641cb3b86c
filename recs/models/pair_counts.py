"""Counting, for one target item i, the users who link each other item j to it."""

import math
from typing import NamedTuple

import numpy as np

from recs.kernels.compiler import inlined, inner, subroutine
from recs.kernels.simd import LANES, element, prefetch
from recs.kernels.sparse import Rows, window_end, window_start

ALL = -1  # in place of a number of listed items: so many were met that no list was kept
_AHEAD = 8  # a user's row is fetched this many users before its use, and its bounds twice as early


class Pairs(NamedTuple):
    """The views of a log that counting needs, and which pairs of events count how much."""

    indptr: np.ndarray  # events by user
    item: np.ndarray
    position: np.ndarray
    time: np.ndarray
    by_user: Rows  # each pair of user and item once
    by_item: Rows  # users of each item; for a window, with the index of each of their events
    forward: int  # ℓ
    backward: int  # ⌊ρℓ⌋
    by_gap: np.ndarray  # float32, from gap −backward to forward; empty if every pair counts 1
    fade: float  # per nanosecond before `latest`
    latest: int


class Counts(NamedTuple):
    """By item j. Whoever reads `both` and `near` sets them back to 0."""

    both: np.ndarray  # int32 |U_j ∩ U_i|
    near: np.ndarray  # float32: the same, within the window
    visit: (
        np.ndarray
    )  # int32, only rising: names the last pair of user and target that added to `near`
    added: np.ndarray  # float32: what it added
    listed: np.ndarray  # int32: the items met, in no order


@subroutine
def no_counts(items: int) -> Counts:
    return Counts(
        np.zeros(items, np.int32),
        np.zeros(items, np.float32),
        np.zeros(items, np.int32),
        np.zeros(items, np.float32),
        np.empty(items + 1, np.int32),
    )


@inner
def count_shared(pairs: Pairs, target: int, counts: Counts) -> int:
    """Count `both`. Returns how many items it listed, or ALL."""
    users, indptr, column = pairs.by_item.column, pairs.by_user.indptr, pairs.by_user.column
    both, size, work, previous = counts.both, 0, 0, -1
    for at in range(pairs.by_item.indptr[target], pairs.by_item.indptr[target + 1]):
        prefetch(indptr, _later(users, at, 2 * _AHEAD))
        soon = _later(users, at, _AHEAD)
        first, last = element(indptr, soon), element(indptr, soon + 1)
        prefetch(column, first), prefetch(column, last - 1)
        for line in range(first + LANES, min(last - 1, first + 8 * LANES), LANES):
            prefetch(column, line)
        user = element(users, at)
        if user == previous:
            continue
        previous, first, last = user, element(indptr, user), element(indptr, user + 1)
        work += last - first
        if 2 * work > len(both):  # by now, one scan at the end is cheaper than keeping the list
            _add_ones(column, first, last, both)
            continue
        for entry in range(first, last):
            source = np.uint32(element(column, entry))
            counts.listed[np.uint32(size)] = source
            size += both[source] == 0
            both[source] += 1
    return ALL if 2 * work > len(both) else size


@inlined
def _later(values: np.ndarray, at: int, steps: int) -> int:
    return element(values, min(at + steps, len(values) - 1))


@inlined
def _add_ones(column: np.ndarray, first: int, last: int, both: np.ndarray) -> None:
    """Four at a time, which lets the processor start the next loads before these stores."""
    while first + 4 <= last:
        a, b = element(column, first), element(column, first + 1)
        c, d = element(column, first + 2), element(column, first + 3)
        for source in (a, b, c, d):
            both[np.uint32(source)] += 1
        first += 4
    for entry in range(first, last):
        both[np.uint32(element(column, entry))] += 1


@inner
def count_near(pairs: Pairs, target: int, counts: Counts, listing: bool) -> int:
    """Count the users with −ρℓ ≤ pos(target) − pos(j) ≤ ℓ, each by their strongest such pair.

    With `listing`, lists the items that it met and returns how many.
    """
    users, events, position = pairs.by_item.column, pairs.by_item.value, pairs.position
    flat, size, previous, there, high, visit = len(pairs.by_gap) == 0, 0, -1, -1, 0, np.int32(0)
    start = pairs.by_item.indptr[target]  # the visits of earlier targets are named up to this
    for at in range(start, pairs.by_item.indptr[target + 1]):
        _fetch_window(pairs, _later(users, at, _AHEAD), _later(events, at, _AHEAD))
        user, event = element(users, at), element(events, at)
        here = element(position, event)
        if user != previous:
            previous, high, visit = user, 0, np.int32(at + 1)
        elif here == there:
            continue
        there, counted = here, high if flat else 0  # a flat window need not count any entry twice
        first, last = max(element(pairs.indptr, user), counted), element(pairs.indptr, user + 1)
        low = window_start(position, first, event, pairs.forward)
        high = window_end(position, last, event, pairs.backward)
        fresh = math.exp(pairs.fade * (pairs.time[event] - pairs.latest)) if pairs.fade else 1.0
        for entry in range(low, high):
            source = np.uint32(element(pairs.item, entry))
            before, counts.visit[source] = counts.visit[source], visit
            if listing:
                counts.listed[np.uint32(size)] = source
                size += before <= start
            new_visit = np.float32(min(visit - before, 1))  # a comparison would become a branch
            if flat:
                counts.near[source] += new_visit
            else:
                gap = here - element(position, entry) + pairs.backward
                old = counts.added[source] * (np.float32(1) - new_visit)
                counts.added[source] = new = max(
                    old, np.float32(fresh) * element(pairs.by_gap, gap)
                )
                counts.near[source] += new - old
    return size


@inlined
def _fetch_window(pairs: Pairs, user: int, event: int) -> None:
    prefetch(pairs.indptr, user)
    for end in (event - min(pairs.forward + 1, LANES), event + min(pairs.backward + 1, LANES)):
        prefetch(pairs.item, end), prefetch(pairs.position, end)
    if pairs.fade:
        prefetch(pairs.time, event)
