"""Putting cases to a model, and reading the result."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from recs.data.splits import Cases
from recs.errors import RecsError
from recs.evaluation.intervals import Difference, interval
from recs.evaluation.metrics import CUTOFFS, METRICS, PER_CASE
from recs.kernels.compiler import kernel
from recs.recommender import Recommender
from recs.scoring.ranking import NO_ITEM

_HISTORY_GROUPS = {"1": 1, "2–4": 2, "5–9": 5, "10–29": 10, "30–99": 30, "100+": 100}
_POPULARITY_GROUPS = {"top 1%": 0, "1–10%": 0.01, "10–50%": 0.1, "rarer half": 0.5, "new": 1}


@dataclass(frozen=True, eq=False)
class Evaluation:
    """Which places of which lists were right."""

    cases: Cases
    hits: np.ndarray  # (cases, 20) bool
    coverage: dict[int, float]  # by cutoff: the share of the catalog that is on some list
    rarity: np.ndarray  # (cases,): the share of items more popular than the case's commonest truth

    @classmethod
    def of_lists(cls, lists: np.ndarray, cases: Cases, priority: np.ndarray) -> Evaluation:
        """Score `lists` (cases, up to 20) of codes. `priority` ranks the items by popularity."""
        items = len(priority)
        hits, best_place = _mark_hits(lists, cases.indptr, cases.truth, items)
        coverage = {k: float(np.mean(best_place < k)) for k in CUTOFFS}
        rarity = np.append(priority / items, 1.0)[cases.truth]
        return cls(cases, hits, coverage, np.minimum.reduceat(rarity, cases.indptr[:-1]))

    @cached_property
    def metrics(self) -> dict[str, float]:
        """Every metric's mean over the cases, and the catalog's coverage."""
        means = {name: _mean(self.per_case(name)) for name in METRICS}
        return means | {f"coverage_at_{k}": share for k, share in self.coverage.items()}

    @cached_property
    def _successes(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The cases with any hit: every metric is 0 for the others."""
        some = np.flatnonzero(self.hits.any(axis=1))
        return some, self.hits[some], np.diff(self.cases.indptr)[some]

    def per_case(self, name: str) -> np.ndarray:
        if name not in PER_CASE:
            raise RecsError(f"There is no metric {name!r}. Choose one of {', '.join(METRICS)}.")
        (metric, k), (some, hits, truths) = PER_CASE[name], self._successes
        values = np.zeros(len(self.hits))
        values[some] = metric(hits[:, :k], truths)
        return values

    def interval(self, name: str) -> tuple[float, float]:
        """The metric's 95% bootstrap interval over users."""
        return interval(self.per_case(name))

    def by_history(self, name: str) -> list[dict[str, Any]]:
        """The metric by the number of events in the history."""
        return _grouped(self.per_case(name), self.cases.history_lengths, _HISTORY_GROUPS)

    def by_popularity(self, name: str) -> list[dict[str, Any]]:
        """The metric by how popular the true item was in training."""
        return _grouped(self.per_case(name), self.rarity, _POPULARITY_GROUPS)


def evaluate(model: Recommender, cases: Cases) -> Evaluation:
    """Score a model that was fitted on the training events of the cases' fold."""
    if model.trained.events != cases.train_events:
        raise RecsError("These cases belong to other training events. Fit on their fold's `train`.")
    return Evaluation.of_lists(
        model.rank(cases.queries, max(CUTOFFS)).items, cases, model.scorer.priority
    )


def compare(first: Evaluation, second: Evaluation, metric: str) -> Difference:
    """`first` minus `second` on the same cases, with the paired bootstrap interval."""
    if not np.array_equal(first.cases.truth, second.cases.truth):
        raise RecsError("These evaluations have different cases. Score both models on one fold.")
    differences = first.per_case(metric) - second.per_case(metric)
    return Difference(_mean(differences), *interval(differences))


def _mean(values: np.ndarray) -> float:
    return float(values.mean()) if len(values) else 0.0


def _grouped(values: np.ndarray, keys: np.ndarray, groups: dict[str, Any]) -> list[dict[str, Any]]:
    group = np.searchsorted(list(groups.values()), keys, side="right") - 1
    members = {name: values[group == number] for number, name in enumerate(groups)}
    return [
        {"group": name, "cases": len(own), "value": _mean(own)}
        for name, own in members.items()
        if len(own)
    ]


@kernel
def _mark_hits(
    lists: np.ndarray, indptr: np.ndarray, truth: np.ndarray, items: int
) -> tuple[np.ndarray, np.ndarray]:
    """The hits, and the best place that each item has on any list."""
    hits = np.zeros((len(lists), CUTOFFS[-1]), np.bool_)
    best_place, true_for = np.full(items, CUTOFFS[-1]), np.full(items + 1, -1)
    for case in range(len(lists)):
        for item in truth[indptr[case] : indptr[case + 1]]:
            true_for[item] = case  # an unknown item lands in the spare last entry
        for place, item in enumerate(lists[case]):
            if item != NO_ITEM:
                hits[case, place] = true_for[item] == case
                best_place[item] = min(best_place[item], place)
    return hits, best_place
