"""One family's sweep, as a Prefect task that logs each trial to MLflow and shows progress."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from flows.orchestration.connection import announce, step
from flows.progress import PROGRESS
from flows.tracking.runs import ROLE, Run, prefixed
from flows.tuning.search import Trial, Workers, search
from flows.tuning.studies import explained, open_storage
from flows.tuning.tuned import Tuned, params
from recs.data.splits import Fold
from recs.data.summary import counted
from recs.models.families import FAMILIES
from recs.models.settings import Model


@dataclass(frozen=True)
class Sweep:
    """What all families of a sweep share."""

    name: str
    storage: str
    trials: int
    seed: int
    metric: str
    ranges: Mapping[str, Any]  # by family
    run: Run
    workers: Workers | None = None  # None: trials run in this process

    def study_name(self, family: str) -> str:
        return f"{self.name} {family}"


def tuning_task(family: str) -> Any:
    """`tune`, as a task that is named for the family."""
    return step(f"tune-{family}")(tune)


def tune(
    family: str,
    fold: Fold,
    sweep: Sweep,
    deadline: float | None = None,
    starts: Sequence[Model] = (),
    parts: Mapping[str, Model] | None = None,
) -> Tuned:
    """Search a family's settings on `fold`. No fitted model outlives its trial."""
    started = time.monotonic()
    run = sweep.run.child(family, {ROLE: "family", "family": family})
    log = _TrialLog(family, sweep, run)
    with explained(sweep.storage):
        found = search(
            FAMILIES[family],
            fold,
            storage=open_storage(sweep.storage, sweep.name),
            study_name=sweep.study_name(family),
            trials=sweep.trials,
            deadline=deadline,
            seed=sweep.seed,
            metric=sweep.metric,
            ranges=sweep.ranges.get(family, {}),
            starts=starts,
            parts=dict(parts or {}),
            on_trial=log.follow,
            workers=sweep.workers,
        )
    resumed = [trial for trial in found.trials if trial.number not in log.numbers]
    for trial in resumed:
        log.record(trial)
    seconds = time.monotonic() - started
    tuned = Tuned(family, found.best, found.trials, sweep.study_name(family), seconds, run)
    if best := found.best:
        metrics = prefixed("validation", best.metrics) | {"trials": len(found.trials)}
        run.log(params(best.settings), metrics, {"study": tuned.study_name}, best.losses)
    run.end("FINISHED" if best else "FAILED", tuned.error)
    announce(_outcome(tuned, sweep.metric, len(resumed)))
    return tuned


class _TrialLog:
    def __init__(self, family: str, sweep: Sweep, run: Run) -> None:
        self._family, self._sweep, self._run = family, sweep, run
        self._best = 0.0
        self.numbers: set[int] = set()

    def record(self, trial: Trial) -> None:
        tags = {ROLE: "trial", "family": self._family}
        run = self._run.child(f"{self._family} trial {trial.number}", tags, trial.seconds)
        run.log(params(trial.settings), prefixed("validation", trial.metrics), losses=trial.losses)
        run.end("FAILED" if trial.error else "FINISHED", trial.error)
        self.numbers.add(trial.number)

    def follow(self, trial: Trial) -> None:
        self.record(trial)
        metric = self._sweep.metric
        self._best = max(self._best, (trial.metrics or {}).get(metric, 0))
        count = f"trial {trial.number + 1} of {self._sweep.trials}"
        PROGRESS.status(f"  {self._family:<9} {count}, best {metric} {self._best:.4f}")


def _outcome(tuned: Tuned, metric: str, resumed: int) -> str:
    if tuned.best is None or tuned.best.metrics is None:
        return f"  {tuned.family:<9} failed: {tuned.error}"
    count, failed = len(tuned.trials), sum(bool(trial.error) for trial in tuned.trials)
    remarks = [counted(count, "trial"), f"{tuned.seconds:.1f} s"]
    remarks += [f"{n} {what}" for n, what in ((resumed, "resumed"), (failed, "failed")) if n]
    return f"  {tuned.family:<9} {metric} {tuned.best.metrics[metric]:.4f} ({', '.join(remarks)})"
