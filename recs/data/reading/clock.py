"""Instants as Unix nanoseconds, with two values set aside for rows that have no usable one."""

import time

import numpy as np

from recs.data.events import DAY, NANOSECONDS

NO_TIME = np.iinfo(np.int64).min
PLACEHOLDER = NO_TIME + 1
PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def from_ticks(ticks: np.ndarray, per_second: int) -> np.ndarray:
    """Ticks since 1970 as instants: PLACEHOLDER up to 1970-01-01, and over a day from now."""
    first, last = DAY * per_second, int(time.time() + DAY) * per_second
    instants = ticks * (NANOSECONDS // per_second)
    if len(ticks) and (ticks.min() < first or ticks.max() > last):
        instants[(ticks < first) | (ticks > last)] = PLACEHOLDER
    return instants


def days_since_1970(
    year: np.ndarray, month: np.ndarray, day: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The days, and which of the dates exist."""
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    following = months + np.timedelta64(1, "M")
    start, end = (at.astype("datetime64[D]").astype(np.int64) for at in (months, following))
    return start + day - 1, (month >= 1) & (month <= 12) & (day >= 1) & (day <= end - start)
