"""Time and peak memory on large simulated logs, each in a fresh process: `make scale`."""

import argparse
import multiprocessing
import resource
import time

import numpy as np

import recs
from benchmarks.markdown import row, table
from recs.data.events import Events
from recs.data.splits import split
from recs.evaluation import evaluate

# Users, items, events, and the events of one crawler.
SHAPES = {
    "netflix-tenth": (33_000, 17_700, 2_200_000, 0),
    "netflix": (330_000, 17_700, 22_000_000, 0),
    "crawler": (33_000, 200_000, 2_200_000, 100_000),
    "wide": (5_000_000, 1_000_000, 20_000_000, 0),
}
CASES = 20_000


def with_crawler(events: Events, count: int) -> Events:
    users = [*events.users.to_arrow().to_pylist(), "crawler"]
    added = (np.full(count, len(users) - 1), np.arange(count), events.time.min() + np.arange(count))
    columns = map(np.append, (events.user, events.item, events.time), added, strict=True)
    return Events.from_codes(users, events.items.to_arrow(), *columns, timing="clock")


def measure(name: str) -> list[str]:
    *shape, crawled = SHAPES[name]
    recs.Blend().fit(recs.simulate_shop(50, 20, 500).events).warm()
    events = recs.simulate_shop(*shape).events
    events = with_crawler(events, crawled) if crawled else events
    marks = [time.perf_counter()]
    fold = split(events, "last").test
    marks.append(time.perf_counter())
    for model in (recs.ALS(), recs.BIS()):
        fitted = model.fit(fold.train)
        marks.append(time.perf_counter())
        evaluate(fitted, fold.cases.sample(CASES))
        marks.append(time.perf_counter())
        del fitted
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    sizes = f"{len(events.users):,} / {len(events.items):,} / {len(events):,}"
    return [name, sizes, *(f"{seconds:.1f} s" for seconds in np.diff(marks)), f"{peak:.2f} GB"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=SHAPES)
    steps = ["Split", "ALS fit", "ALS evaluation", "BIS fit", "BIS evaluation"]
    print(table(["Shape", "Users / items / events", *steps, "Peak"], []))
    for name in parser.parse_args().shapes:
        with multiprocessing.get_context("spawn").Pool(1) as fresh:
            print(row(fresh.apply(measure, [name])), flush=True)


if __name__ == "__main__":
    main()
