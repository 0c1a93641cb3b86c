"""Reading a simulated CSV: beside pandas for `make speed`, or alone for its time and memory.

python -m benchmarks.reading 3000000 30000000
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

import recs
from recs.data.events import Events

START, YEAR = 1_700_000_000, 365 * 86_400
ROWS_AT_ONCE = 1_000_000


def write_log(folder: Path, rows: int) -> Path:
    """A simulated year in time order: text ids, 20 events a user, a long tail of items."""
    path = Path(folder) / f"simulated-{rows}.csv"
    random = np.random.default_rng(0)

    def ids(prefix: str, numbers: np.ndarray) -> pa.Array:
        return pc.binary_join_element_wise(prefix, pa.array(numbers).cast(pa.string()), "")

    with path.open("wb") as file:
        file.write(b"user_id,item_id,timestamp\n")
        for start in range(0, rows, ROWS_AT_ONCE):
            count = min(ROWS_AT_ONCE, rows - start)
            seconds = START + (start + np.sort(random.random(count)) * count) / rows * YEAR
            columns = {
                "user": ids("u", random.integers(rows // 20 + 1, size=count)),
                "item": ids("sku-", (random.random(count) ** 3 * (rows // 100 + 1)).astype(int)),
                "time": pa.array(seconds.astype(np.int64), pa.timestamp("s")),
            }
            options = csv.WriteOptions(include_header=False, quoting_style="none")
            csv.write_csv(pa.table(columns), file, options)
    return path


def with_pandas(path: Path) -> Events:
    """The same `Events` through pandas, which is told the columns and the format of the times.

    It may infer the ids' type. `dtype=str`, which would keep an id like 007, is much slower.
    """
    import pandas as pd

    frame = pd.read_csv(path, na_filter=False)
    times = pd.to_datetime(frame["timestamp"], format="ISO8601", cache=False)
    user, users = pd.factorize(frame["user_id"])
    item, items = pd.factorize(frame["item_id"])
    nanoseconds = times.dt.as_unit("ns").astype("int64").to_numpy()
    return Events.from_codes(users, items, user, item, nanoseconds, timing="clock")


def jobs(folder: Path, rows: int = 3_000_000) -> dict[str, Callable[[], object]]:
    """Two ways from one CSV, which is written into `folder`, to equal `Events`."""
    path = write_log(folder, rows)
    return {"recs": lambda: recs.read_events(path), "pandas": lambda: with_pandas(path)}


def _measure(path: Path) -> tuple[float, float, int]:
    """Seconds, CPU seconds and the process's peak bytes. Imports and compiling are not timed."""
    recs.read_events(write_log(path.parent, 1_001))
    wall, cpu = time.perf_counter(), time.process_time()
    recs.read_events(path)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return wall, cpu, peak * (1 if sys.platform == "darwin" else 1024)


def main() -> None:
    parser = argparse.ArgumentParser(description="Time and peak memory of reading a simulated CSV.")
    parser.add_argument("rows", type=int, nargs="*", default=[3_000_000, 30_000_000])
    for rows in parser.parse_args().rows:
        with tempfile.TemporaryDirectory() as folder:
            path = write_log(Path(folder), rows)
            with multiprocessing.get_context("spawn").Pool(1) as fresh:
                wall, cpu, peak = fresh.apply(_measure, [path])
        print(f"{rows:>11,} rows: {wall:.2f} s, {cpu:.2f} CPU s, {peak / 1e9:.2f} GB at the peak")


if __name__ == "__main__":
    main()
