"""The reports of real runs, which share one home and one Prefect server."""

import base64
import re
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import matplotlib
import pytest
from markupsafe import escape

import flows
import recs
from flows.cli.display import show_result
from flows.errors import Refused
from flows.home import Home
from flows.orchestration.connection import connected
from flows.registry.champion import locate
from flows.report import charts
from flows.report.page import render

MARKUP = '<img src=x onerror="alert(1)"> $\\frac{$ {{ 7 }} \x1b[31m'


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    home = Home(tmp_path_factory.mktemp("home"))
    shop = recs.simulate_shop(users=400, items=60, events=6_000)
    log = shop.events.to_frame().sort_values("timestamp")
    log["user"] = "shopper-" + log["user"].astype(str)
    log.loc[log.index[:7], "user"] = None
    log = log.rename(columns={"user": "<script>"})
    given = {"home": str(home.path), "user": "<script>"}
    catalog = shop.catalog.assign(title=MARKUP)
    runs = {"home": home}
    with connected(home, lambda: None), pytest.MonkeyPatch.context() as patch:
        runs["trained"] = flows.train(log, catalog=catalog, models=["als"], trials=4, **given)
        runs["unchanged"] = flows.retrain(log, catalog=catalog, **given)
        with pytest.raises(Refused) as refusal:
            flows.retrain(log[:4_500], catalog=catalog, **given)
        runs["refused"] = refusal.value.result
        small = given | {"name": "small", "models": ["popular"]}
        runs["small"] = flows.train(log[:20], **small)
        patch.setattr(charts, "style", lambda: 1 / 0)
        runs["undrawn"] = flows.train(log[:30], **small)
    return runs


def page(result):
    return result.report.read_text(encoding="utf-8")


def drawings(html):
    return [base64.b64decode(text) for text in re.findall(r'svg\+xml;base64,([^"]+)', html)]


@pytest.mark.parametrize(
    ("run", "headline", "detail"),
    [
        ("trained", "Version 1 of recs is promoted", "als won on validation"),
        ("unchanged", "The log is unchanged since version 1", "still the champion"),
        ("refused", "Version 2 of recs is refused", "the log looks broken"),
        ("small", "Version 1 of small is promoted", "its accuracy is unknown"),
    ],
)
def test_every_run_logs_a_report_that_opens_with_its_decision(runs, run, headline, detail):
    result = runs[run]
    assert f"<h1>{headline}" in page(result)
    assert detail in page(result).partition("</header>")[0]
    logged = result.run.client.download_artifacts(result.run.id, "report.html")
    assert Path(logged).read_text(encoding="utf-8") == page(result)


@pytest.mark.parametrize("run", ["trained", "unchanged", "refused", "small"])
def test_a_report_names_no_user_and_loads_nothing(runs, run):
    html = page(runs[run])
    assert "shopper-" not in html
    links = re.findall(r'(?:src|href)="([^"]*)', html)
    assert links and all(link.startswith(("#", "data:")) for link in links)
    assert not re.search(r"url\(|@import|<script", html)


def test_the_path_is_printed(runs, capsys):
    show_result(runs["trained"], as_json=False)
    assert f"Report: {runs['trained'].report}\n" in capsys.readouterr().out
    assert runs["trained"].to_json()["report"] == str(runs["trained"].report)


def test_users_text_stays_text(runs):
    html = page(runs["trained"])
    assert escape(MARKUP.partition("\x1b")[0]) in html
    assert "&lt;script&gt;" in html
    assert "<img src=x" not in html and "\x1b" not in html


def test_the_figures_are_the_runs(runs):
    result, html = runs["trained"], page(runs["trained"])
    for test in (result.candidate.test, result.candidate.popular):
        assert "{:.4f} to {:.4f}".format(*test.interval(result.metric)) in html
        assert f"{test.metrics['coverage_at_10']:.1%}" in html
        for group in test.by_history(result.metric) + test.by_popularity(result.metric):
            assert f"{group['value']:.4f}" in html
    assert "7 with no user" in html
    # The families, two kinds of group, one sweep, and the loss.
    assert [ElementTree.fromstring(svg).tag[-3:] for svg in drawings(html)] == ["svg"] * 5


def test_a_fault_in_drawing_keeps_the_model(runs):
    result = runs["undrawn"]
    assert result.promoted and result.report is None
    assert locate(runs["home"], "small")[0] == result.version == "2"
    assert result.run.client.get_run(result.run.id).info.status == "FINISHED"


def test_the_champions_settings_stand_apart_from_their_familys_best(runs):
    result = runs["trained"]
    held = replace(result.candidate, settings=recs.ALS(factors=3))
    html = render(replace(result, candidate=held))
    assert "<th>als (champion&#39;s) <span" in html and "<th>als</th>" in html


def test_a_failed_family_is_shown_with_its_cause(runs):
    result = runs["trained"]
    als = result.families["als"]
    trials = [replace(als.trials[0], metrics=None, error="<no memory>")]
    failed = replace(als, family="novel", best=None, trials=trials, test=None)
    html = render(replace(result, families={"als": als, "novel": failed}), simulated=True)
    assert "1 failed: &lt;no memory&gt;" in html and "novel is missing" in html
    assert "Simulated data" in html and "Simulated data" not in page(result)


def test_a_users_matplotlib_settings_are_neither_used_nor_changed(runs):
    with matplotlib.rc_context({"text.usetex": True, "font.size": 40}):
        assert drawings(render(runs["trained"])) == drawings(page(runs["trained"]))
        assert matplotlib.rcParams["font.size"] == 40
