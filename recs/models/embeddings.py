"""Low-rank item-to-item models, trained to pick an event's item from the items around it.

A *directed* embedding sees only earlier items, and has separate source and target vectors: it
learns transitions. The other kind sees both sides and the same basket, with one vector for each
item: it learns affinity. Both minimise a sampled softmax by Adagrad, on one thread each.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from recs import threads
from recs.data.splits import first_meetings
from recs.kernels.compiler import inlined, inner, kernel
from recs.kernels.simd import LANES, aligned_zeros, load, prefetch, splat, total
from recs.kernels.sparse import first_from
from recs.models.als import ALS
from recs.models.als_solver import combine, dot

if TYPE_CHECKING:
    from recs.models.workbench import Workbench

# Training sees this many examples for each item or makes this many passes, whichever is more,
# within these limits, unless `epochs` ends it sooner. It always makes one whole pass.
_EXAMPLES_PER_ITEM, _PASSES = 400, 5
_EXAMPLES = (1_000_000, 6_000_000)

_BATCH = 256
_NEGATIVES = 256  # shared by a batch
_CONTEXT = 12  # items; where more are in reach, this many are drawn
_REACH = 12  # instants
_DROPOUT = 0.1
_RECENCY = 0.8
_SLICE = 400  # batches between two returns to Python, where Ctrl-C is seen


class Recipe(NamedTuple):
    directed: bool
    factors: int
    epochs: int
    sharpness: float  # multiplies the logits, since no vector is longer than 1
    seed: int


class _Log(NamedTuple):
    indptr: np.ndarray
    user: np.ndarray
    item: np.ndarray
    position: np.ndarray


def train(bench: "Workbench", recipes: Sequence[Recipe]) -> list[tuple[np.ndarray, np.ndarray]]:
    """The source and target vectors (items, padded f) for each recipe."""
    events = bench.events
    log = _Log(events.indptr, events.user, events.item, events.position)
    learners = [_Learner(bench, log, recipe) for recipe in recipes]
    with threads.serial_blas():
        while busy := [(at, at + 1) for at, one in enumerate(learners) if one.done < one.batches]:
            threads.run(lambda at, _: learners[at].advance(), busy)
    return [(learner.sources, learner.targets) for learner in learners]


class _Learner:
    def __init__(self, bench: "Workbench", log: _Log, recipe: Recipe) -> None:
        events, self.log, self.recipe = bench.events, log, recipe
        self.random = np.random.default_rng([recipe.seed, recipe.directed])
        company = events.position > 0
        if not recipe.directed:
            company = events.per_event(np.diff(bench.histories.indptr) > 1)
        self.examples = np.flatnonzero(first_meetings(events) & company).astype(np.int32)
        count = len(self.examples)
        wanted = max(_EXAMPLES_PER_ITEM * len(events.items), _PASSES * count)
        enough = int(np.clip(wanted, *_EXAMPLES))
        self.batches = -(-min(recipe.epochs * count, max(enough, count)) // _BATCH)
        self.done, self.queue = 0, self.examples[:0]
        self.sources = _start(bench, recipe) * np.float32(0.5 if recipe.directed else 1)
        self.sources = self.targets = _aligned(self.sources * bool(count))
        self.source_squares = self.target_squares = np.full(len(events.items), 0.01, np.float32)
        if recipe.directed:
            self.targets, self.target_squares = _aligned(self.sources), self.source_squares.copy()
        self.chance_so_far = np.cumsum(bench.popularity**0.75)

    def advance(self) -> None:
        batches = min(_SLICE, self.batches - self.done)
        missing = -((len(self.queue) - batches * _BATCH) // len(self.examples))
        epochs = [self.random.permutation(self.examples) for _ in range(missing)]
        queue = np.concatenate([self.queue, *epochs]) if epochs else self.queue
        examples, self.queue = queue[: batches * _BATCH], queue[batches * _BATCH :]
        draws = self.random.random((batches, _NEGATIVES)) * self.chance_so_far[-1]
        negatives = np.searchsorted(self.chance_so_far[:-1], draws).astype(np.int32)
        rates = 0.4 * (1 - np.arange(self.done, self.done + batches) / self.batches)
        vectors = (self.sources, self.source_squares, self.targets, self.target_squares)
        _learn(self.log, self.recipe, examples, negatives, rates, *vectors, self.random)
        self.done += batches


def _start(bench: "Workbench", recipe: Recipe) -> np.ndarray:
    """The directions of a short ALS fit: from there, few epochs do."""
    alpha = 20 / bench.events.typical_value
    rough = ALS(recipe.factors, alpha, regularization=30, iterations=4, seed=recipe.seed)
    vectors = bench.reuse("start", rough, lambda: rough.train(bench)[0]).astype(np.float64)
    return (vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-300)).astype(np.float32)


def _aligned(values: np.ndarray) -> np.ndarray:
    copy = aligned_zeros(*values.shape)
    copy[:] = values
    return copy


@kernel
def _learn(
    log: _Log,
    recipe: Recipe,
    examples: np.ndarray,
    negatives: np.ndarray,
    rates: np.ndarray,
    sources: np.ndarray,
    source_squares: np.ndarray,
    targets: np.ndarray,
    target_squares: np.ndarray,
    random: np.random.Generator,
) -> None:
    width, sharpness = sources.shape[1], np.float32(recipe.sharpness)
    x, rivals = np.empty((_BATCH, width), np.float32), np.empty((_NEGATIVES, width), np.float32)
    x[:], rivals[:] = 0, 0
    context, weights = (
        np.zeros((_BATCH, _CONTEXT), np.int32),
        np.zeros((_BATCH, _CONTEXT), np.float32),
    )
    slopes, share = np.empty(_BATCH, np.float32), np.float32(min(1, _NEGATIVES / len(targets)))
    by_gap = np.maximum(np.arange(_REACH + 1), 1) ** -_RECENCY
    for batch, rate in enumerate(rates):
        events = examples[batch * _BATCH : (batch + 1) * _BATCH]
        for row, event in enumerate(events):
            _draw_context(log, event, recipe.directed, by_gap, random, context[row], weights[row])
        for row in range(_BATCH):
            for k in range(0, width, LANES):
                prefetch(targets, log.item[events[row]] * width + k)
            combine(x[row], 0.0, weights[row, 0], sources, context[row, 0] * width)
            for at in range(1, _CONTEXT):
                if weights[row, at]:
                    combine(x[row], 1.0, weights[row, at], sources, context[row, at] * width)
        for row, item in enumerate(negatives[batch]):
            combine(rivals[row], 0.0, 1.0, targets, item * width)
        chances = x @ rivals.T
        for row in range(_BATCH):
            own = dot(x, row * width, targets, log.item[events[row]] * width, width)
            slopes[row] = _softmax(chances[row], own, sharpness, share) - 1
        x_slopes, rival_slopes = chances @ rivals, chances.T @ x
        for row in range(_BATCH):
            item = log.item[events[row]]
            combine(x_slopes[row], 1.0, slopes[row], targets, item * width)
            _step(targets, target_squares, item, x[row], slopes[row], rate, recipe.directed)
            for at in range(_CONTEXT):
                if weights[row, at]:
                    source, weight = context[row, at], weights[row, at]
                    _step(
                        sources,
                        source_squares,
                        source,
                        x_slopes[row],
                        weight,
                        rate,
                        recipe.directed,
                    )
        for row, item in enumerate(negatives[batch]):
            _step(
                targets,
                target_squares,
                item,
                rival_slopes[row],
                np.float32(1),
                rate,
                recipe.directed,
            )


@inlined
def _draw_context(
    log: _Log,
    event: int,
    directed: bool,
    by_gap: np.ndarray,
    random: np.random.Generator,
    items: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Items near `event`, with weights of norm 1. Within a basket, no order is favoured."""
    first, last, here = (
        log.indptr[log.user[event]],
        log.indptr[log.user[event] + 1],
        log.position[event],
    )
    reach = _REACH if directed else _REACH // 2
    low = first_from(log.position, first, event, here - reach)
    high = first_from(log.position, low, last, here if directed else here + reach + 1)
    square = 0.0
    for at in range(_CONTEXT):
        other = low + (int(random.random() * (high - low)) if high - low > _CONTEXT else at)
        weights[at] = 0
        if other < high and log.item[other] != log.item[event] and random.random() > _DROPOUT:
            items[at], weights[at] = log.item[other], by_gap[abs(here - log.position[other])]
            square += weights[at] ** 2
    for at in range(_CONTEXT if square else 0):
        weights[at] /= np.sqrt(square)


