"""Links from a run's page in MLflow to its page in Prefect, and back."""

import os
import re
from urllib.parse import urlsplit
from uuid import UUID

from flows.home import Home
from flows.tracking.runs import FLOW_RUN, NOTE, ROLE, Run
from flows.ui import addresses

ARTIFACT = "mlflow-run"
MENDED_RUNS = 200

_LINKS = "recs.links"  # the two addresses that a run's links were made for
_LINE = re.compile(r"\s*\[Open this run in Prefect\]\(\S*\)")


def mlflow_url(home: Home) -> str:
    if not home.tracking_uri.startswith("http"):
        return addresses.last_url(home, "MLflow")
    return _public(os.environ.get("RECS_MLFLOW_UI_URL") or home.tracking_uri)


def prefect_url(home: Home) -> str:
    given = os.environ.get("PREFECT_UI_URL") or os.environ.get("PREFECT_API_URL")
    return _public(given).removesuffix("/api") if given else addresses.last_url(home, "Prefect")


def mlflow_page(home: Home, route: str) -> str:
    """Without the query, MLflow opens its pages for language models."""
    return f"{mlflow_url(home)}/#/{route}?workflowType=machine_learning"


def link(home: Home, run: Run) -> None:
    """Put each link in place, or bring it up to date."""
    from prefect import get_client
    from prefect.client.schemas.actions import ArtifactCreate, ArtifactUpdate
    from prefect.client.schemas.filters import ArtifactFilter

    found = run.client.get_run(run.id)
    flow_run_id = found.data.tags[FLOW_RUN]
    page = mlflow_page(home, f"experiments/{run.experiment_id}/runs/{run.id}")
    back = f"[Open {found.info.run_name} in MLflow]({page})"
    wanted = {"key": {"any_": [ARTIFACT]}, "flow_run_id": {"any_": [flow_run_id]}}
    with get_client(sync_client=True) as client:
        if earlier := client.read_artifacts(artifact_filter=ArtifactFilter.model_validate(wanted)):
            client.update_artifact(earlier[0].id, ArtifactUpdate(data=back, description=back))
        else:
            place = {"key": ARTIFACT, "type": "markdown", "flow_run_id": UUID(flow_run_id)}
            fresh = ArtifactCreate.model_validate(place | {"data": back, "description": back})
            client.create_artifact(fresh)
    forth = f"[Open this run in Prefect]({prefect_url(home)}/runs/flow-run/{flow_run_id})"
    note = _LINE.sub("", found.data.tags.get(NOTE, ""))
    run.log(tags={NOTE: f"{note}\n\n{forth}".lstrip(), _LINKS: _both(home)})


def mend(home: Home, experiment_id: str) -> None:
    """Point the latest runs' links at where the servers are now."""
    from flows.tracking.store import open_client

    ended = f"tags.`{ROLE}` = 'flow' AND attributes.status != 'RUNNING'"
    for found in open_client(home).search_runs([experiment_id], ended, max_results=MENDED_RUNS):
        tags = found.data.tags
        if tags.get(_LINKS) != _both(home) or not _LINE.search(tags.get(NOTE, "")):
            link(home, Run(home.tracking_uri, experiment_id, found.info.run_id))


def _both(home: Home) -> str:
    return f"{mlflow_url(home)} {prefect_url(home)}"


def _public(url: str) -> str:
    """The URL without a login."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}".rstrip("/")
