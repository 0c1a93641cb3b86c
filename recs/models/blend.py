"""Taste, sequence, repeat and trend in one sum, so that reasons stay exact."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated

import numpy as np

from recs.data.events import Events
from recs.kernels.simd import padded
from recs.models import embeddings
from recs.models.als import ALS, Alpha, Confidence, Regularization, Seed
from recs.models.embeddings import Recipe
from recs.models.neighbors import BIS, MAX_USER_ITEMS, MaxGap, MaxUserItems
from recs.models.popular import TrendHalfLife
from recs.models.settings import POSITIVE, SHARE, Model, Range, Setting
from recs.models.weighting import Weighting
from recs.models.workbench import Workbench
from recs.scoring.scorer import Embedding, Parts

HISTORY_WEIGHTS = ("taste", "sequence", "transitions", "affinity", "repeat")
TREND_WEIGHTS = ("trend", "log_trend", "log_popularity")

Weight = Annotated[float, Setting(Range(0, 1e6))]
SignedWeight = Annotated[float, Setting(Range(-1e6, 1e6))]
Recency = Annotated[float, Setting(Range(0, 10), Range(0, 2.4))]
Sharpness = Annotated[float, Setting(Range(1, 20), Range(2.5, 16, log=True))]

_WINDOW = 200.0  # instants; only taste and repeat look further back
_FADE_PER_STEP = 0.6  # without a clock, what is recent is what stands near the end of a history


@dataclass(frozen=True, kw_only=True)
class Blend(Model):
    """A weighted sum of five terms over the history and three of the item alone.

    A term whose weight is 0 is not fitted. A search fits the weights on validation cases.
    """

    taste: Weight = 0.3
    """The weight of ALS, solved with recent items counting more."""
    sequence: Weight = 1.0
    """The weight of a softened BIS."""
    transitions: Weight = 0.25
    """The weight of a low-rank model of what comes next."""
    affinity: Weight = 0.1
    """The weight of a low-rank model of what is met together."""
    repeat: Weight = 0.5
    """What an item of the history adds to its own score, where repeats are allowed."""
    trend: SignedWeight = 0.1
    """The weight of recent popularity, as a share of the top item's."""
    log_trend: SignedWeight = 0.5
    """The weight of its logarithm."""
    log_popularity: SignedWeight = -0.3
    """The weight of the logarithm of all-time popularity. Below 0, it favours what is rising."""

    half_life: TrendHalfLife = 7.0
    """The trend's half-life in days."""
    factors: Annotated[int, Setting(Range(1, 512), Range(choices=(32, 64, 128)))] = 64
    """ALS's f."""
    alpha: Alpha = 10.0
    """ALS's α."""
    regularization: Regularization = 30.0
    """ALS's λ."""
    confidence: Confidence = "linear"
    """ALS's confidence."""
    taste_recency: Recency = 0.6
    """d of ALS's history weights (1 + steps back)^−d."""

    max_gap: MaxGap = 10
    """BIS's ℓ. The window is as wide backward."""
    gap_power: Annotated[float, Setting(Range(0, 10), Range(0, 2))] = 0.8
    """A pair at gap g counts max(|g|, 1)^−γ."""
    reverse_weight: Annotated[float, Setting(SHARE, SHARE)] = 0.4
    """What a pair counts in reverse order."""
    pair_half_life: Annotated[
        float | None, Setting(POSITIVE, Range(0.3, 3000, log=True), needs_clock=True)
    ] = 3000.0
    """Days after which a pair counts half."""
    target_power: Annotated[float, Setting(SHARE, Range(0, 0.8))] = 0.4
    """b of the divisor (n_j + s)^½ · (n_i + s)^b."""
    shrinkage: Annotated[float, Setting(Range(0), Range(0.3, 300, log=True))] = 15.0
    """s of that divisor."""
    power: Annotated[float, Setting(Range(0.01, 1), Range(0.2, 1))] = 0.8
    """The similarity is raised to this."""
    neighbors: Annotated[int, Setting(Range(1), Range(25, 1000, log=True))] = 200
    """How many sources each target keeps."""
    sequence_recency: Recency = 1.2
    """d of BIS's history weights."""
    max_user_items: MaxUserItems = MAX_USER_ITEMS
    """Users with more distinct items are left out of the similarity."""

    embedding_factors: Annotated[int, Setting(Range(1, 512), Range(choices=(64, 128)))] = 64
    """The length of the transition and affinity vectors."""
    epochs: Annotated[int, Setting(Range(1))] = 20
    """Passes over the log to train them; fewer on a large log."""
    transition_sharpness: Sharpness = 4.5
    """The inverse temperature of the transitions' softmax."""
    affinity_sharpness: Sharpness = 10.0
    """The same for affinity."""
    transition_recency: Recency = 0.9
    """d of the transitions' history weights."""
    affinity_recency: Recency = 0.8
    """d of affinity's history weights."""

    repeat_recency: Recency = 0.8
    """d of the repeat term's history weights."""
    length_power: Annotated[float, Setting(SHARE, Range(0, 0.8))] = 0.1
    """ν: every history weight but ALS's is divided by the history's length to this power."""
    seed: Seed = 0
    """Seeds all vectors."""

    def parts(self, bench: Workbench) -> Parts:
        als = self._als().parts(bench) if self.taste else Parts()
        bis = self._bis().parts(bench) if self.sequence else Parts()
        low_rank = self._embeddings(bench)
        weighting = self._weighting(self.sequence, self.sequence_recency)
        trends = self.trends(bench)
        trend = sum(getattr(self, name) * values for name, values in trends.items())
        hits_power = 0.5 if bench.events.typical_value == 1 else 0.0
        return Parts(
            taste=als.taste and als.taste._replace(scale=self.taste),
            links=bis.links and bis.links._replace(weighting=weighting),
            transitions=low_rank.get("transitions"),
            affinity=low_rank.get("affinity"),
            repeat=self._weighting(self.repeat, self.repeat_recency)._replace(
                window=np.inf, hits_power=hits_power
            ),
            trend=np.asarray(trend, np.float32),
            fallback=trends["trend"] if bench.events.timing == "clock" else None,
            basis=als.basis,
            losses=als.losses,
            crawlers=bis.crawlers,
        )

    def trends(self, bench: Workbench) -> dict[str, np.ndarray]:
        """The terms of the item alone, each (items,) and from 0 to 1, by their weight's name."""
        if bench.events.timing == "clock":
            recent = bench.trend(self.half_life)
        else:
            entries = bench.histories.entries
            recent = bench.reuse(
                "late",
                None,
                lambda: np.bincount(entries["item"], _FADE_PER_STEP ** entries["steps"]),
            )
        popularity = np.log1p(bench.popularity)
        share = recent / recent.max()
        return {
            "trend": share,
            "log_trend": np.log1p(share * 400) / np.log1p(400),
            "log_popularity": popularity / popularity.max(),
        }

    def memory(self, events: Events) -> tuple[int, str]:
        vectors = 32 * padded(self.embedding_factors) * len(events.items)
        needed = self._als().memory(events)[0] + self._bis().memory(events)[0] + vectors
        return needed, "factors, embedding_factors or neighbors"

    def _als(self) -> ALS:
        return ALS(
            factors=self.factors,
            alpha=self.alpha,
            regularization=self.regularization,
            confidence=self.confidence,
            recency=self.taste_recency,
            seed=self.seed,
        )

    def _bis(self) -> BIS:
        return BIS(
            max_gap=self.max_gap,
            reverse_factor=1.0 if self.reverse_weight else 0.0,
            reverse_weight=self.reverse_weight,
            gap_power=self.gap_power,
            pair_half_life=self.pair_half_life,
            divisor="power",
            target_power=self.target_power,
            shrinkage=self.shrinkage,
            power=self.power,
            neighbors=self.neighbors,
            max_user_items=self.max_user_items,
        )

    def _weighting(self, weight: float, recency: float) -> Weighting:
        return Weighting(weight, window=_WINDOW, power=recency, length_power=self.length_power)

    def _embeddings(self, bench: Workbench) -> dict[str, Embedding]:
        """The low-rank terms that have a weight, by its name."""
        size = (self.embedding_factors, self.epochs)
        recipes = {
            "transitions": Recipe(True, *size, self.transition_sharpness, self.seed),
            "affinity": Recipe(False, *size, self.affinity_sharpness, self.seed),
        }
        recency = {"transitions": self.transition_recency, "affinity": self.affinity_recency}
        used = {name: recipe for name, recipe in recipes.items() if getattr(self, name)}
        return {
            name: Embedding(*tables, self._weighting(getattr(self, name), recency[name]))
            for name, tables in bench.reuse_together(used, partial(embeddings.train, bench)).items()
        }
