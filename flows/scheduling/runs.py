"""The flows that are deployed: train or retrain, then export. Each option is a parameter."""

import inspect
import os
from collections.abc import Callable
from dataclasses import Field, dataclass, replace
from datetime import UTC, datetime
from typing import Any

from prefect import Flow, flow

import recs
from flows import sources
from flows.declaration import build, chosen, options_of
from flows.errors import Refused
from flows.home import Home
from flows.options import Exporting, Retraining, Training, values
from flows.orchestration.connection import announce, step
from flows.progress import PROGRESS
from flows.registry.record import Record
from flows.registry.versions import Registry
from flows.scheduling.checks import LOCATIONS, check_locations
from flows.signals import stop_never_lost
from flows.terminal import say
from flows.tracking.store import open_client
from flows.training.ingestion import PATIENT, recalled
from flows.training.pipeline import retrain_flow, train_flow
from flows.training.result import Result
from recs.data.sql import redacted
from recs.errors import RecsError
from recs.export import export

# The runner's environment gives these, so that a home can move and a form cannot redirect a run.
FROM_RUNNER = {"home": "RECS_HOME", "name": "RECS_NAME", "json": None}


@dataclass(frozen=True)
class Parameters(Exporting, Training):
    """What a scheduled run takes."""


def stored(options: Any) -> dict[str, Any]:
    """The options that were set, as a deployment keeps them."""
    given = {k: v for k, v in chosen(options, Parameters).items() if k not in FROM_RUNNER}
    return given | {name: sources.absolute(given[name]) for name in LOCATIONS if name in given}


def completed(options: Any) -> tuple[Parameters, Record | None]:
    """`options` with the champion's where they give none, and that champion."""
    home, given = Home(options.home), Parameters(**values(options, Parameters))
    version = Registry(home, options.name, open_client(home)).champion()
    champion = version.record if version else None
    if champion:
        given = replace(given, **values(recalled(given, champion)))
    elif not given.events:
        raise RecsError(
            f"{options.name!r} has no champion whose log could be read again. "
            "Name a log, as in `recs schedule events.csv --cron '0 3 * * *'`."
        )
    check_locations(given)
    return given, champion


@stop_never_lost()
def run(parameters: dict[str, Any], tune: bool) -> None:
    """A model that has no champion yet is tuned, whichever schedule comes first."""
    place: dict[str, Any] = {
        name: os.environ[variable] for name, variable in FROM_RUNNER.items() if variable
    }
    say(f"\n{datetime.now(UTC):%Y-%m-%d %H:%M:%S} UTC: a run on {place['name']} starts")
    try:
        filled = {name: value for name, value in parameters.items() if value != ""}
        given = build(Parameters, filled | place)
        options, champion = completed(given)
        with PROGRESS.ticking():
            if tune or champion is None:
                result = train_flow.fn(Training(**values(options, Training)))
            else:  # it recalls the champion's options itself, once it has the model's lock
                result = retrain_flow.fn(Retraining(**values(given, Retraining)))
        announce(result.decision)
        if result.promoted and options.export:
            export_lists(result, options)
    except Exception as error:
        say(f"The run failed: {error if isinstance(error, RecsError | Refused) else repr(error)}")
        raise


@step("export", **PATIENT)
def export_lists(result: Result, options: Parameters) -> None:
    assert options.export
    model, target = recs.load(result.folder), options.export
    rows = export(model, target, options.export_n, options.export_explain, options.export_table)
    announce(f"Wrote {rows:,} rows to {redacted(target)}, from version {result.version}.")


def _deployed(function: Callable[..., None], like: Flow[..., Any]) -> Flow[..., None]:
    """`function` as a flow whose form in Prefect's UI has a field for each option."""
    declared = [entry for entry in options_of(Parameters) if entry.name not in FROM_RUNNER]
    declared.sort(key=lambda entry: entry.name not in ("events", "catalog"))
    form = [_form_field(entry) for entry in declared]
    function.__signature__ = inspect.Signature(form)  # type: ignore[attr-defined]
    function.__annotations__ = {field.name: field.annotation for field in form}
    lines = [f"    {entry.name}: {entry.metadata['help']}" for entry in declared]
    function.__doc__ = "\n".join([f"{like.description}\n\nArgs:", *lines])
    command = like.name.removeprefix("recs-")
    return flow(
        name=like.name,
        description=like.description,
        flow_run_name=lambda: f"{command} {os.environ['RECS_NAME']}",
        persist_result=False,
    )(function)


def _form_field(entry: Field[Any]) -> inspect.Parameter:
    """An option that the champion remembers starts empty, since a default would overrule it."""
    kind: Any = entry.type
    remembered = entry in options_of(Retraining)
    return inspect.Parameter(
        entry.name,
        inspect.Parameter.POSITIONAL_OR_KEYWORD,
        default=None if remembered else entry.default,
        annotation=kind | None if remembered else kind,
    )


def _by_name(arguments: tuple[Any, ...], keywords: dict[str, Any]) -> dict[str, Any]:
    return dict(inspect.signature(_train).bind(*arguments, **keywords).arguments)


def _train(*arguments: Any, **keywords: Any) -> None:
    run(_by_name(arguments, keywords), tune=True)


def _retrain(*arguments: Any, **keywords: Any) -> None:
    run(_by_name(arguments, keywords), tune=False)


FLOWS = {"retrain": _deployed(_retrain, retrain_flow), "train": _deployed(_train, train_flow)}
