"""Item-to-item similarity: cosine, Jaccard, BIS and its softer form, by one kernel.

One target item at a time is counted into a dense array and cut to its neighbours at once, so
memory is items × neighbours, and never the pairs.
"""

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from recs import threads
from recs.data.events import DAY, NANOSECONDS
from recs.kernels.compiler import inner, kernel
from recs.kernels.simd import element, prefetch
from recs.kernels.sparse import Rows, first_from, starts
from recs.kernels.topk import offer, pack, priority_of, score_of, sift

if TYPE_CHECKING:
    from recs.models.workbench import Workbench


# For one source item: its count so far, and the last user in it (plus 1) with what they added.
_NEAR = np.dtype([("count", "<f4"), ("user", "<i4"), ("added", "<f4")], align=True)


class Similarity(NamedTuple):
    """s(j→i) = (count / divisor)^power, kept for each i's best `neighbors` sources j."""

    neighbors: int
    max_items: int  # users with more distinct items than this are left out
    forward: int = -1  # ℓ; −1 counts every user who has both items
    backward: int = 0  # ⌊ρℓ⌋
    gap_power: float = 0.0  # a pair at gap g counts max(|g|, 1)^−γ
    reverse_weight: float = 1.0
    half_life: float = math.inf  # of a pair, in days
    union: bool = True  # the divisor is |U_j ∪ U_i|, or else (n_j + s)^a · (n_i + s)^b
    source_power: float = 0.5
    target_power: float = 0.5
    shrinkage: float = 0.0
    power: float = 1.0


class _Log(NamedTuple):
    """The views of a log that counting needs."""

    indptr: np.ndarray  # events by user
    item: np.ndarray
    position: np.ndarray
    time: np.ndarray
    by_user: Rows  # each pair of user and item once
    by_item: Rows  # users of each item; for a window, with the index of each of their events
    counted: np.ndarray  # (users,) bool
    sizes: np.ndarray  # (items,) float32 n_i
    priority: np.ndarray
    by_priority: np.ndarray


def crawlers(bench: "Workbench", rule: Similarity) -> np.ndarray:
    """(users,): who has over `max_items` items, or over that number squared of pairs to weigh."""
    many = np.diff(bench.histories.indptr) > rule.max_items
    if rule.forward < 0 or _is_flat.py_func(rule):  # type: ignore[attr-defined]
        return many
    share = np.minimum((rule.forward + rule.backward + 1.0) / bench.events.instants, 1)
    return many | (np.diff(bench.events.indptr) * np.sqrt(share) > rule.max_items)


@inner
def _is_flat(rule: Similarity) -> bool:
    """Whether every pair in the window counts 1."""
    return rule.gap_power == 0 and rule.reverse_weight == 1 and rule.half_life == math.inf


def similarities(bench: "Workbench", rule: Similarity) -> Rows:
    """Row j lists the targets i that have j among their neighbours, with s(j→i)."""
    events, by_user, items = bench.events, bench.by_user, len(bench.events.items)
    lengths = np.diff(by_user.indptr)
    counted = ~crawlers(bench, rule)
    sizes = bench.popularity
    if not counted.all():
        sizes = np.bincount(by_user.column[np.repeat(counted, lengths)], minlength=items)
    by_item = bench.occurrences if rule.forward >= 0 else bench.by_item
    by_item = by_item._replace(value=by_item.value.view(np.int32))
    sizes = sizes.astype(np.float32)
    columns = (events.indptr, events.item, events.position, events.time)
    log = _Log(*columns, by_user, by_item, counted, sizes, *bench.priorities)
    clock = events.timing == "clock"
    fade = math.log(2) / (rule.half_life * DAY * NANOSECONDS) if clock else 0.0
    longest = int(events.instants.max()) if rule.forward >= 0 else 0
    gaps = np.arange(-min(rule.backward, longest), min(rule.forward, longest) + 1)
    by_gap = np.maximum(abs(gaps), 1.0) ** -rule.gap_power * np.where(
        gaps < 0, rule.reverse_weight, 1
    )
    rule = rule._replace(
        neighbors=min(rule.neighbors, items),
        forward=min(rule.forward, longest),
        backward=min(rule.backward, longest),
    )
    scales = (np.maximum(sizes + rule.shrinkage, 1) ** -rule.source_power).astype(np.float32)
    shared = (log, rule, by_gap.astype(np.float32), scales, fade, int(events.time.max()))
    work = by_item.indptr * 8 + np.arange(items + 1) * 40
    pieces = threads.run(lambda a, b: _neighbors(a, b, *shared), threads.chunks(work))
    counts, sources, values = (np.concatenate(arrays) for arrays in zip(*pieces, strict=True))
    del pieces
    if rule.power != 1:
        values **= np.float32(rule.power)
    return Rows(starts(counts), sources, values).transposed(items)


