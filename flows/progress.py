"""Lines on stderr, and signs of life between them."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

TICK_SECONDS = 1.0
# Where a line cannot be redrawn, as in a log file: the least time before a status, and a tick.
STATUS_SECONDS, SILENT_SECONDS = 5.0, 30.0

_ERASE = "\r\x1b[K"


class Progress:
    """On a terminal, the last line is a status that is redrawn in place."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._status, self._drawn = "", False
        self._began = self._written = time.monotonic()

    def write(self, line: str) -> None:
        """A line that stays. It ends the status, and starts the clock anew."""
        with self._lock:
            self._erase()
            print(line, file=sys.stderr, flush=True)
            self._status = ""
            self._began = self._written = time.monotonic()

    def status(self, line: str) -> None:
        """How far the step has come."""
        with self._lock:
            self._status = line
            self._show(STATUS_SECONDS)

    @contextmanager
    def ticking(self) -> Iterator[None]:
        """Show how long the step has taken, whenever the block is silent."""
        ended = threading.Event()

        def tick() -> None:
            while not ended.wait(TICK_SECONDS):
                with self._lock:
                    if time.monotonic() - self._began > 2 * TICK_SECONDS:
                        self._show(SILENT_SECONDS)

        ticker = threading.Thread(target=tick, name="progress", daemon=True)
        self._began = self._written = time.monotonic()
        ticker.start()
        try:
            yield
        finally:
            ended.set()
            ticker.join()
            with self._lock:
                self._erase()

    def _show(self, quiet: float) -> None:
        now = time.monotonic()
        line = f"{self._status or ' '} ({now - self._began:.0f} s so far)"
        if sys.stderr.isatty():
            print(_ERASE + line, end="", file=sys.stderr, flush=True)
            self._drawn = True
        elif now - self._written > quiet:
            print(line, file=sys.stderr, flush=True)
            self._written = now

    def _erase(self) -> None:
        if self._drawn:
            print(_ERASE, end="", file=sys.stderr, flush=True)
        self._drawn = False


PROGRESS = Progress()
