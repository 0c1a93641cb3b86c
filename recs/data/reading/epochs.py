"""Times written as numbers: Unix time in any unit, YYYYMMDD, Excel's days, or a mere order."""

import time

import numpy as np

from recs.data.events import DAY
from recs.data.reading.clock import NO_TIME, PER_SECOND, PLACEHOLDER, days_since_1970, from_ticks
from recs.data.reading.table import Part, marked

FORMATS = {
    "s": "Unix seconds",
    "ms": "Unix milliseconds",
    "us": "Unix microseconds",
    "ns": "Unix nanoseconds",
    "excel": "Excel's days",
    "order": "an order",
}
_PACKED = {8: "YYYYMMDD", 10: "YYYYMMDDhh", 12: "YYYYMMDDhhmm", 14: "YYYYMMDDhhmmss"}
_FIRST_UNIX = 10**8  # seconds, in 1973. A thousand times this starts the next unit.
_YEAR_1990 = 631_152_000
_EXCEL_1970 = 25_569
_EXCEL_RANGE = (20_000, 80_000)
_EXCEL_9999 = 2_958_465


def read_epochs(parts: list[Part], form: str | None) -> tuple[list[np.ndarray], set[str]]:
    """An instant for each row of each part, and the names of the formats."""
    numbers = [np.asarray(part.values.fill_null(0)) for part in parts]
    forms = [form] * len(parts) if form else _find_forms(parts, numbers)
    if "order" in forms and any(own.dtype.kind == "f" and (own % 1).any() for own in numbers):
        distinct = np.unique(np.concatenate(numbers))
        numbers = [np.searchsorted(distinct, own) for own in numbers]
    instants = []
    for part, own, kind in zip(parts, numbers, forms, strict=True):
        instant = _instants(own, kind)
        if part.values.null_count:
            instant = np.where(marked(part.values.is_null()), NO_TIME, instant)
        instants.append(instant)
    return instants, {FORMATS.get(kind, kind) for kind in forms}


def _instants(numbers: np.ndarray, form: str) -> np.ndarray:
    if form == "order":
        return numbers.astype(np.int64)
    if form == "excel":  # a float of days is good to a millisecond
        return _rounded((numbers.astype(np.float64) - _EXCEL_1970) * DAY, PER_SECOND["ms"])
    if form in _PACKED.values():
        seconds, exists = _unpacked(numbers, len(form))
        return np.where(exists, from_ticks(seconds, 1), PLACEHOLDER)
    if numbers.dtype.kind == "f":
        return _rounded(numbers / PER_SECOND[form], PER_SECOND["us"])
    return from_ticks(numbers, PER_SECOND[form])


def _rounded(seconds: np.ndarray, per_second: int) -> np.ndarray:
    return from_ticks(np.rint(seconds.clip(0, 1e11) * per_second).astype(np.int64), per_second)


def _unpacked(numbers: np.ndarray, digits: int) -> tuple[np.ndarray, np.ndarray]:
    """Unix seconds for numbers like 20250301, and which of them are dates."""
    full = numbers.clip(0, 10**digits).astype(np.int64) * 10 ** (14 - digits)
    year = full // 10**10
    month, day, hour, minute, second = (full // 10**at % 100 for at in (8, 6, 4, 2, 0))
    days, exists = days_since_1970(year, month, day)
    exists &= (year >= 1000) & (hour < 24) & (minute < 60) & (second < 60) & (numbers % 1 == 0)
    return days * DAY + hour * 3600 + minute * 60 + second, exists


def _find_forms(parts: list[Part], numbers: list[np.ndarray]) -> list[str]:
    """Files may differ in their Unix unit. Anything else is settled by the whole log."""
    middles = [_middle(own) for own in numbers]
    middle = _middle(np.array(middles))
    digits = len(str(int(middle)))
    if digits in _PACKED and 1900 <= middle // 10 ** (digits - 4) <= time.gmtime().tm_year + 1:
        misfits = [
            (own > 0) & ~_unpacked(own, digits)[1] & (own != 10**digits - 1) for own in numbers
        ]
        share = sum(map(np.count_nonzero, misfits)) / sum(map(len, misfits))
        if share <= 0.25:
            for part, misfit in zip(parts, misfits, strict=True):
                fault = f"is not a date, though most of the column reads as {_PACKED[digits]}"
                part.check(misfit, fault, "Correct it, or pass --time-format order")
            return [_PACKED[digits]] * len(parts)
    if middle >= _FIRST_UNIX:
        return [
            _unix_unit(part, own, own_middle if own_middle >= _FIRST_UNIX else middle)
            for part, own, own_middle in zip(parts, numbers, middles, strict=True)
        ]
    low, high = _EXCEL_RANGE
    like_excel = middle > 0 and all(
        (((own >= low) & (own <= high)) | (own == 0) | (own // 1 == _EXCEL_9999)).all()
        for own in numbers
    )
    like_year_last = digits in (7, 8) and all(
        ((own % 10_000 >= 1990) & (own % 10_000 <= time.gmtime().tm_year)).all() for own in numbers
    )
    for part, own in zip(parts, numbers, strict=True):
        if like_excel:
            mend = "Pass --time-format excel or --time-format order"
            part.check(own > 0, "may be one of Excel's days, or a place in an order", mend)
        if like_year_last:
            mend = "Pass --time-format '%d%m%Y', '%m%d%Y' or order"
            part.check(own > 0, "may be a date that ends with its year", mend)
        if own.dtype.kind == "f":
            mend = "If it only orders the events, pass --time-format order"
            part.check(own % 1 != 0, "is too small for a date, and is not a whole number", mend)
    return ["order"] * len(parts)


def _middle(numbers: np.ndarray) -> float:
    """A typical value among those above 0, or 0 if there is none."""
    positive = numbers[numbers > 0]
    sample = np.sort(positive[:: len(positive) // 10_000 + 1])
    return float(sample[(len(sample) - 1) // 2]) if len(sample) else 0.0


def _unix_unit(part: Part, numbers: np.ndarray, middle: float) -> str:
    unit = [unit for unit, scale in PER_SECOND.items() if middle >= _FIRST_UNIX * scale][-1]
    scale, now = PER_SECOND[unit], int(time.time())
    if numbers.min() < _FIRST_UNIX * scale or numbers.max() > now * scale:
        strays = (numbers >= DAY * scale) & (numbers < _FIRST_UNIX * scale)
        for other in set(PER_SECOND.values()) - {scale}:
            strays |= (numbers >= _YEAR_1990 * other) & (numbers <= now * other)
        part.check(
            strays,
            f"is not in {FORMATS[unit]}, as most of the column is",
            f"Bring the times to one unit, or pass --time-format {unit} or --time-format order",
        )
    return unit
