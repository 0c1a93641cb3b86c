"""This library and its peers in turns, on the same data and threads: `make speed`, or

python -m benchmarks.speed [--logs beauty:64 ...] [--jobs fit lists ...]
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import numpy as np
import optuna
from implicit.evaluation import ndcg_at_k
from implicit.nearest_neighbours import CosineRecommender
from irspack import CosineKNNRecommender
from scipy import sparse

import recs
from benchmarks import als_race, limits, reading, serving, tracking
from benchmarks.datasets import events_of
from benchmarks.markdown import row, table
from benchmarks.peers import hits_matrix, implicit_als, with_confidence
from benchmarks.timing import Timing, duration, in_turns, measured
from flows.tuning.search import search
from recs import threads
from recs.data.splits import split
from recs.models.families import FAMILIES
from recs.models.workbench import Workbench

# Simulated logs: users, items, events.
SHAPES = {
    "short-100k": (20_000, 5_000, 100_000),
    "short-3m": (600_000, 50_000, 3_000_000),
    "medium-1m": (50_000, 25_000, 1_200_000),
    "long-2m": (12_000, 8_000, 2_000_000),
    "long-20m": (200_000, 17_700, 20_000_000),
}
LOGS = (
    "online-retail:32",
    "online-retail:128",
    "beauty:64",
    "sports:100",
    "diginetica:64",
    "short-100k:128",
    "short-3m:32",
    "medium-1m:48",
    "long-2m:100",
    "long-20m:32",
)
SAMPLE = 200  # users, for the jobs that serve one at a time
MAX_PEER_SCORES = 2e9  # past this many users × items, the peer ranks a sample, and is scaled up
MAX_SLOW_EVENTS = 2_500_000  # on larger logs, the blend is not timed
MAX_SWEEP_EVENTS = 250_000

Race = Iterator[tuple[str, dict[str, Timing]]]


class Log:
    """One log and f, with the fitted models that several jobs need."""

    def __init__(self, spec: str) -> None:
        name, factors = spec.split(":")
        self.name, self.factors = name, int(factors)
        self.events = (
            recs.simulate_shop(*SHAPES[name]).events if name in SHAPES else events_of(name)
        )
        self.hits = hits_matrix(Workbench(self.events))
        self.confidence = with_confidence(self.hits, als_race.ALPHA)
        self.sample = np.linspace(0, len(self.events.users) - 1, SAMPLE).astype(int).tolist()

    @cached_property
    def ours(self) -> recs.Recommender:
        model = recs.ALS(self.factors).fit(self.events)
        model.warm()
        return model

    @cached_property
    def theirs(self):
        """implicit, holding the same factors, so that both rank the same scores."""
        model = implicit_als(self.factors, als_race.REGULARIZATION)
        model.user_factors, model.item_factors = map(
            np.ascontiguousarray, als_race.factors_of(self.ours)
        )
        return model

    def fit(self) -> Race:
        jobs = als_race.peer_fits(self.hits, self.factors)
        first = {name: measured(job) for name, job in jobs.items()}
        goal = 1.001 * als_race.loss(self.hits, *min(first.values(), key=lambda run: run[0])[2])
        als = als_race.settings_to_reach(goal, self.events, self.hits, self.factors)
        slow = {name: Timing([run[0]], run[1]) for name, run in first.items() if run[0] > 5}
        quick = {name: job for name, job in jobs.items() if name not in slow}
        timings = in_turns({"recs": lambda: als.fit(self.events)} | quick) | slow
        yield f"ALS fit ({als.iterations} iterations)", timings

    def lists(self) -> Race:
        users, items = self.hits.shape
        asked = np.arange(0, users, max(1, round(users * items / MAX_PEER_SCORES)))
        seen, peer = self.confidence[asked], self.theirs
        jobs = {"ALS": self.ours.recommend_all, "implicit": lambda: peer.recommend(asked, seen, 10)}
        if len(self.events) <= MAX_SLOW_EVENTS:
            jobs["Blend"] = recs.Blend(factors=self.factors).fit(self.events).recommend_all
        timings = in_turns(jobs)
        whole = timings.pop("implicit")
        whole = Timing([run * users / len(asked) for run in whole.runs], whole.peak)
        for name, timing in timings.items():
            yield f"{name} top 10, all users", {"recs": timing, "implicit": whole}

    def requests(self) -> Race:
        ours, theirs = self.ours, self.theirs
        seen = {user: self.confidence[user] for user in self.sample}
        names = [ours.users[user] for user in self.sample]
        histories = [ours.history(name) for name in names]
        known = {
            "recs": lambda: [ours.recommend(name) for name in names],
            "implicit": lambda: [theirs.recommend(user, own) for user, own in seen.items()],
        }
        yield "One known user", in_turns(known, 1, SAMPLE)
        new = {
            "recs": lambda: [ours.recommend(history=history) for history in histories],
            "implicit": lambda: [
                theirs.recommend(0, own, recalculate_user=True) for own in seen.values()
            ],
        }
        yield "One new history", in_turns(new, 1, SAMPLE)
        tops = {user: theirs.recommend(user, own)[0] for user, own in list(seen.items())[::5]}

        def explain() -> None:
            for user, top in tops.items():
                weights = None  # implicit can reuse a user's W_u
                for item in top:
                    *_, weights = theirs.explain(0, seen[user], item, weights, N=seen[user].nnz)

        reasons = {"recs": lambda: [len(ours.recommend(n, explain=True)) for n in names[::5]]}
        yield "Reasons for a top 10", in_turns(reasons | {"implicit": explain}, 1, len(tops))

    def similarity(self) -> Race:
        binary, count = self.hits.sign().astype(np.float64), threads.thread_count()
        timings = in_turns(
            {
                "Cosine": lambda: recs.ItemKNN(similarity="cosine").fit(self.events),
                "BIS": lambda: recs.BIS().fit(self.events),
                "implicit": lambda: CosineRecommender(100, count).fit(binary, show_progress=False),
                "irspack": lambda: CosineKNNRecommender(
                    binary, 0, True, 100, n_threads=count
                ).learn(),
            }
        )
        peers = {name: timings.pop(name) for name in ("implicit", "irspack")}
        for name, timing in timings.items():
            yield f"{name} similarity", {"recs": timing} | peers

    def sweep(self) -> Race:
        if len(self.events) > MAX_SWEEP_EVENTS or self.name in SHAPES:
            return
        fold = split(self.events, "last").validation
        seconds, peak, ours = measured(lambda: search(FAMILIES["als"], fold, trials=20))
        hits, cases = hits_matrix(Workbench(fold.train)), fold.cases
        users, known = np.repeat(cases.queries.user, np.diff(cases.indptr)), cases.truth >= 0
        truth = sparse.csr_matrix(
            (np.ones(known.sum()), (users[known], cases.truth[known])), hits.shape
        )

        def objective(trial: optuna.Trial) -> float:
            settings = ours.trials[trial.number].settings
            model = implicit_als(settings.factors, settings.regularization)
            model.fit(with_confidence(hits, settings.alpha), show_progress=False)
            return ndcg_at_k(
                model, hits, truth, show_progress=False, num_threads=threads.thread_count()
            )

        theirs = in_turns({"implicit": lambda: optuna.create_study().optimize(objective, 20)})
        yield "20-trial ALS sweep", {"recs": Timing([seconds], peak)} | theirs

    def scaling(self) -> Race:
        def alone(job):
            recs.set_threads(1)
            job()
            recs.set_threads(None)

        if len(self.events) >= 2_000_000:
            fit, bis = recs.ALS(self.factors, iterations=4).fit, recs.BIS().fit
            jobs = {"ALS fit": lambda: fit(self.events), "BIS fit": lambda: bis(self.events)}
            jobs |= {"ALS top 10": self.ours.recommend_all, "limit": limits.parallel_products}
            for name, job in jobs.items():
                both = {"recs": job, "1 thread": lambda job=job: alone(job)}
                yield f"Threads: {name}", in_turns(both, 15)


def line(job: str, log: str, timings: dict[str, Timing]) -> str:
    ours = timings["recs"]
    name, peer = min(((n, t) for n, t in timings.items() if n != "recs"), key=lambda p: p[1].median)
    memory = f"{ours.peak / 1e6:.0f} / {peer.peak / 1e6:.0f}"
    return row([job, log, str(ours), f"{peer} {name}", f"{peer.median / ours.median:.1f}×", memory])


def compile_time() -> str:
    code = "import recs; recs.Blend().fit(recs.simulate_shop(50, 20, 500).events).warm()"
    with tempfile.TemporaryDirectory() as cache:
        command = {
            "args": [sys.executable, "-c", code],
            "env": os.environ | {"NUMBA_CACHE_DIR": cache},
        }
        cold, warm = (measured(lambda: subprocess.run(**command, check=True))[0] for _ in range(2))
    return f"A first fit and request: {duration(cold)} with compiling, {duration(warm)} cached."


def main() -> None:
    races = ["fit", "lists", "requests", "similarity", "sweep", "scaling"]
    everything = [*races, "reading", "serving", "tracking", "limits", "compile"]
    parser = argparse.ArgumentParser(description="Time this library beside its peers.")
    parser.add_argument("--logs", nargs="+", default=LOGS, metavar="NAME:F")
    parser.add_argument("--jobs", nargs="+", choices=everything, default=everything)
    options = parser.parse_args()
    recs.Blend().fit(recs.simulate_shop(50, 20, 500).events).warm()
    print(table(["Job", "Log, f", "recs", "Fastest peer", "Ratio", "Peak MB, ours / theirs"], []))
    chosen = [race for race in races if race in options.jobs]
    with threads.serial_blas():
        for log in map(Log, options.logs if chosen else ()):
            for job, timings in (result for race in chosen for result in getattr(log, race)()):
                print(line(job, f"{log.name}, {log.factors}", timings), flush=True)
    if "reading" in options.jobs:
        with tempfile.TemporaryDirectory() as folder:
            print(line("Read a CSV", "3 million rows", in_turns(reading.jobs(Path(folder)), 8)))
    if "serving" in options.jobs:
        print("", *serving.HEADER, *serving.rows(), sep="\n")
    if "tracking" in options.jobs:
        print("", tracking.report(), sep="\n")
    if "limits" in options.jobs:
        print("", limits.report(), sep="\n")
    if "compile" in options.jobs:
        print("", compile_time(), sep="\n")


if __name__ == "__main__":
    main()
