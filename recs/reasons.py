"""Splitting scores exactly over the items of a history."""

import numpy as np

from recs.compiler import kernel
from recs.data.histories import Histories, Queries, history_of
from recs.models.als_solver import SCRATCH_ROWS, dot, solve
from recs.models.weighting import weigh
from recs.scorer import Scorer
from recs.terms import link_strength, taste_system

TREND = -1  # the cause that is no history item


@kernel
def reasons(
    scorer: Scorer,
    stored: Histories,
    user: np.ndarray,
    indptr: np.ndarray,
    item: np.ndarray,
    instant: np.ndarray,
    query: int,
    targets: np.ndarray,
    scores: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The reasons for one query's `targets`, largest first.

    Returns the history's items; where each target's reasons start (targets + 1,); each reason's
    index in the history, or TREND; and (4, reasons): contribution, taste, sequence and repeat.
    """
    place = np.empty(len(scorer.slot), np.int32)
    history = history_of(stored, Queries(user, indptr, item, instant), query, place)
    size, z = len(history), scorer.taste.whitened
    rows, a, b = taste_system(scorer.taste, history)
    weights, no_pull = np.empty(size, np.float32), np.zeros(size, np.float32)
    for at in range(size):
        weights[at] = weigh(scorer.links.weighting, history, at)
    width = z.shape[1]
    lens, work = np.empty(width, np.float32), np.empty((SCRATCH_ROWS, width), np.float32)
    ends = np.zeros(len(targets) + 1, np.int64)
    causes = np.empty(len(targets) * (size + 1), np.int64)
    out, terms = np.empty((4, len(causes))), np.zeros((4, size + 1))
    for number, target in enumerate(targets):
        if width:
            solve(z, rows, a, no_pull, np.int64(target), lens, work)  # W_u y_i
        for at in range(size):
            likeness = dot(lens, 0, z, rows[at] * width, width)  # y_iᵀ W_u y_j
            terms[1, at] = likeness * b[at] * scorer.taste.scale
            if weights[at]:
                terms[2, at] = weights[at] * link_strength(scorer.links, rows[at], target)
            terms[3, at] = weigh(scorer.repeat, history, at) if rows[at] == target else 0
            terms[0, at] = terms[1, at] + terms[2, at] + terms[3, at]
        terms[0, size] = scorer.trend[target] * scorer.trend_scale
        # The score is float32. Its rounding is shared out, so that the reasons add up to it.
        whole = magnitude = 0.0
        for term in terms[0]:
            whole, magnitude = whole + term, magnitude + abs(term)
        rounding, end = (scores[number] - whole) / magnitude, ends[number]
        for at in np.argsort(-terms[0], kind="mergesort"):
            if terms[0, at] != 0:
                causes[end] = at if at < size else TREND
                for part in range(4):
                    out[part, end] = terms[part, at] * (1 + rounding * np.sign(terms[0, at]))
                end += 1
        ends[number + 1] = end
    return rows, ends, causes[: ends[-1]], out[:, : ends[-1]]
