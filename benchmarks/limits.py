"""Each kernel's rate on one core, beside what that core can do."""

import numpy as np

import recs
from benchmarks.markdown import table
from benchmarks.timing import in_turns
from recs import threads
from recs.data.histories import Queries
from recs.models.workbench import Workbench

FACTORS, ITERATIONS = 64, 5


def parallel_products() -> None:
    """Work with no serial part and no traffic to memory: the most that threads can gain here."""
    square = np.ones((256, 256), np.float32)
    threads.run(lambda *_: sum((square @ square)[0, 0] for _ in range(40)), [(0, 0)] * 64)


def report() -> str:
    events = recs.simulate_shop(12_000, 8_000, 2_000_000).events
    bench, als = Workbench(events), recs.ALS(FACTORS, iterations=ITERATIONS, tolerance=0)
    pairs, lengths = len(bench.by_item.column), np.diff(bench.by_user.indptr)
    wide = recs.simulate_shop(60_000, 50_000, 400_000).events
    blend, queries = recs.Blend(epochs=1).fit(wide), Queries.of_users(np.arange(3000))
    products = 3000 * blend.scorer.screen.rounded.size
    square, stream = np.ones((1024, 1024), np.float32), np.ones(2**26, np.float32)
    # A half-step reads each pair's vector 3 times, for 5 products; the first iteration 2, for 3.
    flops, reads = (2 * pairs * FACTORS * (n * ITERATIONS - less) for n, less in ((10, 4), (12, 4)))
    jobs = {
        "Limit: BLAS matrix product": (lambda: square @ square, {"GFLOP/s": 2 * 1024**3}),
        "Limit: reading main memory": (lambda: stream @ stream, {"GB/s": stream.nbytes}),
        "ALS training, f = 64": (lambda: als.train(bench), {"GFLOP/s": flops, "GB/s": reads}),
        "Ranking, a blend of 50,000 items": (
            lambda: blend.rank(queries, 10),
            {"GOP/s (8-bit)": 2 * products},
        ),
        "Cosine similarity": (
            lambda: recs.ItemKNN(similarity="cosine").fit(events),
            {"G pairs/s": int((lengths**2).sum()), "GB/s": 4 * int((lengths**2).sum())},
        ),
    }
    recs.set_threads(1)
    with threads.serial_blas():
        timings = in_turns({name: job for name, (job, _) in jobs.items()})
    recs.set_threads(None)
    rates = {
        name: ", ".join(
            f"{amount / timings[name].median / 1e9:.3g} {unit}" for unit, amount in work.items()
        )
        for name, (_, work) in jobs.items()
    }
    return table(["One core", "Rate"], rates.items())
