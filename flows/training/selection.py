"""From a split to the settings that ship: tune on validation, then meet the champion on test."""

import time
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING

from flows.options import Retraining, Training
from flows.orchestration.connection import announce, step
from flows.progress import PROGRESS
from flows.registry.record import Record
from flows.registry.versions import COMPANIONS
from flows.tracking import turns
from flows.tracking.runs import prefixed
from flows.training import gate
from flows.training.ingestion import Data
from flows.training.job import Job
from flows.training.result import Candidate
from flows.tuning import plan, studies
from flows.tuning.task import Sweep, tuning_task
from flows.tuning.tuned import Tuned
from recs import __version__
from recs.data.splits import MIN_CASES, Fold, Split
from recs.errors import RecsError
from recs.evaluation import Evaluation, compare, evaluate
from recs.models import from_dict
from recs.models.families import FAMILIES
from recs.models.settings import Model
from recs.models.workbench import Workbench

if TYPE_CHECKING:
    from flows.tuning.cluster import Cluster

BASELINE = "popular"


def tune_families(job: Job, options: Training, data: Data, split: Split) -> dict[str, Tuned]:
    """A task for each family. The champion's settings start their family's study."""
    sweep, champion = _sweep(job, options, data, split), job.champion()
    end = None if options.timeout is None else time.time() + options.timeout
    names, tuned = plan.families(options), dict[str, Tuned]()

    def tune(name: str) -> Tuned:
        starts = [from_dict(champion.settings)] if champion and champion.family == name else []
        deadline = plan.deadline(name, names[names.index(name) + 1 :], end)
        task = tuning_task(name)
        return task(name, split.validation, sweep, deadline, starts, best_settings(tuned))

    with _cluster(job, options, split.validation) as cluster:
        if cluster:
            sweep = replace(sweep, workers=cluster)
            tuned |= cluster.side_by_side(tune, plan.independent(names))
        for name in names[len(tuned) :]:
            tuned[name] = tune(name)
    if not best_settings(tuned):
        studies.end_sweep(job.home, options.name)
        raise RecsError(f"Every trial failed. The first: {next(iter(tuned.values())).error}")
    return tuned


def best_settings(families: dict[str, Tuned]) -> dict[str, Model]:
    return {name: tuned.best.settings for name, tuned in families.items() if tuned.best}


def winner_on_validation(families: dict[str, Tuned], metric: str) -> str:
    """Of equals, the first wins, which is the simpler."""
    scores = {n: t.best.metrics[metric] for n, t in families.items() if t.best and t.best.metrics}
    return max(scores, key=scores.__getitem__)


@step("evaluate")
def score_on_test(families: dict[str, Tuned], test: Fold, winner: str) -> dict[str, Tuned]:
    """Refit each family's best with validation included, one at a time, and score test."""
    announce("Scoring each family's best on test")
    scored, bench = dict(families), Workbench(test.train)
    for name, settings in best_settings(families).items():
        PROGRESS.status(f"  {name}")
        try:
            evaluation = _scored(settings, test, bench)
        except RecsError as error:
            if name == winner:
                raise
            announce(f"  {name} could not be refitted: {error}")
            continue
        families[name].run.log(metrics=prefixed("test", evaluation.metrics))
        scored[name] = replace(families[name], test=evaluation)
    return scored


@step("compare")
def meet_champion(
    families: dict[str, Tuned], winner: str, champion: Record | None, test: Fold, metric: str
) -> Candidate:
    """The winner if it is ahead of the champion's settings, refitted on the same data."""
    settings = best_settings(families)
    known = {settings[name]: tuned.test for name, tuned in families.items() if tuned.test}
    reason = f"{winner} won on validation"
    candidate = Candidate(winner, settings[winner], f"{reason}.", known[settings[winner]])
    if champion:
        held = from_dict(champion.settings)
        try:
            defence = known.get(held) or _scored(held, test)
        except RecsError as error:
            reason += f", and the champion's settings no longer fit: {error}"
            candidate = replace(candidate, reason=reason)
        else:
            ahead, difference = gate.is_ahead(known[settings[winner]], defence, metric)
            reason += f", and is {'' if ahead else 'not '}ahead of the champion's settings"
            reason += f" ({gate.describe(difference, metric)})"
            if not ahead:
                candidate = Candidate(champion.family, held, reason, defence)
                reason += ", so those are refitted on today's data"
            candidate = replace(candidate, reason=f"{reason}.", against_champion=difference)
    return _beside_popular(candidate, known.get(FAMILIES[BASELINE].default), test, metric)


@step("evaluate")
def score_champion(champion: Record, test: Fold, options: Retraining) -> Candidate:
    announce(f"Scoring the champion's settings ({champion.family}) on test")
    settings = from_dict(champion.settings)
    reason = "The champion's settings are refitted on today's data."
    candidate = Candidate(champion.family, settings, reason, _scored(settings, test))
    return _beside_popular(candidate, None, test, options.metric)


def unevaluated(champion: Record | None, family: str) -> Candidate:
    """What ships where the log is too small to compare anything."""
    reason = f"With under {MIN_CASES} validation cases, nothing is tuned or evaluated: "
    if champion:
        reason += "the champion's settings are refitted on today's data."
        return Candidate(champion.family, from_dict(champion.settings), reason)
    reason += f"{family} is fitted with its default settings."
    return Candidate(family, FAMILIES[family].default, reason)


def companions(job: Job, options: Training, families: dict[str, Tuned]) -> list[Candidate]:
    """The best ALS and BIS. Where nothing was tuned, their own champions' settings or defaults."""
    found, best = [], best_settings(families)
    for name in (name for name in COMPANIONS if name in plan.families(options)):
        if name in best:
            found.append(Candidate(name, best[name], "The family's best.", families[name].test))
        elif not families and (registry := job.registry.companion(name)):
            champion = registry.champion()
            found.append(unevaluated(champion.record if champion else None, name))
    return found


def _scored(settings: Model, fold: Fold, bench: Workbench | None = None) -> Evaluation:
    bench = bench or Workbench(fold.train)
    return evaluate(bench.fit(settings, repeats=fold.repeats, store_users=False), fold.cases)


def _beside_popular(
    candidate: Candidate, popular: Evaluation | None, test: Fold, metric: str
) -> Candidate:
    assert candidate.test is not None
    popular = popular or _scored(FAMILIES[BASELINE].default, test)
    difference = compare(candidate.test, popular, metric)
    return replace(candidate, against_popular=difference, popular=popular)


def _cluster(job: Job, options: Training, fold: Fold) -> "AbstractContextManager[Cluster | None]":
    if not options.dask:
        return nullcontext()
    from flows.tuning.cluster import connected

    return connected(options.dask, f"recs {turns.place(job.home)} {options.name}", fold)


def _sweep(job: Job, options: Training, data: Data, split: Split) -> Sweep:
    ranges = dict(options.ranges or {})
    same_split = [data.events.fingerprint, split.kind, options.seed, bool(options.repeats)]
    conditions = [*same_split, options.metric, ranges, __version__]
    name, resumed = studies.begin_sweep(job.home, options.name, conditions)
    limit = "" if options.timeout is None else f", within {options.timeout:g} s"
    action = "Resuming an interrupted sweep" if resumed else "Tuning on validation"
    announce(f"{action}: up to {options.trials} trials a family{limit}")
    job.run.log(tags={"sweep": name})
    storage = studies.location(job.home, options.studies)
    return Sweep(name, storage, options.trials, options.seed, options.metric, ranges, job.run)
