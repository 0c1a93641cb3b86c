"""Trials on a Dask cluster. The flow proposes and records them, and the workers fit and score.

So a worker needs neither the log, the study nor MLflow, and a lost worker loses only its trial,
which Dask gives to another.
"""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import copy_context
from typing import Any

from distributed import KilledWorker, Worker, WorkerPlugin, get_worker
from prefect import get_client
from prefect.settings import PREFECT_API_URL, temporary_settings
from prefect_dask import DaskTaskRunner

import recs
from flows.orchestration.connection import announce, step
from flows.tuning.search import Proposal, Trial, attempt
from recs.data.splits import Fold
from recs.data.sql import redacted
from recs.errors import RecsError
from recs.models.workbench import Workbench

CONNECT_SECONDS = 20
WORKER_SECONDS = 300  # how long a cluster may have no worker before the run fails
MAX_WIDTH = 4  # trials that are proposed together cannot learn from each other

_LOST = "The Dask scheduler is lost. Start it and run this again: the sweep resumes."
_SAME_PACKAGE = "Install this version of recs-pipeline[dask] on the scheduler and every worker."


class Cluster:
    """Runs a sweep's trials. `width` of one family's go at once, and families go side by side."""

    def __init__(self, runner: DaskTaskRunner, key: str) -> None:
        self._runner, self._key = runner, key
        # prefect-dask sends the calling task's parameters with every task, and a family's hold
        # the data. So trials are submitted from here, the flow.
        self._flow_context = copy_context()
        self._closed = threading.Event()
        self._seen = time.monotonic()
        while not (slots := self._slots()):
            time.sleep(1)
        self.width = min(slots, MAX_WIDTH)
        self._lanes = math.ceil(slots / self.width) + 1

    def side_by_side[T](self, tune: Callable[[str], T], families: Sequence[str]) -> dict[str, T]:
        """`tune` for each family, with enough of them at once to keep every worker busy."""
        with ThreadPoolExecutor(self._lanes) as pool:
            try:
                started = {name: pool.submit(copy_context().run, tune, name) for name in families}
                return {name: future.result() for name, future in started.items()}
            except BaseException:
                self._closed.set()
                pool.shutdown(cancel_futures=True)
                raise

    def attempt(self, family: str, proposals: Sequence[Proposal]) -> Iterator[Trial]:
        """The proposals' trials, in their order."""
        futures = [self._submit(family, proposal) for proposal in proposals]
        for proposal, future in zip(proposals, futures, strict=True):
            yield self._result(proposal, future)

    def _submit(self, family: str, proposal: Proposal) -> Any:
        task = step("trial", task_run_name=f"{family} trial {proposal.number}")(_trial)
        given = {"key": self._key, "proposal": proposal}
        return self._flow_context.copy().run(self._runner.submit, task, given)

    def _result(self, proposal: Proposal, future: Any) -> Trial:
        while not self._closed.is_set():
            try:
                return future.result(timeout=1)
            except TimeoutError:
                self._slots()
            except KilledWorker:
                cause = "It ended every worker that tried it, most likely by using up the memory."
                return Trial(
                    proposal.number, proposal.settings, proposal.params, None, (), 0, cause
                )
            except CancelledError, OSError:
                break
        raise RecsError(_LOST)

    def _slots(self) -> int:
        """How many trials the cluster can run at once."""
        try:
            slots = sum(self._runner.client.nthreads().values())
        except Exception:  # Dask has no one error for a closed client
            raise RecsError(_LOST) from None
        if slots:
            self._seen = time.monotonic()
        elif time.monotonic() - self._seen > WORKER_SECONDS:
            raise RecsError(
                f"The Dask scheduler has had no worker for {WORKER_SECONDS} s. "
                "Start one with `dask worker ADDRESS`, and run this again: the sweep resumes."
            )
        return slots


@contextmanager
def connected(address: str, key: str, fold: Fold) -> Iterator[Cluster]:
    """A cluster whose workers hold `fold`. It replaces what a killed run left under `key`."""
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    with DaskTaskRunner(address=address, client_kwargs={"timeout": CONNECT_SECONDS}) as runner:
        try:
            client = runner.client
        except OSError, ValueError:
            raise RecsError(
                f"No Dask scheduler answers at {redacted(address)}. "
                "Start one with `dask scheduler`, or leave --dask out."
            ) from None
        count = len(client.nthreads())
        workers = (
            f"{count} worker{'s' * (count > 1)}" if count else "no worker yet. Waiting for one"
        )
        announce(f"  Dask at {redacted(address)} has {workers}")
        cluster = Cluster(runner, key)
        try:
            _equip(client, key, fold)
            yield cluster
        finally:
            with suppress(Exception):  # the scheduler may be what failed
                client.unregister_worker_plugin(key)


def _equip(client: Any, key: str, fold: Fold) -> None:
    api_url = str(PREFECT_API_URL.value())
    try:
        faults = client.run(_fault, recs.__version__, api_url)
        if not any(faults.values()):
            client.register_plugin(_Data(fold), name=key)
    except ImportError as error:
        raise RecsError(f"Dask cannot run trials: {error}. {_SAME_PACKAGE}") from None
    for worker, fault in faults.items():
        if fault:
            raise RecsError(f"The Dask worker at {worker} {fault}")


def _fault(version: str, api_url: str) -> str | None:
    """On a worker: why it cannot run trials."""
    if recs.__version__ != version:
        return f"has recs {recs.__version__}, not {version}. {_SAME_PACKAGE}"
    with temporary_settings({PREFECT_API_URL: api_url}), get_client(sync_client=True) as client:
        error = client.api_healthcheck()
    if error and not hasattr(error, "response"):  # a refusal for want of a login is an answer
        return (
            f"cannot reach Prefect at {redacted(api_url)}. "
            "Set PREFECT_API_URL to a server that every worker can reach."
        )
    return None


class _Data(WorkerPlugin):
    """The fold on a worker. The scheduler sends it to each once, also to one that joins later."""

    def __init__(self, fold: Fold) -> None:
        self.fold = fold

    def setup(self, worker: Worker) -> None:
        self._benches: dict[int, Workbench] = {}
        worker.log_event("recs-data", {"events": len(self.fold.train)})

    def bench(self) -> Workbench:
        """This thread's, since a workbench is not shared between threads."""
        return self._benches.setdefault(threading.get_ident(), Workbench(self.fold.train))


def _trial(key: str, proposal: Proposal) -> Trial:
    data = get_worker().plugins[key]
    assert isinstance(data, _Data)
    return attempt(proposal, data.bench(), data.fold)