@inlined
def _exp(value: np.float32) -> np.float32:
    """e^value to about 1%, in a form that the compiler can do eight at a time."""
    small = value * np.float32(1 / 256)
    result = np.float32(1) + small * (np.float32(1) + small * np.float32(0.5))
    for _ in range(8):
        result *= result
    return result


@inner
def _softmax(
    logits: np.ndarray, own: np.float32, sharpness: np.float32, share: np.float32
) -> float:
    """Turn the rivals' logits into chances, and return the true item's chance."""
    for at in range(len(logits)):
        logits[at] = _exp(logits[at] * sharpness)
    true, sums = _exp(own * sharpness) * share, splat(0)  # the rivals stand for the whole catalog
    for at in range(0, len(logits), LANES):
        sums = sums + load(logits, at)
    whole = true + total(sums)
    combine(logits, 1 / whole, 0.0, logits, 0)
    return true / whole


@inner
def _step(
    vectors: np.ndarray,
    squares: np.ndarray,
    item: int,
    slope: np.ndarray,
    weight: np.float32,
    rate: float,
    may_shrink: bool,
) -> None:
    """One Adagrad step along −weight·slope, then back to length 1, or at most 1."""
    vector, width = vectors[item], len(slope)
    squares[item] += dot(slope, 0, slope, 0, width) * weight * weight
    combine(vector, 1.0, -np.float32(rate) * weight / np.sqrt(squares[item]), slope, 0)
    square = dot(vector, 0, vector, 0, width)
    if square > (1 if may_shrink else 1e-20):
        combine(vector, 1 / np.sqrt(square), 0.0, vector, 0)
