"""What surrounds a flow's steps: the model's lock, the MLflow run, and tidying up after a kill."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from prefect.runtime import flow_run

import recs
from flows import packaging
from flows.home import Home
from flows.options import Retraining
from flows.orchestration import mark_crashed
from flows.record import Record
from flows.registry import Registry
from flows.store import explained, open_client
from flows.tracking import FLOW_RUN, ROLE, Run
from recs.errors import RecsError

_FLOW = "flow"


@dataclass(frozen=True)
class Job:
    home: Home
    registry: Registry
    run: Run
    flow_run_id: str
    scratch: Path

    def champion(self) -> Record | None:
        """The champion as it is now: someone may roll back while a sweep runs."""
        version = self.registry.champion()
        return version.record if version else None


@contextmanager
def exclusive_job(options: Retraining, command: str) -> Iterator[Job]:
    """The one run on this model. Others wait, and nothing is left running when it ends."""
    home, name = Home(options.home), options.name
    if options.threads:
        recs.set_threads(options.threads)
    with (
        home.run_lock(name),
        _noting_flow_run(home, name),
        home.scratch(f"run-{name}") as scratch,
        explained(home),
    ):
        registry = Registry(home, name, open_client(home))
        if owner := registry.owner():
            raise RecsError(
                f"{name!r} is registered by the runs of {owner!r}. Train that, or change --name."
            )
        tags = {ROLE: _FLOW, FLOW_RUN: str(flow_run.id), "recs.version": recs.__version__}
        run = Run.start(home, name, f"{command} {datetime.now(UTC):%Y-%m-%d %H:%M}", tags)
        try:
            _close_abandoned(registry, run)
            yield Job(home, registry, run, str(flow_run.id), scratch)
            run.end()
        except BaseException as error:
            with suppress(Exception):  # the first error is the one to tell; the next run tidies up
                _close_broken(registry, run, error)
            raise


@contextmanager
def _noting_flow_run(home: Home, name: str) -> Iterator[None]:
    """Leave word of this flow run, so that the next one can close it after a kill."""
    note = home.path / "locks" / f"run-{name}.flow"
    if note.exists() and (abandoned := note.read_text()):
        mark_crashed(abandoned)
    note.write_text(str(flow_run.id))
    try:
        yield
    finally:
        note.unlink(missing_ok=True)


def _close_abandoned(registry: Registry, run: Run) -> None:
    """With the lock held, any other run that is marked as running has lost its process."""
    for other in run.unfinished():
        if other.data.tags[ROLE] == _FLOW:
            packaging.discard_unregistered(registry, other.info.run_id)
        replace(run, id=other.info.run_id).end("KILLED", "Its process was killed.")


def _close_broken(registry: Registry, run: Run, error: BaseException) -> None:
    status = "FAILED" if isinstance(error, Exception) else "KILLED"
    packaging.discard_unregistered(registry, run.id)  # first, since it makes room on a full disk
    for child in run.unfinished():
        replace(run, id=child.info.run_id).end(status)
    run.end(status, str(error) or "Stopped.")
