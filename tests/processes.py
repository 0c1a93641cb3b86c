"""Lasting commands, such as `recs schedule`, as real processes on loopback."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil

import recs

PATIENCE = 300
# INSTALLED_RECS names the `bin` folder of another environment, such as one with the wheel.
PROGRAMS = Path(os.environ.get("INSTALLED_RECS") or Path(sys.executable).parent)
CHEAP = ["--models", "popular,bis", "--trials", "2"]


class Process:
    def __init__(self, command, folder, environment):
        name = f"{Path(command[0]).name}-{time.monotonic_ns()}"
        self.out, self.err = folder / f"{name}.out", folder / f"{name}.err"
        services = ("RECS_", "PREFECT_", "MLFLOW_")
        clean = {key: value for key, value in os.environ.items() if not key.startswith(services)}
        with self.out.open("w") as out, self.err.open("w") as err:
            self.popen = subprocess.Popen(
                [PROGRAMS / command[0], *map(str, command[1:])],
                cwd=folder,
                env=clean | environment,
                stdout=out,
                stderr=err,
                start_new_session=True,
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )

    @property
    def text(self):
        return self.out.read_text() + self.err.read_text()

    def until(self, condition):
        """Wait for `condition()` to be true while the process lives, and return its value."""
        deadline = time.monotonic() + PATIENCE
        while not (value := condition()):
            assert self.popen.poll() is None and time.monotonic() < deadline, self.text
            time.sleep(0.2)
        return value

    def says(self, words):
        self.until(lambda: words in self.text)

    def end(self, stop=None):
        """Send `stop` to the whole group, as a terminal does, and return the exit code."""
        if stop:
            with suppress(ProcessLookupError):
                os.killpg(self.popen.pid, stop)
        return self.popen.wait(PATIENCE)

    def descendants(self):
        return psutil.Process(self.popen.pid).children(recursive=True)


@contextmanager
def running(folder, *command, **environment):
    process = Process(command, folder, environment)
    try:
        yield process
    finally:
        if process.popen.poll() is None:
            process.end(signal.SIGKILL)


def are_gone(processes):
    deadline = time.monotonic() + 30
    while any(map(_lives, processes)) and time.monotonic() < deadline:
        time.sleep(0.1)
    return not any(map(_lives, processes))


def _lives(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def ask(method, url, **options):
    """Like Prefect's own client, ask again while a server says that its database is busy."""
    for _ in range(50):
        answer = httpx.request(method, url, timeout=PATIENCE, trust_env=False, **options)
        if answer.status_code != 503:
            break
        time.sleep(0.2)
    return answer


def write_log(path, share=1.0):
    """Save the first `share` of a small simulated shop's events, in one step."""
    events = recs.simulate_shop(600, 80, 9000).events.to_frame().sort_values("timestamp")
    draft = path.with_suffix(".draft")
    events.head(int(share * len(events))).to_csv(draft, index=False)
    draft.replace(path)
