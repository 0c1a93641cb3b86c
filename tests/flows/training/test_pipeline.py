"""The flows, against one real Prefect server. Tests that change a home work on a copy of it."""

import json
import os
import shutil
import subprocess
import sys
import threading

import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sa

import flows
import recs
from flows.cli.main import main
from flows.declaration import build
from flows.home import Home
from flows.options import Scheduling
from flows.orchestration.connection import connected
from flows.registry.champion import locate
from flows.registry.versions import Registry
from flows.terminal import say
from flows.tracking import turns
from flows.tracking.runs import Run
from flows.tuning import studies
from recs.data import sql
from recs.models.families import FAMILIES
from tests.manual import FLOW_PAGES, run_examples
from tests.postgres import PASSWORD, postgres  # noqa: F401

SHOP = recs.simulate_shop(600, 100, 8000)
LOG = SHOP.events.to_frame()
EARLIER = LOG[LOG.timestamp < LOG.timestamp.quantile(0.9)]


@pytest.fixture(scope="module")
def prefect_home(tmp_path_factory):
    return Home(tmp_path_factory.mktemp("prefect"))


@pytest.fixture(scope="module")
def prefect_client(prefect_home):
    with connected(prefect_home, lambda: None):
        from prefect import get_client

        with get_client(sync_client=True) as client:
            yield client


