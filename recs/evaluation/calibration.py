"""Fitting the blend's linear weights to validation cases.

The score is linear in the weights, so each term is worked out once for the head of every list,
and the weights then climb a smooth stand-in for NDCG.
"""

from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize

from recs import threads
from recs.data.histories import Histories, Queries, history_of
from recs.data.splits import Fold
from recs.evaluation.metrics import ideal_dcg
from recs.kernels.compiler import kernel
from recs.models.als_solver import combine, dot
from recs.models.blend import HISTORY_WEIGHTS, TREND_WEIGHTS, Blend
from recs.models.weighting import weigh
from recs.models.workbench import Workbench
from recs.scoring.ranking import NO_ITEM
from recs.scoring.scorer import Terms, frozen, terms_of
from recs.scoring.terms import add_links, dense_terms, embed_history, taste_vector, widths

WEIGHTS = HISTORY_WEIGHTS + TREND_WEIGHTS

_HEAD = 96  # items of each list
_MAX_CASES = 20_000
_SPREAD = 5.0  # of the scores in a head, against a soft comparison of width 1
_PRIOR = np.array([0.3, 0.4, 0.5, 0.3, 0.5, 0.05, 0.2, 0.0])  # for terms scaled to equal spread
_PRIOR_STRENGTH = 2.0  # in cases gained or lost, so it matters only where cases are few


class _Heads(NamedTuple):
    """The heads of those lists that hold a true item."""

    queries: Queries
    items: np.ndarray  # (lists, _HEAD), where NO_ITEM pads a short list
    gains: np.ndarray  # (lists, _HEAD) float32: 1 / ideal DCG at a true item, else 0


def calibrated(
    model: Blend, anchor: Blend, bench: Workbench, fold: Fold, unused: Collection[str] = ()
) -> Blend:
    """`model` with the weights that best order the heads of `anchor`'s lists."""
    heads = bench.reuse("heads", anchor, lambda: _heads(anchor, bench, fold))
    if len(heads.items) == 0:
        return model
    unit = _weighted(model, [name not in unused for name in WEIGHTS])
    terms, stored = terms_of(unit.parts(bench), len(bench.events.items)), frozen(bench.histories)
    values = np.zeros((len(heads.items), len(WEIGHTS), _HEAD), np.float32)
    ranges = threads.chunks(np.arange(len(values) + 1) * 200)
    shared = (terms, stored, heads.queries, heads.items, values)
    threads.run(lambda start, stop: _history_terms(start, stop, *shared), ranges)
    for name, trend in unit.trends(bench).items():
        values[:, WEIGHTS.index(name)] = trend[heads.items] * (name not in unused)
    weights = _climb(values, heads, ranges)
    if not fold.repeats:  # no list held a repeat; keep its default share for callers who ask
        weights[WEIGHTS.index("repeat")] = unit.repeat * Blend().repeat
    return _weighted(model, weights)


def _weighted(model: Blend, weights: Iterable[float]) -> Blend:
    rounded: list[Any] = [float(f"{weight:.4g}") for weight in weights]
    return replace(model, **dict(zip(WEIGHTS, rounded, strict=True)))


def _heads(anchor: Blend, bench: Workbench, fold: Fold) -> _Heads:
    cases, catalog = fold.cases.sample(_MAX_CASES), len(bench.events.items)
    lists = bench.fit(anchor, repeats=fold.repeats, store_users=False).rank(cases.queries, _HEAD)
    items = np.full((len(cases), _HEAD), NO_ITEM, np.int32)
    items[:, : lists.items.shape[1]] = lists.items
    truths, offset = np.diff(cases.indptr), np.arange(len(cases)) * catalog
    true = (np.repeat(offset, truths) + cases.truth)[cases.truth >= 0]
    hits = np.isin(offset[:, None] + items, true) & (items != NO_ITEM)
    kept = np.flatnonzero(hits.any(axis=1) & (lists.scored > 0))
    gains = (hits[kept] / ideal_dcg(truths[kept], 10)[:, None]).astype(np.float32)
    return _Heads(cases.queries.take(kept), items[kept], gains)


