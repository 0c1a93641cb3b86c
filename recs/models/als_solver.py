"""ALS's step for one user or item, by conjugate gradient in the whitened basis.

With LLᵀ = YᵀY + λI and Z = Y L⁻ᵀ, the paper's system becomes

    (I + Σ a_j z_j z_jᵀ) x = Σ b_j z_j,    a_j = c_j − 1,  b_j = c_j,

so no f × f product is left, and the system is close enough to I for few steps to do.
"""

import math

import numpy as np

from recs.kernels.compiler import inlined, inner
from recs.kernels.simd import LANES, element, fma, load, prefetch, splat, store, total, totals

SCRATCH_ROWS = 4  # the rows of `work`, each as wide as z
_AHEAD = 8  # rows fetched ahead of their use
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
    kept, scaled, zero = splat(keep), splat(scale), splat(0)
    for k in range(0, len(out), LANES):
        store(out, k, fma(scaled, load(source, first + k), fma(kept, load(out, k), zero)))


@inlined
def _sweep(
    z: np.ndarray,
    rows: np.ndarray,
    a: np.ndarray,
    b: np.ndarray,
    pull: float,
    v: np.ndarray,
    out: np.ndarray,
) -> float:
    """One pass over the rows, four at a time. With s_j = z_j·v and b scaled by `pull`, set

    out = v + Σ (a_j s_j − b_j) z_j    and return    v·v + Σ (a_j s_j² − 2 b_j s_j + b_j).

    With pull 1 these are half the gradient and the loss; with pull 0, Av and vᵀAv.
    An empty `out` skips the first.
    """
    width, count, pulled = len(v), len(rows), np.float32(pull)
    value = np.float64(dot(v, 0, v, 0, width))
    for k in range(0, len(out), LANES):
        store(out, k, load(v, k))
    whole = count - count % 4
    for j in range(0, whole, 4):
        value += _four_rows(z, rows, a, b, pulled, v, out, j, j + 3, min(j + _AHEAD, count - 4))
    if whole < count:
        value += _four_rows(z, rows, a, b, pulled, v, out, whole, count - 1, -1)
    return value


@inlined
def _four_rows(
    z: np.ndarray,
    rows: np.ndarray,
    a: np.ndarray,
    b: np.ndarray,
    pull: np.float32,
    v: np.ndarray,
    out: np.ndarray,
    j: int,
    last: int,
    ahead: int,
) -> np.float32:
    """Rows j to `last` of a sweep. If those are under four, the last stands in with no weight."""
    j1, j2, stride = min(j + 1, last), min(j + 2, last), z.shape[1]
    r0, r1 = element(rows, j) * stride, element(rows, j1) * stride
    r2, r3 = element(rows, j2) * stride, element(rows, last) * stride
    d0 = d1 = d2 = d3 = splat(0)
    for k in range(0, len(v), LANES):
        piece = load(v, k)
        d0, d1 = fma(load(z, r0 + k), piece, d0), fma(load(z, r1 + k), piece, d1)
        d2, d3 = fma(load(z, r2 + k), piece, d2), fma(load(z, r3 + k), piece, d3)
        for soon in range(4 if ahead >= 0 else 0):
            prefetch(z, element(rows, ahead + soon) * stride + k)
    s0, s1, s2, s3 = totals(d0, d1, d2, d3)
    g0, l0 = _terms(s0, element(a, j), pull * element(b, j), True)
    g1, l1 = _terms(s1, element(a, j1), pull * element(b, j1), j + 1 <= last)
    g2, l2 = _terms(s2, element(a, j2), pull * element(b, j2), j + 2 <= last)
    g3, l3 = _terms(s3, element(a, last), pull * element(b, last), j + 3 <= last)
    w0, w1, w2, w3 = splat(g0), splat(g1), splat(g2), splat(g3)
    for k in range(0, len(out), LANES):
        piece = fma(load(z, r1 + k), w1, fma(load(z, r0 + k), w0, load(out, k)))
        store(out, k, fma(load(z, r3 + k), w3, fma(load(z, r2 + k), w2, piece)))
    return (l0 + l1) + (l2 + l3)


@inlined
def _terms(s: np.float32, a: np.float32, b: np.float32, real: bool) -> tuple[np.float32, ...]:
    slope = a * s - b
    return (slope, (slope - b) * s + b) if real else (np.float32(0), np.float32(0))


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
        length = square / _sweep(z, rows, a, a, 0.0, direction, product[: 0 if last else width])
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
    loss = _sweep(z, rows, a, b, 1.0, x, work[0])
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
        _sweep(z, rows, a, b, 1.0, x, work[0])
        if extra >= 0:
            combine(work[0], 1.0, -1.0, z, extra * z.shape[1])
        start = dot(work, 0, work, 0, width)
        enough = _EXACT**2 * max(dot(x, 0, x, 0, width), start / 100) + 1e-30
        _descend(z, rows, a, work, 4 * width, enough)
        combine(x, 1.0, 1.0, work, width)
        if start <= 1000 * dot(x, 0, x, 0, width):
            break
