"""The two Prefect flows. `flows.train` and `flows.retrain` start them; deployments name them."""

from prefect import flow

from flows.errors import Refused
from flows.options import Retraining, Training
from flows.report.publishing import with_report
from flows.training import release, selection
from flows.training.ingestion import can_compare, ingest, recalled, split_log
from flows.training.job import exclusive_job
from flows.training.result import Result
from flows.tuning import plan, studies
from recs.errors import RecsError


@flow(name="recs-train", flow_run_name="train {options.name}", persist_result=False)
def train_flow(options: Training) -> Result:
    """Tune every family, and promote the best settings if they pass the gate."""
    plan.check(options)
    with exclusive_job(options, "train") as job:
        data = ingest(options, job.champion())
        plan.check_ranges(options, data.events)
        release.log_conditions(job, options, data)
        split = split_log(data, options)
        if can_compare(split):
            families = selection.tune_families(job, options, data, split)
            winner = selection.winner_on_validation(families, options.metric)
            families = selection.score_on_test(families, split.test, winner)
            candidate = selection.meet_champion(
                families, winner, job.champion(), split.test, options.metric
            )
        else:
            families = {}
            candidate = selection.unevaluated(job.champion(), plan.default_family(options))
        companions = selection.companions(job, options, families)
        registered = release.register(job, options, data, candidate, companions)
        refusal = release.pass_gate(options, data, candidate, registered)
        studies.end_sweep(job.home, options.name)
        result = release.concluded(
            job, options, data, split, families, candidate, registered, refusal
        )
        return _unless_refused(with_report(job, options, result))


@flow(name="recs-retrain", flow_run_name="retrain {options.name}", persist_result=False)
def retrain_flow(options: Retraining) -> Result:
    """Fit the champion's settings on today's data, and promote that if it passes the gate."""
    plan.check(options)
    with exclusive_job(options, "retrain") as job:
        champion = job.registry.require_champion().record
        if champion is None:
            raise RecsError("The champion was not made by recs. Run `recs train EVENTS`.")
        options = recalled(options, champion)
        data = ingest(options, champion)
        release.log_conditions(job, options, data)
        if data.fingerprint == champion.fingerprint:
            return with_report(job, options, release.unchanged(job, options, data, champion))
        split = split_log(data, options)
        if can_compare(split):
            candidate = selection.score_champion(champion, split.test, options)
        else:
            candidate = selection.unevaluated(champion, champion.family)
        registered = release.register(job, options, data, candidate, [])
        refusal = release.pass_gate(options, data, candidate, registered)
        result = release.concluded(job, options, data, split, {}, candidate, registered, refusal)
        return _unless_refused(with_report(job, options, result))


def _unless_refused(result: Result) -> Result:
    """A refusal fails the run, so that Prefect shows it and its notifications fire."""
    if result.refusal:
        name = "" if result.name == "recs" else f" --name {result.name}"
        mend = f"If that is as it should be, run `recs promote {result.version}{name}`."
        raise Refused(f"Not promoted, because {result.refusal}. {mend}", result)
    return result
