"""What a log holds and how it was read: as JSON for a tracker, and as lines for a person."""

from dataclasses import asdict
from typing import Any

import numpy as np

from recs.data.catalog import Catalog
from recs.data.events import Events
from recs.data.ids import UNKNOWN
from recs.data.splits import default_split
from recs.kernels.compiler import kernel

MANY_REPEATS = 0.2  # share of events
HEAVY_EVENTS = 1_000  # a very heavy user has more than this,
HEAVY_FACTOR = 20  # and this many times the median user's

SPLITS = {
    "time": "the last tenth of events is test, and the tenth before it validation",
    "last": "each user's last instant is test, and the one before it validation",
    "paper": "each user's last event goes to test or to validation, with equal chance",
    "random": "one item per user is test, and one validation",
}


def summarize(events: Events, catalog: Catalog | None = None) -> dict[str, Any]:
    """Counts and findings, with no user's id among them."""
    per_user = np.diff(events.indptr)
    median = float(np.median(per_user))
    heavy_from = int(max(HEAVY_EVENTS, HEAVY_FACTOR * median))
    heavy = per_user[per_user > heavy_from]
    tied, repeats = _count(events.indptr, events.item, events.position, len(events.items))
    first, last = events.period or (None, None)
    summary = {
        "events": len(events),
        "users": len(events.users),
        "items": len(events.items),
        "timing": events.timing,
        "first": first,
        "last": last,
        "ties": events.ties,
        "tied_share": tied / len(events),
        "repeat_share": repeats / len(events),
        "events_per_user": {"median": median, "max": int(per_user.max())},
        "heavy_users": {"over": heavy_from, "users": len(heavy), "events": int(heavy.sum())},
        "split": default_split(events),
        "fingerprint": events.fingerprint,
    }
    if events.report is not None:
        summary |= asdict(events.report)
    if catalog is not None:
        known = int(np.count_nonzero(catalog.rows(events.items) != UNKNOWN))
        summary["catalog"] = {"items": len(catalog), "in_log": known, "notes": list(catalog.notes)}
    return summary


def describe(summary: dict[str, Any]) -> list[tuple[str, str]]:
    """A summary as (label, text) lines. They quote the log, so never show them as markup."""
    lines = []
    if "source" in summary:
        files = f" in {summary['files']:,} files" if summary["files"] > 1 else ""
        lines.append(("Source", f"{summary['source']}: {counted(summary['rows'], 'row')}{files}"))
        for role, column in summary["columns"].items():
            use = "; it filters rows, and weighs none" if role in ("rating", "quantity") else ""
            lines.append((f"{role.title()} column", f"{column['name']!r}, {column['why']}{use}"))
        if kinds := summary["kinds"]:
            weights = ", ".join(f"{kind!r} {weight:g}" for kind, weight in kinds.items())
            lines.append(("Hits by kind", weights))
        causes = [f"{rows:,} with {cause}" for cause, rows in summary["left_out"].items()]
        lines.append(("Rows left out", "; ".join(causes) or "none"))
    typical = summary["events_per_user"]
    lines += [
        ("Events", f"{summary['events']:,}"),
        ("Users", f"{summary['users']:,}, with a median of {counted(typical['median'], 'event')}"),
        ("Items", f"{summary['items']:,}"),
        ("Time", _time(summary)),
        ("Ties", _ties(summary)),
        ("Repeats", _repeats(summary["repeat_share"])),
        ("Very heavy users", _heavy(summary)),
        ("Split", _split(summary["split"])),
    ]
    if catalog := summary.get("catalog"):
        cover = (
            f"{counted(catalog['items'], 'item')}. They cover {catalog['in_log']:,} of the log's"
        )
        doubt = " Check that both write ids alike." * (catalog["in_log"] < summary["items"] / 2)
        notes = " ".join(catalog["notes"])
        lines.append(("Catalog", f"{cover} {summary['items']:,}.{doubt} {notes}".strip()))
    return lines + [("Note", note) for note in summary.get("notes", [])]


def counted(count: float, noun: str) -> str:
    """As in "1 event" and "1,200 events"."""
    return f"{count:,.12g} {noun}{'s' * (count != 1)}"


def _split(kind: str) -> str:
    why = "hardly any user has two instants, so " * (kind == "random")
    return f"{kind}: {why}{SPLITS[kind]}"


def _percent(share: float) -> str:
    return "under 0.1%" if 0 < share < 0.001 else f"{share:.1%}"


def _time(summary: dict[str, Any]) -> str:
    if summary["timing"] == "none":
        return "none, so all of a user's events are simultaneous"
    if summary["timing"] == "order":
        return "an order, not a clock, so decay and trends are off"
    first, last = (summary[end].replace("T", " ").removesuffix("Z") for end in ("first", "last"))
    form = f", read as {summary['time_format']}" if "time_format" in summary else ""
    return f"{first} to {last} UTC{form}"


def _ties(summary: dict[str, Any]) -> str:
    if summary["ties"] == "file-order":
        return "broken by the order of the rows"
    if not summary["tied_share"]:
        return "none"
    return (
        f"{_percent(summary['tied_share'])} of events share their instant with another of the "
        "user's, as in a basket. If the rows' order is real, pass --ties file-order."
    )


def _repeats(share: float) -> str:
    text = f"{_percent(share)} of events return to an item that the user already had"
    if share < MANY_REPEATS:
        return text
    return (
        f"{text}. With --repeats, such items may be recommended again, and count in evaluation. "
        "Without it, lists and scores hold only items that are new to the user."
    )


def _heavy(summary: dict[str, Any]) -> str:
    heavy, most = summary["heavy_users"], summary["events_per_user"]["max"]
    if not heavy["users"]:
        return f"none; the heaviest has {counted(most, 'event')}"
    return (
        f"{heavy['users']:,} with over {heavy['over']:,} events (up to {most:,}), who hold "
        f"{heavy['events'] / summary['events']:.1%} of the log. Look for crawlers or a guest id."
    )


@kernel
def _count(
    indptr: np.ndarray, item: np.ndarray, position: np.ndarray, items: int
) -> tuple[int, int]:
    """Events that share their instant, and events whose item the user had at an earlier one."""
    owner, since = np.full(items, -1, np.int64), np.zeros(items, np.int32)
    tied = repeats = 0
    for user in range(len(indptr) - 1):
        first, last = indptr[user], indptr[user + 1]
        for at in range(first, last):
            before = at > first and position[at - 1] == position[at]
            tied += before or (at + 1 < last and position[at + 1] == position[at])
            if owner[item[at]] != user:
                owner[item[at]], since[item[at]] = user, position[at]
            repeats += since[item[at]] < position[at]
    return tied, repeats