@pytest.fixture(scope="module")
def trained(prefect_client, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    EARLIER.rename(columns={"user": "who"}).to_parquet(folder / "log.parquet")
    SHOP.catalog.to_csv(folder / "items.csv", index=False)
    home = folder / "my home"
    options = {"catalog": folder / "items.csv", "user": "who", "trials": 2}
    return home, flows.train(folder / "log.parquet", home=home, **options)


@pytest.fixture
def home(trained, tmp_path):
    return shutil.copytree(trained[0], tmp_path / "copy 100%")


@pytest.fixture
def cli(home, capsys, monkeypatch):
    monkeypatch.setattr(os, "environ", os.environ.copy())  # a command sets variables

    def run(*arguments, code=0, text=False):
        capsys.readouterr()
        assert main([*map(str, arguments), "--home", str(home), *["--json"] * (not text)]) == code
        out, err = capsys.readouterr()
        return err if code == 2 else out if text else json.loads(out)

    return run


def saved(frame, path):
    frame.rename(columns={"user": "who"}).to_parquet(path)
    return path


def children(run):
    return run.client.search_runs([run.experiment_id], f"tags.mlflow.parentRunId = '{run.id}'")


def test_the_best_on_validation_is_promoted_with_als_and_bis_beside_it(trained):
    home, result = trained
    document = json.loads(json.dumps(result.to_json()))
    models = document["models"]
    assert list(models) == list(FAMILIES)
    assert document["winner"] == max(models, key=lambda m: models[m]["validation"]["ndcg_at_10"])
    assert models[result.winner]["test"]["ndcg_at_10"] > models["popular"]["test"]["ndcg_at_10"]
    assert (document["version"], document["promoted"]) == ("1", True)
    assert locate(home, "recs") == ("1", result.folder)
    assert recs.load(result.folder).trained.events == len(EARLIER)
    for family in ("als", "bis"):
        model = recs.load(locate(home, f"recs-{family}")[1])
        assert model.settings == result.families[family].best.settings


def test_mlflow_holds_a_child_for_each_family_and_trial(trained):
    _, result = trained
    run = result.run.client.get_run(result.run.id)
    assert (run.info.status, run.data.tags["gate"]) == ("FINISHED", "promoted")
    assert run.data.params["fingerprint"] == result.summary["fingerprint"]
    assert (run.data.params["seed"], run.data.tags["recs.version"]) == ("0", recs.__version__)
    assert {child.info.run_name for child in children(result.run)} == set(FAMILIES)
    als = result.families["als"]
    trials = sorted(children(als.run), key=lambda trial: trial.info.run_name)
    assert len(trials) == 2
    assert trials[0].data.params["factors"] == str(recs.ALS().factors)
    losses = als.run.client.get_metric_history(trials[0].info.run_id, "loss")
    assert [loss.value for loss in losses] == pytest.approx(als.trials[0].losses)


def test_pyfunc_in_a_new_process_gives_the_lists_of_a_copied_home(home, cli):
    cli("models")
    script = (
        "import json, sys, mlflow, pandas as pd; mlflow.set_tracking_uri(sys.argv[1]);"
        "model = mlflow.pyfunc.load_model('models:/recs@champion');"
        "print(json.dumps(model.predict(pd.DataFrame({'user': ['7']}))['items'][0]))"
    )
    items = subprocess.check_output([sys.executable, "-c", script, Home(home).tracking_uri])
    assert json.loads(items) == [entry["item"] for entry in cli("recommend", "--user", 7)["items"]]


def test_recommend_and_similar_filter_and_show_titles(cli):
    first, second, *_ = cli("recommend", "--user", 7, "--explain")["items"]
    total = sum(reason["contribution"] for reason in first["reasons"])
    assert total == pytest.approx(first["score"], rel=1e-3)
    assert (
        cli("recommend", "--user", 7, "--exclude", first["item"])["items"][0]["item"]
        == second["item"]
    )
    assert first["title"] in cli("recommend", "--user", 7, "--explain", text=True)
    related = cli("similar", first["item"], "--where", "category=coffee", "-n", 3)["items"]
    categories = SHOP.catalog.set_index("item").category
    assert [categories[entry["item"]] for entry in related] == ["coffee"] * 3


def test_retrain_promote_rollback_and_prune(trained, home, cli, tmp_path):
    same = cli("retrain")
    assert (same["version"], same["promoted"]) == ("1", False)
    assert "unchanged" in same["decision"]

    fresh = cli("retrain", saved(LOG, tmp_path / "today.parquet"))
    assert (fresh["version"], fresh["promoted"]) == ("2", True)
    model = recs.load(locate(home, "recs")[1])
    assert (model.settings, model.trained.events) == (trained[1].candidate.settings, len(LOG))
    assert model.catalog is not None

    broken = cli("retrain", saved(LOG[::2], tmp_path / "half.parquet"), code=3)
    assert (broken["version"], broken["promoted"]) == ("3", False)
    assert "refused" in cli("models", text=True)
    assert cli("models")["champion"] == "2"

    assert cli("promote", 3)["previous"] == "2"
    assert "no version 9" in cli("promote", 9, code=2)
    assert cli("prune", "--keep", 0, "--dry-run")["removed"] == {"recs": ["1"]}
    assert cli("prune", "--keep", 0)["removed"] == {"recs": ["1"]}
    assert len(list(home.glob("artifacts/*/*/artifacts/models/recs"))) == 2
    assert recs.load(trained[1].folder), "the copy must not prune the original's files"
    assert cli("rollback")["version"] == "2"
    assert "to go back to" in cli("rollback", code=2)
    tags = Registry.existing(Home(home), "recs").champion().tags
    assert "by rollback, in place of version 3" in tags.values()

    damaged = Registry.existing(Home(home), "recs")
    shutil.rmtree(damaged.folder(damaged.version("3")))
    cli("promote", 3, code=2)
    assert locate(home, "recs")[0] == "2"


def test_retrain_keeps_the_champions_options_unless_one_is_set_even_to_its_default(home, cli):
    def used():
        options = Registry.existing(Home(home), "own").champion().record.options
        return options["seed"], options["metric"], options["ties"]

    place, log = {"home": home, "name": "own"}, home / "log.parquet"
    flows.train(LOG[:300], models="popular", seed=5, metric="mrr_at_5", ties="file-order", **place)
    flows.retrain(LOG[:310], metric="ndcg_at_10", seed=None, **place)
    assert used() == (5, "ndcg_at_10", "file-order")
    LOG[:320].to_parquet(log)
    cli("retrain", log, "--name", "own", "--seed", 0)
    assert used() == (0, "ndcg_at_10", "file-order")


def test_events_refuse_a_reading_option_unless_it_is_only_the_champions(home):
    with pytest.raises(recs.RecsError, match="read already, so min_value cannot"):
        flows.train(SHOP.events, min_value=2, home=home)
    assert flows.retrain(SHOP.events, home=home).summary["events"] == len(SHOP.events)


def test_retrain_on_a_plain_file_forgets_the_champions_sheet(home):
    place = {"home": home, "name": "own"}
    LOG[["user", "item"]][:50].to_excel(home / "log.xlsx", sheet_name="hits", index=False)
    LOG[["user", "item"]][:60].to_csv(home / "today.csv", index=False)
    flows.train(home / "log.xlsx", table="hits", models="popular", **place)
    assert flows.retrain(home / "today.csv", **place).summary["events"] == 60


def test_a_failure_of_the_studies_database_is_told_as_its_own(home, tmp_path):
    url = f"sqlite:///{tmp_path / 'studies.db'}"
    studies.location(Home(home), url)
    with sql.engine(url).begin() as connection:
        refuse = "BEFORE INSERT ON trials BEGIN SELECT RAISE(FAIL, 'no more trials'); END"
        connection.exec_driver_sql(f"CREATE TRIGGER refuse {refuse}")
    with pytest.raises(recs.RecsError, match=r"^The studies' database .* no more trials\. Check"):
        flows.train(LOG, home=home, models="popular", studies=url)


def test_a_poorer_challenger_ships_the_champions_settings_on_todays_data(trained, home):
    result = flows.train(LOG, home=home, models=["trending"], timeout=0)
    assert len(result.families["trending"].trials) == 1
    assert result.candidate.against_champion.high < 0
    assert (result.promoted, result.winner) == (True, trained[1].winner)
    model = recs.load(locate(home, "recs")[1])
    assert (model.settings, model.trained.events) == (trained[1].candidate.settings, len(LOG))
    with pytest.raises(recs.RecsError, match="in memory"):
        flows.retrain(home=home)


def test_ranges_and_metric_hold_and_a_new_sweep_starts_from_the_champion(home):
    options = {"home": home, "name": "own", "models": "bis", "metric": "mrr_at_5"}
    ranges = {"bis": {"neighbors": 50, "max_gap": [2, 4]}}
    first = flows.train(LOG, trials=3, ranges=ranges, **options).families["bis"]
    assert all(t.settings.neighbors == 50 and 2 <= t.settings.max_gap <= 4 for t in first.trials)
    assert first.best == max(first.trials, key=lambda trial: trial.metrics["mrr_at_5"])
    second = flows.train(LOG, trials=2, **options).families["bis"]
    assert [trial.settings for trial in second.trials] == [recs.BIS(), first.best.settings]


def test_a_model_worse_than_popular_fails_the_run_and_stays_registered(home, prefect_client):
    random = np.random.default_rng(0)
    users = np.repeat(np.arange(1500), 4)
    log = pd.DataFrame({"user": users, "item": random.zipf(1.5, len(users)) % 400})
    ranges = {"als": {"factors": 64, "regularization": 0.5}}
    with pytest.raises(flows.Refused, match="worse than popular") as refused:
        flows.train(log, home=home, name="poor", models="als", trials=1, ranges=ranges)
    result = refused.value.result
    assert prefect_client.read_flow_run(result.flow_run_id).state.is_failed()
    assert result.run.client.get_run(result.run.id).data.metrics["against_popular_high"] < 0
    for name in ("poor", "poor-als"):
        registry = Registry.existing(Home(home), name)
        assert (len(registry.versions()), registry.champion()) == (1, None)


def test_a_scheduled_run_takes_the_champions_options_unless_one_is_set(home, monkeypatch):
    from flows.scheduling import runs

    monkeypatch.setenv("RECS_HOME", str(home))
    monkeypatch.setenv("RECS_NAME", "own")
    flows.train(LOG[:300], home=home, name="own", models="popular", seed=5, metric="mrr_at_5")
    LOG[:310].to_parquet(home / "log.parquet")
    schedule = build(Scheduling, {"events": home / "log.parquet", "seed": 0})
    runs.FLOWS["retrain"](**runs.stored(schedule))
    options = Registry.existing(Home(home), "own").champion().record.options
    assert (options["seed"], options["metric"]) == (0, "mrr_at_5")


def test_a_tiny_log_is_promoted_unevaluated_inside_a_users_flow(home, prefect_client):
    from prefect import flow

    @flow
    def nightly():
        log = pd.DataFrame({"user": ["a", "a", "b"], "item": ["x", "y", "x"]})
        return flows.train(log, home=home, name="tiny")

    result = nightly()
    assert prefect_client.read_flow_run(result.flow_run_id).parent_task_run_id
    assert (result.promoted, result.winner, result.candidate.test) == (True, "blend", None)
    assert [entry.item for entry in recs.load(result.folder).recommend("b")] == ["y"]


def test_the_manuals_examples_run(prefect_client, tmp_path, monkeypatch, capsys, request):
    import mlflow

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())  # loading a model adds to it
    request.addfinalizer(lambda: mlflow.set_tracking_uri(None))
    tuning, _ = map(run_examples, FLOW_PAGES)
    assert tuning["model"].recommend("17")[0].item in capsys.readouterr().out

    flows.train(LOG[:300], name="shop", models="popular")
    LOG[:310].to_csv("events.csv", index=False)
    assert tuning["nightly"]() == "2"


