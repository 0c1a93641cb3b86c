"""Real `recs train` processes on one home: killed, interrupted, short of room, and side by side."""

import json
import resource
import signal
import subprocess
import time

import psutil
import pytest

import recs
from benchmarks import kills
from flows.registry.champion import locate


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    path = tmp_path_factory.mktemp("faults") / "simulated.parquet"
    recs.simulate_shop(600, 100, 8000).events.to_frame().to_parquet(path)
    return path


@pytest.fixture(scope="module")
def home(log):
    """A home whose very first run was killed while it made Prefect's database, and two after it."""
    path = log.parent / "home"
    with kills.start(log, path) as process:
        while not (path / "prefect" / "prefect.db").exists():
            assert process.poll() is None
            time.sleep(0.02)
        servers = psutil.Process(process.pid).children()
        process.kill()
    kills.require_gone(servers)
    for process in [kills.start(log, path), kills.start(log, path)]:
        out, err = process.communicate(timeout=900)
        assert (process.returncode, json.loads(out)["promoted"]) == (0, True), err
        assert not any(noise in err for noise in ("Traceback", "WARNING", "INFO", "Warning")), err
    return path


def prefect_states(home, table):
    return kills.query(home / "prefect" / "prefect.db", f"SELECT name, state_type FROM {table}")


def require_nothing_running(home):
    assert not kills.query(home / "mlflow.db", "SELECT name FROM runs WHERE status = 'RUNNING'")
    states = prefect_states(home, "flow_run") + prefect_states(home, "task_run")
    assert not [name for name, state in states if state in ("RUNNING", "PENDING")]


def test_two_runs_at_once_after_a_killed_first_one_take_turns(home):
    first_two = "SELECT start_time, end_time FROM runs WHERE name LIKE 'train %' ORDER BY 1 LIMIT 2"
    (_, first_end), (second_start, _) = kills.query(home / "mlflow.db", first_two)
    assert first_end <= second_start
    tasks = prefect_states(home, "task_run")
    for name in ("ingest", "split", "tune-als", "tune-bis", "evaluate", "register", "gate"):
        assert tasks.count((name, "COMPLETED")) >= 2


def test_ctrl_c_leaves_no_server_and_nothing_running(log, home):
    before, endless = locate(home, "recs"), [*kills.command(log, home), "--trials", "9999"]
    with subprocess.Popen(
        endless,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        kills.read_until(process, "popular")
        servers = psutil.Process(process.pid).children()
        time.sleep(0.5)
        process.send_signal(signal.SIGINT)
        rest = process.communicate(timeout=120)[1]
    assert (process.returncode, "Traceback" in rest) == (130, False), rest
    assert servers
    assert not any(server.is_running() for server in servers)
    require_nothing_running(home)
    assert locate(home, "recs") == before


def test_a_kill_and_a_lack_of_room_lose_nothing_and_the_sweep_resumes(log, home):
    before = kills.versions(home), kills.champions(home)
    kills.kill(log, home, 0.3, after=kills.REGISTERING, server_too=False)
    kills.require_whole(home, *before)

    def no_file_may_grow_far():
        resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000))

    cramped = subprocess.run(
        kills.command(log, home), capture_output=True, text=True, preexec_fn=no_file_may_grow_far
    )
    assert (cramped.returncode in (1, 2), "Traceback" in cramped.stderr) == (True, False)
    assert "disk" in cramped.stderr.splitlines()[-1]
    kills.require_whole(home, *before)

    assert "resumed" in kills.require_recovery(log, home)
    require_nothing_running(home)
