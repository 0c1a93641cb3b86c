"""Stretches of a run that an order to stop must not cut short."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def handled(handler: Any, *numbers: int) -> Iterator[None]:
    """Give these signals to `handler` inside the block. Only the main thread takes signals."""
    on_main = threading.current_thread() is threading.main_thread()
    before = {number: signal.signal(number, handler) for number in numbers if on_main}
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier or signal.SIG_DFL)


@contextmanager
def stop_deferred() -> Iterator[None]:
    """Ctrl-C and SIGTERM take effect when the block has ended."""
    waiting: list[int] = []
    try:
        with handled(lambda number, _: waiting.append(number), signal.SIGINT, signal.SIGTERM):
            yield
    finally:
        for number in waiting[:1]:
            signal.raise_signal(number)
