"""How much each item of a history counts. Every model's weighting is a case of this one."""

import math
from typing import Any, NamedTuple

import numpy as np

from recs.kernels.compiler import inner

NEVER = math.inf


class Weighting(NamedTuple):
    """The factors of a history item's weight. Each is 1 at its default."""

    scale: float = 1.0
    window: float = NEVER  # w_active: only the latest k instants count
    since: float = -NEVER  # only events from this time on count
    lifetime: float = NEVER  # w_e: p · T_max, in seconds
    power: float = 0.0  # (1 + steps back)^−d
    length_power: float = 0.0  # (instants that count)^−ν, so that long histories do not shout
    hits_power: float = 0.0  # r^h


@inner
def weigh(weighting: Weighting, history: np.ndarray, at: int) -> np.float32:
    """The weight of entry `at`. w_e is relative to the latest event, so it cannot overflow."""
    entry = history[at]
    if entry.steps >= weighting.window or entry.time < weighting.since:
        return np.float32(0)
    weight: Any = weighting.scale
    if weighting.lifetime != NEVER:
        weight *= math.exp((entry.time - history[0].time) / weighting.lifetime)
    if weighting.power != 0:
        weight *= np.float32(1 + entry.steps) ** np.float32(-weighting.power)
    if weighting.length_power != 0:
        length = min(1.0 + history[len(history) - 1].steps, weighting.window)
        weight *= np.float32(length) ** np.float32(-weighting.length_power)
    if weighting.hits_power != 0:
        weight *= entry.hits ** np.float32(weighting.hits_power)
    return np.float32(weight if weight > 1e-25 else 0)  # any lower, and products would underflow
