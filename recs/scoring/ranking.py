"""The one ranking path: the exact top n for a batch of queries, or for one.

A block of users meets the items 16 at a time. An item's exact score is worked out only if its
bound reaches the user's n-th score, and a user drops out once no later item's norm can.
"""

from typing import NamedTuple

import numpy as np

from recs import threads
from recs.data.histories import Histories, Queries, history_of
from recs.kernels.compiler import inlined, kernel
from recs.kernels.handle import Handle
from recs.kernels.simd import (
    LANES,
    aligned_zeros,
    element,
    fma,
    load,
    lowest_bit,
    prefetch,
    reaching,
    splat,
    store,
)
from recs.kernels.simd_integers import ROW_TYPE, RUN, multiply_run
from recs.kernels.topk import EMPTY, offer, priority_of, score_of, sort_best_first
from recs.models.weighting import weigh
from recs.scoring.scorer import Scorer, frozen
from recs.scoring.screen import bound, round_user
from recs.scoring.terms import add_links, dense_terms, embed_history, taste_vector, widths

NO_ITEM = -1
_BLOCK = 96  # users who share the panels while those are in cache
_SPARSE_BLOCK = 24  # fewer where each has a sum for every slot,
_BLOCK_SUMS = 1_500_000  # and fewer still where those would be more floats than this


class Lists(NamedTuple):
    items: np.ndarray  # (queries, n) int32 codes, then NO_ITEM
    scores: np.ndarray  # (queries, n) float32
    scored: np.ndarray  # (queries,) how many came from the model; the rest are fallback


class _Block(NamedTuple):
    """The state of the users being ranked."""

    x: np.ndarray  # (users, width) joined vectors
    rounded: np.ndarray  # (users, width) of ROW_TYPE
    unit: np.ndarray  # (users,) of that rounding
    norm: np.ndarray  # (users,)
    lost: np.ndarray  # (users,) the norm of what rounding lost
    start: np.ndarray  # (users,) int32, for `multiply_run`
    sums: np.ndarray  # (users, slots or 0): links and repeat
    heaps: np.ndarray  # (users, n)
    floor: np.ndarray  # (users,) the score to reach
    skip: np.ndarray  # (users, runs) int64: a bit for each slot that is barred
    products: np.ndarray  # (6, RUN, 16): of up to six users with the panels at hand
    trend: np.float32  # how many times the trend counts


