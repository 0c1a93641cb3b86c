"""The public data sets, each with its published protocol. See docs/accuracy.md."""

import os
from pathlib import Path

import numpy as np
import pandas as pd

import recs
from recs.data.events import Events
from recs.data.histories import Queries
from recs.data.ids import UNKNOWN
from recs.data.splits import Cases, Fold, Split, split
from recs.kernels.sparse import starts

NAMES = (
    "beauty",
    "sports",
    "diginetica",
    "online-retail",
    "lastfm",
    "clothing-clicks",
    "movietweetings",
)


def path_of(name: str) -> Path:
    if "RECS_DATA" not in os.environ:
        raise SystemExit(
            "Set RECS_DATA to the folder of data sets that docs/accuracy.md describes."
        )
    file = "ratings.dat" if name == "movietweetings" else "events.parquet"
    return Path(os.environ["RECS_DATA"]) / name / file


def events_of(name: str) -> Events:
    return recs.read_events(path_of(name))


def split_of(name: str, seed: int) -> Split:
    """The split that `recs train` takes by default, or Diginetica's published one."""
    if name != "diginetica":
        return split(events_of(name), seed=seed)
    clicks = pd.read_parquet(path_of(name)).sort_values(["user", "timestamp"])
    train, test = (
        clicks[clicks["split"] == part].drop(columns="split") for part in ("train", "test")
    )
    visits = train["user"].unique()
    late = train["user"] >= visits[len(visits) * 9 // 10]
    return Split("last", _every_click(train[~late], train[late]), _every_click(train, test))


def _every_click(train: pd.DataFrame, visits: pd.DataFrame) -> Fold:
    """Each click after a visit's first is a case, with the clicks before it as the history."""
    events = recs.read_events(train)
    code = np.array([events.items.code(item) for item in visits["item"]], np.int32)
    before = visits.groupby("user").cumcount().to_numpy()
    asked = np.flatnonzero(before > 0)
    histories = [code[row - before[row] : row] for row in asked]
    histories = [history[history != UNKNOWN] for history in histories]
    lengths = np.array([len(history) for history in histories])
    instants = np.concatenate([np.arange(length, dtype=np.int32) for length in lengths])
    nobody = np.full(len(asked), UNKNOWN, np.int32)
    queries = Queries(nobody, starts(lengths), np.concatenate(histories), instants)
    cases = Cases(queries, np.arange(len(asked) + 1), code[asked], before[asked], 0, len(events))
    return Fold(events, cases, repeats=True)
