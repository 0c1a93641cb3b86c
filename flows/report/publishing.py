"""The last step of a flow: write the report into the home, and log it to MLflow."""

from dataclasses import replace
from pathlib import Path

from flows.options import Retraining
from flows.orchestration.connection import announce, step
from flows.training.job import Job
from flows.training.result import Result

ARTIFACT = "report.html"


@step("report")
def with_report(job: Job, options: Retraining, result: Result) -> Result:
    """`result`, with its report's path. The gate has decided, so no fault here fails the run."""
    announce("Writing the report")
    try:
        from flows.report.page import render

        page = render(result, simulated=Path(options.source).parent == job.home.simulated)
        version = None if result.outcome == "unchanged" else result.version
        draft, path = job.scratch / ARTIFACT, job.home.report(result.name, version)
        draft.write_text(page, encoding="utf-8")
        path.parent.mkdir(parents=True, exist_ok=True)
        result = replace(result, report=draft.replace(path))
        result.run.client.log_text(result.run.id, page, ARTIFACT)
    except Exception as error:
        undone = "logged to MLflow" if result.report else "written"
        announce(f"  The report could not be {undone}, but the run's outcome stands: {error}")
    return result