def _climb(values: np.ndarray, heads: _Heads, ranges: list[tuple[int, int]]) -> np.ndarray:
    """The best weights, scaled so that the scores in a head have a spread of 0.1."""
    present = (heads.items != NO_ITEM).astype(np.float32)
    every = slice(None, None, -(-len(values) // 2000))
    sample, mask = values[every].astype(np.float64), present[every, None]
    sample = (sample - (sample * mask).sum(2, keepdims=True) / mask.sum(2, keepdims=True)) * mask
    covariance = np.einsum("lak,lbk->ab", sample, sample, optimize=True) / mask.sum()
    spread = np.sqrt(np.diag(covariance))
    scale = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 1e-9)
    correlation = covariance * np.outer(scale, scale) + 1e-3 * np.eye(len(scale))

    def loss(shares: np.ndarray) -> tuple[float, np.ndarray]:
        length = np.sqrt(shares @ correlation @ shares) + 1e-12
        weights = (shares * scale * _SPREAD / length).astype(np.float32)
        pieces = threads.run(
            lambda start, stop: _soft_ndcg(start, stop, values, weights, heads.gains, present),
            ranges,
        )
        gain, slope = (sum(piece[at] for piece in pieces) for at in (0, 1))
        slope = slope * scale * _SPREAD / length
        slope -= correlation @ shares * (slope @ shares) / length**2
        away = shares - _PRIOR
        cost = _PRIOR_STRENGTH * away @ away - gain
        return cost * 30 / len(values), (2 * _PRIOR_STRENGTH * away - slope) * 30 / len(values)

    bounds = [(0 if name in HISTORY_WEIGHTS else None, None) for name in WEIGHTS]
    limits = {"maxfun": 40, "ftol": 1e-5}
    shares = optimize.minimize(loss, _PRIOR, jac=True, bounds=bounds, options=limits).x
    return np.clip(
        0.1 * shares * scale / (np.sqrt(shares @ correlation @ shares) + 1e-12), -1e6, 1e6
    )


@kernel
def _history_terms(
    start: int,
    stop: int,
    terms: Terms,
    stored: Histories,
    queries: Queries,
    items: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill `out` (lists, terms, head) for the terms of HISTORY_WEIGHTS."""
    catalog, (taste, _, width) = len(terms.trend), widths(terms)
    x, sums = np.empty(width, np.float32), np.zeros((2, catalog), np.float32)
    touched, slot = np.empty(catalog + 1, np.int32), np.arange(catalog).astype(np.int32)
    for row in range(start, stop):
        history = history_of(stored, queries, row, touched)
        taste_vector(terms.taste, history, x[:taste])
        embed_history(terms, history, x)
        listed = add_links(terms.links, history, slot, sums[0], touched)
        for at in range(len(history)):
            sums[1, history[at].item] = weigh(terms.repeat, history, at)
        for at, item in enumerate(items[row]):
            if item != NO_ITEM:
                out[row, 0, at], out[row, 2, at], out[row, 3, at] = dense_terms(terms, x, item)
                out[row, 1, at], out[row, 4, at] = sums[0, item], sums[1, item]
        for item in touched[:listed]:
            sums[0, item] = 0
        for at in range(len(history)):
            sums[1, history[at].item] = 0


@kernel
def _soft_ndcg(
    start: int,
    stop: int,
    values: np.ndarray,
    weights: np.ndarray,
    gains: np.ndarray,
    present: np.ndarray,
) -> tuple[float, np.ndarray]:
    """NDCG summed over lists, with soft ranks and a soft cut near 14; and its gradient."""
    gain, gradient, half = 0.0, np.zeros(len(weights)), np.float32(0.5)
    scores, slopes = np.empty(_HEAD, np.float32), np.empty(_HEAD, np.float32)
    above, bend = np.empty(_HEAD, np.float32), np.empty(_HEAD, np.float32)
    for row in range(start, stop):
        scores[:], slopes[:] = 0, 0
        for term, weight in enumerate(weights):
            combine(scores, 1.0, weight, values[row, term], 0)
        for true in range(_HEAD):
            if gains[row, true] == 0:
                continue
            own = scores[true]
            for at in range(_HEAD):
                lead = scores[at] - own
                soft = np.float32(1) / np.sqrt(np.float32(1) + lead * lead)
                above[at], bend[at] = half + half * lead * soft, half * soft * soft * soft
            rank = 0.5 + dot(above, 0, present, row * _HEAD, _HEAD)
            discount, cut = 1 / np.log2(1 + rank), 1 / (1 + (rank / 14) ** 2)
            value = gains[row, true] * discount * cut
            by_rank = -value * (discount / ((1 + rank) * np.log(2)) + cut * 2 * rank / 14**2)
            gain += value
            for at in range(_HEAD):
                slopes[at] += np.float32(by_rank) * bend[at] * present[row, at]
            slopes[true] -= by_rank * dot(bend, 0, present, row * _HEAD, _HEAD)
        for term in range(len(weights)):
            gradient[term] += dot(slopes, 0, values[row, term], 0, _HEAD)
    return gain, gradient
