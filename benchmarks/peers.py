"""implicit's ALS and irspack's linear models, put to the same cases as the families."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import optuna
from implicit.cpu.als import AlternatingLeastSquares
from irspack import DenseSLIMRecommender, RP3betaRecommender
from optuna.distributions import FloatDistribution, IntDistribution
from scipy import sparse

from flows.tuning.proposals import Space, draws, space_of
from recs import threads
from recs.data.splits import Cases, Split
from recs.evaluation import Evaluation
from recs.models.families import FAMILIES
from recs.models.settings import Model
from recs.models.weighting import Weighting
from recs.models.workbench import Workbench
from recs.scoring.scorer import Links, Parts

warnings.filterwarnings("ignore", module="implicit")

EASE_MAX_ITEMS = 5000  # it inverts an items × items matrix
N = 20

Params = dict[str, Any]


def hits_matrix(bench: Workbench) -> sparse.csr_matrix:
    rows = bench.by_user
    matrix = sparse.csr_matrix((rows.value, rows.column, rows.indptr), copy=True)
    matrix.sort_indices()
    return matrix


def with_confidence(hits: sparse.csr_matrix, alpha: float) -> sparse.csr_matrix:
    """1 + α·r, because implicit's own alpha would give α·r."""
    return sparse.csr_matrix(
        (1 + np.float32(alpha) * hits.data, hits.indices, hits.indptr), hits.shape
    )


def implicit_als(factors: int, regularization: float, seed: int = 0) -> AlternatingLeastSquares:
    """With BLAS held to one thread by the caller, as implicit advises."""
    return AlternatingLeastSquares(
        factors,
        regularization,
        iterations=15,
        num_threads=threads.thread_count(),
        random_state=seed,
    )


def case_matrix(hits: sparse.csr_matrix, cases: Cases) -> sparse.csr_matrix:
    """Each case's whole history: the stored user's, and what followed."""
    queries, shape = cases.queries, (len(cases), hits.shape[1])
    new = sparse.csr_matrix(
        (np.ones(len(queries.item)), queries.item, queries.indptr), shape, copy=True
    )
    new.sum_duplicates()
    stored = sparse.diags((queries.user >= 0) * 1.0) @ hits[queries.user]
    return sparse.csr_matrix(stored + new, dtype=np.float32)


def _implicit_lists(params: Params, bench: Workbench, cases: Cases, repeats: bool) -> np.ndarray:
    hits = hits_matrix(bench)
    with threads.serial_blas():
        model = implicit_als(params["factors"], params["regularization"])
        model.fit(with_confidence(hits, params["alpha"]), show_progress=False)
        histories = with_confidence(case_matrix(hits, cases), params["alpha"])
        fresh = len(cases.queries.item) > 0
        users = np.arange(len(cases)) if fresh else cases.queries.user
        return model.recommend(users, histories, N, not repeats, recalculate_user=fresh)[0]


def _ease_lists(params: Params, bench: Workbench, cases: Cases, repeats: bool) -> np.ndarray:
    hits = hits_matrix(bench)
    histories = case_matrix(hits, cases).sign()
    scores = histories @ DenseSLIMRecommender(hits.sign(), **params).learn().W
    if not repeats:
        scores[histories.nonzero()] = -np.inf
    return np.argsort(-scores, axis=1)[:, :N].astype(np.int32)


@dataclass(frozen=True)
class _RP3beta(Model):
    """irspack's item weights, ranked by this library's kernel, which spares a dense matrix."""

    def __init__(self, params: Params) -> None:
        object.__setattr__(self, "params", params)

    def parts(self, bench: Workbench) -> Parts:
        peer = RP3betaRecommender(
            hits_matrix(bench).sign(), n_threads=threads.thread_count(), **self.params
        )
        w = sparse.csr_matrix(peer.learn().W)
        w.sort_indices()
        arrays = (w.indptr.astype(np.int64), w.indices, (w.data / w.data.max()).astype(np.float32))
        return Parts(links=Links(*arrays, Weighting()))


def _rp3beta_lists(params: Params, bench: Workbench, cases: Cases, repeats: bool) -> np.ndarray:
    return bench.fit(_RP3beta(params), repeats=repeats).rank(cases.queries, N).items


_PEERS: dict[str, tuple[Callable[..., np.ndarray], Params, Space | None]] = {
    "implicit ALS": (_implicit_lists, {"alpha": 10.0, "regularization": 10.0, "factors": 64}, None),
    "irspack RP3beta": (
        _rp3beta_lists,
        {"alpha": 1.0, "beta": 0.6, "top_k": 100},
        {
            "alpha": FloatDistribution(0.1, 1.5),
            "beta": FloatDistribution(0, 1),
            "top_k": IntDistribution(20, 1000, log=True),
        },
    ),
    "irspack EASE": (_ease_lists, {"reg": 500.0}, {"reg": FloatDistribution(1, 1e5, log=True)}),
}
PEERS = tuple(_PEERS)


def tuned_peer(
    name: str, split: Split, trials: int, seed: int, metric: str
) -> tuple[Params, Evaluation]:
    """Tune as the families are tuned, refit with validation included, and score test."""
    lists, first, space = _PEERS[name]
    space = space or space_of(FAMILIES["als"], split.validation.train, {})[0]

    def scored(params: Params, bench: Workbench, cases: Cases) -> Evaluation:
        found = lists(params, bench, cases, split.test.repeats)
        return Evaluation.of_lists(np.ascontiguousarray(found), cases, bench.priorities[0])

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    bench, done = Workbench(split.validation.train), []
    for _ in range(trials):
        params = next(draws(space, done, seed)) if done else first
        value = scored(params, bench, split.validation.tuning_cases).metrics[metric]
        done.append(optuna.trial.create_trial(params=params, distributions=space, value=value))
    best = max(done, key=lambda trial: trial.value).params
    return best, scored(best, Workbench(split.test.train), split.test.cases)
