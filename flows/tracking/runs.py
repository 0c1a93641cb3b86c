"""Runs in MLflow: one for a flow, a child for each family, and a grandchild for each trial."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, RunTag

from flows.home import Home
from flows.signals import stop_deferred
from flows.tracking.store import open_client

MAX_TEXT = 4000
ROLE = "recs.role"  # flow, family or trial
FLOW_RUN = "prefect.flow_run_id"
NOTE = "mlflow.note.content"

_ROOT = "recs.flow_run"
_PARENT = "mlflow.parentRunId"
_KIND = {"mlflow.experimentKind": "custom_model_development"}


@dataclass(frozen=True)
class Run:
    """A handle on one run. It is plain text, so it can cross to another process."""

    tracking_uri: str
    experiment_id: str
    id: str
    root: str | None = None  # the flow's run, if this one is below it

    def __repr__(self) -> str:
        return f"Run({self.id})"  # the URI may hold a password

    @classmethod
    def start(cls, home: Home, experiment: str, name: str, tags: Mapping[str, str]) -> Run:
        client = open_client(home)
        experiment_id = _experiment(client, home, experiment)
        run = client.create_run(experiment_id, tags={ROLE: "flow", **tags}, run_name=name)
        return cls(home.tracking_uri, experiment_id, run.info.run_id)

    @property
    def client(self) -> MlflowClient:
        return MlflowClient(self.tracking_uri, self.tracking_uri)

    @contextmanager
    def _writing(self) -> Iterator[MlflowClient]:
        """A write to SQLite that is interrupted keeps its lock, and no run could be closed."""
        with stop_deferred() if self.tracking_uri.startswith("sqlite") else nullcontext():
            yield self.client

    def child(self, name: str, tags: Mapping[str, str], seconds_ago: float = 0) -> Run:
        started = int((time.time() - seconds_ago) * 1000)
        root = self.root or self.id
        family = {_PARENT: self.id, _ROOT: root}
        with self._writing() as client:
            run = client.create_run(self.experiment_id, started, {**family, **tags}, name)
        return replace(self, id=run.info.run_id, root=root)

    def log(
        self,
        params: Mapping[str, Any] | None = None,
        metrics: Mapping[str, float] | None = None,
        tags: Mapping[str, Any] | None = None,
        losses: Sequence[float] = (),
    ) -> None:
        """Log everything in one call. `losses` become the metric `loss`, by iteration."""
        now = int(time.time() * 1000)
        figures = [(name, value, 0) for name, value in (metrics or {}).items()]
        figures += [("loss", loss, step) for step, loss in enumerate(losses, 1)]
        finite = [Metric(key, float(v), now, at) for key, v, at in figures if math.isfinite(v)]
        with self._writing() as client:
            client.log_batch(
                self.id,
                finite,
                [Param(key, str(value)[:MAX_TEXT]) for key, value in (params or {}).items()],
                [RunTag(key, str(value)[:MAX_TEXT]) for key, value in (tags or {}).items()],
            )

    def end(self, status: str = "FINISHED", note: str | None = None) -> None:
        if note:
            self.log(tags={NOTE: note})
        with self._writing() as client:
            client.set_terminated(self.id, status)

    def abort(self, status: str, note: str) -> None:
        """End a flow's run, and whatever it left running below it."""
        for run in self._running(f"tags.`{_ROOT}` = '{self.id}'"):
            self.client.set_terminated(run.info.run_id, status)
        self.end(status, note)

    def other_flows(self) -> list[Any]:
        """The other flows' runs on this model that are marked as running."""
        runs = self._running(f"tags.`{ROLE}` = 'flow'")
        return [run for run in runs if run.info.run_id != self.id]

    def _running(self, condition: str) -> list[Any]:
        wanted = f"attributes.status = 'RUNNING' AND {condition}"
        return self.client.search_runs([self.experiment_id], wanted)


def prefixed(prefix: str, metrics: Mapping[str, float] | None) -> dict[str, float]:
    return {f"{prefix}_{name}": value for name, value in (metrics or {}).items()}


def _experiment(client: MlflowClient, home: Home, name: str) -> str:
    found = client.get_experiment_by_name(name)
    if found is None:
        # A server chooses where its artifacts go. A bare database would use the working folder.
        served = home.tracking_uri.startswith(("http", "databricks"))
        location = None if served else (home.artifacts / name).as_uri()
        return client.create_experiment(name, location, _KIND)
    if found.lifecycle_stage == "deleted":
        client.restore_experiment(found.experiment_id)
    return found.experiment_id