def test_a_mistake_is_not_retried_and_leaves_the_registry_alone(home, cli, tmp_path):
    before = cli("models")
    log = saved(LOG, tmp_path / "log.parquet")
    message = cli("train", log, "--user", "nobody", code=2)
    assert ("nobody" in message, "Reading" in message) == (True, False)  # told from the header
    message = cli("train", log, "--user=who", "--catalog", log, "--catalog-item=nothing", code=2)
    assert ("nothing" in message, message.count("Reading")) == (True, 1)
    assert "runs of 'recs'" in cli("retrain", "--name", "recs-als", code=2)
    assert cli("models") == before


def test_a_dropped_connection_is_retried_and_no_password_is_kept(
    home, prefect_client, capsys, request, monkeypatch
):
    url = request.getfixturevalue("postgres")("flows")
    engine = sql.engine(url)
    LOG[:300].to_sql("everything", engine, index=False)

    def define_hits(condition):
        with engine.begin() as connection:
            view = f"CREATE OR REPLACE VIEW hits AS SELECT * FROM everything WHERE {condition}"
            connection.execute(sa.text(view))

    def mend_on_retry(text):
        say(text)
        if "Trying again" in text:
            define_hits("true")

    define_hits("pg_terminate_backend(pg_backend_pid())")
    monkeypatch.setattr("flows.orchestration.connection.say", mend_on_retry)
    result = flows.train(url, table="hits", home=home, name="sql", models="popular")
    assert result.promoted
    with pytest.raises(recs.RecsError, match=r"\$\{DB_PASSWORD\}"):
        flows.retrain(home=home, name="sql")
    progress = capsys.readouterr().err
    assert "Trying again" in progress
    kept = [progress, prefect_client.read_flow_runs(), prefect_client.read_logs(), result]
    assert PASSWORD not in repr(kept)
    files = [path for path in home.rglob("*") if path.is_file()]
    assert not [path for path in files if PASSWORD.encode() in path.read_bytes()]


