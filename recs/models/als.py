"""ALS for implicit feedback: Hu, Koren and Volinsky, ICDM 2008."""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from recs import threads
from recs.data.events import Events
from recs.kernels.compiler import kernel
from recs.kernels.simd import padded
from recs.kernels.sparse import Rows
from recs.models.als_solver import confidence
from recs.models.settings import POSITIVE, Model, Range, Setting
from recs.models.weighting import Weighting
from recs.models.workbench import Workbench
from recs.scoring.scorer import Parts, Taste

Factors = Annotated[int, Setting(Range(1, 512), Range(choices=(16, 32, 64, 128)))]
Alpha = Annotated[float, Setting(Range(0), Range(0.3, 100, log=True))]
Regularization = Annotated[float, Setting(POSITIVE, Range(0.3, 500, log=True))]
Confidence = Annotated[str, Setting(Range(choices=("linear", "log")))]
Seed = Annotated[int, Setting(Range(0))]


@dataclass(frozen=True)
class ALS(Model):
    """Matrix factorisation with confidence c = 1 + α·r. With `recency` at 0 it is the paper's."""

    factors: Factors = 64
    """f, the length of each user's and item's vector."""
    alpha: Alpha = 10.0
    """α, how fast confidence grows with hits."""
    regularization: Regularization = 10.0
    """λ, the penalty on the vectors' squared length."""
    iterations: Annotated[int, Setting(Range(1))] = 15
    """The most rounds of solving users, then items."""
    seed: Seed = 0
    """Seeds the starting vectors."""
    confidence: Confidence = "linear"
    """"log" makes c = 1 + α·log(1 + r/ε)."""
    epsilon: Annotated[float, Setting(POSITIVE)] = 1.0
    """ε of the logarithmic confidence."""
    tolerance: Annotated[float, Setting(Range(0))] = 1e-3
    """Stop once a round lowers the loss by less than this share."""
    recency: Annotated[float, Setting(Range(0, 10))] = 0.0
    """d: when a user's vector is solved for a list, weigh items by (1 + steps back)^−d."""

    def parts(self, bench: Workbench) -> Parts:
        trained = replace(self, recency=0.0)
        whitened, lower, losses = bench.reuse("factors", trained, lambda: self.train(bench))
        taste = Taste(whitened, self.alpha, self._epsilon, Weighting(power=self.recency))
        return Parts(taste=taste, basis=lower, losses=losses)

    def memory(self, events: Events) -> tuple[int, str]:
        rows = len(events.users) + 3 * len(events.items)
        return 4 * padded(self.factors) * rows + 24 * len(events), "factors"

    @property
    def _epsilon(self) -> float:
        return self.epsilon if self.confidence == "log" else 0.0

    def train(self, bench: Workbench) -> tuple[np.ndarray, np.ndarray, tuple[float, ...]]:
        from recs.models.als_training import Side, train

        users, items = (
            Side(rows.indptr, rows.column, self._excess(rows))
            for rows in (bench.by_user, bench.by_item)
        )
        limits = (self.iterations, self.tolerance, self.seed)
        return train(users, items, self.factors, self.regularization, *limits)

    def _excess(self, rows: Rows) -> np.ndarray:
        """(pairs,): c − 1."""
        excess = np.empty_like(rows.value)

        def fill(start: int, stop: int) -> None:
            own = slice(rows.indptr[start], rows.indptr[stop])
            _confidences(rows.value[own], self.alpha, self._epsilon, excess[own])

        threads.run(fill, threads.chunks(rows.indptr // 10))
        return excess


@kernel
def _confidences(hits: np.ndarray, alpha: float, epsilon: float, out: np.ndarray) -> None:
    for at in range(len(hits)):
        out[at] = confidence(hits[at], alpha, epsilon)
