"""An order to stop: never lost, and never taken where it would do harm."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

RESEND_SECONDS = 0.05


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


@contextmanager
def stop_never_lost() -> Iterator[None]:
    """Python drops an exception that is raised in a finalizer, so send such a stop again."""
    earlier = sys.unraisablehook

    def resend(lost: Any) -> None:
        if isinstance(lost.exc_value, KeyboardInterrupt):
            number = signal.SIGINT
        elif getattr(lost.exc_value, "signal", None) == signal.SIGTERM:  # as Prefect raises it
            number = signal.SIGTERM
        else:
            earlier(lost)
            return
        # Sent at once, it would be raised in this hook, and dropped too.
        threading.Timer(RESEND_SECONDS, os.kill, (os.getpid(), number)).start()

    sys.unraisablehook = resend
    try:
        yield
    finally:
        sys.unraisablehook = earlier
