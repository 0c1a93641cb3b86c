import signal

import pytest

from flows.signals import handled, stop_deferred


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
