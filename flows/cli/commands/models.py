"""List a model's versions, with their test figures, their data and their age."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from flows.home import Home
from flows.options import Common
from flows.terminal import show, show_json, show_table

if TYPE_CHECKING:
    from flows.registry.versions import Version

Options = Common


def run(options: Options) -> None:
    from flows.registry.champion import no_champion
    from flows.registry.versions import Registry

    registry = Registry.existing(Home(options.home), options.name)
    versions, champion, names = registry.versions(), registry.champion(), registry.champions()
    if not versions:
        raise no_champion(registry.home, options.name, names)
    number = champion.number if champion else None
    entries = [_entry(version, number) for version in versions]
    if options.json:
        show_json({"name": options.name, "champion": number, "versions": entries})
        return
    metric = next((entry["metric"] for entry in entries if entry["metric"]), "ndcg_at_10")
    header = ["version", "status", "family", f"test {metric}", "events", "data", "age"]
    rows = [_row(entry, metric) for entry in entries]
    show_table(header, rows, right=["version", header[3], "events", "age"])
    if others := [name for name in names if name != options.name]:
        show(f"\nOther models, for --name: {', '.join(others)}")


def _entry(version: "Version", champion: str | None) -> dict[str, Any]:
    record = version.record
    marks = record.coverage.marks if record else []
    period = [datetime.fromtimestamp(at, UTC).isoformat() for at in marks[:1] + marks[-1:]]
    return {
        "version": version.number,
        "champion": version.number == champion,
        "refusal": version.refusal,
        "created": version.created.isoformat(timespec="seconds"),
        "run_id": version.run_id,
        "family": record and record.family,
        "params": record and {k: v for k, v in record.settings.items() if k != "model"},
        "metric": record and record.options["metric"],
        "test": record and record.test,
        "source": record and record.options["events"],
        "events": record and record.coverage.events,
        "period": period or None,
    }


def _row(entry: dict[str, Any], metric: str) -> list[str]:
    return [
        entry["version"],
        "champion" if entry["champion"] else "refused" if entry["refusal"] else "",
        entry["family"] or "",
        f"{entry['test'][metric]:.4f}" if entry["test"] else "not evaluated",
        f"{entry['events']:,}" if entry["events"] else "",
        "{:.10} to {:.10}".format(*entry["period"]) if entry["period"] else "",
        _age(datetime.fromisoformat(entry["created"])),
    ]


def _age(created: datetime) -> str:
    minutes = max(datetime.now(UTC).timestamp() - created.timestamp(), 0) / 60
    if minutes < 120:
        return f"{minutes:.0f} min"
    return f"{minutes / 60:.0f} h" if minutes < 48 * 60 else f"{minutes / (24 * 60):.0f} days"
