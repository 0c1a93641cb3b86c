"""The terms of the score for one history. Ranking, reasons and the blend's weights use these."""

import numpy as np

from recs.kernels.compiler import inlined, inner, subroutine
from recs.kernels.simd import LANES, prefetch
from recs.kernels.sparse import first_from
from recs.models.als_solver import SCRATCH_ROWS, combine, confidence, dot, solve
from recs.models.weighting import weigh
from recs.scoring.scorer import Embedding, Links, Taste, Terms


@subroutine
def taste_system(taste: Taste, history: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The user's rows j, with w_j·(c_j − 1) for the left side and w_j·c_j for the right."""
    rows, sides = np.empty(len(history), np.int32), np.empty((2, len(history)), np.float32)
    for at in range(len(history)):
        weight = weigh(taste.weighting, history, at)
        excess = confidence(history[at].hits, taste.alpha, taste.epsilon)
        rows[at], sides[0, at], sides[1, at] = (
            history[at].item,
            weight * excess,
            weight * (1 + excess),
        )
    return rows, sides[0], sides[1]


@subroutine
def taste_vector(taste: Taste, history: np.ndarray, out: np.ndarray) -> None:
    """x_u = W_u Yᵀ C_u p_u, in the whitened basis and times the term's scale."""
    if len(out):
        rows, a, b = taste_system(taste, history)
        work = np.empty((SCRATCH_ROWS, len(out)), np.float32)
        solve(taste.whitened, rows, a, b, np.int64(-1), out, work)
        combine(out, taste.scale, 0.0, out, 0)


@inlined
def widths(terms: Terms) -> tuple[int, int, int]:
    """Where taste, transitions and affinity end in a user's joined vector."""
    first = terms.taste.whitened.shape[1]
    second = first + terms.transitions.targets.shape[1]
    return first, second, second + terms.affinity.targets.shape[1]


@inner
def _embed(embedding: Embedding, history: np.ndarray, out: np.ndarray) -> None:
    """Σ_j w_j·sources[j]."""
    for k in range(len(out)):
        out[k] = 0
    for at in range(len(history) if len(out) else 0):
        if history[at].steps >= embedding.weighting.window:
            break
        soon = history[min(at + 6, len(history) - 1)].item * len(out)
        for k in range(0, len(out), LANES):
            prefetch(embedding.sources, soon + k)
        weight = weigh(embedding.weighting, history, at)
        combine(out, 1.0, weight, embedding.sources, history[at].item * len(out))


@inlined
def embed_history(terms: Terms, history: np.ndarray, x: np.ndarray) -> None:
    """Fill the part of a user's joined vector that follows the taste."""
    first, second, last = widths(terms)
    _embed(terms.transitions, history, x[first:second])
    _embed(terms.affinity, history, x[second:last])


@inlined
def dense_terms(terms: Terms, x: np.ndarray, item: int) -> tuple[np.float32, ...]:
    """Taste, transitions and affinity for one item, from a user's joined vector."""
    first, second, last = widths(terms)
    return (
        dot(x, 0, terms.taste.whitened, item * first, first),
        dot(x, first, terms.transitions.targets, item * (second - first), second - first),
        dot(x, second, terms.affinity.targets, item * (last - second), last - second),
    )


@inner
def add_links(
    links: Links, history: np.ndarray, slot: np.ndarray, sums: np.ndarray, touched: np.ndarray
) -> int:
    """Add Σ_j w_j·s(j→i) to `sums`, by slot and from 0.

    Lists those slots in `touched`, unless that is empty, and returns how many it listed.
    """
    size = 0
    for at in range(len(history)):
        if history[at].steps >= links.weighting.window:
            break
        weight, source = weigh(links.weighting, history, at), history[at].item
        soon = history[min(at + 2, len(history) - 1)].item
        for link in range(links.indptr[soon], links.indptr[soon + 1], LANES):
            prefetch(links.target, link)
            prefetch(links.strength, link)
        if weight > 0:
            for link in range(np.uint64(links.indptr[source]), np.uint64(links.indptr[source + 1])):
                target = np.uint32(slot[np.uint32(links.target[link])])
                before = sums[target]
                sums[target] = after = before + weight * links.strength[link]
                if len(touched):
                    touched[np.uint32(size)] = target
                    size += (before == 0) & (after != 0)
    return size


@inner
def link_strength(links: Links, source: int, target: int) -> np.float32:
    """s(source→target), or 0."""
    last = links.indptr[source + 1]
    at = first_from(links.target, links.indptr[source], last, target)
    return links.strength[at] if at < last and links.target[at] == target else np.float32(0)
