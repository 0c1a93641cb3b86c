"""Which settings to try next. A proposal depends only on the seed and on the trials so far."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.trial import FrozenTrial, TrialState

from recs.data.events import Events
from recs.errors import RecsError
from recs.models.families import BlendFamily, Family
from recs.models.settings import Model, Range

Space = dict[str, BaseDistribution]

_RANDOM_TRIALS = 6
_DRAWS = 40  # without anything new in this many, the space counts as used up


def space_of(
    family: Family, events: Events, ranges: Mapping[str, Any], repeats: bool = False
) -> tuple[Space, dict[str, Any]]:
    """The distributions to search, and the settings that `ranges` fixes.

    A range is `[low, high]` or `{"choices": [...]}`; any other value fixes its setting.
    """
    searched, fixed, declared = family.space(events, repeats), {}, family.default.declared()
    for name, given in ranges.items():
        if name not in declared:
            raise RecsError(f"{family.name} has no setting {name!r}. It has {', '.join(declared)}.")
        usual = searched.pop(name, None) or declared[name][1].search or Range()
        if isinstance(given, Mapping) and given.keys() == {"choices"} and given["choices"]:
            values, searched[name] = given["choices"], Range(choices=tuple(given["choices"]))
        elif isinstance(given, list | tuple):
            if [type(end) in (int, float) for end in given] != [True] * 2 or given[0] > given[1]:
                raise RecsError(
                    f"{family.name}'s range for {name} must be [low, high], not {given}."
                )
            values, searched[name] = (
                given,
                Range(given[0], given[1], log=usual.log and given[0] > 0),
            )
        else:
            values, fixed[name] = [given], given
        for value in values:
            replace(family.default, **{name: value})  # refuses a value that is out of bounds
    space = {name: _distribution(one, declared[name][0][0]) for name, one in searched.items()}
    return space, fixed


def nearest(model: Model, space: Space) -> dict[str, Any]:
    """`model`'s values for the searched settings, moved inside the space where they are not."""
    params = {}
    for name, allowed in space.items():
        value: Any = getattr(model, name)
        if isinstance(allowed, CategoricalDistribution):
            params[name] = value if value in allowed.choices else allowed.choices[0]
        elif isinstance(allowed, IntDistribution | FloatDistribution):
            params[name] = (
                allowed.high if value is None else min(max(value, allowed.low), allowed.high)
            )
    return params


def draws(space: Space, done: Sequence[FrozenTrial], seed: int) -> Iterator[dict[str, Any]]:
    """Settings from Optuna's TPE sampler, then at random in case those were all tried before."""
    study = optuna.create_study(direction="maximize")
    study.add_trials(trial for trial in done if trial.state == TrialState.COMPLETE)
    for draw in range(_DRAWS):
        own_seed = (seed * 1_000_003 + len(done) * _DRAWS + draw) % 2**32
        study.sampler = (
            optuna.samplers.TPESampler(seed=own_seed, n_startup_trials=_RANDOM_TRIALS)
            if draw < 3
            else optuna.samplers.RandomSampler(own_seed)
        )
        trial = study.ask(space)
        study.tell(trial, state=TrialState.FAIL)
        yield trial.params


def walk(
    space: Space, done: Sequence[FrozenTrial], starts: int, cases: int
) -> dict[str, Any] | None:
    """The next step of a walk from the best of the first `starts` trials.

    Each setting in turn moves by a quarter of its range, while that clearly helps, and the other
    way if the first step did not. The fewer the `cases`, the more it must help. Later rounds
    take shorter steps.
    """

    def result(params: dict[str, Any]) -> FrozenTrial:
        return max((trial for trial in done if trial.params == params), key=_value)

    here = max(done[:starts], key=_value)
    for share in (1 / 4, 1 / 8, 1 / 16):
        for name, allowed in space.items():
            origin = here
            if not BlendFamily.matters(name, here.user_attrs["trial"]["settings"]):
                continue
            for step in (share, -share):
                while True:
                    there = here.params | {name: _moved(allowed, here.params[name], step)}
                    if all(trial.params != there for trial in done):
                        return there
                    if _value(result(there)) <= _value(here) * (1 + _noise(here, cases)):
                        break
                    here = result(there)
                if here is not origin:
                    break
    return None


def noise(metrics: Mapping[str, float], cases: int) -> float:
    """The share by which the metric moves by chance: about half a paired standard error."""
    return 0.2 / (1 + cases * metrics.get("hit_rate_at_10", 0)) ** 0.5


def _noise(trial: FrozenTrial, cases: int) -> float:
    return noise(trial.user_attrs["trial"]["metrics"] or {}, cases)


def _value(trial: FrozenTrial) -> float:
    return trial.value or 0.0


def _moved(allowed: Any, value: Any, share: float) -> Any:
    if isinstance(allowed, CategoricalDistribution):
        place = allowed.choices.index(value) + (1 if share > 0 else -1)
        return allowed.choices[place] if 0 <= place < len(allowed.choices) else value
    low, high = allowed.low, allowed.high
    moved = value * (high / low) ** share if allowed.log else value + (high - low) * share
    rounded = (
        round(moved) if isinstance(allowed, IntDistribution) else float(f"{round(moved, 12):.4g}")
    )
    return min(max(rounded, low), high)


def _distribution(allowed: Range, kind: type) -> BaseDistribution:
    if allowed.choices:
        return CategoricalDistribution(allowed.choices)
    if kind is int:
        return IntDistribution(int(allowed.low), int(allowed.high), log=allowed.log)
    return FloatDistribution(allowed.low, allowed.high, log=allowed.log)
