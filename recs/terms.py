"""The terms of the score for one history. Ranking and reasons are both made of these."""

import numpy as np

from recs.compiler import inner, subroutine
from recs.models.als_solver import SCRATCH_ROWS, combine, confidence, solve
from recs.models.weighting import weigh
from recs.scorer import Links, Taste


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
    rows, a, b = taste_system(taste, history)
    work = np.empty((SCRATCH_ROWS, len(out)), np.float32)
    solve(taste.whitened, rows, a, b, np.int64(-1), out, work)
    combine(out, taste.scale, 0.0, out, 0)


@inner
def add_links(links: Links, history: np.ndarray, sums: np.ndarray, touched: np.ndarray) -> int:
    """Add Σ_j w_j·s(j→i) to `sums`, which starts at 0. Lists the i in `touched`; counts them."""
    size = 0
    for at in range(len(history)):
        if history[at].steps >= links.weighting.window:
            break
        weight, source = weigh(links.weighting, history, at), history[at].item
        if weight > 1e-25:  # lower, and the products would underflow
            for link in range(np.uint64(links.indptr[source]), np.uint64(links.indptr[source + 1])):
                target = np.uint32(links.target[link])
                before = sums[target]
                sums[target] = after = before + weight * links.strength[link]
                touched[np.uint32(size)] = target
                size += (before == 0) & (after != 0)
    return size


@inner
def link_strength(links: Links, source: int, target: int) -> np.float32:
    """s(source→target), or 0."""
    low, high = links.indptr[source], links.indptr[source + 1]
    last = high
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if links.target[middle] < target else (low, middle)
    return links.strength[low] if low < last and links.target[low] == target else np.float32(0)
