"""The same list for everyone: what most users have, or have had lately."""

from dataclasses import dataclass
from typing import Annotated

from recs.models.settings import POSITIVE, Model, Range, Setting
from recs.models.workbench import Workbench
from recs.scoring.scorer import Parts

TrendHalfLife = Annotated[
    float | None, Setting(POSITIVE, Range(0.02, 365, log=True), needs_clock=True)
]


@dataclass(frozen=True)
class Popular(Model):
    """Scores an item by its number of users, as a share of the top item's."""

    half_life: TrendHalfLife = None
    """Days after which a user's hit counts half. None counts all time."""

    def parts(self, bench: Workbench) -> Parts:
        trend = bench.trend(self.half_life)
        return Parts(trend=trend, fallback=trend)
