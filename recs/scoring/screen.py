"""Item vectors rounded to 8 bits, for a cheap upper bound on every score.

Ranking works out the exact score only where the bound reaches the list, so lists stay exact.
"""

from typing import NamedTuple

import numpy as np

from recs.kernels.compiler import inlined, inner, kernel
from recs.kernels.simd import LANES, fma, load, padded, splat
from recs.kernels.simd_integers import ROW_TYPE, RUN, SHIFT

_FINEST_LEVELS = 8191  # for a user: with 127 for items, sums over 2,048 factors fit in 32 bits
_USER_LEVELS = min(_FINEST_LEVELS, np.iinfo(ROW_TYPE).max)


class Screen(NamedTuple):
    """A panel holds 16 slots, and the panels come in whole runs."""

    rounded: np.ndarray  # (panels, width / 2, 16, 2) int8
    facts: np.ndarray  # (panels, 3, 16) float32: trend, unit of rounding, and bound on its error
    reach: np.ndarray  # (panels, 2) float32: the largest trend and norm from each panel on
    balance: np.ndarray  # (width,) float32: items were divided by this, so users are multiplied


def screen_of(
    order: np.ndarray, trend: np.ndarray, blocks: tuple[np.ndarray, ...], spread: np.ndarray
) -> Screen:
    """Round the joined `blocks` (items, width each). `spread` scales the first one's columns."""
    sample = order[:: max(1, len(order) // 1000)]
    scales = [spread, *(np.ones(block.shape[1], np.float32) for block in blocks[1:])]
    for block, scale in zip(blocks, scales, strict=True):
        scale /= np.linalg.norm(block[sample] * scale) + 1e-20
    stretch = np.concatenate(scales)
    panels = padded(-(-len(order) // RUN)) * RUN // LANES
    rounded = np.zeros((panels, len(stretch) // 2, LANES, 2), np.int8)
    facts, norms = np.zeros((panels, 3, LANES), np.float32), np.zeros((panels, LANES), np.float32)
    facts[:, 0] = trend.min()
    _round_items(order, trend, blocks, stretch, rounded, facts, norms)
    largest = np.stack([facts[:, 0].max(axis=1), norms.max(axis=1)], axis=1)
    return Screen(rounded, facts, np.maximum.accumulate(largest[::-1])[::-1].copy(), 1 / stretch)


@kernel
def _round_items(
    order: np.ndarray,
    trend: np.ndarray,
    blocks: tuple[np.ndarray, ...],
    stretch: np.ndarray,
    rounded: np.ndarray,
    facts: np.ndarray,
    norms: np.ndarray,
) -> None:
    vector = np.empty(len(stretch))
    for slot, item in enumerate(order):
        (panel, lane), k, peak = divmod(slot, LANES), 0, 1e-30
        for block in blocks:
            for value in block[item]:
                vector[k] = value * stretch[k]
                peak = max(peak, abs(vector[k]))
                k += 1
        unit, lost, square = peak / 127, 0.0, 0.0
        for k in range(len(vector)):
            level = np.rint(vector[k] / unit)
            rounded[panel, k >> 1, lane, k & 1] = level
            lost, square = lost + (vector[k] - level * unit) ** 2, square + vector[k] ** 2
        norms[panel, lane] = np.sqrt(square) * 1.001
        # Per unit of the user's norm: this item's rounding, the user's finest, and float32's own.
        error = np.sqrt(lost) + np.sqrt(square) * (np.sqrt(len(vector)) / _FINEST_LEVELS + 1e-4)
        facts[panel, 0, lane], facts[panel, 1, lane], facts[panel, 2, lane] = (
            trend[item],
            unit,
            error,
        )


@inner
def round_user(
    screen: Screen, x: np.ndarray, out: np.ndarray
) -> tuple[np.float32, float, float, int]:
    """Round a user's vector into `out`.

    Returns the unit of rounding, the norm, the norm of what was lost, and the start of its sums.
    """
    peak, square = np.float32(1e-30), 0.0
    for k in range(len(x)):
        value = x[k] * screen.balance[k]
        peak, square = max(peak, abs(value)), square + np.float64(value) * value
    levels = np.float32(_USER_LEVELS) / peak
    lost, total = 0.0, 0
    for k in range(len(x)):
        value = x[k] * screen.balance[k] * levels
        out[k] = level = np.rint(value)
        lost, total = lost + (value - level) ** 2, total + out[k]
    return 1 / levels, np.sqrt(square), np.sqrt(lost) / levels, -SHIFT * total


@inlined
def bound(
    screen: Screen, panel: int, products: np.ndarray, unit: float, norm: float, trend: float
) -> np.ndarray:
    """At least the dense terms of a panel's scores, with the trend counted `trend` times."""
    at = panel * 3 * LANES
    known = load(screen.facts, at) * splat(trend)
    known = fma(load(screen.facts, at + 2 * LANES), splat(norm), known)
    return fma(products, load(screen.facts, at + LANES) * splat(unit), known)
