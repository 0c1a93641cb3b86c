"""Taste, sequence, repeat and trend in one sum."""

from dataclasses import dataclass, replace
from typing import Annotated

from recs.models.als import ALS
from recs.models.neighbors import BIS
from recs.models.settings import Model, Range, Setting
from recs.models.workbench import Workbench
from recs.scorer import Parts


@dataclass(frozen=True)
class Blend(Model):
    trend: Annotated[float, Setting(Range(0), Range(0.001, 1, log=True))] = 0.02

    def parts(self, bench: Workbench) -> Parts:
        taste = ALS(recency=0.7).parts(bench)
        links = BIS(gap_power=0.7, recency=1, active_window=50).parts(bench).links
        return replace(taste, links=links, trend=bench.trend(7), trend_scale=self.trend)
