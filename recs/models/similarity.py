"""Item-to-item similarity: cosine, Jaccard, BIS and its softer form, by one kernel.

One target item at a time is counted into a dense array and cut to its neighbours at once, so
memory is items × neighbours, and never the pairs.
"""

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from recs import threads
from recs.data.events import DAY, NANOSECONDS
from recs.kernels.compiler import inlined, inner, kernel
from recs.kernels.simd import LANES, element, load, lowest_bit, reaching, splat
from recs.kernels.sparse import Rows, starts
from recs.kernels.topk import EMPTY, bracket, offer, priority_of, score_of
from recs.models.pair_counts import ALL, Counts, Pairs, count_near, count_shared, no_counts

if TYPE_CHECKING:
    from recs.models.workbench import Workbench

_LEAST = np.float32(1e-35)  # a similarity under this is none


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


class _Items(NamedTuple):
    """What turns counts into similarities, and breaks their ties. Each is (items,)."""

    sizes: np.ndarray  # float32 n_i
    source_scale: np.ndarray  # float32 (n_j + s)^−a
    priority: np.ndarray
    by_priority: np.ndarray


def crawlers(bench: "Workbench", rule: Similarity) -> np.ndarray:
    """(users,): who has over `max_items` items, or over that number squared of pairs to weigh."""
    many = np.diff(bench.histories.indptr) > rule.max_items
    if rule.forward < 0 or _is_flat(rule):
        return many
    share = np.minimum((rule.forward + rule.backward + 1.0) / bench.events.instants, 1)
    return many | (np.diff(bench.events.indptr) * np.sqrt(share) > rule.max_items)


def _is_flat(rule: Similarity) -> bool:
    """Whether every pair in the window counts 1."""
    return rule.gap_power == 0 and rule.reverse_weight == 1 and rule.half_life == math.inf


def similarities(bench: "Workbench", rule: Similarity) -> Rows:
    """Row j lists the targets i that have j among their neighbours, with s(j→i)."""
    left_out, sizes = crawlers(bench, rule), bench.popularity
    if left_out.any():
        theirs = np.repeat(left_out, np.diff(bench.by_user.indptr))
        sizes = sizes - np.bincount(bench.by_user.column[theirs], minlength=len(sizes))
    sizes = sizes.astype(np.float32)
    scales = (np.maximum(sizes + rule.shrinkage, 1) ** -rule.source_power).astype(np.float32)
    pairs = _pairs(bench, rule, left_out)
    items = _Items(sizes, scales, *bench.priorities)
    rule = rule._replace(neighbors=min(rule.neighbors, len(sizes)), forward=pairs.forward)
    ranges = threads.chunks(pairs.by_item.indptr * 8 + np.arange(len(sizes) + 1) * 40)
    pieces = threads.run(lambda a, b: _neighbors(a, b, pairs, items, rule), ranges)
    counts, sources, values = (np.concatenate(arrays) for arrays in zip(*pieces, strict=True))
    del pieces
    if rule.power != 1:
        values **= np.float32(rule.power)
    return Rows(starts(counts), sources, values).transposed(len(sizes))


def _pairs(bench: "Workbench", rule: Similarity, left_out: np.ndarray) -> Pairs:
    events, windowed = bench.events, rule.forward >= 0
    by_item = bench.occurrences if windowed else bench.by_item
    if left_out.any():
        by_item = by_item.where(~left_out[by_item.column])
    longest = int(events.instants.max()) if windowed else 0
    forward, backward = min(rule.forward, longest), min(rule.backward, longest)
    gaps = np.arange(-backward, forward + 1)
    by_gap = np.maximum(abs(gaps), 1.0) ** -rule.gap_power
    by_gap[gaps < 0] *= rule.reverse_weight
    fade = math.log(2) / (rule.half_life * DAY * NANOSECONDS) if events.timing == "clock" else 0.0
    return Pairs(
        *(events.indptr, events.item, events.position, events.time),
        by_user=bench.by_user,
        by_item=by_item._replace(value=by_item.value.view(np.int32)),
        forward=forward,
        backward=backward,
        by_gap=by_gap[: 0 if _is_flat(rule) else None].astype(np.float32),
        fade=fade,
        latest=int(events.time.max()) if fade else 0,
    )


@kernel
def _neighbors(
    start: int, stop: int, pairs: Pairs, items: _Items, rule: Similarity
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """How many neighbours each of these targets has, and their sources and similarities."""
    counts, values = no_counts(len(items.sizes)), np.empty(len(items.sizes) + LANES, np.float32)
    sources = np.empty((stop - start) * rule.neighbors, np.int32)
    strengths, sizes = np.empty(len(sources), np.float32), np.empty(stop - start, np.int64)
    heap, kept = np.empty(rule.neighbors, np.int64), 0
    for target in range(start, stop):
        met = count_shared(pairs, target, counts) if rule.union or rule.forward < 0 else 0
        if rule.forward >= 0:
            met += count_near(pairs, target, counts, not rule.union)
        filled = _divide(items, rule, target, counts, met, values)
        listed = counts.listed[: 0 if met == ALL else met]
        size = _keep_best(items, values[:filled], listed, heap, sources[kept:], strengths[kept:])
        sizes[target - start] = size
        kept += size
    return sizes, sources[:kept].copy(), strengths[:kept].copy()


@inner
def _divide(
    items: _Items, rule: Similarity, target: int, counts: Counts, met: int, values: np.ndarray
) -> int:
    """Turn the counts of the items met into `values`, and clear them. Returns a padded length."""
    own = items.sizes[target]
    scale = np.float32(max(own + rule.shrinkage, 1) ** -rule.target_power)
    counts.both[target], counts.near[target] = 0, 0
    if met == ALL:
        met = len(items.sizes)
        for source in range(met):
            values[source] = _take_value(items, rule, counts, source, own, scale)
    else:
        for at in range(met):
            values[at] = _take_value(items, rule, counts, np.uint32(counts.listed[at]), own, scale)
    while met % LANES:
        values[met] = 0
        met += 1
    return met


@inlined
def _take_value(
    items: _Items, rule: Similarity, counts: Counts, source: int, own: float, scale: float
) -> float:
    both = count = np.float32(counts.both[source])
    counts.both[source] = 0
    if rule.forward >= 0:
        count, counts.near[source] = counts.near[source], 0
    if rule.union:
        return count / (own + items.sizes[source] - both)
    return count * (items.source_scale[source] * scale)


@inner
def _keep_best(
    items: _Items,
    values: np.ndarray,
    listed: np.ndarray,
    heap: np.ndarray,
    sources: np.ndarray,
    strengths: np.ndarray,
) -> int:
    """Write the best `len(heap)` in any order. `listed` names the values' items, unless empty."""
    low, high, sure = _LEAST, _LEAST, len(heap)
    if len(values) > len(heap):
        low, high, sure = bracket(values, _LEAST, len(heap))
    doubtful, size = heap[sure:], 0
    for at in range(len(doubtful)):
        doubtful[at] = EMPTY
    for first in range(0, len(values), LANES):
        bits = reaching(load(values, first), splat(low))
        while bits:
            at = first + lowest_bit(bits)
            bits &= bits - 1
            source, value = element(listed, at) if len(listed) else at, element(values, at)
            if value >= high:
                sources[size], strengths[size] = source, value
                size += 1
            else:
                offer(doubtful, value, items.priority[source])
    for key in doubtful:
        if key != EMPTY:
            sources[size], strengths[size] = items.by_priority[priority_of(key)], score_of(key)
            size += 1
    return size
