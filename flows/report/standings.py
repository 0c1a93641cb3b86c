"""The models that a run scored on test, side by side."""

from dataclasses import dataclass, replace
from typing import Literal

from flows.registry.versions import COMPANIONS
from flows.training.result import Result
from flows.training.selection import BASELINE
from recs.evaluation import Difference, Evaluation, compare

CHARTED = 4  # models in a chart of groups


@dataclass(frozen=True)
class Standing:
    name: str
    family: str
    test: Evaluation
    score: float
    interval: tuple[float, float]
    validation: float | None  # None: not tuned in this run
    chosen: bool = False


@dataclass(frozen=True)
class Breakdown:
    """A metric in groups of test cases."""

    cases: dict[str, int]  # by group
    scores: dict[str, list[float]]  # by model, then by group
    charted: list[Standing]


def standings(result: Result) -> list[Standing]:
    """Each family's best, the run's choice and the baseline, by falling score on test."""
    candidate, metric = result.candidate, result.metric
    if candidate.test is None:
        return []

    def standing(family: str, test: Evaluation, validation: float | None = None) -> Standing:
        score = test.metrics[metric]
        return Standing(family, family, test, score, test.interval(metric), validation)

    rows = {
        name: standing(name, tuned.test, tuned.best.metrics[metric])
        for name, tuned in result.families.items()
        if tuned.test and tuned.best and tuned.best.metrics
    }
    name = candidate.family
    if (
        name in rows
        and (best := result.families[name].best)
        and best.settings != candidate.settings
    ):
        name += " (champion's)"
    own = rows.get(name) or standing(candidate.family, candidate.test)
    rows[name] = replace(own, name=name, chosen=True)
    if BASELINE not in rows and candidate.popular:
        rows[BASELINE] = standing(BASELINE, candidate.popular)
    return sorted(rows.values(), key=lambda row: (-row.score, not row.chosen))


def margins(result: Result, rows: list[Standing]) -> dict[str, Difference]:
    """The run's choice less each of its rivals, on the same cases, by what the rival is."""
    candidate, found = result.candidate, {}
    if candidate.against_popular and candidate.family != BASELINE:
        found["Against the most popular items"] = candidate.against_popular
    rival = next((row for row in rows if row.family not in (candidate.family, BASELINE)), None)
    if rival and candidate.test:
        difference = compare(candidate.test, rival.test, result.metric)
        found[f"Against {rival.name}, the best other family"] = difference
    if candidate.against_champion:
        found["This sweep's winner against the champion's settings"] = candidate.against_champion
    return found


def breakdown(rows: list[Standing], metric: str, by: Literal["history", "popularity"]) -> Breakdown:
    """Every model's score in each group. A chart has room for the choice and a few others."""
    groups = {row.name: getattr(row.test, f"by_{by}")(metric) for row in rows}
    wanted = sorted(rows, key=lambda r: (not r.chosen, r.name not in (BASELINE, *COMPANIONS)))
    return Breakdown(
        {group["group"]: group["cases"] for group in next(iter(groups.values()), [])},
        {name: [group["value"] for group in own] for name, own in groups.items()},
        sorted(wanted[:CHARTED], key=lambda row: (not row.chosen, row.name == BASELINE)),
    )
