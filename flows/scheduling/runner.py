"""The process that waits for a model's scheduled runs, and starts each in a process of its own."""

import asyncio
import os
import signal
import sys
from contextlib import redirect_stdout, suppress
from typing import Any

import httpx
from prefect import get_client
from prefect.client.orchestration import PrefectClient
from prefect.client.schemas.responses import DeploymentResponse
from prefect.runner import Runner

from flows import links, plan
from flows.commands.schedule import Options
from flows.home import Home
from flows.lasting_server import LastingServer
from flows.options import Training, values
from flows.orchestration import require_answer
from flows.scheduling import deployments, runs
from flows.scheduling.checks import next_time
from flows.scheduling.deployments import Deployments
from flows.terminal import say, show, show_json, show_table
from recs.errors import RecsError

WATCH_SECONDS = 5


def serve(options: Options, server: LastingServer | None) -> None:
    """Deploy, and run what comes due until SIGTERM or Ctrl-C."""
    os.environ |= {"RECS_HOME": str(Home(options.home).path), "RECS_NAME": options.name}
    for cron in filter(None, (options.cron, options.tune_cron)):
        next_time(cron, options.timezone)
        plan.check(Training(**values(options, Training)))
        runs.completed(options)
    if server:
        server.wait()
    require_answer()
    asyncio.run(_serve(options, server))


async def _serve(options: Options, server: LastingServer | None) -> None:
    home = Home(options.home)
    # One run at a time. A deployment's own limit would keep a killed run's slot.
    runner = Runner(limit=1, pause_on_shutdown=False)
    async with get_client() as client:
        name = deployments.deployment_name(home, options.name, shared=server is None)
        deployed = await deployments.deploy(client, runner, options, name)
        await deployments.close_unstarted(client, deployed)
        if skipped := await deployments.skip_missed(client, deployed, keep=0):
            say(f"Skipped {skipped:,} run{'s' * (skipped > 1)} whose time had passed.")
        place: dict[str, Any] = {"home": options.home, "name": options.name}
        _, champion = runs.completed(runs.Parameters(**deployed["retrain"].parameters | place))
        _show(home, deployed, options.json)
        if champion is None:
            say(f"{options.name} has no champion yet, so a first run starts now.")
            await deployments.run_now(client, deployed["train"])
        say("Runs start for as long as this command runs. Press Ctrl-C to stop.")
        watch = asyncio.create_task(_watch(client, deployed, server))
        try:
            with redirect_stdout(sys.stderr):  # Prefect prints what its polls fail with
                await _poll(runner, client, deployed)
        finally:
            watch.cancel()


async def _poll(runner: Runner, client: PrefectClient, deployed: Deployments) -> None:
    """Prefect's runner gives up after three failed polls. A schedule outlasts an outage."""
    while True:
        signal.signal(signal.SIGINT, runner.handle_sigterm)
        try:
            await runner.start()
            return
        except Exception:
            if runner.stopping:
                return
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, signal.default_int_handler)
        say("Prefect does not answer. The schedule goes on when it does.")
        while True:
            await asyncio.sleep(WATCH_SECONDS)
            with suppress(httpx.HTTPError):
                await deployments.skip_missed(client, deployed, keep=1)
                break


async def _watch(
    client: PrefectClient, deployed: Deployments, server: LastingServer | None
) -> None:
    """Keep the server up, and let no queue grow behind a long run."""
    while True:
        await asyncio.sleep(WATCH_SECONDS)
        try:
            if server:
                server.revive()
            await deployments.skip_missed(client, deployed, keep=1)
        except (RecsError, OSError) as error:
            say(f"Prefect's server cannot start: {error}")
        except Exception:  # the runner tells of a server that does not answer
            continue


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
