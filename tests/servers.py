"""Real `recs serve` processes on loopback, and load to put on them."""

import os
import re
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx

PATIENCE = 120
TOKEN = "the-token-of-the-tests"
AUTHORIZED = {"Authorization": f"Bearer {TOKEN}"}


@dataclass
class Server:
    process: subprocess.Popen
    link: str
    url: str
    log: Path

    def get(self, route, **query):
        """On a new connection each time. Plain HTTP needs no certificates, which load slowly."""
        url = self.url + route
        return httpx.get(url, params=query, timeout=PATIENCE, trust_env=False, verify=False)

    def health(self):
        return self.get("/health").json()


def until(condition):
    """Wait for `condition()` to be true, and return its value."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return value


@contextmanager
def serving(folder, *arguments, token=None):
    """Run `recs serve` in `folder`, on a free port."""
    log = folder / f"serve-{time.monotonic_ns()}.log"
    command = [sys.executable, "-m", "flows", "serve", "--port", "0", "--poll", "0.05"]
    with (
        log.open("w") as stderr,
        subprocess.Popen(
            [*command, *map(str, arguments)],
            cwd=folder,
            env=os.environ | {"RECS_TOKEN": token or ""},
            stdout=subprocess.PIPE,
            stderr=stderr,
            text=True,
        ) as process,
    ):
        try:
            link = re.search(r"(http://[^/]+)/\S*", process.stdout.readline())
            assert link, log.read_text()
            yield Server(process, link[0], link[1], log)
        finally:
            process.terminate()
            process.wait(PATIENCE)


@contextmanager
def under_load(server, route, clients=2):
    """Ask for `route` without a pause. Yields the list of responses, and of errors, so far."""
    results, stop = [], threading.Event()

    def ask():
        with httpx.Client(base_url=server.url, timeout=PATIENCE, trust_env=False) as client:
            while not stop.is_set():
                try:
                    results.append(client.get(route))
                except httpx.HTTPError as error:
                    results.append(error)

    threads = [threading.Thread(target=ask) for _ in range(clients)]
    for thread in threads:
        thread.start()
    try:
        yield results
    finally:
        stop.set()
        for thread in threads:
            thread.join()