def test_no_password_of_a_log_a_catalog_or_the_studies_is_kept_anywhere(
    home, prefect_home, capsys, request, monkeypatch
):
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    shop, optuna = (request.getfixturevalue("postgres")(name) for name in ("shop", "studies"))
    LOG.to_sql("hits", sql.engine(shop), index=False)
    SHOP.catalog.to_sql("items", sql.engine(shop), index=False)
    monkeypatch.setenv("DB_PASSWORD", PASSWORD)
    place = {"home": home, "name": "sql"}
    options = place | {"table": "hits", "catalog_table": "items", "models": "trending", "trials": 1}
    named = shop.replace(PASSWORD, "${DB_PASSWORD}")

    with pytest.raises(recs.RecsError, match="authentication") as wrong:
        flows.train(shop.replace(PASSWORD, f"{PASSWORD}-mistyped"), **options)
    results = [flows.train(url, catalog=url, studies=optuna, **options) for url in (shop, named)]
    results.append(flows.retrain(**place))
    assert [result.outcome for result in results] == ["promoted", "promoted", "unchanged"]

    APILogWorker.drain_all()
    EventsWorker.drain_all()
    assert PASSWORD not in repr([wrong.value, capsys.readouterr(), [r.to_json() for r in results]])
    for folder in (home, prefect_home.path):
        kept = b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())
        assert b"recs:***@" in kept and b"recs:${DB_PASSWORD}@" in kept
        assert PASSWORD.encode() not in kept


def test_the_paper_split_prints_the_sizes_of_the_papers_table(cli, tmp_path):
    log = LOG.drop_duplicates(["user", "item"]).drop(columns="value")
    log = log.assign(rating=np.where(np.arange(len(log)) % 5, 5, 3))
    log.to_csv(tmp_path / "ratings.csv", index=False)
    liked = log[log.rating == 5]
    kept = liked[liked.groupby("user").item.transform("size") >= 10]
    paper = ["--split", "paper", "--min-value", 5, "--min-events", 10, "--models", "popular"]
    printed = cli("train", tmp_path / "ratings.csv", "--name", "paper", *paper, text=True)
    row = next(line.split() for line in printed.splitlines() if line.split()[:1] == ["paper"])
    users, items, train, test, validation = (int(cell.replace(",", "")) for cell in row[1:])
    assert (users, items) == (kept.user.nunique(), kept.item.nunique())
    assert (train, test + validation) == (len(kept) - users, users)


def test_homes_that_share_an_mlflow_take_turns(home, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", Home(home).tracking_uri)
    one, other = Home(tmp_path / "one"), Home(tmp_path / "other")
    first, second = (Run.start(at, "recs", "run", turns.presence(at)) for at in (one, other))
    entered, waiting = threading.Event(), threading.Event()
    monkeypatch.setattr(turns, "say", lambda text: waiting.set())

    def follow():
        with turns.turn(other, second):
            entered.set()

    with turns.turn(one, first):
        threading.Thread(target=follow, daemon=True).start()
        assert waiting.wait(60)
        assert not entered.is_set()
    first.end()
    assert entered.wait(60)
    (running,) = first.other_flows()
    assert (turns.is_alive(one, running), turns.is_alive(other, running)) == (True, False)
    monkeypatch.setattr(turns, "DEAD_SECONDS", -1)
    assert not turns.is_alive(one, running)
