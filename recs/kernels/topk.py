"""The best k: a min-heap of keys that pack a score and a tie-breaker, and a way to feed it less."""

import numpy as np

from recs.kernels.compiler import inlined, inner
from recs.kernels.simd import LANES, bit_count, load, reaching, splat

EMPTY = -0x7F800001 << 32  # the key of -inf: fill a heap with it to start
_LOW = 0xFFFFFFFF
_SIXTEENFOLD = 4 << 23  # as a step between the bits of two float32
_HALVINGS, _FEW = 16, 6  # where a heap gets cheaper than one more count


@inlined
def pack(score: float, priority: int) -> np.int64:
    """A key that is larger for a higher float32 score, and then for a lower priority number."""
    bits = np.int64(np.float32(score + np.float32(0)).view(np.int32))
    return ((bits ^ ((bits >> 31) & 0x7FFFFFFF)) << 32) | (_LOW - priority)


@inlined
def score_of(key: int) -> np.float32:
    bits = key >> 32
    return np.int32(bits ^ ((bits >> 31) & 0x7FFFFFFF)).view(np.float32)


@inlined
def priority_of(key: int) -> int:
    return _LOW - (key & _LOW)


@inner
def sift(heap: np.ndarray, size: int, at: int, key: int) -> None:
    """Put `key` in place of the key `at`, among the first `size`, and let it sink.

    Filling a heap this way from its last place to its first is cheaper than by `offer`.
    """
    child = 2 * at + 1
    while child < size:
        child += (child + 1 < size) & (heap[min(child + 1, size - 1)] < heap[child])
        if heap[child] >= key:
            break
        heap[at] = heap[child]
        at, child = child, 2 * child + 1
    heap[at] = key


@inner
def offer(heap: np.ndarray, score: float, priority: int) -> np.float32:
    """Keep the entry if it is among the best. Returns the score that the next must reach."""
    key = pack(score, priority)
    if key > heap[0]:
        sift(heap, len(heap), 0, key)
    return score_of(heap[0])


@inner
def sort_best_first(heap: np.ndarray) -> int:
    """Sort the heap in place, and return how many entries it holds."""
    held = 0
    for size in range(len(heap) - 1, -1, -1):
        smallest = heap[0]
        sift(heap, size, 0, heap[size])
        heap[size] = smallest
        held += smallest != EMPTY
    return held


@inner
def bracket(values: np.ndarray, least: np.float32, k: int) -> tuple[np.float32, np.float32, int]:
    """Close in on the k-th largest of the float32 `values` from `least` (above 0) up, by counting.

    Returns low and high, and how many values reach high. Those are among the best k, and no value
    under low is. `values` is whole vectors long.
    """
    bits, high = values.view(np.int32), np.int32(0)
    for at in range(len(bits)):
        high = max(high, bits[at])
    low, high, above_low, above_high = np.float32(least).view(np.int32), high + 1, len(values), 0
    for _ in range(_HALVINGS):
        if above_low - above_high <= _FEW or high - low < 2:
            break
        middle = max((low + high) >> 1, high - _SIXTEENFOLD)
        bar, count = splat(np.int32(middle).view(np.float32)), 0
        for at in range(0, len(values), LANES):
            count += bit_count(reaching(load(values, at), bar))
        if count >= k:
            low, above_low = middle, count
        if count <= k:
            high, above_high = middle, count
    return np.int32(low).view(np.float32), np.int32(high).view(np.float32), above_high
