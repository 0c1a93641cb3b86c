"""The stack without a Docker engine: its file is checked, and its commands run as processes."""

import json
import os
import re
import shutil
import signal
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml

from tests.postgres import PASSWORD, postgres  # noqa: F401
from tests.processes import PROGRAMS, ask, free_port, running, write_log

DOCKER = Path(__file__).parents[2] / "docker"
SETTINGS = {"POSTGRES_PASSWORD": PASSWORD, "RECS_TOKEN": "a-token", "RECS_PROJECT": "/srv/shop"}
SERVICES = yaml.safe_load((DOCKER / "compose.yaml").read_text())["services"]
IMAGE = dict(re.findall(r"(\w+)=(/state\S*)", (DOCKER / "Dockerfile").read_text()))


def config(settings):
    if not (program := shutil.which("docker-compose")):
        pytest.skip("docker-compose is not on PATH (conda-forge has it)")
    command = [program, "-f", DOCKER / "compose.yaml", "--env-file", DOCKER / "env.example"]
    environment = {"PATH": os.environ["PATH"]} | settings
    return subprocess.run(
        [*command, "config", "--format", "json"], env=environment, capture_output=True, text=True
    )


def test_compose_accepts_the_file():
    done = config(SETTINGS)
    assert (done.returncode, done.stderr) == (0, "")
    services = json.loads(done.stdout)["services"]
    assert services["worker"]["environment"]["RECS_CRON"] == "0 3 * * *"
    for service in services.values():
        assert service["healthcheck"]["test"] and service["volumes"]
        assert {port["host_ip"] for port in service.get("ports", [])} <= {"127.0.0.1"}
        assert PASSWORD not in str(service.get("command"))


@pytest.mark.parametrize("name", SETTINGS)
def test_no_secret_has_a_default(name):
    done = config({key: value for key, value in SETTINGS.items() if key != name})
    assert done.returncode != 0 and f"Set {name}" in done.stderr


class Stack:
    """Each service as a process. Only hosts, ports, databases' names and folders are replaced."""

    def __init__(self, folder, database, exits):
        self.folder, self._exits = folder, exits
        self.ports = {port: free_port() for port in ("5000", "4200", "8000")}
        names = re.findall(r"CREATE DATABASE (\w+)", (DOCKER / "databases.sql").read_text())
        self.databases = {name: database(name) for name in names}

    def local(self, text, service=""):
        text = re.sub(r"\$\{(\w+):?[-?]([^}]*)\}", lambda at: SETTINGS.get(at[1], at[2]), text)
        text = re.sub(r"\b(5000|4200|8000)\b", lambda at: str(self.ports[at[1]]), text)
        text = re.sub(r"postgres:5432/(\w+)", lambda at: self.databases[at[1]].split("@")[1], text)
        text = re.sub(r"0\.0\.0\.0|(?<=//)(mlflow|prefect)(?=:)", "127.0.0.1", text)
        return text.replace("/state", str(self.folder / service))

    def start(self, name):
        settings = {"RECS_HOME": IMAGE["RECS_HOME"]} | SERVICES[name]["environment"]
        environment = {key: self.local(value, name) for key, value in settings.items()}
        environment["PATH"] = f"{PROGRAMS}:{os.environ['PATH']}"
        command = [self.local(word, name) for word in SERVICES[name]["command"]]
        (self.folder / name).mkdir()
        return self._exits.enter_context(running(self.folder, *command, **environment))

    def await_health(self, name, process):
        kind, *words = (self.local(word, name) for word in SERVICES[name]["healthcheck"]["test"])
        check = ["sh", "-c", *words] if kind == "CMD-SHELL" else [PROGRAMS / words[0], *words[1:]]
        process.until(lambda: subprocess.run(check, capture_output=True).returncode == 0)


def test_the_stacks_commands_train_and_serve_on_postgres(postgres, tmp_path):  # noqa: F811
    from recs.data.sql import connect

    write_log(tmp_path / "log.csv")
    (tmp_path / "recs.toml").write_text('events = "log.csv"\nmodels = ["bis"]\ntrials = 2\n')
    with ExitStack() as exits:
        stack = Stack(tmp_path, postgres, exits)
        servers = {name: stack.start(name) for name in ("mlflow", "prefect")}
        for name, process in servers.items():
            stack.await_health(name, process)
        worker = stack.start("worker")
        worker.says("Version 1 of recs (bis) is the new champion")
        stack.await_health("worker", worker)
        api = stack.start("api")
        stack.await_health("api", api)

        token = {"Authorization": f"Bearer {SETTINGS['RECS_TOKEN']}"}
        url = stack.local("http://127.0.0.1:8000/recommend?user=1")
        answer = ask("GET", url, headers=token).json()
        assert (answer["version"], len(answer["items"])) == ("1", 10)
        # MLflow answers /health to any name, and its API only to those that it was given.
        url = stack.local("http://127.0.0.1:5000/api/2.0/mlflow/registered-models/get?name=recs")
        assert ask("GET", url, headers={"Host": stack.local("mlflow:5000")}).status_code == 200
        for name, table, rows in (("optuna", "trials", 2), ("prefect", "deployment", 2)):
            with connect(stack.databases[name]) as connection:
                assert connection.exec_driver_sql(f"SELECT count(*) FROM {table}").scalar() == rows
        worker.popen.send_signal(signal.SIGTERM)
        assert worker.end() == 0, worker.text
    assert not any(PASSWORD in process.text for process in (*servers.values(), worker, api))
    assert "Traceback" not in worker.text
