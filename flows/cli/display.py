"""Results as tables for people, or as JSON."""

import shlex
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from flows.errors import Refused
from flows.figures import decimals, figure, is_negligible
from flows.home import Home
from flows.options import Common, Retraining
from flows.terminal import show, show_json, show_table
from flows.training.result import Result
from flows.tuning.tuned import Tuned, params

if TYPE_CHECKING:
    from recs.evaluation import Evaluation

SHOWN_REASONS = 3


def run_flow(options: Retraining) -> Result:
    """Run a flow for a command, and print its result, also when the gate refuses it."""
    from flows.orchestration.connection import silence
    from flows.training.launch import launch

    silence(Home(options.home))
    try:
        result = launch(options)
    except Refused as refusal:
        if refusal.result:
            show_result(refusal.result, options.json)
        raise
    show_result(result, options.json)
    return result


def show_result(result: Result, as_json: bool) -> None:
    from recs.models.families import FAMILIES

    if as_json:
        show_json(result.to_json())
        return
    if result.split:
        show()
        _show_split(result)
    if result.families:
        show()
        _show_families(result)
    show()
    show(result.decision)
    family, notes = FAMILIES[result.winner], result.notes.get(result.winner, {})
    settings = [
        f"{name}={figure(value)}" + (f" ({notes[name]})" if name in notes else "")
        for name, value in params(result.candidate.settings).items()
        if (name in family.tuned and value is not None) or value != getattr(family.default, name)
    ]
    if settings:
        show(f"Settings: {', '.join(settings)}")
    if (test := result.candidate.test) is not None:
        score = f"{test.metrics[result.metric]:.4f}"
        show(f"Test: {result.metric} {score} (95% interval {_interval(test, result.metric)})")
    if result.companions:
        show(f"Also registered: {', '.join(result.companions)}")
    if result.report:
        show(f"Report: {result.report}")


def show_next(options: Common, *commands: str) -> None:
    """Commands to run next, with the home and name of this one."""
    where = "".join(
        f" --{name} {shlex.quote(getattr(options, name))}"
        for name in ("home", "name")
        if getattr(options, name) != getattr(Common, name)
    )
    show("\nNext:")
    for command in commands:
        show(f"  recs {command}{where}")


def show_answer(answer: dict[str, Any], as_json: bool) -> None:
    """A list in the shape of HTTP's answer."""
    items = answer["items"]
    if as_json:
        show_json(answer)
        return
    if not items:
        show("No item is left to recommend.")
        return
    columns: dict[str, Callable[[dict[str, Any]], str]] = {"item": lambda entry: entry["item"]}
    if any(entry["title"] for entry in items):
        columns["title"] = lambda entry: entry["title"] or ""
    places = decimals(items[0]["score"]) + 1
    columns |= {"score": lambda e: f"{e['score']:.{places}f}", "source": lambda e: e["source"]}
    if any(entry["reasons"] for entry in items):
        columns["reasons"] = lambda e: (
            _reasons(e["reasons"], e["score"]) if e["source"] == "model" else "trending"
        )
    rows = [[rank, *(cell(e) for cell in columns.values())] for rank, e in enumerate(items, 1)]
    show_table(["#", *columns], rows, right=["#", "score"])


def show_move(options: Common, version: str, before: str | None) -> None:
    """Tell of a promotion or a rollback."""
    if options.json:
        show_json({"name": options.name, "version": version, "previous": before})
    elif before == version:
        show(f"Version {version} is the champion of {options.name} already.")
    else:
        replaced = f", in place of version {before}" if before else ""
        show(f"Version {version} is now the champion of {options.name}{replaced}.")


def _reasons(reasons: list[dict[str, Any]], score: float) -> str:
    """The strongest reasons, for or against, and then the sum of the others."""
    ranked = sorted(reasons, key=lambda reason: -abs(reason["contribution"]))
    shown = [r for r in ranked[:SHOWN_REASONS] if not is_negligible(r["contribution"], score)]
    lines = [
        (r["contribution"], "trend" if r["item"] is None else f"{r['item']} {r['title'] or ''}")
        for r in shown
    ]
    if rest := ranked[len(shown) :]:
        lines.append((sum(reason["contribution"] for reason in rest), f"from {len(rest):,} more"))
    places = decimals(lines[0][0]) if lines else 0
    return "\n".join(f"{value:+z.{places}f} {cause}".rstrip() for value, cause in lines)


def _show_split(result: Result) -> None:
    split = result.split
    sizes = {
        "users": result.summary["users"],
        "items": result.summary["items"],
        "train events": split["train_events"],
        "test cases": split["test_cases"],
        "validation cases": split["validation_cases"],
    }
    row = [split["kind"], *(f"{size:,}" for size in sizes.values())]
    show_table(["split", *sizes], [row], right=sizes)


def _show_families(result: Result) -> None:
    header = ["family", "trials", "validation", "test", "95% interval", "hit rate", "coverage"]
    show(f"{result.metric} by family; hit rate and coverage are at 10, on test")
    rows = [_row(tuned, result.metric) for tuned in result.families.values()]
    show_table(header, rows, right=header[1:])


def _row(tuned: Tuned, metric: str) -> list[object]:
    found = tuned.best.metrics if tuned.best else None
    row = [tuned.family, len(tuned.trials), f"{found[metric]:.4f}" if found else "failed"]
    if tuned.test is None:
        return [*row, "", "", "", ""]
    test = tuned.test.metrics
    shares = [f"{test[name]:.1%}" for name in ("hit_rate_at_10", "coverage_at_10")]
    return [*row, f"{test[metric]:.4f}", _interval(tuned.test, metric), *shares]


def _interval(test: "Evaluation", metric: str) -> str:
    return "{:.4f} to {:.4f}".format(*test.interval(metric))
