"""Ranking metrics for each case, from `hits` (cases, k) and the number of true items (cases,)."""

from collections.abc import Callable

import numpy as np

CUTOFFS = (5, 10, 20)


def hit_rate(hits: np.ndarray, truths: np.ndarray) -> np.ndarray:
    return hits.any(axis=1).astype(float)


def precision(hits: np.ndarray, truths: np.ndarray) -> np.ndarray:
    return hits.sum(axis=1) / hits.shape[1]


def recall(hits: np.ndarray, truths: np.ndarray) -> np.ndarray:
    return hits.sum(axis=1) / truths


def f1(hits: np.ndarray, truths: np.ndarray) -> np.ndarray:
    return 2 * hits.sum(axis=1) / (hits.shape[1] + truths)


def ndcg(hits: np.ndarray, truths: np.ndarray) -> np.ndarray:
    return (hits * _gains(hits.shape[1])).sum(axis=1) / ideal_dcg(truths, hits.shape[1])


def ideal_dcg(truths: np.ndarray, k: int) -> np.ndarray:
    return _gains(k).cumsum()[np.minimum(truths, k) - 1]


def mrr(hits: np.ndarray, truths: np.ndarray) -> np.ndarray:
    return hits.any(axis=1) / (hits.argmax(axis=1) + 1)


def average_precision(hits: np.ndarray, truths: np.ndarray) -> np.ndarray:
    precisions = hits * hits.cumsum(axis=1) / _ranks(hits)
    return precisions.sum(axis=1) / np.minimum(truths, hits.shape[1])


def _gains(k: int) -> np.ndarray:
    return 1 / np.log2(np.arange(2, k + 2))


def _ranks(hits: np.ndarray) -> np.ndarray:
    return np.arange(1, hits.shape[1] + 1)


_BY_NAME: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "hit_rate": hit_rate,
    "precision": precision,
    "recall": recall,
    "f1": f1,
    "ndcg": ndcg,
    "mrr": mrr,
    "map": average_precision,
}
PER_CASE = {f"{name}_at_{k}": (metric, k) for name, metric in _BY_NAME.items() for k in CUTOFFS}
METRICS = tuple(PER_CASE)
