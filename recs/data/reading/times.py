"""A column of times, in whichever form the whole log shows it to have."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recs.data.events import Timing
from recs.data.reading import dates, epochs
from recs.data.reading.clock import NO_TIME, PER_SECOND, from_ticks
from recs.data.reading.numbers import number_pattern, plain_number
from recs.data.reading.table import SAMPLE_ROWS, Column, Part, as_text, is_text, marked, matches
from recs.errors import RecsError

_QUICK_TYPES = (pa.timestamp("us"), pa.timestamp("us", "UTC"), pa.int64())


def check_format(form: str | None) -> None:
    """Refuse a `time_format` that means nothing, before any time is spent on reading."""
    names = (*dates.ORDERS, *epochs.FORMATS)
    if form is not None and form not in names and "%" not in form:
        raise RecsError(
            f"--time-format must be one of {', '.join(names)}, or a strptime pattern such as "
            f"'%d.%m.%Y %H:%M', not {form!r}."
        )


def compact_times(part: Part, form: str | None) -> Part:
    """The part as timestamps or numbers where that needs no decision, or as distinct texts."""
    values = part.values
    if pa.types.is_dictionary(values.type):
        part = part.encoded()
        values = part.values
    if pa.types.is_date(values.type):
        return replace(part, values=values.cast(pa.timestamp("ms")))
    if pa.types.is_timestamp(values.type):
        return part
    if not _is_pattern(form):
        if pa.types.is_floating(values.type):
            values = values.cast(pa.float64())
            return _per_row(part, pc.if_else(pc.is_finite(values), values, None))
        if pa.types.is_integer(values.type):
            return _per_row(part, values.cast(pa.int64(), safe=False))
        if is_text(values.type) and (typed := _cast(values)) is not None:
            return _per_row(part, typed)
    part = part if part.codes is not None else part.encoded()
    return part if _is_pattern(form) else _as_numbers(part)


def read_times(parts: list[Part], form: str | None) -> tuple[np.ndarray | None, Timing, str]:
    """Each row's instant (see `clock`), what the instants are, and the format's name."""
    found: dict[int, np.ndarray] = {}
    numbers: list[int] = []
    texts: list[int] = []
    names: set[str] = set()
    for at, part in enumerate(parts):
        if part.values.null_count == len(part.values):
            found[at] = np.full(len(part.values), NO_TIME)
        elif pa.types.is_timestamp(part.values.type):
            found[at] = _from_timestamps(part.values)
            names.add("dates")
        elif _is_pattern(form):
            found[at] = dates.read_pattern(part, str(form))
            names.add(f"dates like {form}")
        else:
            (numbers if part.values.type in (pa.int64(), pa.float64()) else texts).append(at)
    if texts:
        order = form if form in dates.ORDERS else None
        instants, name = dates.read_dates([parts[at] for at in texts], order)
        found.update(zip(texts, instants, strict=True))
        names = names - {"dates"} | {name}
    if numbers:
        unit = form if form in epochs.FORMATS else None
        instants, units = epochs.read_epochs([parts[at] for at in numbers], unit)
        found.update(zip(numbers, instants, strict=True))
        if names and epochs.FORMATS["order"] in units:
            parts[numbers[0]].refuse(0, "is a number among dates", "Write all times in one way")
        names |= units
    if not names:
        return None, "none", "none"
    rows = [part.per_row(found.pop(at)) for at, part in enumerate(parts)]
    time = rows[0] if len(rows) == 1 else np.concatenate(rows)
    if form == "order" or epochs.FORMATS["order"] in names:
        return time, "order", epochs.FORMATS["order"]
    return time, "clock", " and ".join(sorted(names))


def join_date_and_clock(date: Column, clock: Column) -> Column:
    """One column of text from a column of dates and one of times of day."""
    day = pc.replace_substring_regex(as_text(date), r"[ T]00:00:00(\.0+)?Z?$", "")
    space = pa.scalar(" ", pa.large_string())
    return pc.binary_join_element_wise(day, as_text(clock).fill_null(""), space)


def _is_pattern(form: str | None) -> bool:
    return form is not None and "%" in form


def _per_row(part: Part, values: Column) -> Part:
    return replace(
        part, values=values if part.codes is None else values.take(part.codes), codes=None
    )


def _cast(text: Column) -> Column | None:
    """Arrow's own parsers take uniform ISO 8601 and whole numbers, which is most logs."""
    text = as_text(text) if text.type == pa.string_view() else text
    lengths = pc.binary_length(text)
    if pc.min(lengths).as_py() == 0:
        text = pc.if_else(pc.equal(lengths, 0), None, text)
    if marked(pc.ends_with(text[:SAMPLE_ROWS], " UTC")).any():
        text = pc.replace_substring(text, " UTC", "Z")
    for kind in _QUICK_TYPES:
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            text[:SAMPLE_ROWS].cast(kind)  # a cast that fails is slow, so try a few rows first
            return text.cast(kind)
    return None


def _as_numbers(part: Part) -> Part:
    """The part as numbers, if most of its texts are. Otherwise they are left for `dates`."""
    text = part.text()
    given = marked(text.is_valid())
    fits = {mark: matches(text, number_pattern(mark)) for mark in ".,"}
    decimal = max(fits, key=lambda mark: fits[mark].sum())
    rows = np.bincount(part.per_row(np.arange(len(text))), minlength=len(text))
    if rows[fits[decimal]].sum() * 2 < rows[given].sum():
        return part
    part.check(given & ~fits[decimal], *dates.UNREADABLE)
    rounded = matches(text, r"\d([.,]\d{1,6})?E\+\d+")
    part.check(rounded, "has lost digits, as in a spreadsheet", "Export the times again, in full")
    text = plain_number(text, decimal)
    with suppress(pa.ArrowInvalid):
        return _per_row(part, text.cast(pa.int64()))
    numbers = text.cast(pa.float64())
    part.check(marked(pc.greater(pc.abs(numbers), 9e18)), *dates.UNREADABLE)
    return _per_row(part, numbers)


def _from_timestamps(stamps: Column) -> np.ndarray:
    ticks = stamps.cast(pa.int64())
    if not ticks.null_count:
        return from_ticks(np.asarray(ticks), PER_SECOND[stamps.type.unit])
    instants = from_ticks(np.asarray(ticks.fill_null(0)), PER_SECOND[stamps.type.unit])
    return np.where(marked(ticks.is_null()), NO_TIME, instants)
