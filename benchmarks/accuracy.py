"""Every family and peer on every public set: `make accuracy`, or

    python -m benchmarks.accuracy [--sets beauty ...] [--only families|claims|peers] [--report]

Each result is kept in benchmarks/results/, so an interrupted run goes on where it stopped.
"""

import argparse
import json
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import recs
from benchmarks import accuracy_tables
from benchmarks.datasets import NAMES, split_of
from flows.tuning.search import search
from recs.data.splits import Split
from recs.evaluation import Evaluation, evaluate
from recs.models import from_dict
from recs.models.families import FAMILIES, Family
from recs.models.settings import Model
from recs.models.workbench import Workbench

RESULTS = Path(__file__).parent / "results"
TRIALS = 30
METRIC = "ndcg_at_10"
THREE_SEEDS = NAMES[:4]

# The halves of BIS on their own, for the paper's claims.
_UNWEIGHTED = partial(recs.BIS, active_window=None, decay=None)
HALVES = (
    Family("bis-similarity", _UNWEIGHTED(), ("max_gap", "reverse_factor", "neighbors")),
    Family("bis-forward", _UNWEIGHTED(reverse_factor=0), ("max_gap", "neighbors")),
    Family("ji-compound", recs.ItemKNN(active_window=5, decay=0.01), ("active_window", "decay")),
)


def tuned_family(
    family: Family, split: Split, seed: int, parts: dict[str, Model]
) -> tuple[dict[str, Any], Evaluation]:
    """What `recs train` does for one family."""
    best = search(family, split.validation, trials=TRIALS, seed=seed, parts=parts).best.settings
    fitted = Workbench(split.test.train).fit(best, repeats=split.test.repeats, store_users=False)
    return best.to_dict(), evaluate(fitted, split.test.cases)


def kept(data: str, seed: int, name: str, run: Callable[[], tuple[dict, Evaluation]]) -> dict:
    """The best settings, from `run` unless its result is on disk."""
    path = RESULTS / f"{data}+{seed}+{name}.npz"
    if not path.exists():
        started = time.process_time()
        settings, test = run()
        seconds = time.process_time() - started
        per_case = {metric: test.per_case(metric) for metric in accuracy_tables.SHOWN}
        RESULTS.mkdir(exist_ok=True)
        np.savez_compressed(path, settings=json.dumps(settings), seconds=seconds, **per_case)
        print(f"{data}, seed {seed}, {name}: {seconds:.0f} CPU s", file=sys.stderr)
    return json.loads(str(np.load(path)["settings"]))


def run_set(data: str, only: list[str], seeds: list[int]) -> None:
    for seed in (seed for seed in seeds if seed == 0 or data in THREE_SEEDS):
        split, parts = split_of(data, seed), {}
        families = [*FAMILIES.values()] * ("families" in only)
        for family in families + [*HALVES] * ("claims" in only and seed == 0):
            best = kept(data, seed, family.name, partial(tuned_family, family, split, seed, parts))
            parts[family.name] = from_dict(best)
        if "peers" in only and seed == 0:
            from benchmarks.peers import EASE_MAX_ITEMS, PEERS, tuned_peer

            for peer in PEERS:
                if "EASE" not in peer or len(split.test.train.items) <= EASE_MAX_ITEMS:
                    kept(data, seed, peer, partial(tuned_peer, peer, split, TRIALS, seed, METRIC))


def main() -> None:
    kinds = ["families", "claims", "peers"]
    parser = argparse.ArgumentParser(description="Tune and test every family and peer.")
    parser.add_argument("--sets", nargs="+", choices=NAMES, default=NAMES)
    parser.add_argument("--only", nargs="+", choices=kinds, default=kinds)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--report", action="store_true", help="print what is on disk; run nothing")
    options = parser.parse_args()
    for data in [] if options.report else options.sets:
        run_set(data, options.only, options.seeds)
    print(accuracy_tables.report(RESULTS))


if __name__ == "__main__":
    main()
