"""Filling the report's template."""

from datetime import UTC, datetime
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

import recs
from flows.figures import figure
from flows.report import charts, examples, glossary, standings, sweeps
from flows.terminal import plain
from flows.training.result import Result
from flows.tuning.tuned import params
from recs.data.splits import MIN_CASES
from recs.data.summary import SPLITS, describe


def render(result: Result, simulated: bool = False) -> str:
    """The report of a run, as HTML. `simulated` says so of its log."""
    model = recs.load(result.folder)
    table = standings.standings(result)
    with charts.style():
        page = _template().render(
            result=result,
            simulated=simulated,
            written=datetime.now(UTC),
            recs_version=recs.__version__,
            model=model,
            metric=result.metric,
            standings=table,
            margins=standings.margins(result, table),
            by_history=standings.breakdown(table, result.metric, "history"),
            by_popularity=standings.breakdown(table, result.metric, "popularity"),
            sweeps=sweeps.sweeps(result),
            losses=sweeps.losses(result, model),
            examples=examples.examples(model),
            # The summary names the log's default split, and the run may have used another.
            data=[line for line in describe(result.summary) if line[0] != "Split"],
        )
    return plain(page)


def _template() -> Any:
    environment = Environment(
        loader=PackageLoader("flows.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "commas": "{:,}".format,
        "figure": figure,
        "score": "{:.4f}".format,
        "share": "{:.1%}".format,
        "signed": _signed,
    }
    environment.globals |= {
        "charts": charts,
        "glossary": glossary,
        "params": params,
        "MIN_CASES": MIN_CASES,
        "SPLITS": SPLITS,
        "MIN_USERS": examples.MIN_USERS,
    }
    return environment.get_template("report.html")


def _signed(value: float, decimals: int = 4) -> str:
    return f"{value:+.{decimals}f}".replace("-", "−")
