"""What a family's trials show: how the search went, and which settings mattered."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from flows.training.result import Result, Tuned
from recs.recommender import Recommender

MIN_TRIALS = 4  # that tried a setting, before its effect is estimated
SHUFFLES = 500


@dataclass(frozen=True)
class Effect:
    """The gap in mean score between the best and the worst band of one setting's values."""

    setting: str
    gap: float
    best: list[Any]  # the best band's lowest and highest value, or its only one
    clear: bool  # under 5% of shuffles of the scores give such a gap


@dataclass(frozen=True)
class Sweep:
    tuned: Tuned
    scores: dict[int, float]  # on validation, by trial from 1, without the failed ones
    settings: list[str]  # that any trial set
    effects: list[Effect]  # largest first


def sweeps(result: Result) -> list[Sweep]:
    """Every family's sweep, the best on validation first."""
    found = [_sweep(tuned, result.metric) for tuned in result.families.values()]
    return sorted(found, key=lambda sweep: -max(sweep.scores.values(), default=-1))


def losses(result: Result, model: Recommender) -> tuple[str, tuple[float, ...]]:
    """Which fit of ALS is shown, and its loss after each round."""
    for name, tuned in result.families.items():
        if tuned.best and len(tuned.best.losses) > 1:
            return f"the best trial of {name}", tuned.best.losses
    return f"the final fit of version {result.version}", model.losses


def effect(setting: str, values: list[Any], scores: list[float]) -> Effect | None:
    """The effect of a setting, from the trials that set it. None if they are too few to tell."""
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


def _bands(values: list[Any]) -> np.ndarray:
    """Numbers fall into halves, or thirds if there are enough. Any other value is its own band."""
    if not all(isinstance(value, int | float) for value in values):
        return np.unique(list(map(repr, values)), return_inverse=True)[1]
    _, place, counts = np.unique(values, return_inverse=True, return_counts=True)
    middles = (counts.cumsum() - counts / 2) / len(values)
    return (middles * (2 if len(values) < 9 else 3)).astype(int)[place]


def _sweep(tuned: Tuned, metric: str) -> Sweep:
    scores = {trial.number + 1: trial.metrics[metric] for trial in tuned.trials if trial.metrics}
    settings = list(dict.fromkeys(name for trial in tuned.trials for name in trial.params))
    effects = []
    for name in settings:
        own = [trial for trial in tuned.trials if trial.metrics and name in trial.params]
        values = [trial.params[name] for trial in own]
        if found := effect(name, values, [scores[trial.number + 1] for trial in own]):
            effects.append(found)
    return Sweep(tuned, scores, settings, sorted(effects, key=lambda found: -found.gap))