@kernel
def _neighbors(
    start: int,
    stop: int,
    log: _Log,
    rule: Similarity,
    by_gap: np.ndarray,
    source_scale: np.ndarray,
    fade: float,
    latest: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    items, windowed = len(log.sizes), rule.forward >= 0
    both = np.zeros(items, np.int32)  # |U_j ∩ U_i|
    near = np.zeros(items if windowed else 0, _NEAR)
    touched, close = np.empty(items + 1, np.int32), np.empty(items + 1, np.int32)
    heap = np.empty(rule.neighbors, np.int64)
    counts = np.zeros(stop - start, np.int64)
    sources = np.empty((stop - start) * rule.neighbors, np.int32)
    values, kept = np.empty(len(sources), np.float32), 0
    for target in range(start, stop):
        shared = _count_shared(log, target, both, touched) if rule.union or not windowed else 0
        candidates = touched[:shared]
        if windowed:
            candidates = close[: _count_near(log, rule, target, by_gap, fade, latest, near, close)]
        own = log.sizes[target]
        scale = np.float32(max(own + rule.shrinkage, 1) ** -rule.target_power)
        free, floor = len(heap), np.float32(1e-35)
        for source in candidates:
            count = near[source].count if windowed else np.float32(both[source])
            if rule.union:
                value = count / (own + log.sizes[source] - np.float32(both[source]))
            else:
                value = count * (source_scale[source] * scale)
            if value >= floor and source != target:
                if free:
                    free -= 1
                    sift(heap, len(heap), free, pack(value, log.priority[source]))
                else:
                    floor = offer(heap, value, log.priority[source])
            if windowed:
                near[source].count, near[source].user = 0, 0
        for source in touched[:shared]:
            both[source] = 0
        counts[target - start] = len(heap) - free
        for key in heap[free:]:
            sources[kept], values[kept] = log.by_priority[priority_of(key)], score_of(key)
            kept += 1
    return counts, sources[:kept].copy(), values[:kept].copy()


@inner
def _count_shared(log: _Log, target: int, both: np.ndarray, touched: np.ndarray) -> int:
    """Count |U_j ∩ U_i| for every j. Lists those above 0 in `touched`, and returns how many."""
    users = log.by_item.column[log.by_item.indptr[target] : log.by_item.indptr[target + 1]]
    indptr, column = log.by_user.indptr, log.by_user.column
    size, work, previous = 0, 0, -1
    for at in range(len(users)):
        user = users[at]
        prefetch(indptr, users[min(at + 8, len(users) - 1)])
        ahead = indptr[users[min(at + 4, len(users) - 1)]]
        prefetch(column, ahead), prefetch(column, ahead + 16), prefetch(column, ahead + 32)
        if user == previous or not log.counted[user]:
            continue
        previous = user
        work += indptr[user + 1] - indptr[user]
        if work > len(both):  # by now, one scan at the end is cheaper than keeping the list
            for entry in range(indptr[user], indptr[user + 1]):
                both[np.uint32(element(column, entry))] += 1
        else:
            for entry in range(indptr[user], indptr[user + 1]):
                source = np.uint32(element(column, entry))
                touched[np.uint32(size)] = source
                size += both[source] == 0
                both[source] += 1
    if work > len(both):
        size = 0
        for item in range(len(both)):
            touched[np.uint32(size)] = item
            size += both[item] != 0
    return size


@inner
def _count_near(
    log: _Log,
    rule: Similarity,
    target: int,
    by_gap: np.ndarray,
    fade: float,
    latest: int,
    near: np.ndarray,
    close: np.ndarray,
) -> int:
    """Count the users with −ρℓ ≤ pos(target) − pos(j) ≤ ℓ, each by their strongest such pair.

    Lists the items j that were met in `close`, and returns how many.
    """
    users, events, size = log.by_item.column, log.by_item.value, 0
    first, last = log.by_item.indptr[target], log.by_item.indptr[target + 1]
    flat, high = _is_flat(rule), 0
    for at in range(first, last):
        user, event, ahead = users[at], events[at], events[min(at + 6, last - 1)]
        prefetch(log.item, ahead - 4), prefetch(log.position, ahead - 4)
        here = log.position[event]
        again = at > first and users[at - 1] == user and log.position[events[at - 1]] == here
        if again or not log.counted[user]:
            continue
        fresh = np.float32(math.exp(fade * (log.time[event] - latest)) if fade else 1.0)
        low = first_from(log.position, log.indptr[user], event, here - rule.forward)
        if flat and at > first and users[at - 1] == user:
            low = max(low, high)  # the user's last window has counted the rest
        high = first_from(log.position, event, log.indptr[user + 1], here + rule.backward + 1)
        mark = np.int32(user + 1)
        for entry in range(low, high):
            source = np.uint32(element(log.item, entry))
            cell = near[source]
            close[np.uint32(size)] = source
            size += cell.user == 0
            if flat:
                cell.count += np.float32(cell.user != mark)
            else:
                weight = fresh * element(
                    by_gap, here - element(log.position, entry) + rule.backward
                )
                before = cell.added if cell.user == mark else np.float32(0)
                cell.added = max(before, weight)
                cell.count += cell.added - before
            cell.user = mark
    return size
