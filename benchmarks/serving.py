"""`recs serve` beside `mlflow models serve`, under wrk on loopback, on the same cores.

Run it with `python -m benchmarks.serving`. The model is a blend, fitted on a simulated shop.
"""

import argparse
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import recs
from flows.registry.packaging import save_pyfunc
from recs.serving.messages import MAX_HISTORY

HEADER = ["| Serving | Measured | Target |", "|---|---|---|"]
ITEMS = 50_600  # a few are never touched, which leaves the model just over 50,000
EVENTS_PER_USER, SECONDS, CONNECTIONS = 20, 5, 4
TOKEN = "benchmark"
HEADERS = {"Content-Type": "application/json", "Authorization": f"Bearer {TOKEN}"}
PATIENCE = 180

# Requests are formatted once, so that wrk leaves the cores to the server.
SCRIPT = """
local requests, at = {}, 0
function init(args)
  for body in io.lines(args[1]) do requests[#requests + 1] = wrk.format("POST", nil, nil, body) end
end
function request() at = at % #requests + 1; return requests[at] end
function done(summary, latency)
  local e = summary.errors
  print(string.format("result %f %f %f %d", summary.requests / summary.duration * 1e6,
    latency:percentile(90) / 1e3, latency:percentile(99) / 1e3,
    e.connect + e.read + e.write + e.status + e.timeout))
end
"""


class Load(NamedTuple):
    rate: float  # requests a second
    p90: float  # ms
    p99: float


class Target(NamedTuple):
    """A server on loopback, and a folder for wrk's files."""

    port: int
    route: str
    folder: Path

    def ask(self, body: Any) -> float:
        """One request. Returns its milliseconds."""
        started = time.perf_counter()
        connection = HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        try:
            connection.request("POST", self.route, json.dumps(body), HEADERS)
            response = connection.getresponse()
            content = response.read()
        finally:
            connection.close()
        if response.status != 200:
            raise RuntimeError(f"{self.route} answered {response.status}: {content[:300]!r}")
        return (time.perf_counter() - started) * 1000

    def load(self, bodies: list[Any], seconds: int) -> Load:
        (self.folder / "wrk.lua").write_text(SCRIPT)
        (self.folder / "bodies").write_text("\n".join(map(json.dumps, bodies)))
        command = ["wrk", "-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", "-s", "wrk.lua"]
        command += [f"-H{name}: {value}" for name, value in HEADERS.items()]
        command += [f"http://127.0.0.1:{self.port}{self.route}", "--", "bodies"]
        output = subprocess.check_output(command, cwd=self.folder, text=True)
        *figures, errors = map(float, re.findall(r"result (.*)", output)[0].split())
        if errors:
            raise RuntimeError(f"Some requests failed:\n{output}")
        return Load(*figures)


@contextmanager
def running(command: list[str], route: str, folder: Path, probe: Any) -> Iterator[Target]:
    """Start a server, and wait for its answer to `probe`."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        target = Target(free.getsockname()[1], route, folder)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"  # MLflow runs uvicorn
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(
            [sys.executable, "-m", *command, "--host", "127.0.0.1", "--port", str(target.port)],
            cwd=folder,
            env=os.environ | {"PATH": path, "RECS_TOKEN": TOKEN},
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    try:
        deadline = time.monotonic() + PATIENCE
        while process.poll() is None and time.monotonic() < deadline:
            with suppress(ConnectionError):
                target.ask(probe)
                break
            time.sleep(0.01)
        else:
            raise RuntimeError(f"{command[0]} did not start:\n{(folder / 'log').read_text()}")
        yield target
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGTERM)
        process.wait()


def rows(items: int = ITEMS, seconds: int = SECONDS) -> list[str]:
    """The rows of a Markdown table, under `HEADER`."""
    if not shutil.which("wrk"):
        return ["| Serving | not measured: wrk is not on PATH | |"]
    shop = recs.simulate_shop(users=2 * items, items=items, events=2 * items * EVENTS_PER_USER)
    model = recs.Blend().fit(shop.events, catalog=recs.read_catalog(shop.catalog))
    users = [model.users[code] for code in range(0, len(model.users), 10)]
    plain = [{"user": user} for user in users]
    longest = {"history": [model.items[at % len(model.items)] for at in range(MAX_HISTORY)]}
    serve = ["flows", "serve", "--model", "model"]

    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        model.save(folder / "model")
        with running(serve, "/recommend", folder, {}) as server:
            server.load(plain, 1)
            ours = server.load(plain, seconds)
            explained = server.load([body | {"explain": True} for body in plain], seconds)
            where = {"where": {"category": shop.catalog["category"][0]}}
            filtered = server.load([body | where for body in plain], seconds)
            beside, heavy = _beside(server, plain, longest | {"explain": True}, seconds)
        started = time.perf_counter()
        with running(serve, "/recommend", folder, {}) as server:
            restart = time.perf_counter() - started
            first = server.ask(plain[0] | {"history": longest["history"][:3], "explain": True})
        save_pyfunc(model, folder / "pyfunc")
        theirs = _mlflow(folder, users, seconds)

    table = [
        (f"Known users, {len(model.items):,} items", f"{ours.rate:,.0f} a second", "2,000"),
        (f"p90 at {CONNECTIONS} connections", f"{ours.p90:.1f} ms", "under 3.5 ms"),
        ("`mlflow models serve`", f"{theirs.rate:,.0f} a second, p90 {theirs.p90:.0f} ms", ""),
        ("`recs serve` against it", f"{ours.rate / theirs.rate:.1f} times", "10 times"),
        ("With reasons", _share(explained, ours), "50%"),
        ("With a category filter", _share(filtered, ours), ""),
        (
            f"Beside explained histories of {MAX_HISTORY:,} items, back to back",
            f"p90 {beside.p90:.1f} ms, p99 {beside.p99:.1f} ms; each of those takes {heavy:.0f} ms",
            "no stall",
        ),
        ("Restart, to the first answer", f"{restart:.1f} s", "3 s"),
        ("First request with reasons", f"{first:.1f} ms", "no compiling"),
    ]
    return [f"| {' | '.join(row)} |" for row in table]


def _share(load: Load, plain: Load) -> str:
    return f"{load.rate:,.0f} a second, {load.rate / plain.rate:.0%} of the rate"


def _beside(server: Target, light: list[Any], heavy: Any, seconds: int) -> tuple[Load, float]:
    """The load on light requests while heavy ones run, and the mean milliseconds of those."""
    with ThreadPoolExecutor() as pool:
        load = pool.submit(server.load, light, seconds)
        times = [server.ask(heavy)]
        while not load.done():
            times.append(server.ask(heavy))
    return load.result(), sum(times) / len(times)


def _mlflow(folder: Path, users: list[str], seconds: int) -> Load:
    bodies = [{"dataframe_records": [{"user": user}]} for user in users]
    command = ["mlflow", "models", "serve", "-m", "pyfunc", "--env-manager", "local"]
    with running(command, "/invocations", folder, bodies[0]) as server:
        server.load(bodies, 1)
        return server.load(bodies, seconds)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=ITEMS, help="the simulated catalog's size")
    parser.add_argument("--seconds", type=int, default=SECONDS, help="the length of each load")
    print("\n".join(HEADER + rows(**vars(parser.parse_args()))))
