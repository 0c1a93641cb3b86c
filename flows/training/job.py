"""What surrounds a flow's steps: the model's lock, the MLflow run, and tidying up after a kill."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from mlflow.exceptions import MlflowException
from prefect.runtime import flow_run

import recs
from flows.errors import Refused
from flows.home import Home
from flows.options import Retraining
from flows.orchestration.connection import mark_crashed
from flows.registry import packaging
from flows.registry.record import Record
from flows.registry.versions import Registry
from flows.signals import handled
from flows.tracking import turns
from flows.tracking.runs import FLOW_RUN, Run
from flows.tracking.store import explained, open_client
from flows.ui import links
from recs.errors import RecsError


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
        tags = {FLOW_RUN: str(flow_run.id), "recs.version": recs.__version__} | turns.presence(home)
        run = Run.start(home, name, f"{command} {datetime.now(UTC):%Y-%m-%d %H:%M}", tags)
        try:
            links.link(home, run)
            with turns.turn(home, run):
                _close_abandoned(registry, run)
                yield Job(home, registry, run, str(flow_run.id), scratch)
            run.end()
        except BaseException as error:
            # The first error is the one to tell. If this fails too, the next run tidies up.
            # A scheduled run is told to stop twice: with its process group, then by its runner.
            with handled(signal.SIG_IGN, signal.SIGTERM), suppress(Exception):
                status = "FAILED" if isinstance(error, Exception) else "KILLED"
                _close(registry, run, status, str(error) or "Stopped.")
            raise
        finally:
            with suppress(Exception):  # the outcome has replaced the run's note; `recs ui` mends it
                links.link(home, run)


@contextmanager
def _noting_flow_run(home: Home, name: str) -> Iterator[None]:
    """Leave word of this flow run, so that the next one can close it after a kill."""
    note = home.path / "locks" / f"run-{name}.flow"
    if note.exists() and (abandoned := note.read_text()):
        mark_crashed(abandoned)
    note.write_text(str(flow_run.id))
    try:
        yield
    except Refused:
        note.unlink()
        raise
    note.unlink()  # after any other failure it stays, since Prefect may have failed too


def _close_abandoned(registry: Registry, run: Run) -> None:
    for other in run.other_flows():
        if not turns.is_alive(registry.home, other):
            _close(
                registry, replace(run, id=other.info.run_id), "KILLED", "Its process was killed."
            )


def _close(registry: Registry, run: Run, status: str, note: str) -> None:
    with suppress(MlflowException):  # a server may not let its artifacts be deleted
        packaging.discard_unregistered(registry, run.id)  # first: it makes room on a full disk
    run.abort(status, note)
