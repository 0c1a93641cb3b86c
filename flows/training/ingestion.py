"""A run's data: read, filtered and split, and what a version remembers of how."""

import hashlib
from dataclasses import dataclass, replace
from typing import Any

import recs
from flows import sources
from flows.declaration import chosen
from flows.options import Common, Retraining, values
from flows.orchestration.connection import announce, step
from flows.registry.record import Coverage, Record
from flows.training import gate
from recs.data import splits
from recs.data.catalog import Catalog
from recs.data.events import Events
from recs.data.reading.sources import is_one_table
from recs.data.sql import SourceUnavailable, is_url
from recs.data.summary import MANY_REPEATS, counted, describe, summarize

RETRY_SECONDS = [2, 10, 30]
WORTH_TELLING = ("Rows left out", "Catalog", "Note")


@dataclass(frozen=True)
class Data:
    events: Events
    catalog: Catalog | None
    summary: dict[str, Any]
    coverage: Coverage
    fault: str | None  # why the log looks broken beside the champion's
    fingerprint: str


def _may_pass(task: Any, task_run: Any, state: Any) -> bool:
    error = state.result(raise_on_failure=False)
    passing = isinstance(error, SourceUnavailable)
    if passing:
        announce(f"{error} Trying again.")
    return passing


PATIENT: dict[str, Any] = {  # for a step that may meet a database that does not answer
    "retries": len(RETRY_SECONDS),
    "retry_delay_seconds": RETRY_SECONDS,
    "retry_condition_fn": _may_pass,
}


@step("ingest", **PATIENT)
def ingest(options: Retraining, champion: Record | None) -> Data:
    """Read the log and the catalog. A database that does not answer is tried again."""
    announce(f"Reading {options.source}")
    reading = options.read_options
    if options.split == "paper":
        reading = replace(reading, ties="file-order")
    source = sources.opened(options.source)
    # The options may be the champion's, for a file that `Events` now stand in for.
    log = source if isinstance(source, Events) else recs.read_events(source, reading)
    catalog = None
    if options.catalog:
        catalog = recs.read_catalog(sources.opened(options.catalog), **options.catalog_options)
    events = splits.filtered(log, options.min_events) if options.min_events else log
    counts = {"event": len(events), "user": len(events.users), "item": len(events.items)}
    sizes = ", ".join(counted(count, noun) for noun, count in counts.items())
    announce(f"  {sizes}" + (", {:.10} to {:.10}".format(*events.period) if events.period else ""))
    # The gate sees the log before `min_events`, which drops more users as a window rolls on.
    fault = gate.log_fault(log, champion.coverage) if champion else None
    if fault:
        announce(f"  The log looks broken, so this run will not be promoted: {fault}.")
    summary = summarize(events, catalog)
    many_repeats = summary["repeat_share"] >= MANY_REPEATS and not options.repeats
    for label, text in describe(summary):
        if (label in WORTH_TELLING and text != "none") or (label == "Repeats" and many_repeats):
            announce(f"  {label}: {text}")
    fingerprint = _fingerprint(events, catalog, bool(options.repeats))
    return Data(events, catalog, summary, gate.coverage(log), fault, fingerprint)


@step("split")
def split_log(data: Data, options: Retraining) -> splits.Split:
    split = splits.split(
        data.events, options.split, seed=options.seed, repeats=bool(options.repeats)
    )
    cases = f"{len(split.validation.cases):,} validation and {len(split.test.cases):,} test cases"
    announce(f"Split by {split.kind}: {cases}")
    return split


def can_compare(split: splits.Split) -> bool:
    return len(split.validation.cases) >= splits.MIN_CASES and len(split.test.cases) > 0


def remembered(options: Retraining) -> dict[str, Any]:
    """The options that `retrain` will need again."""
    general = values(options, Common)
    kept = {k: v for k, v in values(options, Retraining).items() if k not in general}
    return kept | {k: sources.absolute(kept[k]) for k in ("events", "catalog") if kept[k]}


def recalled(options: Retraining, champion: Record) -> Retraining:
    """The champion's options, except where `options` give their own."""
    given = chosen(options, Retraining)
    earlier = dict(champion.options)
    for source, prefix in (("events", ""), ("catalog", "catalog_")):
        parts = {f"{prefix}table", f"{prefix}query"}
        new = given.get(source)
        other_kind = new and (is_url(new) != is_url(earlier[source]) or is_one_table(new))
        if other_kind or parts & given.keys():
            earlier |= dict.fromkeys(parts)
    return Retraining(**earlier | given)


def _fingerprint(events: Events, catalog: Catalog | None, repeats: bool) -> str:
    digest = hashlib.sha256(f"{events.fingerprint} {repeats}".encode())
    if catalog is not None:
        for batch in catalog.table.sort_by("item").to_batches(10_000):
            digest.update(repr(batch.to_pydict()).encode(errors="surrogatepass"))
    return digest.hexdigest()[:16]
