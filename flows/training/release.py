"""From chosen settings to a champion: refit on everything, register, gate, move the alias."""

from dataclasses import asdict, replace
from typing import Any

from flows.options import Retraining, Training
from flows.orchestration.connection import announce, step
from flows.registry import packaging
from flows.registry.record import Record
from flows.registry.versions import Registry, Version
from flows.tracking.runs import prefixed
from flows.training import gate
from flows.training.ingestion import Data, remembered
from flows.training.job import Job
from flows.training.result import Candidate, Result
from flows.tuning.tuned import Tuned, params
from recs.data.splits import Split
from recs.data.summary import counted
from recs.errors import RecsError
from recs.models import from_dict

Registered = list[tuple[Registry, Version]]  # the run's own model, then its companions


@step("register")
def register(
    job: Job, options: Retraining, data: Data, candidate: Candidate, companions: list[Candidate]
) -> Registered:
    """Refit on all events and register, one model at a time."""
    announce(f"Fitting {candidate.family} on all events, and registering")
    registered = [(job.registry, _add(job, job.registry, options, data, candidate))]
    for companion in companions:
        try:
            if registry := job.registry.companion(companion.family):
                registered.append((registry, _add(job, registry, options, data, companion)))
        except RecsError as error:
            announce(f"  {companion.family} is not registered by itself: {error}")
    return registered


@step("gate")
def pass_gate(
    options: Retraining, data: Data, candidate: Candidate, registered: Registered
) -> str | None:
    """Move the aliases, or else return why not."""
    refusal = gate.refusal(data.fault, candidate.against_popular, options.metric)
    for registry, version in registered:
        if refusal:
            registry.refuse(version, refusal)
        else:
            registry.promote(version, "the gate")
    return refusal


def log_conditions(job: Job, options: Retraining, data: Data) -> None:
    given = remembered(options)
    if isinstance(options, Training):
        given |= {
            name: getattr(options, name) for name in ("models", "trials", "timeout", "ranges")
        }
    given = {name: value for name, value in given.items() if value is not None}
    events = data.events
    sizes = {"events": len(events), "users": len(events.users), "items": len(events.items)}
    job.run.log(given | {"fingerprint": events.fingerprint}, sizes)
    job.run.client.log_dict(job.run.id, data.summary, "data.json")


def concluded(
    job: Job,
    options: Retraining,
    data: Data,
    split: Split,
    families: dict[str, Tuned],
    candidate: Candidate,
    registered: Registered,
    refusal: str | None,
) -> Result:
    """The run's result, which is also written to MLflow."""
    (_, version), *companions = registered
    subject = f"Version {version.number} of {options.name} ({candidate.family})"
    decision = f"{subject} is the new champion. {candidate.reason}"
    if refusal:
        decision = f"{subject} is refused, because {refusal}. {candidate.reason}"
    tuned = {name: found.best.settings for name, found in families.items() if found.best}
    settings = tuned | {candidate.family: candidate.settings}
    result = replace(
        _result(job, options, data, version, candidate, decision),
        promoted=refusal is None,
        refusal=refusal,
        split={"kind": split.kind, **split.sizes},
        families=families,
        notes={name: model.notes(data.events) for name, model in settings.items()},
        companions={registry.name: added.number for registry, added in companions},
    )
    _log(result, {f"{candidate.family}.{k}": v for k, v in params(candidate.settings).items()})
    return result


def unchanged(job: Job, options: Retraining, data: Data, champion: Record) -> Result:
    """The result of a retraining that has nothing new to learn."""
    version = job.registry.require_champion()
    decision = f"The log is unchanged since version {version.number}, so nothing is registered."
    candidate = Candidate(champion.family, from_dict(champion.settings), decision)
    result = _result(job, options, data, version, candidate, decision)
    _log(result, {})
    return result


def _result(
    job: Job, options: Retraining, data: Data, version: Version, candidate: Candidate, decision: str
) -> Result:
    return Result(
        name=options.name,
        version=version.number,
        promoted=False,
        decision=decision,
        refusal=None,
        candidate=candidate,
        folder=job.registry.folder(version),
        metric=options.metric,
        run=job.run,
        flow_run_id=job.flow_run_id,
        summary=data.summary,
    )


def _log(result: Result, settings: dict[str, Any]) -> None:
    candidate = result.candidate
    metrics = prefixed("test", candidate.test.metrics if candidate.test else None)
    for name in ("against_champion", "against_popular"):
        if difference := getattr(candidate, name):
            metrics |= prefixed(name, asdict(difference))
    tags = {"gate": result.outcome, "winner": result.winner, "version": result.version}
    tags |= {"decision": result.decision, "mlflow.note.content": result.decision}
    result.run.log(settings | {f"split.{k}": v for k, v in result.split.items()}, metrics, tags)


def _add(
    job: Job, registry: Registry, options: Retraining, data: Data, candidate: Candidate
) -> Version:
    model = candidate.settings.fit(data.events, repeats=bool(options.repeats), catalog=data.catalog)
    if registry is job.registry and (crawlers := model.trained.crawlers):
        announce(f"  Left out of the similarity, for very many items: {counted(crawlers, 'user')}")
    source = packaging.upload(model, registry, job.run.id, job.scratch)
    record = Record(
        candidate.family,
        candidate.settings.to_dict(),
        remembered(options),
        data.fingerprint,
        data.coverage,
        candidate.test.metrics if candidate.test else None,
    )
    owner = None if registry is job.registry else options.name
    return registry.add(source, job.run.id, record, owner)
