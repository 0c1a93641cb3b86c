"""Cutting a log into what a model may see and what it is asked to predict."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, get_args

import numpy as np

from recs.data.events import Events
from recs.data.histories import Queries
from recs.data.ids import UNKNOWN
from recs.errors import RecsError
from recs.kernels.compiler import kernel
from recs.kernels.sparse import starts

Kind = Literal["time", "last", "paper", "random"]

MIN_CASES = 100  # with fewer validation cases, differences between settings are noise
MAX_TUNING_CASES = 40_000  # more would slow every trial, and hardly change the choice


@dataclass(frozen=True, eq=False)
class Cases:
    """At most one question for each user, in the codes of the fold's training events."""

    queries: Queries
    indptr: np.ndarray  # (cases + 1,), into `truth`
    truth: np.ndarray  # int32 codes; UNKNOWN for an item that training never saw
    history_lengths: np.ndarray  # (cases,) events
    cold: int  # users who had no history, and so are no case
    train_events: int

    def __len__(self) -> int:
        return len(self.queries.user)

    def sample(self, limit: int) -> Cases:
        """At most `limit` of the cases, evenly spread, and the same ones every time."""
        if len(self) <= limit:
            return self
        rows, truths = np.arange(limit) * len(self) // limit, np.diff(self.indptr)
        truth = self.truth[np.repeat(np.isin(np.arange(len(self)), rows), truths)]
        queries, lengths = self.queries.take(rows), self.history_lengths[rows]
        return Cases(queries, starts(truths[rows]), truth, lengths, self.cold, self.train_events)


@dataclass(frozen=True, eq=False)
class Fold:
    train: Events
    cases: Cases
    repeats: bool

    @cached_property
    def tuning_cases(self) -> Cases:
        """The cases that a search scores its trials on."""
        return self.cases.sample(MAX_TUNING_CASES)


@dataclass(frozen=True, eq=False)
class Split:
    """Two folds. The test fold trains on the validation fold's answers too."""

    kind: Kind
    validation: Fold
    test: Fold

    @property
    def sizes(self) -> dict[str, int]:
        return {
            "train_events": len(self.validation.train),
            "validation_cases": len(self.validation.cases),
            "validation_cold_users": self.validation.cases.cold,
            "test_cases": len(self.test.cases),
            "test_cold_users": self.test.cases.cold,
        }


def default_split(events: Events) -> Kind:
    """`random` if hardly any user has two instants; else `time` with a clock, or `last`."""
    returning = np.count_nonzero(events.instants > 1)
    if returning < 0.02 * len(events.users) and returning < 10 * MIN_CASES:
        return "random"
    return "time" if events.timing == "clock" else "last"


def filtered(events: Events, min_events: int | None) -> Events:
    """The log without users who have fewer than `min_events` events."""
    enough = np.diff(events.indptr) >= (min_events or 0)
    if not enough.any():
        raise RecsError(f"No user has {min_events} events. Lower --min-events.")
    return events if enough.all() else events.where(events.per_event(enough))


def split(
    events: Events, kind: Kind | None = None, *, seed: int = 0, repeats: bool = False
) -> Split:
    """Split a log. Unless `repeats`, items that a user already has are never the truth."""
    kind = kind or default_split(Events.required(events))
    if kind not in get_args(Kind):
        raise RecsError(f"split must be one of {', '.join(get_args(Kind))}, not {kind!r}.")
    if kind != "random" and events.instants.max() == 1:
        raise RecsError(
            f"The {kind} split needs users with events at two different times, and this log has "
            "none. Name the time column with --time, or use --split random."
        )
    cut = {"time": _by_time, "last": _by_last, "paper": _by_paper, "random": _by_random}[kind]
    return Split(kind, *cut(events, np.random.default_rng(seed), repeats))


def time_fold(
    events: Events, start: int, stop: int, random: np.random.Generator, repeats: bool = False
) -> Fold:
    """Train on what came before `start`, and ask for one instant per user before `stop`."""
    window = (events.time >= start) & (events.time < stop)
    asked = np.flatnonzero(window & (events.position > 0) & _askable(events, repeats))
    user = events.user[asked]
    instant = user.astype(np.int64) << 32 | events.position[asked]
    instants = np.unique(instant)
    _, first, counts = np.unique(instants >> 32, return_index=True, return_counts=True)
    truth = np.zeros(len(events), np.bool_)
    truth[asked[np.isin(instant, instants[first + random.integers(counts)])]] = True
    newcomers = window[events.indptr[:-1]]
    newcomers[user] = False
    return _fold(events, events.time < start, truth, repeats, np.count_nonzero(newcomers))


