"""Timing rivals in turns, so that a slow spell of the machine falls on all of them."""

import gc
import statistics
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import psutil

Job = Callable[[], object]


@dataclass(frozen=True)
class Timing:
    runs: list[float]
    peak: int  # bytes of resident memory above the level at the start

    @property
    def median(self) -> float:
        return statistics.median(self.runs)

    def __str__(self) -> str:
        spread = (max(self.runs) - min(self.runs)) / 2 / self.median
        return duration(self.median) + (f" ±{spread:.0%}" if len(self.runs) > 1 else "")


def duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{seconds * scale:.3g} {unit}"


def measured(job: Job) -> tuple[float, int, object]:
    """One run's seconds, its peak of memory, sampled every 20 ms, and its result."""
    gc.collect()
    process, finished = psutil.Process(), threading.Event()
    levels = [process.memory_info().rss]

    def watch() -> None:
        while not finished.wait(0.02):
            levels.append(process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    started = time.perf_counter()
    result = job()
    seconds = time.perf_counter() - started
    finished.set()
    watcher.join()
    return seconds, max(*levels, process.memory_info().rss) - levels[0], result


def in_turns(jobs: Mapping[str, Job], budget: float = 3.0, calls: int = 1) -> dict[str, Timing]:
    """Five rounds, which a job leaves once it has had `budget` seconds. It makes `calls` calls."""
    runs: dict[str, list[tuple[float, int]]] = {name: [] for name in jobs}
    for _ in range(5):
        for name, job in jobs.items():
            if sum(seconds for seconds, _ in runs[name]) < budget:
                runs[name].append(measured(job)[:2])
    return {
        name: Timing([seconds / calls for seconds, _ in own], max(peak for _, peak in own))
        for name, own in runs.items()
    }
