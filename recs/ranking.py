"""The one ranking path: the exact top n for a batch of queries, or for one.

A user's sparse candidates are scored first. Then a block of users meets the items 16 at a time,
by falling norm, and a user drops out once ‖x‖·‖z‖ plus the trend cannot reach their n-th score.
"""

from typing import NamedTuple

import numpy as np

from recs import threads
from recs.compiler import inlined, inner, kernel
from recs.data.histories import Histories, Queries, history_of
from recs.models.als_solver import dot
from recs.models.weighting import weigh
from recs.scorer import Scorer, frozen
from recs.simd import (
    LANES,
    aligned_zeros,
    element,
    fma,
    lane,
    load,
    lowest_bit,
    reaching,
    splat,
    store,
)
from recs.terms import add_links, taste_vector
from recs.topk import EMPTY, offer, priority_of, score_of, sort_best_first

NO_ITEM = -1
_BLOCK = 96  # users who share the panels while those are in cache
_RUN = 4  # panels between two checks for users who are done


class Lists(NamedTuple):
    items: np.ndarray  # (queries, n) int32 codes, then NO_ITEM
    scores: np.ndarray  # (queries, n) float32
    scored: np.ndarray  # (queries,) how many came from the model; the rest are fallback


class _Block(NamedTuple):
    """The state of the users being ranked."""

    x: np.ndarray  # (users, padded f)
    heaps: np.ndarray  # (users, n)
    floor: np.ndarray  # (users,) the score to reach
    skip: np.ndarray  # (users, words): a bit per slot that is barred, or scored already
    trend_scale: np.float32