def barred_slots(scorer: Scorer, allowed: np.ndarray | None = None) -> np.ndarray:
    """A bit per slot, set where `allowed` (items,) is false and past the last item."""
    bits = np.ones(-(-len(scorer.slot) // (RUN * LANES)) * RUN * LANES, np.bool_)
    bits[scorer.slot if allowed is None else scorer.slot[allowed]] = False
    return np.packbits(bits, bitorder="little").view(np.int64)


def rank_all(
    model: Handle, stored: Histories, queries: Queries, n: int, barred: np.ndarray, repeats: bool
) -> Lists:
    """Rank on all threads. `model` holds a scorer and the `stored` histories."""
    known = queries.user >= 0
    lengths = (stored.indptr[queries.user + 1] - stored.indptr[queries.user]) * known
    work = np.concatenate([[0], np.cumsum(lengths + 100)]) + queries.indptr
    pieces = threads.run(
        lambda start, stop: rank(model, *queries, start, stop, n, barred, repeats, True),
        threads.chunks(work),
    )
    return Lists(*map(np.concatenate, zip(*pieces, strict=True)))


def user_vectors(scorer: Scorer, stored: Histories) -> np.ndarray:
    """Every stored user's exact vector."""
    users, taste, stored = len(stored.indptr) - 1, scorer.terms.taste, frozen(stored)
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
    model: Handle,
    user: np.ndarray,
    indptr: np.ndarray,
    item: np.ndarray,
    instant: np.ndarray,
    start: int,
    stop: int,
    n: int,
    barred: np.ndarray,
    repeats: bool,
    trend: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The fields of `Lists`, for queries `start` to `stop`. n is from 1 to the number of items."""
    scorer, stored = model.value
    queries, count, terms = Queries(user, indptr, item, instant), stop - start, scorer.terms
    items, scores = np.full((count, n), NO_ITEM, np.int32), np.zeros((count, n), np.float32)
    scored, (taste, _, width) = np.zeros(count, np.int64), widths(terms)
    scan = len(scorer.screen.facts) > 0 and (trend or width > 0)
    sparse = len(terms.links.target) > 0 or terms.repeat.scale != 0
    slots = len(barred) * RUN * LANES * sparse
    size = min(_SPARSE_BLOCK, max(1, _BLOCK_SUMS // (6 * slots)) * 6) if slots else _BLOCK
    size = min(size, max(count, 1)) if scan else 1
    block = _Block(
        np.empty((size, width), np.float32),
        np.empty((size, width), ROW_TYPE),
        np.empty(size, np.float32),
        np.empty(size, np.float32),
        np.empty(size, np.float32),
        np.empty(size, np.int32),
        np.zeros((size, slots), np.float32),
        np.empty((size, n), np.int64),
        np.empty(size, np.float32),
        np.empty((size, len(barred)), np.int64),
        np.empty((6, RUN, LANES), np.float32),
        np.float32(trend),
    )
    touched, active = np.empty(len(scorer.slot) + 1, np.int32), np.empty(size, np.int64)
    listing = touched[: 0 if scan else len(touched)]  # a scan visits every slot anyway
    for first in range(0, count, size):
        rows, waiting = min(size, count - first), 0
        for row in range(rows):
            query = start + first + row
            history = history_of(stored, queries, query, touched)
            _reset(block, row, barred, scan and first > 0)
            if len(history) == 0:
                continue
            for at in range(0 if repeats else len(history)):
                _mark(block.skip, row, scorer.slot[history[at].item])
            if sparse:
                listed = _add_sparse(scorer, history, repeats, block.sums[row], listing)
                if not scan:
                    _offer_sparse(scorer, block, touched[:listed])
            if scan:
                x = block.x[row]
                if len(scorer.vectors) and indptr[query] == indptr[query + 1]:
                    for k in range(0, taste, LANES):
                        store(x, k, load(scorer.vectors, user[query] * taste + k))
                else:
                    taste_vector(terms.taste, history, x[:taste])
                embed_history(terms, history, x)
                rounding = round_user(scorer.screen, x, block.rounded[row])
                block.unit[row], block.norm[row], block.lost[row], block.start[row] = rounding
                active[waiting] = row
                waiting += 1
        _scan(scorer, block, active[:waiting])
        for row in range(rows):
            at = first + row
            scored[at] = _finish(scorer, block, row, items[at], scores[at])
    return items, scores, scored


@inlined
def _reset(block: _Block, row: int, barred: np.ndarray, used: bool) -> None:
    heap, skip, sums = block.heaps[row], block.skip[row], block.sums[row]
    for at in range(len(heap)):
        heap[at] = EMPTY
    for at in range(len(skip)):
        skip[at] = barred[at]
    for at in range(len(sums) if used else 0):
        sums[at] = 0
    block.floor[row] = -np.inf


@inlined
def _mark(skip: np.ndarray, row: int, slot: int) -> bool:
    """Set a slot's bit, and tell whether it was clear."""
    word, bit = np.uint32(slot >> 6), 1 << (slot & 63)
    before = skip[row, word]
    skip[row, word] = before | bit
    return before & bit == 0


@inlined
def _add_sparse(
    scorer: Scorer, history: np.ndarray, repeats: bool, sums: np.ndarray, touched: np.ndarray
) -> int:
    size = add_links(scorer.terms.links, history, scorer.slot, sums, touched)
    for at in range(len(history) if repeats else 0):
        own, weight = scorer.slot[history[at].item], weigh(scorer.terms.repeat, history, at)
        if len(touched) and sums[own] == 0 and weight != 0:
            touched[size] = own
            size += 1
        sums[own] += weight
    return size


@inlined
def _offer_sparse(scorer: Scorer, block: _Block, slots: np.ndarray) -> None:
    """The whole ranking, for a model with no dense term. Such a block has one user."""
    sums, floor = block.sums[0], np.float32(0)
    for at in range(len(slots)):
        slot = np.uint32(slots[at])
        score, sums[slot] = sums[slot], 0
        if score >= floor and _mark(block.skip, 0, slot):
            floor = offer(block.heaps[0], score, scorer.priority[scorer.by_slot[slot]])


@inlined
def _scan(scorer: Scorer, block: _Block, active: np.ndarray) -> None:
    """Offer every item that can still reach a user's list."""
    screen, waiting = scorer.screen, len(active)
    for first in range(0, len(screen.facts), RUN):
        if block.sums.shape[1] == 0:  # a sparse term can lift an item of any norm
            trend, norm, left = screen.reach[first, 0] * block.trend, screen.reach[first, 1], 0
            for at in range(waiting):
                active[left] = row = element(active, at)
                left += trend + element(block.norm, row) * norm >= element(block.floor, row)
            waiting = left
        if waiting == 0:
            return
        at, x, start, out = 0, block.rounded, block.start, block.products
        while at < waiting:
            rows = active[at : at + (6 if at + 6 <= waiting else 1)]
            if len(rows) == 6:
                six = (rows[0], rows[1], rows[2], rows[3], rows[4], rows[5])
                multiply_run(screen.rounded, first, x, x.shape[1], six, start, out)
            else:
                multiply_run(screen.rounded, first, x, x.shape[1], (rows[0],), start, out)
            for member in range(len(rows)):
                _take(scorer, block, element(rows, member), first, member)
            at += len(rows)


@inlined
def _take(scorer: Scorer, block: _Block, row: int, first: int, member: int) -> None:
    """Score and offer those of a run's items whose bound reaches the user's floor."""
    slots, floor = block.sums.shape[1], element(block.floor, row)
    unit, norm, bits = element(block.unit, row), element(block.norm, row), 0
    slack = element(block.lost, row) * element(scorer.screen.reach, 2 * first + 1)
    for at in range(RUN):
        products = load(block.products, (member * RUN + at) * LANES)
        bounds = bound(scorer.screen, first + at, products, unit, norm, block.trend)
        if slots:
            sums = load(block.sums, row * slots + (first + at) * LANES)
            prefetch(block.sums, row * slots + (first + RUN + at) * LANES)
            bounds = fma(sums, splat(1.00001), bounds)
        bits |= reaching(bounds, splat(floor - np.float32(1e-5) * abs(floor) - slack)) << at * LANES
    if bits:
        bits &= ~element(block.skip, row * block.skip.shape[1] + first // RUN)
    while bits:
        slot = first * LANES + lowest_bit(bits)
        bits ^= 1 << lowest_bit(bits)
        item = element(scorer.by_slot, slot)
        taste, transitions, affinity = dense_terms(scorer.terms, block.x[row], item)
        score = taste + transitions + affinity + element(scorer.terms.trend, item) * block.trend
        if slots:
            score += element(block.sums, row * slots + slot)
        if score >= floor:
            block.floor[row] = floor = offer(block.heaps[row], score, scorer.priority[item])


@inlined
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
