"""A real Dask scheduler, two worker processes and Postgres."""

import json
import signal
from contextlib import ExitStack

import optuna
import pytest

import recs
from flows.tuning.search import search
from recs.data.splits import split
from recs.models.families import FAMILIES
from tests.postgres import PASSWORD, postgres  # noqa: F401
from tests.processes import free_port, running, write_log

distributed = pytest.importorskip("distributed", reason="the extra [dask] is not installed")

TRIALS = 8
LOCAL = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def test_a_sweep_outlives_a_killed_worker(postgres, tmp_path):  # noqa: F811
    write_log(tmp_path / "log.csv")
    url, port = postgres("studies"), free_port()
    address = f"tcp://127.0.0.1:{port}"
    with ExitStack() as stack:

        def start(*command):
            return stack.enter_context(running(tmp_path, *command))

        start("dask", "scheduler", "--port", port, *LOCAL)
        worker = ["dask", "worker", address, "--nthreads", "1", "--no-nanny", *LOCAL]
        workers = {name: start(*worker, "--name", name) for name in ("one", "two")}
        client = stack.enter_context(distributed.Client(address, timeout=120))
        client.wait_for_workers(2, timeout=120)
        names = {at: found["name"] for at, found in client.scheduler_info()["workers"].items()}
        options = ["--models", "popular,ji,bis", "--trials", TRIALS, "--json"]
        train = start("recs", "train", "log.csv", *options, "--dask", address, "--studies", url)

        def busy():
            return [at for at, tasks in client.processing().items() if tasks]

        train.says("popular ")  # a family has finished, so this is midway
        workers[names[train.until(busy)[0]]].end(signal.SIGKILL)
        assert train.end() == 0, train.text
        deliveries = [event["worker"] for _, event in client.get_events("recs-data")]
        (plugins,) = client.run(lambda dask_worker: list(dask_worker.plugins)).values()

    assert "has 2 workers" in train.text
    assert not any(noise in train.text for noise in ("Traceback", "Warning", "failed)", PASSWORD))
    assert sorted(deliveries) == sorted(names)
    assert not [name for name in plugins if name.startswith("recs")]
    files = [path for path in (tmp_path / "mlruns").rglob("*") if path.is_file()]
    assert not [path for path in files if PASSWORD.encode() in path.read_bytes()]

    result = json.loads(train.out.read_text())
    (name,) = [name for name in optuna.get_all_study_names(url) if name.endswith(" bis")]
    trials = optuna.load_study(study_name=name, storage=url).trials
    assert len({str(trial.params) for trial in trials}) == len(trials) == TRIALS
    assert result["promoted"]
    assert result["models"]["bis"]["validation"]["ndcg_at_10"] == max(t.value for t in trials)
    fold = split(recs.read_events(tmp_path / "log.csv")).validation
    assert trials[0].value == search(FAMILIES["bis"], fold, trials=1).best.metrics["ndcg_at_10"]
