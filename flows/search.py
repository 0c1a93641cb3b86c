"""Tuning one family on validation cases, as an Optuna study."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import datetime, timedelta
from itertools import chain
from typing import Any

import optuna
from optuna.trial import FrozenTrial, TrialState

from flows.proposals import Space, draws, nearest, space_of
from recs.data.splits import Fold
from recs.errors import RecsError
from recs.evaluation import METRICS, evaluate
from recs.models import from_dict
from recs.models.families import Family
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
) -> Search:
    """Try the defaults, then `starts`, then Optuna's choices. A study that exists is resumed.

    The search ends after `trials`, at `deadline` (in `time.time()`), or when nothing new is left
    to try. The first trial runs whatever the time. `parts` holds other families' best settings.
    """
    if metric not in METRICS:
        raise RecsError(f"There is no metric {metric!r}. Choose one of {', '.join(METRICS)}.")
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    space, fixed = space_of(family, fold.train, ranges or {})
    base = replace(family.seeded(seed), **fixed)
    queue = [nearest(model, space) for model in (base, *starts) if type(model) is type(base)]
    study = optuna.create_study(
        storage=storage, study_name=study_name, direction="maximize", load_if_exists=True
    )
    bench, done = Workbench(fold.train), study.get_trials(deepcopy=False)
    while len(done) < trials and not (done and deadline and time.time() >= deadline):
        tried = [record.params for record in done]
        proposals = chain(queue, draws(space, done, seed) if space else ())
        params = next((params for params in proposals if params not in tried), None)
        if params is None:
            break
        trial = attempt(len(done), replace(base, **params), params, bench, fold)
        record = _record(trial, space, metric)
        study.add_trial(record)  # only once finished, so a kill leaves no trial running
        done = [*done, record]
        if on_trial:
            on_trial(trial)
    results = [_trial(number, record) for number, record in enumerate(done)]
    finished = [trial for trial in results if trial.metrics]
    best = max(finished, key=lambda trial: (trial.metrics or {})[metric], default=None)
    return Search(best, results, study)


def attempt(
    number: int, model: Model, params: dict[str, Any], bench: Workbench, fold: Fold
) -> Trial:
    """Fit and score one setting. Whatever goes wrong is this trial's failure alone."""
    started, metrics, losses, problem = time.perf_counter(), None, tuple[float, ...](), None
    try:
        fitted = bench.fit(model, repeats=fold.repeats, store_users=False)
        metrics, losses = evaluate(fitted, fold.cases).metrics, fitted.losses
    except Exception as error:
        problem = str(error) if isinstance(error, RecsError) else repr(error)
    return Trial(number, model, params, metrics, losses, time.perf_counter() - started, problem)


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


def _trial(number: int, record: FrozenTrial) -> Trial:
    stored = record.user_attrs["trial"]
    restored = {"settings": from_dict(stored["settings"]), "losses": tuple(stored["losses"])}
    return Trial(**stored | restored | {"number": number})
