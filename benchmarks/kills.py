"""Kill `recs train` at seeded moments, and check that nothing is lost.

    python -m benchmarks.kills [--moments 50] [--seed 0]

A third of the moments fall in the very first run of a new home. The others fall in a home with a
champion, half of them after the final fit has begun, where the registry is written. After each
kill, every alias must point at a model that answers, no version may be gone, and no server may be
left. The next run must then succeed and leave nothing marked as running.
"""

import argparse
import json
import random
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

import psutil

import recs
from flows.registry.champion import locate

REGISTERING = "Fitting"  # the line of progress that opens a run's last stage
TRAIN = ["--models", "popular,als,bis", "--trials", "3"]


def command(log: Path, home: Path) -> list[str]:
    return [sys.executable, "-m", "flows", "train", str(log), "--home", str(home), "--json", *TRAIN]


def start(log: Path, home: Path) -> subprocess.Popen:
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command(log, home), text=True, **pipes)


def read_until(process: subprocess.Popen, text: str) -> None:
    if not any(text in line for line in iter(process.stderr.readline, "")):
        raise AssertionError(f"The run ended before it said {text!r}")


def kill(log: Path, home: Path, seconds: float, after: str | None, server_too: bool) -> None:
    """Start a run, and kill it `seconds` after its start or after it has said `after`."""
    with start(log, home) as process:
        if after:
            read_until(process, after)
        time.sleep(seconds)
        children = psutil.Process(process.pid).children(recursive=True)
        for victim in [process, *children * server_too]:
            with suppress(psutil.NoSuchProcess):
                victim.kill()
    require_gone(children)


def require_gone(processes: list[psutil.Process], seconds: float = 30) -> None:
    deadline = time.monotonic() + seconds
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            while process.status() != psutil.STATUS_ZOMBIE:
                assert time.monotonic() < deadline, f"{process} was left behind"
                time.sleep(0.05)


def query(database: Path, sql: str) -> list[tuple]:
    if not database.exists():
        return []
    with closing(sqlite3.connect(database, timeout=30)) as connection:
        return connection.execute(sql).fetchall()


def versions(home: Path) -> set[tuple]:
    return set(query(home / "mlflow.db", "SELECT name, version FROM model_versions"))


def champions(home: Path) -> dict[str, int]:
    return dict(query(home / "mlflow.db", "SELECT name, version FROM registered_model_aliases"))


def require_whole(home: Path, versions_before: set[tuple], champions_before: dict) -> None:
    assert versions(home) >= versions_before, "A version is gone"
    assert champions(home).keys() >= champions_before.keys(), "An alias is gone"
    for name in champions(home):
        assert recs.load(locate(home, name)[1]).recommend(user="1"), f"{name} gives no list"


def require_recovery(log: Path, home: Path) -> str:
    """Run to the end, and return the run's progress."""
    done = subprocess.run(command(log, home), capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr
    assert locate(home, "recs")[0] == json.loads(done.stdout)["version"]
    assert not query(home / "mlflow.db", "SELECT name FROM runs WHERE status = 'RUNNING'")
    stored = list((home / "artifacts").glob("*/*/artifacts/models/*"))
    live = "SELECT 1 FROM model_versions WHERE current_stage != 'Deleted_Internal'"
    assert len(stored) == len(query(home / "mlflow.db", live)), "A half-written model was left"
    return done.stderr


def _timed(log: Path, home: Path) -> tuple[float, float]:
    """The seconds of a whole run, and of its last stage."""
    started = time.monotonic()
    with start(log, home) as process:
        read_until(process, REGISTERING)
        registering = time.monotonic()
        process.communicate()
    return time.monotonic() - started, time.monotonic() - registering


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--moments", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    chance = random.Random(options.seed)
    with tempfile.TemporaryDirectory() as folder:
        log, used, new = (Path(folder, name) for name in ("simulated.parquet", "used", "new"))
        recs.simulate_shop(600, 100, 8000).events.to_frame().to_parquet(log)
        require_recovery(log, used)  # compiles the kernels
        first, _ = _timed(log, new)
        whole, last_stage = _timed(log, used)
        stages = [
            ("first run", new, first, None),
            ("later run", used, whole, None),
            ("registering", used, last_stage, REGISTERING),
        ]
        for moment in range(options.moments):
            stage, home, span, after = stages[moment % len(stages)]
            seconds, server_too = chance.random() * span, chance.random() < 0.5
            shutil.rmtree(new, ignore_errors=True)
            before = versions(home), champions(home)
            print(f"{moment + 1:>3} {stage:<12} at {seconds:5.2f} s: ", end="", flush=True)
            kill(log, home, seconds, after, server_too)
            require_whole(home, *before)
            require_recovery(log, home)
            print("nothing lost", flush=True)


if __name__ == "__main__":
    main()
