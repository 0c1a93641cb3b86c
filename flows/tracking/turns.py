"""Taking turns on a model through a shared MLflow, where a lock in one home cannot reach."""

import random
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from flows.home import Home
from flows.terminal import say
from flows.tracking.runs import Run

BEAT_SECONDS = 15
DEAD_SECONDS = 120  # a run that has been silent for this long has lost its process

_PLACE = "recs.place"
_BEAT = "recs.heartbeat"
_CLAIM = "recs.claim"


def place(home: Home) -> str:
    return f"{socket.gethostname()}:{home.path}"


def presence(home: Home) -> dict[str, str]:
    """The tags that a run starts with."""
    return {_PLACE: place(home), _BEAT: f"{time.time():.0f}"}


def is_alive(home: Home, other: Any) -> bool:
    """Whether another run that is marked as running has a process. The caller holds the lock."""
    tags = other.data.tags
    if home.is_embedded or tags.get(_PLACE) == place(home):
        return False
    return time.time() - float(tags.get(_BEAT, 0)) < DEAD_SECONDS


@contextmanager
def turn(home: Home, run: Run) -> Iterator[None]:
    """Wait until no run from another home has the model, and hold it for the block."""
    if home.is_embedded:
        yield
        return
    over = threading.Event()

    def beat() -> None:
        while not over.wait(BEAT_SECONDS):
            with suppress(Exception):  # a missed beat is made up by the next
                run.log(tags=presence(home))

    threading.Thread(target=beat, daemon=True).start()
    try:
        if holder := _claim(home, run):
            say(f"Waiting for the run in {holder} to end")
        while holder:
            time.sleep(random.uniform(1, 5))
            holder = _claim(home, run)
        yield
    finally:
        over.set()


def _claim(home: Home, run: Run) -> str | None:
    """Claim first and look second, so that of two at once at least one sees the other."""
    run.log(tags={_CLAIM: "yes"})
    for other in run.other_flows():
        if other.data.tags.get(_CLAIM) == "yes" and is_alive(home, other):
            run.log(tags={_CLAIM: "no"})
            return str(other.data.tags[_PLACE])
    return None
