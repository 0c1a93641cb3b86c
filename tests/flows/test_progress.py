import io
import sys
import time

import pytest

from flows import progress


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(progress, "TICK_SECONDS", 0.01)
    monkeypatch.setattr(progress, "SILENT_SECONDS", 0.05)


def silent_step(stream, monkeypatch):
    monkeypatch.setattr(sys, "stderr", stream)
    lines = progress.Progress()
    with lines.ticking():
        lines.write("Fitting")
        lines.status("  als")
        while stream.getvalue().count("so far") < 3:
            time.sleep(0.01)
    lines.write("Done")
    return stream.getvalue()


def test_a_terminal_shows_a_clock_and_is_left_clean(monkeypatch):
    first, *redrawn, last = silent_step(Terminal(), monkeypatch).split("\r\x1b[K")
    assert (first, last) == ("Fitting\n", "Done\n")
    assert all(line.startswith("  als (") and line.endswith("s so far)") for line in redrawn)


def test_a_log_file_gets_whole_lines(monkeypatch):
    first, *ticks, last = silent_step(io.StringIO(), monkeypatch).split("\n")[:-1]
    assert (first, last) == ("Fitting", "Done")
    assert all(line.startswith("  als (") and "\r" not in line for line in ticks)
