"""A fitted model's score, as immutable arrays. For every model it is the sum

    score(u, i) = x_u·z_i + Σ_j w_uj·s(j→i) + w_ui·[i is u's own] + trend_i

of taste, sequence, repeat and trend, of which a model leaves out those that it does not have.
"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from recs.models.weighting import Weighting
from recs.simd import LANES, aligned_zeros, padded


class Taste(NamedTuple):
    """ALS's items, and how a user's vector is solved from a history."""

    whitened: np.ndarray  # (items, padded f) float32: Z
    alpha: float
    epsilon: float  # 0 for linear confidence
    weighting: Weighting
    scale: float = 1.0


class Links(NamedTuple):
    """s(j→i) by source j, and the weights of the history."""

    indptr: np.ndarray
    target: np.ndarray
    strength: np.ndarray
    weighting: Weighting


@dataclass(frozen=True)
class Parts:
    """What a model's `parts` returns: its terms, and what it has to tell of the fit."""

    taste: Taste | None = None
    links: Links | None = None
    repeat: Weighting | None = None
    trend: np.ndarray | None = None  # (items,) float32
    trend_scale: float = 1.0
    fallback: np.ndarray | None = None  # (items,): orders the fallback, if not the default trend
    basis: np.ndarray = field(default_factory=lambda: np.zeros((0, 0)))  # L, with Y = Z Lᵀ
    losses: tuple[float, ...] = ()
    crawlers: int = 0


class Scorer(NamedTuple):
    """The terms, laid out for ranking. Items stand in slots, by falling reach of their score."""

    taste: Taste
    links: Links
    repeat: Weighting
    trend: np.ndarray  # (items,)
    trend_scale: float
    vectors: np.ndarray  # (users or 0, padded f): each stored user's exact x_u
    panels: np.ndarray  # (panels, 1 + f, 16): the trend and factors of 16 slots, by column
    reach: np.ndarray  # (panels, 2): the largest trend and norm from each panel on
    norm: np.ndarray  # (items,) ‖z_i‖, rounded up
    slot: np.ndarray  # (items,) int32
    slot_priority: np.ndarray  # (items,) int32
    priority: np.ndarray  # (items,) int32: the lower wins a tie
    by_priority: np.ndarray  # (items,) int32
    fallback: np.ndarray  # (items,) int32, best first


def assemble(
    parts: Parts, fallback: np.ndarray, priority: np.ndarray, by_priority: np.ndarray
) -> Scorer:
    """Lay a model's terms out for the ranking kernel."""
    items, nothing = len(priority), Weighting(scale=0.0)
    taste = parts.taste or Taste(np.zeros((items, 0), np.float32), 0.0, 0.0, nothing)
    no_links = (np.zeros(items + 1, np.int64), np.zeros(0, np.int32), np.zeros(0, np.float32))
    trend = np.zeros(items, np.float32) if parts.trend is None else parts.trend
    factors = taste.whitened[:, : len(parts.basis)]
    norm = np.sqrt(np.einsum("if,if->i", factors, factors)) * np.float32(1.001)
    order = _falling(norm if parts.taste else trend, by_priority)
    slot = np.empty_like(order)
    slot[order] = np.arange(items)
    scanned = order if parts.taste or parts.trend is not None else order[:0]
    panels, reach = _panels(scanned, trend, factors, norm)
    return Scorer(
        taste=taste,
        links=parts.links or Links(*no_links, nothing),
        repeat=parts.repeat or nothing,
        trend=trend,
        trend_scale=parts.trend_scale,
        vectors=np.zeros((0, taste.whitened.shape[1]), np.float32),
        panels=panels,
        reach=reach,
        norm=norm,
        slot=slot,
        slot_priority=priority[order],
        priority=priority,
        by_priority=by_priority,
        fallback=_falling(fallback, by_priority),
    )


def frozen(value: Any) -> Any:
    """A read-only view of an array, or of all the arrays in nested named tuples."""
    if isinstance(value, np.ndarray):
        view = value.view(np.ndarray)
        view.flags.writeable = False
        return view
    return type(value)(*map(frozen, value)) if isinstance(value, tuple) else value


def _falling(values: np.ndarray, by_priority: np.ndarray) -> np.ndarray:
    return by_priority[np.argsort(-values[by_priority], kind="stable")]


def _panels(
    order: np.ndarray, trend: np.ndarray, factors: np.ndarray, norm: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    order = np.concatenate([order, order[-1:].repeat(padded(len(order)) - len(order))])
    slots = order.reshape(-1, LANES)
    panels = aligned_zeros(len(slots), 1 + factors.shape[1], LANES)
    panels[:, 0] = trend[slots]
    for first in range(0, len(slots), 256):
        panels[first : first + 256, 1:] = factors[slots[first : first + 256]].transpose(0, 2, 1)
    largest = np.stack([trend[slots].max(axis=1), norm[slots].max(axis=1)], axis=1)
    return panels, np.maximum.accumulate(largest[::-1])[::-1].copy()