def _by_time(events: Events, random: np.random.Generator, repeats: bool) -> tuple[Fold, Fold]:
    if events.timing != "clock":
        raise RecsError("The time split needs dates, and this log has an order. Use --split last.")
    places = [len(events) * 8 // 10, len(events) * 9 // 10]
    first, last = events.time.min(), events.time.max()
    validation, test = np.maximum(np.partition(events.time, places)[places], first + 1)
    if validation == test and (before := events.time[events.time < test].max()) > first:
        validation = before  # one busy date holds both cuts
    return (
        time_fold(events, validation, test, random, repeats),
        time_fold(events, test, last + 1, random, repeats),
    )


def _by_last(events: Events, _: np.random.Generator, repeats: bool) -> tuple[Fold, Fold]:
    back = events.per_event(events.instants - 1) - events.position
    later, askable = events.position > 0, _askable(events, repeats)

    def fold(steps: int) -> Fold:
        cold = np.count_nonzero(events.instants == steps + 1)
        truth = later & (back == steps) & askable
        return _fold(events, ~later | (back > steps), truth, repeats, cold)

    return fold(1), fold(0)


def _by_paper(events: Events, random: np.random.Generator, repeats: bool) -> tuple[Fold, Fold]:
    """Each user's last record goes to test or to validation, with equal chance."""
    if events.ties != "file-order":
        raise RecsError(
            "The paper split needs a strict order. Read the log with ties='file-order'."
        )
    last = (events.position == events.per_event(events.instants - 1)) & (events.position > 0)
    to_test = random.random(len(events.users)) < 0.5
    test, askable = events.per_event(to_test), _askable(events, repeats)
    alone = events.instants == 1
    return (
        _fold(events, ~last, last & ~test & askable, repeats, np.count_nonzero(alone & ~to_test)),
        _fold(
            events,
            ~(last & test),
            last & test & askable,
            repeats,
            np.count_nonzero(alone & to_test),
        ),
    )


def _by_random(events: Events, random: np.random.Generator, repeats: bool) -> tuple[Fold, Fold]:
    """Shuffle each user's distinct items: the first is test, the second validation."""
    pairs, pair = np.unique(_pairs(events), return_inverse=True)
    counts = np.bincount(pairs >> 32)
    place = np.empty(len(pairs), np.int64)
    shuffled = np.argsort(
        (pairs >> 32 << 32) | random.integers(2**32, size=len(pairs)), kind="stable"
    )
    place[shuffled] = np.arange(len(pairs)) - np.repeat(starts(counts)[:-1], counts)
    place = place[pair]
    kept = place == events.per_event(counts - 1)  # every user keeps one item to train on

    def fold(held: int) -> Fold:
        cold = np.count_nonzero(counts == held + 1)
        return _fold(events, kept | (place > held), ~kept & (place == held), repeats, cold, False)

    return fold(1), fold(0)


def _pairs(events: Events) -> np.ndarray:
    return events.user.astype(np.int64) << 32 | events.item


def _askable(events: Events, repeats: bool) -> np.ndarray:
    """The events that can be a truth: all of them, or a user's first with each item."""
    return np.ones(len(events), np.bool_) if repeats else first_meetings(events)


def first_meetings(events: Events) -> np.ndarray:
    """Marks each user's first event with each item."""
    return _first_of_pair(events.indptr, events.item, len(events.items))


@kernel
def _first_of_pair(indptr: np.ndarray, item: np.ndarray, items: int) -> np.ndarray:
    first, last_user = np.empty(len(item), np.bool_), np.full(items, -1, np.int32)
    for user in range(len(indptr) - 1):
        for at in range(indptr[user], indptr[user + 1]):
            first[at], last_user[item[at]] = last_user[item[at]] != user, user
    return first


def _fold(
    events: Events,
    seen: np.ndarray,
    truth: np.ndarray,
    repeats: bool,
    cold: int | np.integer,
    ordered: bool = True,
) -> Fold:
    """Train on `seen`. If `ordered`, a user's unseen events before the truth join the query."""
    train, user = events.where(seen), events.user
    item_code = train.items.codes_of(events.items)
    pairs = np.unique(user[truth].astype(np.int64) << 32 | events.item[truth])
    asked, truths = np.unique(pairs >> 32, return_counts=True)
    moment = np.zeros(len(events.users), np.int32)
    moment[user[truth]] = events.position[truth] * ordered
    unseen = np.flatnonzero(~seen)
    new = unseen[events.position[unseen] < moment[user[unseen]]]
    lengths = np.add.reduceat(seen, events.indptr[:-1], dtype=np.int64)
    lengths += np.bincount(user[new], minlength=len(lengths))
    new = new[item_code[events.item[new]] != UNKNOWN]
    counts = np.bincount(user[new], minlength=len(lengths))[asked]
    indptr = starts(counts)
    instant = np.unique(
        user[new].astype(np.int64) << 32 | events.position[new], return_inverse=True
    )[1]
    instant -= instant[np.repeat(indptr[:-1], counts)]
    queries = Queries(
        train.users.codes_of(events.users)[asked],
        indptr,
        item_code[events.item[new]],
        instant.astype(np.int32),
    )
    answers = (starts(truths), item_code[pairs & 0xFFFFFFFF])
    cases = Cases(queries, *answers, lengths[asked], int(cold), len(train))
    return Fold(train, cases, repeats)
