"""The Prefect that a flow reports to: the user's own, or else one on the home."""

import logging
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import cache
from typing import Any
from uuid import UUID

from flows.errors import is_full_disk
from flows.home import Home
from flows.terminal import say
from recs.data.sql import redacted
from recs.errors import RecsError

SETTLE_SECONDS = 2


def silence(home: Home) -> None:
    """Keep a command's Prefect in the home, and its logs off the terminal. Call before import."""
    os.environ["PREFECT_HOME"] = str(home.prefect)
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    os.environ.setdefault("PREFECT_LOGGING_INTERNAL_LEVEL", "CRITICAL")
    logging.raiseExceptions = False  # else Prefect prints a traceback for a log that it cannot send


@contextmanager
def connected(home: Home, prepare: Callable[[], object]) -> Iterator[None]:
    """Flows called inside the block have a server. `prepare` runs while that starts."""
    if _has_server():
        prepare()
        require_answer()
        with _explained("Check the server at PREFECT_API_URL"):
            yield
        return

    from flows.orchestration.lasting_server import LastingServer
    from flows.orchestration.prefect_server import TemporaryServer

    server, started = LastingServer.join(home) or TemporaryServer(home), datetime.now(UTC)
    try:
        prepare()
        from prefect.settings import PREFECT_API_URL, PREFECT_HOME, temporary_settings

        server.wait()
        with temporary_settings({PREFECT_API_URL: server.api_url, PREFECT_HOME: home.prefect}):
            try:
                with _explained(f"Check that the disk has room, and see {server.log}"):
                    yield
            finally:
                _settle(started)
    finally:
        server.stop()


def step(name: str, **options: Any) -> Callable[[Any], Any]:
    """A Prefect task whose arguments are not hashed, and whose result is not pickled."""
    from prefect import task
    from prefect.cache_policies import NO_CACHE

    named: dict[str, Any] = {"task_run_name": name} | options
    return task(name=name, cache_policy=NO_CACHE, persist_result=False, **named)


def announce(text: str) -> None:
    """Tell of progress on stderr, and in the log of the Prefect run."""
    say(text)
    _run_log().info(text)


def mark_crashed(flow_run_id: str) -> None:
    """Close what a killed process left running in Prefect."""
    from prefect import get_client
    from prefect.client.schemas.filters import FlowRunFilter, FlowRunFilterId
    from prefect.states import Crashed

    wanted = FlowRunFilter(id=FlowRunFilterId(any_=[UUID(flow_run_id)]))
    message = "Its process was killed."
    with get_client(sync_client=True) as client:
        for task_run in client.read_task_runs(flow_run_filter=wanted):
            if not _has_ended(task_run):
                client.set_task_run_state(task_run.id, Crashed(message=message), force=True)
        for flow_run in client.read_flow_runs(flow_run_filter=wanted):
            if not _has_ended(flow_run):
                client.set_flow_run_state(flow_run.id, Crashed(message=message), force=True)


@cache
def _run_log() -> logging.Logger:
    from prefect.logging.handlers import APILogHandler

    logger = logging.getLogger("recs.run")
    logger.setLevel(logging.INFO)
    logger.addHandler(APILogHandler())
    logger.propagate = False
    return logger


@contextmanager
def _explained(mend: str) -> Iterator[None]:
    import httpx

    try:
        yield
    except httpx.HTTPError as error:
        if is_full_disk(error):
            raise
        cause = redacted(str(error).partition("\n")[0]) or type(error).__name__
        raise RecsError(f"Prefect's server failed: {cause}. {mend}.") from None


def _has_ended(run: Any) -> bool:
    return run.state is not None and run.state.is_final()


def _has_server() -> bool:
    if "prefect" not in sys.modules:
        return bool(os.environ.get("PREFECT_API_URL"))
    from prefect.context import FlowRunContext, TaskRunContext
    from prefect.settings import get_current_settings

    return bool(FlowRunContext.get() or TaskRunContext.get() or get_current_settings().api.url)


def require_answer() -> None:
    from prefect import get_client

    with get_client(sync_client=True) as client:
        if client.api_healthcheck() is not None:
            raise RecsError(
                f"Prefect does not answer at {redacted(str(client.api_url))}. "
                "Start it, or unset PREFECT_API_URL to run without it."
            )


def _settle(started: datetime) -> None:
    """Tasks report through a queue. Let the server record them before it is stopped."""
    import httpx
    from prefect import get_client
    from prefect.client.schemas.filters import TaskRunFilter, TaskRunFilterStartTime
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    APILogWorker.drain_all(timeout=SETTLE_SECONDS)
    EventsWorker.drain_all(timeout=SETTLE_SECONDS)
    recent = TaskRunFilter(start_time=TaskRunFilterStartTime.model_validate({"after_": started}))
    deadline, seen = time.monotonic() + SETTLE_SECONDS, None
    with suppress(httpx.HTTPError), get_client(sync_client=True) as client:
        while time.monotonic() < deadline:
            runs = client.read_task_runs(task_run_filter=recent)
            if len(runs) == seen and all(map(_has_ended, runs)):
                return
            seen = len(runs)
            time.sleep(0.05)
