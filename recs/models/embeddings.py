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
from recs.kernels.sparse import window_end, window_start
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


class _Table(NamedTuple):
    vectors: np.ndarray  # (items, padded f)
    squares: np.ndarray  # (items,): Adagrad's sum of squared slopes


class _Batch(NamedTuple):
    items: np.ndarray  # (_BATCH,) to be picked
    context: np.ndarray  # (_BATCH, _CONTEXT) items around each
    weights: np.ndarray  # (_BATCH, _CONTEXT), 0 for an empty place
    x: np.ndarray  # (_BATCH, padded f): the weighted sum of each context's vectors
    slopes: np.ndarray  # (_BATCH,) of the loss, by the true item's logit


def train(bench: "Workbench", recipes: Sequence[Recipe]) -> list[tuple[np.ndarray, np.ndarray]]:
    """The source and target vectors (items, padded f) for each recipe."""
    events = bench.events
    log = _Log(events.indptr, events.user, events.item, events.position)
    learners = [_Learner(bench, log, recipe) for recipe in recipes]
    with threads.serial_blas():
        while busy := [(at, at + 1) for at, one in enumerate(learners) if one.done < one.batches]:
            threads.run(lambda at, _: learners[at].advance(), busy)
    return [(learner.sources.vectors, learner.targets.vectors) for learner in learners]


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
        start = _start(bench, recipe) * np.float32((0.5 if recipe.directed else 1) * bool(count))
        self.sources = _table(start)
        self.targets = _table(start) if recipe.directed else self.sources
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
        tables = (*self.sources, *self.targets)
        _learn(self.log, self.recipe, examples, negatives, rates, *tables, self.random)
        self.done += batches


def _start(bench: "Workbench", recipe: Recipe) -> np.ndarray:
    """The directions of a short ALS fit: from there, few epochs do."""
    alpha = 20 / bench.events.typical_value
    rough = ALS(recipe.factors, alpha, regularization=30, iterations=4, seed=recipe.seed)
    vectors = bench.reuse("start", rough, lambda: rough.train(bench)[0]).astype(np.float64)
    return (vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-300)).astype(np.float32)


def _table(start: np.ndarray) -> _Table:
    vectors = aligned_zeros(*start.shape)
    vectors[:] = start
    return _Table(vectors, np.full(len(start), 0.01, np.float32))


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
    width = sources.shape[1]
    tables = (_Table(sources, source_squares), _Table(targets, target_squares))
    batch = _Batch(
        np.empty(_BATCH, np.int32),
        np.zeros((_BATCH, _CONTEXT), np.int32),
        np.zeros((_BATCH, _CONTEXT), np.float32),
        np.zeros((_BATCH, width), np.float32),
        np.empty(_BATCH, np.float32),
    )
    rivals = np.zeros((_NEGATIVES, width), np.float32)
    by_gap = np.maximum(np.arange(_REACH + 1), 1) ** -_RECENCY
    for number, rate in enumerate(rates):
        events = examples[number * _BATCH : (number + 1) * _BATCH]
        _draw_batch(log, events, recipe.directed, by_gap, random, batch)
        _gather(batch, negatives[number], sources, targets, rivals)
        chances = batch.x @ rivals.T
        _judge(batch, chances, targets, np.float32(recipe.sharpness))
        slopes = (chances @ rivals, chances.T @ batch.x)
        _descend(batch, negatives[number], *slopes, *tables, rate, recipe.directed)


@inner
def _draw_batch(
    log: _Log,
    events: np.ndarray,
    directed: bool,
    by_gap: np.ndarray,
    random: np.random.Generator,
    batch: _Batch,
) -> None:
    for row, event in enumerate(events):
        far, near = events[min(row + 8, _BATCH - 1)], events[min(row + 4, _BATCH - 1)]
        prefetch(log.user, far), prefetch(log.indptr, log.user[near])
        for at in range(far - _REACH, far + _REACH + 1, _REACH):
            prefetch(log.position, at), prefetch(log.item, at)
        batch.items[row] = log.item[event]
        _draw_context(log, event, directed, by_gap, random, batch.context[row], batch.weights[row])


@inner
def _gather(
    batch: _Batch,
    negatives: np.ndarray,
    sources: np.ndarray,
    targets: np.ndarray,
    rivals: np.ndarray,
) -> None:
    """Fill `batch.x`, and `rivals` with the negatives' vectors."""
    width = sources.shape[1]
    for row in range(_BATCH):
        for k in range(0, width, LANES):
            prefetch(targets, batch.items[row] * width + k)
            for item in batch.context[min(row + 2, _BATCH - 1)]:
                prefetch(sources, item * width + k)
        x, context, weights = batch.x[row], batch.context[row], batch.weights[row]
        combine(x, 0.0, weights[0], sources, context[0] * width)
        for at in range(1, _CONTEXT):
            if weights[at]:
                combine(x, 1.0, weights[at], sources, context[at] * width)
    for row, item in enumerate(negatives):
        combine(rivals[row], 0.0, 1.0, targets, item * width)


@inner
def _judge(batch: _Batch, logits: np.ndarray, targets: np.ndarray, sharpness: np.float32) -> None:
    """Turn the rivals' `logits` into chances, and fill `batch.slopes`."""
    width, share = targets.shape[1], np.float32(min(1, _NEGATIVES / len(targets)))
    for row, item in enumerate(batch.items):
        own = dot(batch.x, row * width, targets, item * width, width)
        batch.slopes[row] = _softmax(logits[row], own, sharpness, share) - 1


@inner
def _descend(
    batch: _Batch,
    negatives: np.ndarray,
    x_slopes: np.ndarray,
    rival_slopes: np.ndarray,
    sources: _Table,
    targets: _Table,
    rate: float,
    may_shrink: bool,
) -> None:
    """Step every vector that the batch used. The slopes given are those through the rivals."""
    for row, item in enumerate(batch.items):
        slope = x_slopes[row]
        combine(slope, 1.0, batch.slopes[row], targets.vectors, item * len(slope))
        _step(targets, item, batch.x[row], batch.slopes[row], rate, may_shrink)
        for at, weight in enumerate(batch.weights[row]):
            if weight:
                _step(sources, batch.context[row, at], slope, weight, rate, may_shrink)
    for row, item in enumerate(negatives):
        _step(targets, item, rival_slopes[row], np.float32(1), rate, may_shrink)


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
    low = window_start(log.position, first, event, reach)
    high = (
        window_end(log.position, last, event, reach)
        if not directed
        else window_start(log.position, low, event, 0)
    )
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


@inlined
def _step(
    table: _Table,
    item: int,
    slope: np.ndarray,
    weight: np.float32,
    rate: float,
    may_shrink: bool,
) -> None:
    """One Adagrad step along −weight·slope, then back to length 1, or at most 1."""
    vector, squares, width = table.vectors[item], table.squares, len(slope)
    squares[item] += dot(slope, 0, slope, 0, width) * weight * weight
    combine(vector, 1.0, -np.float32(rate) * weight / np.sqrt(squares[item]), slope, 0)
    square = dot(vector, 0, vector, 0, width)
    if square > (1 if may_shrink else 1e-20):
        combine(vector, 1 / np.sqrt(square), 0.0, vector, 0)
