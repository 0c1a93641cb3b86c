"""ALS's outer loop: users and items by turns, each in the other's whitened basis."""

from dataclasses import dataclass, field

import numpy as np
from scipy import linalg

from recs import threads
from recs.errors import RecsError
from recs.kernels.compiler import kernel
from recs.kernels.simd import LANES, aligned_zeros, padded, prefetch
from recs.models.als_solver import SCRATCH_ROWS, improve

_BLOCK = 512  # rows that change basis, are solved and join the Gram matrix while still in cache
_STEPS = 2
_STRETCH = 1.5  # over-relaxation: going past each half-step's optimum saves whole iterations


@dataclass
class Side:
    """The users or the items: their rows of c − 1, and their factors as `stored @ basis`."""

    indptr: np.ndarray  # (rows + 1,)
    other: np.ndarray  # (pairs,) int32 codes on the other side
    excess: np.ndarray  # (pairs,) float32 c − 1
    stored: np.ndarray = field(init=False)  # (rows, padded f) float32
    basis: np.ndarray = field(init=False)  # (f, f)
    gram: np.ndarray = field(init=False)  # (f, f): of the factors themselves

    def start(self, factors: int) -> None:
        rows = len(self.indptr) - 1
        self.stored = aligned_zeros(rows, padded(factors))
        self.basis, self.gram = np.eye(factors), np.zeros((factors, factors))
        work = self.indptr + np.arange(rows + 1) * (4 + factors // 8)
        self.ranges = threads.chunks(work * max(factors, 32) // 96)

    def change(self, matrix: np.ndarray) -> None:
        """Multiply the factors by `matrix`, which costs nothing until they are next used."""
        self.basis, self.gram = self.basis @ matrix, matrix.T @ self.gram @ matrix

    def toward(self, matrix: np.ndarray) -> np.ndarray:
        """What turns `stored` into factors @ matrix."""
        width, factors = self.stored.shape[1], len(matrix)
        turn = np.zeros((width, width), np.float32)
        turn[:factors, :factors] = self.basis @ matrix
        return turn

    def whiten(self, regularization: float) -> tuple[np.ndarray, np.ndarray]:
        """Make `stored` Z = Y L⁻ᵀ, and return L and L⁻¹."""
        lower = _root(self.gram, regularization)
        inverse = _inverse(lower)
        turn = self.toward(inverse.T)

        def turn_rows(start: int, stop: int) -> None:
            for first in range(start, stop, _BLOCK):
                block = self.stored[first : min(first + _BLOCK, stop)]
                block[:] = block @ turn

        threads.run(turn_rows, self.ranges)
        self.basis = lower.T
        return lower, inverse

    def update(self, fixed: Side, regularization: float, steps: int, stretch: float) -> float:
        """One half-step. Returns the whole loss after it."""
        lower, inverse = fixed.whiten(regularization)
        turn, factors = self.toward(lower), len(lower)

        def update_rows(start: int, stop: int) -> tuple[float, np.ndarray]:
            loss, gram = 0.0, np.zeros(turn.shape)
            for first in range(start, stop, _BLOCK):
                last = min(first + _BLOCK, stop)
                block = self.stored[first:last] @ turn
                rows = (self.indptr[first : last + 1], self.other, self.excess)
                loss += _improve_rows(*rows, fixed.stored, block, steps, stretch)
                gram += block.T @ block
                self.stored[first:last] = block
            return loss, gram

        losses, grams = zip(*threads.run(update_rows, self.ranges), strict=True)
        whitened = np.sum(grams, axis=0)[:factors, :factors]
        self.basis, self.gram = inverse, inverse.T @ whitened @ inverse
        return sum(losses) + regularization * float(np.trace(fixed.gram))


def train(
    users: Side,
    items: Side,
    factors: int,
    regularization: float,
    iterations: int,
    tolerance: float,
    seed: int,
) -> tuple[np.ndarray, np.ndarray, tuple[float, ...]]:
    """Returns the whitened item factors Z, the L with Y = Z Lᵀ, and the loss by iteration."""
    losses: list[float] = []
    with threads.serial_blas(), np.errstate(all="ignore"):
        users.start(factors)
        items.start(factors)
        start = np.random.default_rng(seed).random((len(items.stored), factors), np.float32) - 0.5
        start *= np.sqrt(12 * np.diff(items.indptr) / len(items.other), dtype=np.float32)[:, None]
        items.stored[:, :factors], items.gram = start, (start.T @ start).astype(np.float64)
        del start
        for iteration in range(iterations):
            effort = (_STEPS, _STRETCH) if iteration else (1, 1.0)  # the first only finds its feet
            users.update(items, regularization, *effort)
            loss = items.update(users, regularization, *effort)
            losses.append(loss - regularization * _balance(users, items))
            if iteration and losses[-2] - losses[-1] < tolerance * abs(losses[-1]):
                break
        lower, _ = items.whiten(regularization)
    return items.stored, lower, tuple(losses)


def _balance(users: Side, items: Side) -> float:
    """Replace X, Y by XA, YA⁻ᵀ with the least ‖X‖² + ‖Y‖², and return how much that fell.

    No score changes. Plain ALS spends most of its iterations creeping toward this balance.
    """
    before = np.trace(users.gram) + np.trace(items.gram)
    # The ridges leave alone the directions that the data does not fill, which hold only noise.
    left, right = (_root(side.gram, 1e-4 * np.abs(side.gram).max()) for side in (users, items))
    both = left.T @ right
    squares, vectors = np.linalg.eigh(both.T @ both)
    scale = np.maximum(squares, squares[-1] * 1e-14) ** 0.25
    users.change(right @ vectors / scale)
    items.change(_inverse(right).T @ vectors * scale)
    return float(before - np.trace(users.gram) - np.trace(items.gram))


def _root(gram: np.ndarray, ridge: float) -> np.ndarray:
    """L with LLᵀ = gram + ridge·I. The ridge is at least float32's noise in `gram`."""
    if not np.isfinite(gram).all():
        raise RecsError(
            "ALS's factors left the range of floating point. Lower alpha, raise regularization, "
            "or use confidence='log' for very large values."
        )
    ridged = gram + max(ridge, 1e-6 * np.abs(gram).max(), 1e-30) * np.eye(len(gram))
    lower, failed = linalg.lapack.dpotrf(ridged, lower=1)
    return _root(gram, -2 * np.linalg.eigvalsh(gram)[0]) if failed else lower


def _inverse(lower: np.ndarray) -> np.ndarray:
    return linalg.lapack.dtrtri(lower, lower=1)[0]


@kernel
def _improve_rows(
    indptr: np.ndarray,
    other: np.ndarray,
    excess: np.ndarray,
    z: np.ndarray,
    block: np.ndarray,
    steps: int,
    stretch: float,
) -> float:
    width, loss = z.shape[1], 0.0
    work = np.empty((SCRATCH_ROWS, width), np.float32)
    full = np.empty(np.diff(indptr).max(), np.float32)
    for row in range(len(block)):
        first, last = indptr[row], indptr[row + 1]
        for at in range(last, min(last + 8, indptr[-1])):  # the next row's first vectors
            for k in range(0, width, LANES):
                prefetch(z, other[at] * width + k)
        a = excess[first:last]
        for at in range(len(a)):
            full[at] = a[at] + np.float32(1)
        loss += improve(z, other[first:last], a, full, block[row], work, steps, stretch)
    return loss