def barred_slots(scorer: Scorer, allowed: np.ndarray | None = None) -> np.ndarray:
    """A bit per slot, set where `allowed` (items,) is false and past the last item."""
    bits = np.ones(-(-len(scorer.slot) // (_RUN * LANES)) * _RUN * LANES, np.bool_)
    bits[scorer.slot if allowed is None else scorer.slot[allowed]] = False
    return np.packbits(bits, bitorder="little").view(np.uint16)


def rank_all(
    scorer: Scorer, stored: Histories, queries: Queries, n: int, barred: np.ndarray, repeats: bool
) -> Lists:
    """Rank on all threads."""
    known = queries.user >= 0
    lengths = (stored.indptr[queries.user + 1] - stored.indptr[queries.user]) * known
    work = np.concatenate([[0], np.cumsum(lengths + 100)]) + queries.indptr
    pieces = threads.run(
        lambda start, stop: rank(scorer, stored, *queries, start, stop, n, barred, repeats),
        threads.chunks(work),
    )
    return Lists(*map(np.concatenate, zip(*pieces, strict=True)))


def user_vectors(scorer: Scorer, stored: Histories) -> np.ndarray:
    """Every stored user's exact vector."""
    users, taste, stored = len(stored.indptr) - 1, frozen(scorer.taste), frozen(stored)
    vectors = aligned_zeros(users, taste.whitened.shape[1])
    ranges = threads.chunks(stored.indptr + 8 * np.arange(users + 1))
    threads.run(lambda start, stop: _solve_users(taste, stored, start, stop, vectors), ranges)
    return vectors


@kernel
def _solve_users(taste: tuple, stored: Histories, start: int, stop: int, out: np.ndarray) -> None:
    for user in range(start, stop):
        taste_vector(
            taste, stored.entries[stored.indptr[user] : stored.indptr[user + 1]], out[user]
        )


@kernel
def rank(
    scorer: Scorer,
    stored: Histories,
    user: np.ndarray,
    indptr: np.ndarray,
    item: np.ndarray,
    instant: np.ndarray,
    start: int,
    stop: int,
    n: int,
    barred: np.ndarray,
    repeats: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The fields of `Lists`, for queries `start` to `stop`. n is from 1 to the number of items."""
    queries, count, catalog = Queries(user, indptr, item, instant), stop - start, len(scorer.slot)
    items, scores = np.full((count, n), NO_ITEM, np.int32), np.zeros((count, n), np.float32)
    scored, width = np.zeros(count, np.int64), scorer.vectors.shape[1]
    size = max(1, min(count, _BLOCK))
    block = _Block(
        np.zeros((size, width), np.float32),
        np.empty((size, n), np.int64),
        np.empty(size, np.float32),
        np.empty((size, len(barred)), np.uint16),
        np.float32(scorer.trend_scale),
    )
    sparse = len(scorer.links.target) > 0 or scorer.repeat.scale != 0
    sums, touched = np.zeros(catalog * sparse, np.float32), np.empty(catalog + 1, np.int32)
    active, norms = np.empty(size, np.int64), np.empty(size, np.float32)
    for first in range(0, count, size):
        rows, waiting = min(size, count - first), 0
        for row in range(rows):
            query = start + first + row
            history = history_of(stored, queries, query, touched)
            _reset(block, row, barred)
            if len(history) == 0:
                continue
            if len(scorer.vectors) and indptr[query] == indptr[query + 1]:
                for k in range(0, width, LANES):
                    store(block.x, row * width + k, load(scorer.vectors, user[query] * width + k))
            elif width:
                taste_vector(scorer.taste, history, block.x[row])
            norms[row] = np.sqrt(dot(block.x, row * width, block.x, row * width, width))
            if not repeats:
                for at in range(len(history)):
                    _mark(block.skip, row, scorer.slot[history[at].item])
            if sparse:
                _score_candidates(scorer, history, repeats, block, row, norms[row], sums, touched)
            active[waiting] = row
            waiting += 1
        _scan(scorer, block, active[:waiting], norms)
        for row in range(rows):
            scored[first + row] = _finish(
                scorer, block, row, items[first + row], scores[first + row]
            )
    return items, scores, scored


@inner
def _reset(block: _Block, row: int, barred: np.ndarray) -> None:
    heap, skip = block.heaps[row], block.skip[row]
    for at in range(len(heap)):
        heap[at] = EMPTY
    for at in range(len(skip)):
        skip[at] = barred[at]
    block.floor[row] = -np.inf


@inlined
def _mark(skip: np.ndarray, row: int, slot: int) -> bool:
    """Set a slot's bit, and tell whether it was clear."""
    word, bit = np.uint32(slot >> 4), 1 << (slot & 15)
    before = skip[row, word]
    skip[row, word] = before | bit
    return before & bit == 0


@inner
def _score_candidates(
    scorer: Scorer,
    history: np.ndarray,
    repeats: bool,
    block: _Block,
    row: int,
    norm: np.float32,
    sums: np.ndarray,
    touched: np.ndarray,
) -> None:
    """Offer the items that have a sequence or repeat term, at their whole score."""
    size = add_links(scorer.links, history, sums, touched)
    for at in range(len(history) if repeats else 0):
        own, weight = history[at].item, weigh(scorer.repeat, history, at)
        touched[size] = own
        size += sums[own] == 0 and weight != 0
        sums[own] += weight
    z, heap, floor = scorer.taste.whitened, block.heaps[row], block.floor[row]
    width = z.shape[1]
    for at in range(size):
        item = np.uint32(touched[at])
        score, sums[item] = sums[item] + scorer.trend[item] * block.trend_scale, 0
        # What cannot reach the floor with this term will not in the scan, without it.
        if score + norm * scorer.norm[item] >= floor:
            score += dot(block.x, row * width, z, item * width, width)
            if _mark(block.skip, row, scorer.slot[item]) and score >= floor:
                floor = offer(heap, score, scorer.priority[item])
    block.floor[row] = floor


@inner
def _scan(scorer: Scorer, block: _Block, active: np.ndarray, norms: np.ndarray) -> None:
    """Offer every other item that can still reach a user's list."""
    panels, waiting = len(scorer.panels), len(active)
    for first in range(0, panels, _RUN):
        trend, norm, left = scorer.reach[first, 0] * block.trend_scale, scorer.reach[first, 1], 0
        for at in range(waiting):
            active[left] = row = active[at]
            left += trend + norms[row] * norm >= block.floor[row]
        waiting = left
        if waiting == 0:
            return
        sixes = waiting - waiting % 6
        for at in range(0, sixes, 6):
            for panel in range(first, min(first + _RUN, panels)):
                _six_users(scorer.panels, panel, block, active, at, scorer.slot_priority)
        for at in range(sixes, waiting):
            _one_user(scorer.panels, first, block, active[at], scorer.slot_priority)


@inlined
def _six_users(
    panels: np.ndarray, panel: int, block: _Block, active: np.ndarray, at: int, priority: np.ndarray
) -> None:
    """Six users against one panel: twelve AVX2 registers of sums."""
    x, width, depth = block.x, block.x.shape[1], panels.shape[1]
    u0, u1, u2 = element(active, at), element(active, at + 1), element(active, at + 2)
    u3, u4, u5 = element(active, at + 3), element(active, at + 4), element(active, at + 5)
    base = panel * depth * LANES
    s0 = s1 = s2 = s3 = s4 = s5 = _trend(panels, base, block)
    for k in range(depth - 1):
        column = load(panels, base + (k + 1) * LANES)
        s0 = fma(splat(element(x, u0 * width + k)), column, s0)
        s1 = fma(splat(element(x, u1 * width + k)), column, s1)
        s2 = fma(splat(element(x, u2 * width + k)), column, s2)
        s3 = fma(splat(element(x, u3 * width + k)), column, s3)
        s4 = fma(splat(element(x, u4 * width + k)), column, s4)
        s5 = fma(splat(element(x, u5 * width + k)), column, s5)
    _take(s0, block, u0, panel, priority)
    _take(s1, block, u1, panel, priority)
    _take(s2, block, u2, panel, priority)
    _take(s3, block, u3, panel, priority)
    _take(s4, block, u4, panel, priority)
    _take(s5, block, u5, panel, priority)


@inlined
def _one_user(
    panels: np.ndarray, first: int, block: _Block, row: int, priority: np.ndarray
) -> None:
    """One user against four panels. Each score takes the same steps as in `_six_users`."""
    x, depth, last = block.x[row], panels.shape[1], len(panels) - 1
    step = depth * LANES
    b0, b1 = first * step, min(first + 1, last) * step  # slots past the end are barred
    b2, b3 = min(first + 2, last) * step, min(first + 3, last) * step
    s0, s1 = _trend(panels, b0, block), _trend(panels, b1, block)
    s2, s3 = _trend(panels, b2, block), _trend(panels, b3, block)
    for k in range(depth - 1):
        factor, at = splat(element(x, k)), (k + 1) * LANES
        s0, s1 = fma(factor, load(panels, b0 + at), s0), fma(factor, load(panels, b1 + at), s1)
        s2, s3 = fma(factor, load(panels, b2 + at), s2), fma(factor, load(panels, b3 + at), s3)
    _take(s0, block, row, first, priority)
    _take(s1, block, row, first + 1, priority)
    _take(s2, block, row, first + 2, priority)
    _take(s3, block, row, first + 3, priority)


@inlined
def _trend(panels: np.ndarray, at: int, block: _Block) -> np.ndarray:
    return fma(load(panels, at), splat(block.trend_scale), splat(0))


@inlined
def _take(scores: np.ndarray, block: _Block, row: int, panel: int, priority: np.ndarray) -> None:
    """Offer those of 16 scores that reach the user's floor, and check filters only for them."""
    bits = reaching(scores, splat(element(block.floor, row)))
    if bits:
        bits &= ~np.int64(element(block.skip, row * block.skip.shape[1] + panel))
        while bits:
            at = lowest_bit(bits)
            bits &= bits - 1
            block.floor[row] = offer(
                block.heaps[row], lane(scores, at), priority[panel * LANES + at]
            )


@inner
def _finish(scorer: Scorer, block: _Block, row: int, items: np.ndarray, scores: np.ndarray) -> int:
    """Write the model's items, then the fallback. Returns how many are the model's."""
    heap = block.heaps[row]
    size = scored = sort_best_first(heap)
    for at in range(scored):
        items[at], scores[at] = scorer.by_priority[priority_of(heap[at])], score_of(heap[at])
        _mark(block.skip, row, scorer.slot[items[at]])
    for item in scorer.fallback:
        if size == len(items):
            break
        items[size] = item if _mark(block.skip, row, scorer.slot[item]) else NO_ITEM
        size += items[size] != NO_ITEM
    return scored
