"""Times written as dates: year first, day first or month first, or with the month's name."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recs.data.events import DAY
from recs.data.reading.clock import NO_TIME, PER_SECOND, PLACEHOLDER, days_since_1970, from_ticks
from recs.data.reading.table import Part, marked
from recs.errors import RecsError

ORDERS = ("day-first", "month-first")
UNREADABLE = (
    "cannot be read as a time",
    "Correct it, or give the column's pattern with --time-format, as in '%d.%m.%Y %H:%M'",
)

_MONTH_NAMES = "january february march april may june july august september october november "
_MONTHS = {
    name[:length]: number
    for number, name in enumerate((_MONTH_NAMES + "december").split(), 1)
    for length in (3, 4, 9)
}
_DATE = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?P<a>\d{1,4}|[a-z]+)(?:st|nd|rd|th)?[-/.年 ] ?(?P<b>\d\d?|[a-z]+)(?:st|nd|rd|th)?"
    r"[-/.,月 ] ?(?P<c>\d{4}|\d\d?)[.日]?"
    r"(?:(?:t|,? |:| at )(?P<hour>\d\d?)[:.](?P<minute>\d\d)"
    r"(?:[:.](?P<second>\d\d)(?:[.,](?P<fraction>\d{1,9})\d*)?)? ?(?:(?P<half>[ap])\.?m\.?)?"
    r" ?(?P<utc>z|utc|gmt)?(?:(?P<sign>[-+])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?(?: utc)?)?$"
)


@dataclass(frozen=True)
class _Dates:
    """One part's values, taken apart. `first` and `second` are day and month, in some order."""

    part: Part
    given: np.ndarray  # bool: the value is not absent
    zero: np.ndarray  # bool: MySQL's 0000-00-00
    open: np.ndarray  # bool: the text does not say whether `first` is the day or the month
    year: np.ndarray
    first: np.ndarray  # the day, unless `open`
    second: np.ndarray
    seconds: np.ndarray  # since midnight, in UTC
    nanoseconds: np.ndarray

    def days(self, order: str) -> tuple[np.ndarray, np.ndarray]:
        swap = self.open & (order == "month-first")
        day, month = np.where(swap, [self.second, self.first], [self.first, self.second])
        days, exists = days_since_1970(self.year, month, day)
        return days, exists | self.zero | ~self.given


def read_dates(parts: list[Part], order: str | None) -> tuple[list[np.ndarray], str]:
    """An instant for each value of each part, and the name of the format."""
    dates = [_take_apart(part, order) for part in parts]
    is_open = any(found.open.any() for found in dates)
    order = order or _find_order(dates)
    instants = []
    for found in dates:
        days, exists = found.days(order)
        mend = f"Correct it, or change --time-format {order}" if is_open else "Correct it"
        found.part.check(~exists, f"is not a {f'{order} ' * is_open}date that exists", mend)
        instant = from_ticks(days * DAY + found.seconds, 1)
        instant += np.where(instant == PLACEHOLDER, 0, found.nanoseconds)
        instants.append(np.where(found.given, np.where(found.zero, PLACEHOLDER, instant), NO_TIME))
    return instants, f"{order} dates" if is_open else "dates"


def read_pattern(part: Part, pattern: str) -> np.ndarray:
    """An instant for each value, by a strptime pattern."""
    import pandas as pd

    text = part.text()
    try:
        stamps = pd.to_datetime(text.to_pandas(), format=pattern, errors="coerce", utc=True)
    except ValueError as error:
        raise RecsError(f"--time-format {pattern!r} is not a strptime pattern: {error}.") from None
    given = marked(text.is_valid())
    fault = f"does not fit --time-format {pattern!r}"
    part.check(given & stamps.isna().to_numpy(), fault, "Correct the one or the other")
    ticks = stamps.dt.tz_localize(None).to_numpy().view(np.int64)
    return np.where(given, from_ticks(ticks, PER_SECOND[stamps.dt.unit]), NO_TIME)


