"""One real schedule, beside a user's own `flows` folder, from its first run to its restart."""

import json
import signal
import socket
import sqlite3
from contextlib import ExitStack, closing
from datetime import UTC, datetime

import pandas as pd
import pytest

from tests.processes import CHEAP, are_gone, ask, running, write_log
from tests.servers import serving

EVERY_FIVE_SECONDS = "* * * * * */5"
COMMAND = ["recs", "schedule", "log.csv", *CHEAP, "--export", "lists.parquet", "--json"]
CRONS = ["--cron", EVERY_FIVE_SECONDS, "--timezone", "Asia/Tokyo", "--prefect-port", "0"]


class Schedule:
    def __init__(self, folder, stack):
        self.folder, self.home, self._stack = folder, folder / "mlruns", stack

    def start(self, *command):
        started = running(self.folder, *command, PREFECT_RUNNER_POLL_FREQUENCY="1")
        self.process = self._stack.enter_context(started)
        self.process.says("Press Ctrl-C")
        self.shown = json.loads(self.process.out.read_text())
        self.url = self.shown["url"].removesuffix("/deployments")

    def api(self, method, route, **body):
        return ask(method, f"{self.url}/api/{route}", json=body or None).raise_for_status()

    def deployment(self, command):
        return self.api("GET", f"deployments/name/recs-{command}/recs").json()

    def rows(self, database, query):
        with closing(sqlite3.connect(self.home / database, timeout=60)) as connection:
            return connection.execute(query).fetchall()

    def runs(self, condition):
        query = f"SELECT id, state_name FROM flow_run WHERE {condition}"
        return dict(self.rows("prefect/prefect.db", query))


@pytest.fixture(scope="module")
def schedule(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    (folder / "flows").mkdir()
    (folder / "flows" / "__init__.py").write_text("raise SystemExit('the wrong flows')")
    write_log(folder / "log.csv", 0.8)
    with ExitStack() as stack:
        schedule = Schedule(folder, stack)
        schedule.start(*COMMAND, *CRONS, "--tune-cron", "0 4 29 2 *")
        schedule.process.says("from version 1.")
        yield schedule


def test_it_fires_twice_on_a_growing_log_and_a_running_server_follows(schedule, tmp_path):
    assert [row["timezone"] for row in schedule.shown["schedules"]] == ["Asia/Tokyo"] * 2
    with serving(tmp_path, "--home", schedule.home) as server:
        assert server.health()["version"] == "1"
        for version, share in (("2", 0.9), ("3", 1.0)):
            write_log(schedule.folder / "log.csv", share)
            schedule.process.says(f"from version {version}.")
            schedule.process.until(lambda v=version: server.health()["version"] == v)
        lists = pd.read_parquet(schedule.folder / "lists.parquet")
        served = server.get("/recommend", user=lists.user[0]).json()["items"]
    assert [entry["item"] for entry in served] == list(lists.item[lists.user == lists.user[0]])
    fired = schedule.runs("auto_scheduled AND run_count > 0")
    assert len(fired) >= 2 and set(fired.values()) <= {"Completed", "Running"}


def test_the_uis_open_beside_it_with_links_both_ways(schedule):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with running(schedule.folder, "recs", "ui", "--optuna-port", port) as refused:
            assert refused.end() == 2
    assert f"Port {port} is taken" in refused.text and "--optuna-port" in refused.text

    ports = ["--mlflow-port", "0", "--optuna-port", "0"]
    with running(schedule.folder, "recs", "ui", "--json", *ports) as ui:
        ui.says("Press Ctrl-C")
        pages = json.loads(ui.out.read_text())
        mlflow, optuna = pages["mlflow"].partition("/#")[0], pages["optuna"].rpartition("/")[0]
        assert pages["prefect"].startswith(schedule.url) and "experiments/1/runs" in pages["mlflow"]
        for url in (mlflow, f"{optuna}/api/studies", f"{schedule.url}/api/health"):
            assert ask("GET", url).status_code == 200
            assert ask("GET", url, headers={"Host": "shop.example"}).status_code == 400
        assert " bis" in ask("GET", f"{optuna}/api/studies").text

        search = {
            "experiment_ids": ["1"],
            "filter": "tags.version = '1' AND tags.gate = 'promoted'",
        }
        (run,) = ask("POST", f"{mlflow}/api/2.0/mlflow/runs/search", json=search).json()["runs"]
        tags = {tag["key"]: tag["value"] for tag in run["data"]["tags"]}
        flow_run, note = tags["prefect.flow_run_id"], tags["mlflow.note.content"]
        assert "new champion" in note and f"({schedule.url}/runs/flow-run/{flow_run})" in note
        wanted = {"flow_run_id": {"any_": [flow_run]}}
        (back,) = schedule.api("POST", "artifacts/filter", artifacts=wanted).json()
        assert f"({mlflow}/#/experiments/1/runs/{run['info']['run_id']}?" in back["data"]
        assert ui.end(signal.SIGINT) == 0
    assert "Warning" not in ui.text and "Traceback" not in ui.text
    assert schedule.api("GET", "health").json()


def test_no_other_web_page_may_call_its_server(schedule):
    asking = {"Origin": "https://shop.example", "Access-Control-Request-Method": "POST"}
    answer = ask("OPTIONS", f"{schedule.url}/api/deployments/", headers=asking)
    assert "access-control-allow-origin" not in answer.headers


def test_a_second_schedule_on_the_model_is_refused(schedule):
    with running(schedule.folder, "recs", "schedule") as second:
        assert second.end() == 2
    assert "is running on this home already" in second.text


def test_a_restart_after_a_kill_keeps_edits_skips_the_backlog_and_stops_cleanly(schedule):
    retrain = schedule.deployment("retrain")
    edited = retrain["parameters"] | {"seed": 7}
    schedule.api("PATCH", f"deployments/{retrain['id']}", parameters=edited)
    schedule.process.until(lambda: len(schedule.runs("state_type = 'SCHEDULED'")) > 20)
    before = schedule.process.descendants()
    schedule.process.end(signal.SIGKILL)
    assert are_gone(before)
    waiting = schedule.runs("state_type = 'SCHEDULED'")

    # The same options again, less the sweep's cron.
    schedule.start(*COMMAND, *CRONS)
    now = f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S}"
    overdue = schedule.runs(f"expected_start_time < datetime('{now}', '-3 seconds')")
    assert {overdue[run] for run in waiting if run in overdue} == {"Skipped"}
    assert schedule.deployment("retrain")["parameters"] == edited
    assert schedule.deployment("train")["schedules"] == []

    seeded = "SELECT 1 FROM params WHERE key = 'seed' AND value = '7'"
    schedule.process.says("Reading")
    schedule.process.until(lambda: schedule.rows("mlflow.db", seeded))
    after = schedule.process.descendants()
    assert schedule.process.end(signal.SIGINT) == 0, schedule.process.text
    assert are_gone(after)
    assert "Traceback" not in schedule.process.text
    assert not schedule.runs("state_type IN ('RUNNING', 'PENDING', 'CANCELLING')")
    assert not schedule.rows("mlflow.db", "SELECT name FROM runs WHERE status = 'RUNNING'")
