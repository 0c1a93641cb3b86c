"""Tuning one family on validation cases, as an Optuna study."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import datetime, timedelta
from itertools import chain
from typing import Any, Protocol

import optuna
from optuna.trial import FrozenTrial, TrialState

from flows.tuning.proposals import Space, draws, nearest, space_of, walk
from recs.data.splits import Fold
from recs.errors import RecsError, raise_interrupt
from recs.evaluation import METRICS, evaluate
from recs.evaluation.calibration import WEIGHTS, calibrated
from recs.models import from_dict
from recs.models.blend import Blend
from recs.models.families import BlendFamily, Family
from recs.models.settings import Model
from recs.models.workbench import Workbench


@dataclass(frozen=True)
class Trial:
    """One try at a family's settings. It has `metrics`, or else an `error`."""

    number: int
    settings: Model
    params: dict[str, Any]
    metrics: dict[str, float] | None
    losses: tuple[float, ...]
    seconds: float
    error: str | None


@dataclass(frozen=True)
class Search:
    best: Trial | None
    trials: list[Trial]
    study: optuna.Study


class Workers(Protocol):
    """Other processes that hold the fold, and run `attempt` for a search."""

    width: int  # how many of a search's trials to run at once

    def attempt(self, family: str, proposals: Sequence[Proposal]) -> Iterable[Trial]: ...


def search(
    family: Family,
    fold: Fold,
    *,
    storage: Any = None,
    study_name: str | None = None,
    trials: int = 30,
    deadline: float | None = None,
    seed: int = 0,
    metric: str = "ndcg_at_10",
    ranges: Mapping[str, Any] | None = None,
    starts: Sequence[Model] = (),
    parts: Mapping[str, Model] | None = None,
    on_trial: Callable[[Trial], None] | None = None,
    workers: Workers | None = None,
) -> Search:
    """Try the defaults, then `starts`, then Optuna's choices. A study that exists is resumed.

    The search ends after `trials`, at `deadline` (in `time.time()`), or when nothing new is left
    to try. The first trial runs whatever the time. `parts` holds other families' best settings.
    """
    if metric not in METRICS:
        raise RecsError(f"There is no metric {metric!r}. Choose one of {', '.join(METRICS)}.")
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    plan = Plan.of(family, fold, seed, ranges or {}, starts, parts or {})
    study = optuna.create_study(
        storage=storage, study_name=study_name, direction="maximize", load_if_exists=True
    )
    bench, done = Workbench(fold.train), study.get_trials(deepcopy=False)
    while len(done) < trials and not (done and deadline and time.time() >= deadline):
        batch = plan.batch(done, min(workers.width if workers else 1, trials - len(done)))
        if not batch:
            break
        here = (attempt(proposal, bench, fold) for proposal in batch)
        for trial in workers.attempt(family.name, batch) if workers else here:
            record = _record(trial, plan.space, metric)
            study.add_trial(record)  # only once finished, so a kill leaves no trial running
            done = [*done, record]
            if on_trial:
                on_trial(trial)
    return Search(_best(done), [_trial(record) for record in done], study)


@dataclass(frozen=True)
class Proposal:
    """A trial to run. With an `anchor`, the blend's weights are fitted to that one's lists."""

    number: int
    settings: Model
    params: dict[str, Any]
    anchor: Model | None = None
    unused: tuple[str, ...] = ()  # weights that the user fixed at 0


@dataclass(frozen=True)
class Plan:
    """What one search may try."""

    base: Model
    space: Space
    first: list[dict[str, Any]]
    seed: int
    fixed_weights: dict[str, Any]
    cases: int

    @classmethod
    def of(
        cls,
        family: Family,
        fold: Fold,
        seed: int,
        ranges: Mapping[str, Any],
        starts: Sequence[Model],
        parts: Mapping[str, Model],
    ) -> Plan:
        space, fixed = space_of(family, fold.train, ranges, fold.repeats)
        base = replace(family.seeded(seed), **fixed)
        informed = [family.informed(base, parts)] if isinstance(family, BlendFamily) else []
        models = [model for model in (base, *informed, *starts) if type(model) is type(base)]
        weights = {name: given for name, given in ranges.items() if name in WEIGHTS}
        first = [nearest(model, space) for model in models]
        return cls(base, space, first, seed, weights, len(fold.tuning_cases))

    def batch(self, done: Sequence[FrozenTrial], size: int) -> list[Proposal]:
        """Up to `size` trials that can run at once. Each of the blend's builds on the last."""
        batch: list[Proposal] = []
        size = 1 if isinstance(self.base, Blend) else size
        while len(batch) < size and (proposal := self.next(done, batch)):
            batch.append(proposal)
        return batch

    def next(
        self, done: Sequence[FrozenTrial], running: Sequence[Proposal] = ()
    ) -> Proposal | None:
        """The trial to follow `done` and `running`, or None if the space is used up."""
        tried = [trial.params for trial in done] + [proposal.params for proposal in running]
        number, blend = len(tried), isinstance(self.base, Blend)
        if not blend:
            choices = chain(self.first, draws(self.space, done, self.seed))
            params = next((one for one in choices if one not in tried), None)
        elif number < len(self.first):
            params = self.first[number]  # even if tried before, since now the weights are fitted
        else:
            params = walk(self.space, done, len(self.first), self.cases)
        if params is None:
            return None
        best = _best(done) if blend and not any(self.fixed_weights.values()) else None
        settings = replace(self.base, **params)
        anchor = best.settings if best else None
        return Proposal(number, settings, params, anchor, tuple(self.fixed_weights))


def attempt(proposal: Proposal, bench: Workbench, fold: Fold) -> Trial:
    """Fit and score one setting. Whatever goes wrong is this trial's failure alone."""
    started, metrics, losses, problem = time.perf_counter(), None, tuple[float, ...](), None
    model = proposal.settings
    try:
        if isinstance(model, Blend) and isinstance(proposal.anchor, Blend):
            model = calibrated(model, proposal.anchor, bench, fold, proposal.unused)
        fitted = bench.fit(model, repeats=fold.repeats, store_users=False)
        metrics, losses = evaluate(fitted, fold.tuning_cases).metrics, fitted.losses
    except Exception as error:
        raise_interrupt(error)
        problem = str(error) if isinstance(error, RecsError) else repr(error)
    seconds = time.perf_counter() - started
    return Trial(proposal.number, model, proposal.params, metrics, losses, seconds, problem)


def _record(trial: Trial, space: Space, metric: str) -> FrozenTrial:
    record = optuna.trial.create_trial(
        state=TrialState.COMPLETE if trial.metrics else TrialState.FAIL,
        value=trial.metrics[metric] if trial.metrics else None,
        params={name: trial.params[name] for name in space},
        distributions=space,
        user_attrs={"trial": asdict(trial) | {"settings": trial.settings.to_dict()}},
    )
    record.datetime_start = datetime.now() - timedelta(seconds=trial.seconds + 0.001)
    return record


def _trial(record: FrozenTrial) -> Trial:
    stored = record.user_attrs["trial"]
    restored = {"settings": from_dict(stored["settings"]), "losses": tuple(stored["losses"])}
    return Trial(**stored | restored)


def _best(done: Sequence[FrozenTrial]) -> Trial | None:
    finished = [record for record in done if record.value is not None]
    return _trial(max(finished, key=lambda record: record.value or 0)) if finished else None
