"""Compressed sparse rows, in a form that kernels take and that a saved model can map."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from recs import threads
from recs.kernels.compiler import inlined, kernel
from recs.kernels.simd import element


class Rows(NamedTuple):
    indptr: np.ndarray  # (rows + 1,) int64
    column: np.ndarray  # (entries,) int32
    value: np.ndarray  # (entries,)

    def transposed(self, columns: int) -> Rows:
        """The same entries by column, with each column's in the order of their rows."""
        share = np.linspace(0, len(self.column), min(threads.thread_count(), 8) + 1)[1:-1]
        cuts = [0, *np.searchsorted(self.indptr, share).tolist(), len(self.indptr) - 1]
        ranges = list(pairwise(cuts))
        counts = threads.run(
            lambda a, b: tally(self.column[self.indptr[a] : self.indptr[b]], columns), ranges
        )
        indptr = starts(np.sum(counts, axis=0))
        free = dict(zip(ranges, indptr[:-1] + np.cumsum(counts, axis=0) - counts, strict=True))
        out = Rows(indptr, np.empty_like(self.column), np.empty_like(self.value))
        threads.run(lambda a, b: _scatter(a, b, *self, free[a, b], out.column, out.value), ranges)
        return out

    def where(self, kept: np.ndarray) -> Rows:
        """Only the entries that `kept` (entries,) marks."""
        return Rows(starts(kept)[self.indptr], self.column[kept], self.value[kept])


def starts(counts: np.ndarray) -> np.ndarray:
    """The indptr of rows with these lengths."""
    indptr = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=indptr[1:])
    return indptr


@inlined
def first_from(rising: np.ndarray, low: int, high: int, wanted: int) -> int:
    """The first index from `low` on whose value is at least `wanted`, or else `high`."""
    size = high - low
    while size > 1:
        half = size >> 1
        low += half if element(rising, low + half - 1) < wanted else 0
        size -= half
    return low + (size == 1 and element(rising, low) < wanted)


@inlined
def window_start(position: np.ndarray, first: int, event: int, reach: int) -> int:
    """The earliest of a user's events, from `first` on, within `reach` instants before `event`.

    Every instant has an event, so only baskets call for a search.
    """
    low, wanted = max(first, event - reach), element(position, event) - reach
    if low > first and element(position, low - 1) >= wanted:
        return first_from(position, first, low, wanted)
    return low


@inlined
def window_end(position: np.ndarray, last: int, event: int, reach: int) -> int:
    """One past the latest of a user's events, before `last`, within `reach` instants after."""
    high, beyond = min(last, event + reach + 1), element(position, event) + reach + 1
    if high < last and element(position, high) < beyond:
        return first_from(position, high, last, beyond)
    return high


@kernel
def tally(codes: np.ndarray, size: int) -> np.ndarray:
    """`np.bincount`, without its int64 copy of `codes` and without the GIL."""
    counts = np.zeros(size, np.int64)
    for code in codes:
        counts[code] += 1
    return counts


@kernel
def _scatter(
    start: int,
    stop: int,
    indptr: np.ndarray,
    column: np.ndarray,
    value: np.ndarray,
    free: np.ndarray,
    out_column: np.ndarray,
    out_value: np.ndarray,
) -> None:
    for row in range(start, stop):
        for at in range(indptr[row], indptr[row + 1]):
            place = free[column[at]]
            free[column[at]] += 1
            out_column[place], out_value[place] = row, value[at]
