"""Splitting scores exactly over the items of a history."""

import numpy as np

from recs.data.histories import Queries, history_of
from recs.kernels.compiler import inlined, kernel
from recs.kernels.handle import Handle
from recs.kernels.topk import pack, priority_of, sift, sort_best_first
from recs.models.als_solver import SCRATCH_ROWS, dot, solve
from recs.models.weighting import weigh
from recs.scoring.scorer import Embedding
from recs.scoring.terms import link_strength, taste_system

TREND = -1  # the cause that is no history item


@kernel
def reasons(
    model: Handle,
    user: np.ndarray,
    indptr: np.ndarray,
    item: np.ndarray,
    instant: np.ndarray,
    query: int,
    targets: np.ndarray,
    scores: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The reasons for one query's `targets`, largest first.

    Returns where each target's reasons start (targets + 1,); each reason's item, or TREND; and
    (4, reasons): contribution, taste, sequence and repeat.
    """
    terms, stored = model.value[0].terms, model.value[1]
    place = np.empty(len(terms.trend), np.int32)
    history = history_of(stored, Queries(user, indptr, item, instant), query, place)
    size, z, width = len(history), terms.taste.whitened, terms.taste.whitened.shape[1]
    rows, a, b = taste_system(terms.taste, history)
    weights, no_pull = np.empty((3, size), np.float32), np.zeros(size, np.float32)
    for at in range(size):
        weights[0, at] = weigh(terms.links.weighting, history, at)
        weights[1, at] = weigh(terms.transitions.weighting, history, at)
        weights[2, at] = weigh(terms.affinity.weighting, history, at)
    lens, work = np.empty(width, np.float32), np.empty((SCRATCH_ROWS, width), np.float32)
    ends = np.zeros(len(targets) + 1, np.int64)
    causes = np.empty(len(targets) * (size + 1), np.int64)
    out, parts = np.empty((4, len(causes))), np.zeros((4, size + 1))
    heap = np.empty(size + 1, np.int64)
    for number, target in enumerate(targets):
        if width:
            solve(z, rows, a, no_pull, np.int64(target), lens, work)  # W_u y_i
        for at, source in enumerate(rows):
            taste = dot(lens, 0, z, source * width, width) * b[at] * terms.taste.scale
            taste += _embedded(terms.affinity, weights[2, at], source, target)
            sequence = _embedded(terms.transitions, weights[1, at], source, target)
            if weights[0, at]:
                sequence += weights[0, at] * link_strength(terms.links, source, target)
            repeat = weigh(terms.repeat, history, at) if source == target else np.float32(0)
            parts[0, at] = taste + sequence + repeat
            parts[1, at], parts[2, at], parts[3, at] = taste, sequence, repeat
        parts[0, size] = terms.trend[target]
        # The score is float32. Its rounding is shared out, so that the reasons add up to it.
        whole = magnitude = 0.0
        for term in parts[0]:
            whole, magnitude = whole + term, magnitude + abs(term)
        rounding, end = (scores[number] - whole) / magnitude, ends[number]
        for at in range(size, -1, -1):
            sift(heap, size + 1, at, pack(parts[0, at], at))
        for key in heap[: sort_best_first(heap)]:
            at = priority_of(key)
            if parts[0, at] != 0:
                causes[end] = rows[at] if at < size else TREND
                for part in range(4):
                    out[part, end] = parts[part, at] * (1 + rounding * np.sign(parts[0, at]))
                end += 1
        ends[number + 1] = end
    return ends, causes[: ends[-1]], out[:, : ends[-1]]


@inlined
def _embedded(embedding: Embedding, weight: np.float32, source: int, target: int) -> np.float32:
    width = embedding.targets.shape[1] if weight else 0
    return weight * dot(embedding.sources, source * width, embedding.targets, target * width, width)
