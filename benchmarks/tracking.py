"""What Prefect, MLflow and Optuna add to a `train`, beside an empty Prefect flow.

Each runs in a fresh process, on a home that has been used before. The log is tiny, and the time
inside trials is taken off. The report and the final fits stay in, so the figure errs high.
"""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.timing import duration

PER_TRIAL, ROUNDS = 0.05, 3

EMPTY = "from prefect import flow; flow(lambda: None, name='empty')()"
TRAIN = """
import flows, recs
result = flows.train(recs.simulate_shop(600, 100, 6000).events, home="home")
trials = [trial for family in result.families.values() for trial in family.trials]
print(len(trials), sum(trial.seconds for trial in trials))
"""


def _run(code: str, folder: Path) -> tuple[float, str]:
    alone = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")}
    alone |= {"PREFECT_HOME": str(folder / "prefect"), "PREFECT_SERVER_ANALYTICS_ENABLED": "false"}
    started = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", code],
        cwd=folder,
        env=alone | {"DO_NOT_TRACK": "1"},
        capture_output=True,
        text=True,
        check=True,
    )
    return time.perf_counter() - started, done.stdout


def report() -> str:
    with TemporaryDirectory() as folder:
        runs = [[_run(code, Path(folder)) for code in (EMPTY, TRAIN)] for _ in range(1 + ROUNDS)]
    empty = statistics.median(seconds for (seconds, _), _ in runs[1:])
    added = statistics.median(whole - float(said.split()[1]) for _, (whole, said) in runs[1:])
    trials = statistics.median_low(int(said.split()[0]) for _, (_, said) in runs[1:])
    return (
        f"Around the {trials} trials of a train: {duration(added)}. An empty Prefect flow: "
        f"{duration(empty)}. The goal is at most {duration(2 * empty + PER_TRIAL * trials)}."
    )
