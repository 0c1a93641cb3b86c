"""The process that waits for a model's scheduled runs, and starts each in a process of its own."""

import asyncio
import io
import os
import signal
from contextlib import redirect_stdout, suppress
from typing import Any

import httpx
from prefect import get_client
from prefect.client.orchestration import PrefectClient
from prefect.client.schemas.responses import DeploymentResponse
from prefect.deployments.runner import DeploymentApplyError
from prefect.runner import Runner

from flows.declaration import build
from flows.home import Home
from flows.options import Scheduling, Training, values
from flows.orchestration.connection import require_answer
from flows.orchestration.lasting_server import LastingServer
from flows.scheduling import deployments, runs
from flows.scheduling.checks import next_time
from flows.scheduling.deployments import Deployments
from flows.terminal import say, show, show_json, show_table
from flows.tuning import plan
from flows.ui import links
from recs.errors import RecsError

WATCH_SECONDS = 5


def serve(options: Scheduling, server: LastingServer | None) -> None:
    """Deploy, and run what comes due until SIGTERM or Ctrl-C."""
    os.environ |= {"RECS_HOME": str(Home(options.home).path), "RECS_NAME": options.name}
    for cron in filter(None, (options.cron, options.tune_cron)):
        next_time(cron, options.timezone)
        plan.check(Training(**values(options, Training)))
        runs.completed(options)
    if server:
        server.wait()
    require_answer()
    asyncio.run(_Schedule(options, server).keep())


class _Schedule:
    def __init__(self, options: Scheduling, server: LastingServer | None) -> None:
        self._options, self._server, self._home = options, server, Home(options.home)
        self._name = deployments.deployment_name(self._home, options.name, shared=server is None)
        self._deployed: Deployments = {}

    async def keep(self) -> None:
        """Prefect's runner gives up after three failed polls, so an outage ends with a new one."""
        async with get_client() as client:
            runner = await self._deploy(client, keep_missed=0)
            await self._begin(client)
            watch = asyncio.create_task(self._watch(client))
            try:
                while not await _run_until_stopped(runner):
                    say("Prefect does not answer. The schedule goes on when it does.")
                    runner = await self._deploy_when_back(client)
                    say("Prefect answers again.")
            finally:
                watch.cancel()

    async def _deploy(self, client: PrefectClient, keep_missed: int) -> Runner:
        # One run at a time. A deployment's own limit would keep a killed run's slot.
        runner = Runner(limit=1, pause_on_shutdown=False)
        self._deployed = await deployments.deploy(client, runner, self._options, self._name)
        await deployments.close_unstarted(client, self._deployed)
        if skipped := await deployments.skip_missed(client, self._deployed, keep_missed):
            say(f"Skipped {skipped:,} run{'s' * (skipped > 1)} whose time had passed.")
        return runner

    async def _deploy_when_back(self, client: PrefectClient) -> Runner:
        while True:
            await asyncio.sleep(WATCH_SECONDS)
            with suppress(httpx.HTTPError, DeploymentApplyError):
                return await self._deploy(client, keep_missed=1)

    async def _begin(self, client: PrefectClient) -> None:
        options = self._options
        place: dict[str, Any] = {"home": options.home, "name": options.name}
        stored = build(runs.Parameters, self._deployed["retrain"].parameters | place)
        _, champion = runs.completed(stored)
        _show(self._home, self._deployed, options.json)
        if champion is None:
            say(f"{options.name} has no champion yet, so a first run starts now.")
            await deployments.run_now(client, self._deployed["train"])
        say("Runs start for as long as this command runs. Press Ctrl-C to stop.")

    async def _watch(self, client: PrefectClient) -> None:
        """Keep the server up, let no queue grow behind a long run, and leave a sign of life."""
        while True:
            try:
                if self._server:
                    self._server.revive()
                await deployments.skip_missed(client, self._deployed, keep=1)
                (self._home.path / "locks" / f"schedule-{self._options.name}.alive").touch()
            except (RecsError, OSError) as error:
                say(str(error))
            except Exception:  # the runner tells of a server that does not answer
                pass
            await asyncio.sleep(WATCH_SECONDS)


async def _run_until_stopped(runner: Runner) -> bool:
    """False if the runner gave up, and was not told to stop."""
    signal.signal(signal.SIGINT, runner.handle_sigterm)  # it takes SIGTERM by itself
    try:
        with redirect_stdout(io.StringIO()):  # it prints a traceback for each failed poll
            await runner.start()
    except Exception:
        return runner.stopping
    finally:
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, signal.default_int_handler)
    return True


def _show(home: Home, deployed: Deployments, as_json: bool) -> None:
    rows = [row for command, found in deployed.items() for row in _rows(command, found)]
    url = f"{links.prefect_url(home)}/deployments"
    if as_json:
        show_json({"schedules": rows, "url": url})
        return
    show_table(list(rows[0]), [[cell or "" for cell in row.values()] for row in rows])
    show(f"Prefect: {url}")


def _rows(command: str, deployment: DeploymentResponse) -> list[dict[str, Any]]:
    rows = []
    for entry in deployment.schedules:
        cron, zone = (
            getattr(entry.schedule, "cron", None),
            getattr(entry.schedule, "timezone", None),
        )
        due = f"{next_time(cron, zone):%Y-%m-%d %H:%M %Z}" if cron else "see Prefect"
        rows.append([cron, zone, due if entry.active and not deployment.paused else "paused"])
    header = ("deployment", "cron", "timezone", "next")
    name = f"recs-{command}/{deployment.name}"
    rows = rows or [[None, None, "when asked"]]
    return [dict(zip(header, [name, *row], strict=True)) for row in rows]
