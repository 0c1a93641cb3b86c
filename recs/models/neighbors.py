"""Item-similarity models: BIS (Zeng, Pan and Ming, ICWS 2018) and its baselines."""

import math
from dataclasses import dataclass
from typing import Annotated

from recs.data.events import DAY, Events
from recs.models.settings import POSITIVE, SHARE, Model, Range, Setting
from recs.models.similarity import Similarity, crawlers, similarities
from recs.models.weighting import NEVER, Weighting
from recs.models.workbench import Workbench
from recs.scoring.scorer import Links, Parts

MAX_USER_ITEMS = 20_000

Neighbors = Annotated[int, Setting(Range(1), Range(20, 500, log=True))]
MaxUserItems = Annotated[int, Setting(Range(1))]
ActiveWindow = Annotated[int | None, Setting(Range(1), Range(1, 100, log=True))]
Decay = Annotated[float | None, Setting(POSITIVE, Range(1e-7, 0.1, log=True), needs_clock=True)]
MaxGap = Annotated[int, Setting(Range(0), Range(1, 100, log=True))]
ReverseFactor = Annotated[float, Setting(Range(0, 1000), SHARE)]
Power = Annotated[float, Setting(Range(0, 10))]
HalfLife = Annotated[float | None, Setting(POSITIVE, needs_clock=True)]


@dataclass(frozen=True, kw_only=True)
class _Neighborhood(Model):
    """score(u, i) = Σ weight(u, j) · s(j→i), over u's items j among i's neighbours."""

    neighbors: Neighbors = 100
    """How many sources j each target i keeps."""
    active_window: ActiveWindow = None
    """k: only the user's latest k instants count."""
    decay: Decay = None
    """p: an event's weight falls by e every p · T_max seconds. Off without a clock."""
    max_user_items: MaxUserItems = MAX_USER_ITEMS
    """Users with more distinct items are taken for crawlers, and left out of the similarity."""

    def _similarity(self) -> Similarity:
        raise NotImplementedError

    def _weighting(self, events: Events) -> Weighting:
        lifetime = (self.decay or 0) * events.span[1]
        return Weighting(window=float(self.active_window or NEVER), lifetime=lifetime or NEVER)

    def parts(self, bench: Workbench) -> Parts:
        rule = self._similarity()
        rows = bench.reuse("similarity", rule, lambda: similarities(bench, rule))
        links = Links(*rows, self._weighting(bench.events))
        return Parts(links=links, crawlers=int(crawlers(bench, rule).sum()))

    def memory(self, events: Events) -> tuple[int, str]:
        items = len(events.items)
        return 16 * items * min(self.neighbors, items) + 20 * len(events), "neighbors"

    def notes(self, events: Events) -> dict[str, str]:
        days = self._weighting(events).lifetime * math.log(2) / DAY
        if days == NEVER:
            return {}
        length = f"{days:,.1f} days" if days >= 1 else f"{days * 24:.2g} hours"
        return {"decay": f"a half-life of {length}"}


@dataclass(frozen=True, kw_only=True)
class ItemKNN(_Neighborhood):
    """Similarity from shared users, whatever the order in which they met the items."""

    similarity: Annotated[str, Setting(Range(choices=("jaccard", "cosine")))] = "jaccard"
    """|U_j ∩ U_i| over |U_j ∪ U_i|, or over √(|U_j|·|U_i|)."""
    window_ratio: Annotated[float | None, Setting(SHARE, Range(0, 0.99), needs_clock=True)] = None
    """lr: only events from T_min + lr·(T_max − T_min) on count. Off without a clock."""

    def _similarity(self) -> Similarity:
        return Similarity(self.neighbors, self.max_user_items, union=self.similarity == "jaccard")

    def _weighting(self, events: Events) -> Weighting:
        first, last = events.span
        since = (
            min(first + self.window_ratio * (last - first), last) if self.window_ratio else -NEVER
        )
        return super()._weighting(events)._replace(since=since)


@dataclass(frozen=True, kw_only=True)
class BIS(_Neighborhood):
    """Similarity from items met close together. The settings from `gap_power` on soften it."""

    max_gap: MaxGap = 10
    """ℓ: how many instants after j an item i may come."""
    reverse_factor: ReverseFactor = 0.2
    """ρ: i may also come up to ρ·ℓ instants before j."""
    active_window: ActiveWindow = 5
    decay: Decay = 0.01
    gap_power: Power = 0.0
    """γ: a pair at gap g counts max(|g|, 1)^−γ."""
    reverse_weight: Annotated[float, Setting(Range(0, 1000))] = 1.0
    """What a pair counts when i came first."""
    pair_half_life: HalfLife = None
    """Days after which a pair counts half."""
    divisor: Annotated[str, Setting(Range(choices=("union", "power")))] = "union"
    """|U_j ∪ U_i|, or (n_j + s)^a · (n_i + s)^b."""
    source_power: Power = 0.5
    """a."""
    target_power: Power = 0.5
    """b."""
    shrinkage: Annotated[float, Setting(Range(0))] = 0.0
    """s."""
    power: Annotated[float, Setting(Range(0.01, 1))] = 1.0
    """The similarity is raised to this."""
    recency: Power = 0.0
    """d: weigh the history by (1 + steps back)^−d."""

    def _similarity(self) -> Similarity:
        return Similarity(
            neighbors=self.neighbors,
            max_items=self.max_user_items,
            forward=self.max_gap,
            backward=math.floor(self.reverse_factor * self.max_gap + 1e-9),  # 0.29 · 100 is 29
            gap_power=self.gap_power,
            reverse_weight=self.reverse_weight,
            half_life=self.pair_half_life or NEVER,
            union=self.divisor == "union",
            source_power=self.source_power,
            target_power=self.target_power,
            shrinkage=self.shrinkage,
            power=self.power,
        )

    def _weighting(self, events: Events) -> Weighting:
        return super()._weighting(events)._replace(power=self.recency)
