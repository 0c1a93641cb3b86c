"""ALS's step for one user or item, by conjugate gradient in the whitened basis.

With LLᵀ = YᵀY + λI and Z = Y L⁻ᵀ, the paper's system becomes

    (I + Σ a_j z_j z_jᵀ) x = Σ b_j z_j,    a_j = c_j − 1,  b_j = c_j,

so no f × f product is left, and the system is close enough to I for few steps to do.
"""

import math

import numpy as np

from recs.kernels.compiler import inlined, inner
from recs.kernels.simd import (
    LANES,
    element,
    fma,
    load,
    load_quad,
    prefetch,
    splat,
    splats,
    store,
    total,
    totals,
)

SCRATCH_ROWS = 4  # the rows of `work`, each as wide as z
_AHEAD = 8  # rows fetched ahead of their use
_CACHED = 32_768  # so many floats stay near the core from one sweep to the next
_EXACT = 2e-6  # the residual, relative to x, at which float32 has no more to give


@inlined
def confidence(hits: float, alpha: float, epsilon: float) -> np.float32:
    """c − 1: α·r or, with ε above 0, α·log(1 + r/ε)."""
    return np.float32(alpha * (math.log1p(hits / epsilon) if epsilon > 0 else hits))


@inlined
def dot(left: np.ndarray, first: int, right: np.ndarray, second: int, width: int) -> np.float32:
    """The product of `width` floats from two flat indexes on."""
    sums = splat(0)
    for k in range(0, width, LANES):
        sums = fma(load(left, first + k), load(right, second + k), sums)
    return total(sums)


@inlined
def combine(out: np.ndarray, keep: float, scale: float, source: np.ndarray, first: int) -> None:
    """out = keep · out + scale · source[first:]."""
    kept, scaled = splat(keep), splat(scale)
    for k in range(0, len(out), LANES):
        store(out, k, fma(scaled, load(source, first + k), kept * load(out, k)))


@inlined
def _sweep(
    z: np.ndarray,
    rows: np.ndarray,
    a: np.ndarray,
    b: np.ndarray,
    pull: bool,
    v: np.ndarray,
    out: np.ndarray,
) -> float:
    """One pass over the rows, four at a time. With s_j = z_j·v, set

    out = v + Σ (a_j s_j − b_j) z_j    and return    v·v + Σ (a_j s_j² − 2 b_j s_j + b_j).

    These are half the gradient and the loss. Without `pull`, b is 0, and they are Av and vᵀAv.
    An empty `out` skips the first.
    """
    width, count = len(v), len(rows)
    value = np.float64(dot(v, 0, v, 0, width))
    for k in range(0, len(out), LANES):
        store(out, k, load(v, k))
    if count == 0:
        return value
    # A group's slopes take long to arrive, so its rows are added while the next one's are found.
    far, last = pull or count * width > _CACHED, (count - 1) & ~3
    starts = _starts(rows, last, count - last, width)
    slopes, losses = _slopes(z, starts, a, b, pull, v, last, count - last)
    for j in range(0, last, 4):
        if far and j + _AHEAD < last:
            ahead = _starts(rows, j + _AHEAD, 4, width)
            for k in range(0, width, LANES):
                for start in ahead:
                    prefetch(z, start + k)
        before, found, starts = starts, slopes, _starts(rows, j, 4, width)
        slopes, more = _slopes(z, starts, a, b, pull, v, j, 4)
        _add_rows(z, before, found, out)
        if j % 256 == 252:  # float32 would lose the small terms of a long sum
            value, losses = value + total(losses), more
        else:
            losses = losses + more
    _add_rows(z, starts, slopes, out)
    return value + total(losses)


@inlined
def _starts(rows: np.ndarray, j: int, count: int, width: int) -> tuple[int, int, int, int]:
    """Where `count` rows from j on start. If those are under four, the last stands in."""
    return (
        element(rows, j) * width,
        element(rows, j + min(1, count - 1)) * width,
        element(rows, j + min(2, count - 1)) * width,
        element(rows, j + count - 1) * width,
    )


