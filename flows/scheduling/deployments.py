"""A model's two deployments in Prefect, and the runs that they have missed."""

import hashlib
import json
import secrets
from datetime import UTC, datetime
from typing import Any
from uuid import UUID

from prefect.client.orchestration import PrefectClient
from prefect.client.schemas.actions import DeploymentScheduleCreate
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.objects import FlowRun
from prefect.client.schemas.responses import DeploymentResponse
from prefect.client.schemas.schedules import CronSchedule
from prefect.deployments.runner import EntrypointType
from prefect.exceptions import ObjectNotFound
from prefect.runner import Runner
from prefect.states import Cancelled, Crashed

from flows.home import Home
from flows.options import Scheduling
from flows.scheduling import runs
from flows.scheduling.checks import NO_CRON
from recs.errors import RecsError

Deployments = dict[str, DeploymentResponse]  # by command


def deployment_name(home: Home, name: str, shared: bool) -> str:
    """On a shared server, two homes whose models have one name must not take each other's runs."""
    if not shared:
        return name
    mark = home.path / "id"
    with home.lock("id"):
        if not mark.exists() or not mark.stat().st_size:
            mark.write_text(secrets.token_hex(3))
    return f"{name}-{mark.read_text()}"


async def deploy(
    client: PrefectClient, runner: Runner, options: Scheduling, name: str
) -> Deployments:
    """Create or update both deployments, and have `runner` serve them.

    What was changed in Prefect's UI stays, until the schedule is started with other options.
    """
    crons = {"retrain": options.cron, "train": options.tune_cron}
    resuming, parameters, deployed = not any(crons.values()), runs.stored(options), {}
    for command, flow in runs.FLOWS.items():
        earlier = await _find(client, f"{flow.name}/{name}")
        wanted = _definition(crons[command], options.timezone, parameters)
        if earlier and (resuming or earlier.version == wanted["version"]):
            wanted = _as_it_is(earlier)
        elif resuming:
            raise RecsError(NO_CRON)
        identity = await runner.aadd_flow(
            flow, name, entrypoint_type=EntrypointType.MODULE_PATH, **wanted
        )
        deployed[command] = await client.read_deployment(identity)
    return deployed


async def skip_missed(client: PrefectClient, deployed: Deployments, keep: int) -> int:
    """Cancel each deployment's overdue runs but the latest `keep`. Those started by hand stay."""
    skipped, now = 0, datetime.now(UTC)
    for deployment in deployed.values():
        overdue = await _runs(client, deployment.id, "SCHEDULED", before=now)
        missed = [run for run in overdue if run.auto_scheduled]
        missed.sort(key=lambda run: run.expected_start_time or now, reverse=True)
        for run in missed[keep:]:
            cause = "Its time passed while it could not start."
            await client.set_flow_run_state(run.id, Cancelled(name="Skipped", message=cause))
            skipped += 1
    return skipped


async def close_unstarted(client: PrefectClient, deployed: Deployments) -> None:
    """End the runs that a killed runner had taken, and never began."""
    for deployment in deployed.values():
        for run in await _runs(client, deployment.id, "PENDING"):
            await client.set_flow_run_state(run.id, Crashed(message="Its runner was killed."))


async def run_now(client: PrefectClient, deployment: DeploymentResponse) -> None:
    """Ask for a run, unless one is waiting."""
    if not await _runs(client, deployment.id, "SCHEDULED", before=datetime.now(UTC)):
        await client.create_flow_run_from_deployment(deployment.id)


def _definition(cron: str | None, timezone: str, parameters: dict[str, Any]) -> dict[str, Any]:
    digest = hashlib.sha256(json.dumps([cron, timezone, parameters], sort_keys=True).encode())
    return {
        "version": digest.hexdigest()[:8],
        "parameters": parameters,
        "schedules": [CronSchedule(cron=cron, timezone=timezone)] if cron else [],
        "paused": False,
    }


def _as_it_is(deployment: DeploymentResponse) -> dict[str, Any]:
    kept = {"schedule", "active", "parameters", "slug"}
    return {
        "version": deployment.version,
        "parameters": deployment.parameters,
        "schedules": [
            DeploymentScheduleCreate(**{name: getattr(entry, name) for name in kept})
            for entry in deployment.schedules
        ],
        "paused": deployment.paused,
        "tags": deployment.tags,
    }


async def _find(client: PrefectClient, name: str) -> DeploymentResponse | None:
    try:
        return await client.read_deployment_by_name(name)
    except ObjectNotFound:
        return None


async def _runs(
    client: PrefectClient, deployment: UUID, state: str, before: datetime | None = None
) -> list[FlowRun]:
    wanted = FlowRunFilter.model_validate(
        {
            "deployment_id": {"any_": [deployment]},
            "state": {"type": {"any_": [state]}},
            "expected_start_time": {"before_": before},
        }
    )
    found: list[FlowRun] = []
    while page := await client.read_flow_runs(flow_run_filter=wanted, offset=len(found)):
        found += page
    return found
