"""Slow, obvious versions of every kernel, written from the equations, and small logs for them."""

import math
from collections import defaultdict

import numpy as np

from recs.data.events import NANOSECONDS, Events

START = 1_700_000_000


def log_of(rows, timing="clock", **options):
    """Events from (user, item, seconds[, value]) rows."""
    users, user = np.unique([str(row[0]) for row in rows], return_inverse=True)
    items, item = np.unique([str(row[1]) for row in rows], return_inverse=True)
    time = np.array([row[2] for row in rows], np.int64)
    time = (time + START) * NANOSECONDS if timing == "clock" else time
    value = np.array([row[3] if len(row) > 3 else 1 for row in rows])
    return Events.from_codes(
        users.tolist(), items.tolist(), user, item, time, value, timing=timing, **options
    )


def told(**users):
    """`told(u1="A B")`: u1 touched A and then B, and all users end at the same time."""
    return log_of(
        [
            (user, item, at - len(text.split()))
            for user, text in users.items()
            for at, item in enumerate(text.split())
        ]
    )


def random_rows(seed, users=30, items=25, events=300, instants=15):
    """Rows with repeats, baskets and uneven values."""
    random = np.random.default_rng(seed)
    return [
        (
            f"u{random.integers(users)}",
            f"i{int(items * random.random() ** 1.5)}",
            int(random.integers(instants)) * 40_000,
            int(random.integers(1, 4)),
        )
        for _ in range(events)
    ]


def timelines(rows):
    """Each user's (item, position, Unix time, value), where ties share a position."""
    by_user = defaultdict(list)
    for user, item, time, value in rows:
        by_user[user].append((item, time + START, value))
    return {
        user: [
            (item, sorted({t for _, t, _ in own}).index(time), time, value)
            for item, time, value in own
        ]
        for user, own in by_user.items()
    }


def history(timeline):
    """item -> (hits, steps back, latest time)."""
    last = max(position for _, position, _, _ in timeline)
    return {
        item: (
            sum(value for other, _, _, value in timeline if other == item),
            last - max(position for other, position, _, _ in timeline if other == item),
            max(time for other, _, time, _ in timeline if other == item),
        )
        for item, *_ in timeline
    }


def similarity(rows, model):
    """(j, i) -> s(j→i), before the cut to neighbours."""
    lines = [
        line for line in timelines(rows).values() if len(history(line)) <= model.max_user_items
    ]
    owners = defaultdict(set)
    for user, line in enumerate(lines):
        for item, *_ in line:
            owners[item].add(user)
    latest, values = max(row[2] for row in rows) + START, {}
    for j, i in ((j, i) for j in owners for i in owners if i != j):
        both, union, nj, ni = (
            owners[j] & owners[i],
            owners[j] | owners[i],
            len(owners[j]),
            len(owners[i]),
        )
        if hasattr(model, "similarity"):
            value = len(both) / (
                len(union) if model.similarity == "jaccard" else math.sqrt(nj * ni)
            )
        else:
            count = sum(_strongest_pair(lines[user], j, i, model, latest) for user in both)
            soft = (nj + model.shrinkage) ** model.source_power * (
                ni + model.shrinkage
            ) ** model.target_power
            value = (count / (len(union) if model.divisor == "union" else soft)) ** model.power
        if value > 0:
            values[j, i] = value
    return values


def _strongest_pair(line, j, i, model, latest):
    return max(
        (
            max(abs(at_i - at_j), 1) ** -model.gap_power
            * (model.reverse_weight if at_i < at_j else 1)
            * 0.5 ** ((latest - time) / 86_400 / (model.pair_half_life or math.inf))
            for source, at_j, _, _ in line
            for target, at_i, time, _ in line
            if (source, target) == (j, i)
            and -model.reverse_factor * model.max_gap <= at_i - at_j <= model.max_gap
        ),
        default=0,
    )


def neighbor_weights(rows, own, model):
    """item -> the weight of each item of the history `own`."""
    first, last = (pick(row[2] for row in rows) + START for pick in (min, max))
    newest, weights = max(time for _, _, time in own.values()), {}
    for item, (_, steps, time) in own.items():
        weight = float(model.active_window is None or steps < model.active_window)
        if model.decay:
            weight *= math.exp(-(last - time + 1) / (model.decay * last))
            weight /= math.exp(-(last - newest + 1) / (model.decay * last))
        if getattr(model, "window_ratio", None):
            weight *= time >= first + model.window_ratio * (last - first)
        weights[item] = weight * (1 + steps) ** -getattr(model, "recency", 0)
    return weights


def hits_matrix(rows, events):
    hits = np.zeros((len(events.users), len(events.items)))
    for user, item, _, value in rows:
        hits[events.users.code(user), events.items.code(item)] += value
    return hits


def excess_confidence(hits, model):
    return model.alpha * (np.log1p(hits / model.epsilon) if model.confidence == "log" else hits)


def als_reasons(y, hits, model, weights=1.0):
    """(items, items): what history item j (column) adds to item i's score, y_iᵀ W_u y_j c_uj."""
    excess = excess_confidence(hits, model)
    system = (
        y.T @ y + y.T @ np.diag(weights * excess) @ y + model.regularization * np.eye(y.shape[1])
    )
    return y @ np.linalg.inv(system) @ y.T * (weights * (1 + excess) * (hits > 0))


def als_step(y, hits, model):
    """The exact x_u for every row of `hits`."""
    excess, ridge = excess_confidence(hits, model), model.regularization * np.eye(y.shape[1])
    return np.array(
        [
            np.linalg.solve(y.T @ np.diag(1 + row) @ y + ridge, y.T @ ((1 + row) * (own > 0)))
            for row, own in zip(excess, hits, strict=True)
        ]
    )


def als_loss(x, y, hits, model):
    errors = (1 + excess_confidence(hits, model)) * ((hits > 0) - x @ y.T) ** 2
    return errors.sum() + model.regularization * ((x**2).sum() + (y**2).sum())
