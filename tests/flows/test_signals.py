import signal
import sys
import time
import weakref

import pytest
from prefect.exceptions import TerminationSignal

from flows.signals import handled, stop_deferred, stop_never_lost


def test_ctrl_c_waits_for_the_end_of_the_block():
    done = []

    def write():
        with stop_deferred():
            signal.raise_signal(signal.SIGINT)
            done.append("written")

    with handled(signal.default_int_handler, signal.SIGINT):
        with pytest.raises(KeyboardInterrupt):
            write()
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    assert done == ["written"]


@pytest.mark.parametrize(
    ("number", "stop"),
    [(signal.SIGINT, KeyboardInterrupt()), (signal.SIGTERM, TerminationSignal(signal.SIGTERM))],
)
def test_a_stop_that_lands_in_a_finalizer_still_stops(number, stop):
    def handler(*_):
        raise stop

    with handled(handler, number), stop_never_lost(), pytest.raises(type(stop)):
        weakref.finalize(set(), signal.raise_signal, number)
        time.sleep(10)


def test_a_finalizers_own_error_is_still_told(monkeypatch):
    told = []
    monkeypatch.setattr(sys, "unraisablehook", lambda lost: told.append(lost.exc_type))
    with stop_never_lost():
        weakref.finalize(set(), int, "x")
    assert told == [ValueError]
