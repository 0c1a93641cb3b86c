"""A simulated shop of any size, with tastes, sequences and trends. Nothing in it is real."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from recs.data.events import DAY, NANOSECONDS, Events
from recs.errors import RecsError
from recs.kernels.compiler import kernel
from recs.kernels.sparse import starts

if TYPE_CHECKING:
    import pandas as pd

_START = 1_735_689_600  # 2025-01-01
_FINISHES = ("Oak", "Slate", "Amber", "Ivory", "Moss", "Coral", "Navy", "Copper", "Plum", "Sand")
# People who take one thing of a row tend to take the next, in the same finish.
_RANGES = {
    "coffee": ("grinder", "kettle", "dripper", "carafe", "mug"),
    "camping": ("tent", "sleeping bag", "stove", "lantern", "flask"),
    "office": ("desk", "chair", "desk lamp", "notebook", "pen"),
    "garden": ("planter", "trowel", "gloves", "watering can", "shears"),
    "cycling": ("bicycle", "helmet", "bike lock", "pannier", "bell"),
    "bedroom": ("bed frame", "duvet", "pillow", "throw", "night light"),
}
_SET = 5  # things in a row
_AISLE = 50  # items that share a taste, at the least


@dataclass(frozen=True, eq=False)
class Shop:
    events: Events
    catalog: "pd.DataFrame"  # item, title, category


def simulate_shop(
    users: int = 2000, items: int = 300, events: int = 40_000, days: int = 180, seed: int = 0
) -> Shop:
    """A seeded log of exactly `events` events, and its catalog.

    Each user favours two aisles. An event follows on from the last item, is drawn from a favoured
    aisle, or is something in fashion that week. Activity and popularity have long tails.
    """
    if not 1 <= users <= events or items < 1 or days < 1:
        raise RecsError(
            "A simulated shop needs an item, a day, a user, and an event for each user."
        )
    random = np.random.default_rng(seed)
    activity = random.lognormal(0, 0.9, users)
    indptr = starts(1 + random.multinomial(events - users, activity / activity.sum()))
    aisle = max(_AISLE, int(items**0.5) // _AISLE * _AISLE)
    appeal = (
        random.lognormal(0, 1, items) * random.lognormal(0, 0.7, items)[np.arange(items) // aisle]
    )
    fashions = random.integers(items, size=days // 3 + 8)
    item, seconds = _browse(random, indptr, np.cumsum(appeal), aisle, fashions, days)
    user = np.repeat(np.arange(users, dtype=np.int32), np.diff(indptr))
    catalog = _catalog(items)
    labels = (pa.array(np.arange(1, users + 1)), pa.array(catalog["item"]))
    time = (seconds + _START) * NANOSECONDS
    return Shop(Events.from_codes(*labels, user, item, time, timing="clock"), catalog)


def _catalog(items: int) -> "pd.DataFrame":
    import pandas as pd

    kinds = [
        (f"{finish} {thing}", category)
        for category, things in _RANGES.items()
        for finish in _FINISHES
        for thing in things
    ]
    rows = [(*kinds[code % len(kinds)], code // len(kinds)) for code in range(items)]
    return pd.DataFrame(
        {
            "item": [f"P{code + 1:04}" for code in range(items)],
            "title": [f"{title} {series + 1}" if series else title for title, _, series in rows],
            "category": [category for _, category, _ in rows],
        }
    )


@kernel
def _browse(
    random: np.random.Generator,
    indptr: np.ndarray,
    appeal_so_far: np.ndarray,
    aisle: int,
    fashions: np.ndarray,
    days: int,
) -> tuple[np.ndarray, np.ndarray]:
    items, whole = len(appeal_so_far), appeal_so_far[-1]
    item, seconds = np.empty(indptr[-1], np.int32), np.empty(indptr[-1], np.int64)
    for user in range(len(indptr) - 1):
        first, last = indptr[user], indptr[user + 1]
        main = np.searchsorted(appeal_so_far, random.random() * whole) // aisle
        side = np.searchsorted(appeal_so_far, random.random() * whole) // aisle
        share, roaming = 0.0, 0.15 + 0.6 * (last - first) / (last - first + 2 * aisle)
        for at in range(first, last):
            share += (1 - share) * (
                1 - random.random() ** (1 / (last - at))
            )  # sorted uniform times
            seconds[at], draw = share * days * DAY, random.random()
            if draw < 0.3 and at > first and item[at - 1] % _SET < _SET - 1:
                item[at] = min(item[at - 1] + 1, items - 1)
            elif draw > 0.9:
                item[at] = fashions[int(share * days / 3 + 7 * random.random())]
            else:
                low, high = 0.0, whole
                if random.random() > roaming:
                    begin = (main if random.random() < 0.7 else side) * aisle
                    low = appeal_so_far[begin - 1] if begin else 0.0
                    high = appeal_so_far[min(begin + aisle, items) - 1]
                item[at] = np.searchsorted(appeal_so_far, low + random.random() * (high - low))
    return item, seconds
