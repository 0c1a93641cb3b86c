"""A fitted model's score, as immutable arrays. For every model it is the sum

    score(u, i) = x_u·z_i + Σ_j [ w_j·s(j→i) + w_j·e_j·o_i + w_j·a_j·a_i + w_j·[j = i] ] + trend_i

of taste, links, transitions, affinity, repeat and trend, each with its own weights w_j over the
history. A model leaves out the terms that it does not have.
"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from recs.models.weighting import Weighting
from recs.scoring.screen import Screen, screen_of


class Taste(NamedTuple):
    """ALS's items, and how a user's vector is solved from a history."""

    whitened: np.ndarray  # (items, padded f) float32: Z
    alpha: float
    epsilon: float  # 0 for linear confidence
    weighting: Weighting
    scale: float = 1.0


class Links(NamedTuple):
    """s(j→i) by source j, with each source's targets rising."""

    indptr: np.ndarray
    target: np.ndarray
    strength: np.ndarray
    weighting: Weighting


class Embedding(NamedTuple):
    """A low-rank s(j→i) = sources[j]·targets[i]."""

    sources: np.ndarray  # (items, padded f) float32
    targets: np.ndarray
    weighting: Weighting


@dataclass(frozen=True)
class Parts:
    """What a model's `parts` returns: its terms, and what it has to tell of the fit."""

    taste: Taste | None = None
    links: Links | None = None
    transitions: Embedding | None = None
    affinity: Embedding | None = None
    repeat: Weighting | None = None
    trend: np.ndarray | None = None  # (items,) float32
    fallback: np.ndarray | None = None  # (items,): orders the fallback, if not the default trend
    basis: np.ndarray = field(default_factory=lambda: np.zeros((0, 0)))  # L, with Y = Z Lᵀ
    losses: tuple[float, ...] = ()
    crawlers: int = 0


class Terms(NamedTuple):
    """All the terms, with empty arrays for those that a model does not have."""

    taste: Taste
    links: Links
    transitions: Embedding
    affinity: Embedding
    repeat: Weighting
    trend: np.ndarray  # (items,) float32


class Scorer(NamedTuple):
    """The terms, laid out for ranking. Items stand in slots, the likeliest to score high first."""

    terms: Terms
    screen: Screen
    vectors: np.ndarray  # (users or 0, padded f): each stored user's exact x_u
    slot: np.ndarray  # (items,) int32
    by_slot: np.ndarray
    priority: np.ndarray  # (items,) int32: the lower wins a tie
    by_priority: np.ndarray
    fallback: np.ndarray  # (items,) int32, best first


def terms_of(parts: Parts, items: int) -> Terms:
    nothing, no_vectors = Weighting(scale=0.0), np.zeros((items, 0), np.float32)
    no_links = (np.zeros(items + 1, np.int64), np.zeros(0, np.int32), np.zeros(0, np.float32))
    terms = Terms(
        taste=parts.taste or Taste(no_vectors, 0.0, 0.0, nothing),
        links=parts.links or Links(*no_links, nothing),
        transitions=parts.transitions or Embedding(no_vectors, no_vectors, nothing),
        affinity=parts.affinity or Embedding(no_vectors, no_vectors, nothing),
        repeat=parts.repeat or nothing,
        trend=np.zeros(items, np.float32) if parts.trend is None else parts.trend,
    )
    return frozen(terms)


def assemble(
    parts: Parts, fallback: np.ndarray, priority: np.ndarray, by_priority: np.ndarray
) -> Scorer:
    """Lay a model's terms out for the ranking kernel."""
    terms = terms_of(parts, len(priority))
    blocks = (terms.taste.whitened, terms.transitions.targets, terms.affinity.targets)
    dense = parts.trend is not None or any(block.size for block in blocks)
    spread = np.ones(blocks[0].shape[1], np.float32)  # norms bound scores best in Y's own basis
    spread[: len(parts.basis)] = np.diag(parts.basis)
    order = by_priority
    if parts.taste and parts.trend is None:
        order = _falling(np.einsum("if,if,f->i", blocks[0], blocks[0], spread**2), by_priority)
    elif not parts.taste:
        order = _falling(terms.trend, by_priority)
    return Scorer(
        terms=terms,
        screen=screen_of(order if dense else order[:0], terms.trend, blocks, spread),
        vectors=blocks[0][:0],
        slot=inverse(order),
        by_slot=order,
        priority=priority,
        by_priority=by_priority,
        fallback=_falling(fallback, by_priority),
    )


def inverse(order: np.ndarray) -> np.ndarray:
    """Each item's place in `order`."""
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    return places


def frozen(value: Any) -> Any:
    """A read-only view of an array, or of all the arrays in nested named tuples."""
    if isinstance(value, np.ndarray):
        view = value.view(np.ndarray)
        view.flags.writeable = False
        return view
    return type(value)(*map(frozen, value)) if isinstance(value, tuple) else value


def _falling(values: np.ndarray, by_priority: np.ndarray) -> np.ndarray:
    return by_priority[np.argsort(-values[by_priority], kind="stable")]
