"""The tables of docs/accuracy.md, from the results on disk."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from benchmarks.datasets import NAMES
from benchmarks.markdown import table
from recs.evaluation.intervals import interval
from recs.models.families import FAMILIES

SHOWN = ("ndcg_at_10", "hit_rate_at_20", "mrr_at_20")

_PEERS = ("implicit ALS", "irspack RP3beta", "irspack EASE")
_BASELINES = ("ji", "cs", "ji-uwin", "ji-win", "ji-exp")
_COLUMNS = [(data, m) for data in NAMES for m in (SHOWN[1:] if data == "diginetica" else SHOWN[:1])]


class _Results:
    def __init__(self, folder: Path) -> None:
        self.runs: dict[tuple[str, str], dict[int, dict]] = defaultdict(dict)
        for path in sorted(folder.glob("*.npz")):
            data, seed, name = path.stem.split("+")
            self.runs[data, name][int(seed)] = dict(np.load(path))

    def mean(self, data: str, name: str, metric: str) -> float:
        runs = self.runs[data, name].values()
        return float(np.mean([run[metric].mean() for run in runs])) if runs else -1

    def figure(self, data: str, name: str, metric: str, with_interval: bool = False) -> str:
        if not self.runs[data, name]:
            return "–"
        text = _short(self.mean(data, name, metric))
        ends = np.mean([interval(run[metric]) for run in self.runs[data, name].values()], axis=0)
        return f"{text} ±{_short((ends[1] - ends[0]) / 2)}" if with_interval else text

    def lead(self, data: str, name: str, rivals: tuple[str, ...], metric: str) -> str:
        """`name` minus the best of `rivals`, paired on the same cases, over their common seeds."""
        rival = max(rivals, key=lambda rival: self.mean(data, rival, metric))
        ours, theirs = self.runs[data, name], self.runs[data, rival]
        gaps = [ours[seed][metric] - theirs[seed][metric] for seed in ours.keys() & theirs.keys()]
        if not gaps:
            return "–"
        low, high = np.mean([interval(gap) for gap in gaps], axis=0)
        mean = f"{np.mean([gap.mean() for gap in gaps]):+.4f}".replace("0.", ".")
        mean = f"**{mean}**" if low > 0 or high < 0 else mean
        return f"{mean} ±{_short((high - low) / 2)}" + (f" `{rival}`" if len(rivals) > 1 else "")


def report(folder: Path) -> str:
    results, names = _Results(folder), [*FAMILIES, *_PEERS]
    labels = [data if metric == SHOWN[0] else f"{data} {metric}" for data, metric in _COLUMNS]
    figures = [
        [name, *(results.figure(data, name, metric, name == "blend") for data, metric in _COLUMNS)]
        for name in names
    ]
    others = tuple(name for name in FAMILIES if name != "blend")
    leads = {
        "Blend − best other family": ("blend", others),
        "Blend − best peer": ("blend", _PEERS),
        "als − implicit": ("als", _PEERS[:1]),
    }
    claims = {
        "Similarity − best of ji, cs": ("bis-similarity", _BASELINES[:2]),
        "ρ = 0 − best of ji, cs": ("bis-forward", _BASELINES[:2]),
        "Similarity − ρ = 0": ("bis-similarity", ("bis-forward",)),
        "Weighting − best simpler one": ("ji-compound", ("ji", *_BASELINES[2:])),
        "bis − best baseline": ("bis", _BASELINES),
    }
    differences = [
        table(
            ["Data", *pairs],
            [
                [label, *(results.lead(data, *pair, metric) for pair in pairs.values())]
                for label, (data, metric) in zip(labels, _COLUMNS, strict=True)
            ],
        )
        for pairs in (leads, claims)
    ]
    seconds = [
        [
            name,
            *(
                f"{run['seconds']:.0f}" if (run := results.runs[data, name].get(0)) else "–"
                for data in NAMES
            ),
        ]
        for name in ("als", "bis", "blend", *_PEERS)
    ]
    seeds = [["seeds", *(str(len(results.runs[data, "blend"])) for data, _ in _COLUMNS)]]
    tables = [
        table(["Model", *labels], figures + seeds),
        *differences,
        table(["CPU s", *NAMES], seconds),
    ]
    return "\n\n".join(tables)


def _short(value: float) -> str:
    return f"{value:.4f}".lstrip("0")
