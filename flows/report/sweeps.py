"""What a family's trials show: how the search went, and which settings mattered."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from flows.training.result import Result
from flows.tuning.proposals import noise
from flows.tuning.search import Trial
from flows.tuning.tuned import Tuned
from recs.data.splits import MAX_TUNING_CASES
from recs.models.families import FAMILIES, BlendFamily
from recs.recommender import Recommender

MIN_TRIALS = 4  # that tried a setting, before its effect is estimated
SHUFFLES = 500
CLEAR_STEP = 4  # times a walk's noise, which makes about two standard errors


@dataclass(frozen=True)
class Effect:
    """The gap in score between the best and the worst of one setting's values."""

    setting: str
    gap: float
    best: list[Any]  # the best value, or the ends of the best band of values
    clear: bool  # chance would hardly give such a gap


@dataclass(frozen=True)
class Sweep:
    tuned: Tuned
    scores: dict[int, float]  # on validation, by trial from 1, without the failed ones
    settings: list[str]  # that any trial set
    effects: list[Effect]  # largest first
    walked: bool  # its trials moved one setting at a time


def sweeps(result: Result) -> list[Sweep]:
    """Every family's sweep, the best on validation first."""
    found = [_sweep(tuned, result) for tuned in result.families.values()]
    return sorted(found, key=lambda sweep: -max(sweep.scores.values(), default=-1))


def losses(result: Result, model: Recommender) -> tuple[str, tuple[float, ...]]:
    """Which fit of ALS is shown, and its loss after each round."""
    for name, tuned in result.families.items():
        if tuned.best and len(tuned.best.losses) > 1:
            return f"the best trial of {name}", tuned.best.losses
    return f"the final fit of version {result.version}", model.losses


def effect(setting: str, values: list[Any], scores: list[float]) -> Effect | None:
    """A setting's effect where all vary at once: the gap in mean score between bands of values."""
    if len(values) < MIN_TRIALS or len(set(values)) < 2:
        return None
    bands = _bands(values)
    members = bands[:, None] == np.unique(bands)  # (trials, bands)
    weights = members / members.sum(axis=0)
    means = np.array(scores) @ weights
    shuffled = np.random.default_rng(0).permuted(np.tile(scores, (SHUFFLES, 1)), axis=1)
    gap = float(np.ptp(means))
    chance = np.mean(np.ptp(shuffled @ weights, axis=1) >= gap - 1e-12)
    best = sorted({values[at] for at in np.flatnonzero(members[:, means.argmax()])})
    return Effect(setting, gap, best[:1] + best[1:][-1:], bool(chance < 0.05))


def step_effect(setting: str, trials: Sequence[Trial], metric: str, cases: int) -> Effect | None:
    """A setting's effect in a walk: the widest gap between trials that differ in nothing else.

    Means over all trials would credit a setting with the gains of every later step.
    """
    lines: dict[tuple[Any, ...], dict[Any, dict[str, float]]] = defaultdict(dict)
    for trial in trials:
        if trial.metrics and trial.number > 0:  # only the first has weights that were not fitted
            others = tuple(sorted(pair for pair in trial.params.items() if pair[0] != setting))
            lines[others][trial.params[setting]] = trial.metrics
    compared = [line for line in lines.values() if len(line) > 1]
    if not compared:
        return None
    gap = max(float(np.ptp([found[metric] for found in line.values()])) for line in compared)
    points = [point for line in compared for point in line.items()]
    value, best = max(points, key=lambda point: point[1][metric])
    return Effect(setting, gap, [value], gap > CLEAR_STEP * noise(best, cases) * best[metric])


def _bands(values: list[Any]) -> np.ndarray:
    """Numbers fall into halves, or thirds if there are enough. Any other value is its own band."""
    if not all(isinstance(value, int | float) for value in values):
        return np.unique(list(map(repr, values)), return_inverse=True)[1]
    _, place, counts = np.unique(values, return_inverse=True, return_counts=True)
    middles = (counts.cumsum() - counts / 2) / len(values)
    return (middles * (2 if len(values) < 9 else 3)).astype(int)[place]


def _sweep(tuned: Tuned, result: Result) -> Sweep:
    metric, walked = result.metric, isinstance(FAMILIES.get(tuned.family), BlendFamily)
    scores = {trial.number + 1: trial.metrics[metric] for trial in tuned.trials if trial.metrics}
    settings = list(dict.fromkeys(name for trial in tuned.trials for name in trial.params))

    def judged(name: str) -> Effect | None:
        own = [trial for trial in tuned.trials if trial.metrics and name in trial.params]
        if walked:
            cases = min(result.split["validation_cases"], MAX_TUNING_CASES)
            return step_effect(name, own, metric, cases)
        return effect(name, [t.params[name] for t in own], [scores[t.number + 1] for t in own])

    effects = sorted(filter(None, map(judged, settings)), key=lambda found: -found.gap)
    return Sweep(tuned, scores, settings, effects, walked)