@inlined
def _slopes(
    z: np.ndarray,
    starts: tuple[int, ...],
    a: np.ndarray,
    b: np.ndarray,
    pull: bool,
    v: np.ndarray,
    j: int,
    count: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Quads of a_j s_j − b_j and of the loss's terms, with 0 for a row that only stands in."""
    r0, r1, r2, r3 = starts
    d0 = d1 = d2 = d3 = splat(0)
    for k in range(0, len(v), LANES):
        piece = load(v, k)
        d0, d1 = fma(load(z, r0 + k), piece, d0), fma(load(z, r1 + k), piece, d1)
        d2, d3 = fma(load(z, r2 + k), piece, d2), fma(load(z, r3 + k), piece, d3)
    s = totals(d0, d1, d2, d3)
    slopes = load_quad(a, j, count) * s
    if not pull:
        return slopes, slopes * s
    pulls = load_quad(b, j, count)
    return slopes - pulls, (slopes - pulls - pulls) * s + pulls


@inlined
def _add_rows(z: np.ndarray, starts: tuple[int, ...], slopes: np.ndarray, out: np.ndarray) -> None:
    (r0, r1, r2, r3), (w0, w1, w2, w3) = starts, splats(slopes)
    for k in range(0, len(out), LANES):
        piece = fma(load(z, r2 + k), w2, fma(load(z, r1 + k), w1, load(z, r0 + k) * w0))
        store(out, k, piece + fma(load(z, r3 + k), w3, load(out, k)))


@inlined
def _descend(
    z: np.ndarray, rows: np.ndarray, a: np.ndarray, work: np.ndarray, steps: int, enough: float
) -> float:
    """Conjugate gradient from the gradient in work[0], until its square is down to `enough`.

    Leaves the move in work[1], and returns how far that move lowers the loss.
    """
    gradient, move, direction, product = work[0], work[1], work[2], work[3]
    width, gain = len(move), 0.0
    for k in range(0, width, LANES):
        store(move, k, splat(0))
        store(direction, k, load(gradient, k))
    square = dot(gradient, 0, gradient, 0, width)
    for step in range(steps):
        if not square > enough:
            break
        last = step == steps - 1
        length = square / _sweep(z, rows, a, a, False, direction, product[: 0 if last else width])
        combine(move, 1.0, -length, direction, 0)
        gain += length * square
        if last:
            break
        combine(gradient, 1.0, -length, product, 0)
        before, square = square, dot(gradient, 0, gradient, 0, width)
        combine(direction, square / before, 1.0, gradient, 0)
    return gain


@inlined
def improve(
    z: np.ndarray,
    rows: np.ndarray,
    a: np.ndarray,
    b: np.ndarray,
    x: np.ndarray,
    work: np.ndarray,
    steps: int,
    stretch: float,
) -> float:
    """Move x by `steps` steps, times `stretch` (under 2), and return its loss then."""
    loss = _sweep(z, rows, a, b, True, x, work[0])
    gain = _descend(z, rows, a, work, steps, 1e-20)
    combine(x, 1.0, stretch, work, len(x))
    return loss - stretch * (2 - stretch) * gain


@inner
def solve(
    z: np.ndarray,
    rows: np.ndarray,
    a: np.ndarray,
    b: np.ndarray,
    extra: int,
    x: np.ndarray,
    work: np.ndarray,
) -> None:
    """Set x to the exact solution, with row `extra` of z added to the right side unless it is −1.

    Each round starts from the true gradient, which mends the rounding of the round before.
    """
    width = len(x)
    for k in range(0, width, LANES):
        store(x, k, splat(0))
    for _ in range(6):
        _sweep(z, rows, a, b, True, x, work[0])
        if extra >= 0:
            combine(work[0], 1.0, -1.0, z, extra * z.shape[1])
        start = dot(work, 0, work, 0, width)
        enough = _EXACT**2 * max(dot(x, 0, x, 0, width), start / 100) + 1e-30
        _descend(z, rows, a, work, 4 * width, enough)
        combine(x, 1.0, 1.0, work, width)
        if start <= 1000 * dot(x, 0, x, 0, width):
            break