def _take_apart(part: Part, order: str | None) -> _Dates:
    text = pc.replace_substring_regex(pc.utf8_lower(part.text()), r"[\s\pZ]+", " ")
    match = pc.extract_regex(text, _DATE)
    fields = dict(zip(match.type.names, match.flatten(), strict=True))
    given = marked(text.is_valid())

    def length(name: str) -> np.ndarray:
        return pc.binary_length(fields[name]).fill_null(0).to_numpy()

    def number(name: str) -> np.ndarray:
        digits = pc.if_else(pc.ascii_is_decimal(fields[name]), fields[name], None)
        return digits.cast(pa.int64()).fill_null(0).to_numpy()

    def month(name: str) -> np.ndarray:
        index = pc.index_in(fields[name], pa.array(_MONTHS.keys())).fill_null(-1).to_numpy()
        return np.array([*_MONTHS.values(), 0])[index]

    a, b, c, month_a, month_b = number("a"), number("b"), number("c"), month("a"), month("b")
    year_first = (length("a") == 4) & (month_a == 0)
    short = given & ~year_first & (length("c") < 4)
    is_open = given & ~year_first & (month_a + month_b == 0)
    hour, minute, second = number("hour"), number("minute"), number("second")
    twelve = length("half") > 0
    unreadable = marked(match.is_null()) | (short & (length("c") < 2)) | (twelve & (hour > 12))
    for name, named in (("a", month_a), ("b", month_b)):
        unreadable |= marked(pc.ascii_is_alpha(fields[name])) & (named == 0)
    unreadable |= (hour * 3600 + minute * 60 + second > DAY) | (minute > 59) | (second > 60)
    part.check(given & (unreadable | (number("hours") > 14)), *UNREADABLE)
    if order is None:
        _check_one_style(part, is_open, given & year_first & (a > 1970) & (a < 9999))
        _check_year_last(part, short & is_open, a, b, c)
    afternoon = marked(pc.equal(fields["half"], "p"))
    hour = np.where(twelve, hour % 12 + 12 * afternoon, hour)
    west = marked(pc.equal(fields["sign"], "-"))
    offset = (number("hours") * 3600 + number("minutes") * 60) * np.where(west, -1, 1)
    return _Dates(
        part,
        given,
        zero=given & (a + b + c == 0),
        open=is_open,
        year=np.select([year_first, short], [a, _full_year(c)], c),
        first=np.select([year_first, month_a > 0], [c, b], a),
        second=np.where(month_a > 0, month_a, b + month_b),
        seconds=hour * 3600 + minute * 60 + second - offset,
        nanoseconds=number("fraction") * 10 ** (9 - length("fraction").astype(np.int64)),
    )


def _full_year(year: np.ndarray) -> np.ndarray:
    return year + np.where(year < 69, 2000, 1900)


def _check_one_style(part: Part, is_open: np.ndarray, year_first: np.ndarray) -> None:
    """A spreadsheet in another locale converts some dates, wrongly, and leaves the rest."""
    if year_first.any():
        part.check(
            is_open,
            "stands among dates in another format, which a spreadsheet may have converted with "
            "day and month swapped",
            "Export the log again or, if they are right, pass --time-format day-first or "
            "month-first",
        )


def _check_year_last(
    part: Part, short: np.ndarray, a: np.ndarray, b: np.ndarray, c: np.ndarray
) -> None:
    """25/03/13 may start with its year. Ask, if the log would then be the shorter for it."""
    if short.any():
        days, exists = days_since_1970(_full_year(a[short]), b[short], c[short])
        if exists.all() and np.ptp(days) < 365 * (np.ptp(c[short]) - 1):
            part.check(
                short,
                "may start or end with its year",
                "Pass --time-format day-first, month-first, or a pattern such as '%y/%m/%d'",
            )


def _find_order(dates: list[_Dates]) -> str:
    """The order under which more dates exist. Without such evidence, the order must not matter."""
    day_first, month_first = (sum(found.days(o)[1].sum() for found in dates) for o in ORDERS)
    if day_first == month_first and all(found.days(ORDERS[0])[1].all() for found in dates):
        for found in dates:
            found.part.check(
                found.open & (found.first != found.second),
                "may have the day or the month first, and no date in the log settles it",
                "Pass --time-format day-first or --time-format month-first",
            )
    return ORDERS[int(month_first > day_first)]
