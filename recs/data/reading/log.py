"""From a source's tables to `Events`, accounting for every row."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np

from recs import threads
from recs.data.events import Events, Timing
from recs.data.ids import UNKNOWN
from recs.data.reading.clock import NO_TIME, PLACEHOLDER
from recs.data.reading.columns import Choice, choose_columns
from recs.data.reading.identifiers import compact_ids, read_ids
from recs.data.reading.kinds import weigh_kinds
from recs.data.reading.names import plain
from recs.data.reading.numbers import read_numbers
from recs.data.reading.options import ReadOptions
from recs.data.reading.report import Report
from recs.data.reading.sources import explained_files, open_tables, source_name
from recs.data.reading.table import Column, Part, Table, shown
from recs.data.reading.times import check_format, compact_times, join_date_and_clock, read_times
from recs.errors import RecsError


@dataclass
class _Log:
    """The columns of a source, and which of its rows are still in."""

    columns: dict[str, Choice] = field(default_factory=dict)
    parts: dict[str, list[Part]] = field(default_factory=dict)
    files: int = 0
    keep: np.ndarray = field(default_factory=lambda: np.ones(0, np.bool_))
    left_out: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)

    def leave_out(self, cause: str, rows: np.ndarray) -> None:
        if rows.any():
            self.left_out[cause] += int(np.count_nonzero(rows & self.keep))
            self.keep &= ~rows


def read_log(source: Any, options: ReadOptions) -> Events:
    """Read every row of `source`, and keep those that show a user's interest in an item."""
    check_format(options.time_format)
    with explained_files():
        log = _gather(source, options)
    users, user = read_ids(log.parts.pop("user"), log.notes)
    items, item = read_ids(log.parts.pop("item"), log.notes)
    log.leave_out("no user", user == UNKNOWN)
    log.leave_out("no item", item == UNKNOWN)
    kinds, weight = _kind_weights(log, options)
    value = _values(log, options)
    if weight is not None:
        value = weight if value is None else value * weight
    time, timing, time_format = _times(log, options)

    kept, left_out = int(np.count_nonzero(log.keep)), dict(+log.left_out)
    if not kept:
        causes = "; ".join(f"{cause}: {rows:,}" for cause, rows in left_out.items())
        raise RecsError(
            f"{source_name(source)} has no events, as every row was left out ({causes}). "
            "Check the columns and the options."
        )
    if kept < len(log.keep):
        user, item = user[log.keep], item[log.keep]
        time = None if time is None else time[log.keep]
        value = None if value is None else value[log.keep]
    report = Report(
        source=source_name(source),
        files=log.files,
        rows=kept + sum(left_out.values()),
        columns={role: {"name": at.name, "why": at.why} for role, at in log.columns.items()},
        time_format=time_format,
        kinds=kinds,
        left_out=left_out,
        notes=list(dict.fromkeys(log.notes)),
    )
    return Events.from_codes(
        users, items, user, item, time, value, timing=timing, ties=options.ties, report=report
    )


def check_header(source: Any, options: ReadOptions) -> None:
    """Refuse what `read_log` would for its columns, without reading the rows."""
    with explained_files():
        for table in islice(_tables(source, options, []), 1):
            _check_options(table, choose_columns(table, options), options)


def _tables(source: Any, options: ReadOptions, notes: list[str]) -> Iterator[Table]:
    named = (options.user, options.item, options.time, options.value, options.event)
    return open_tables(source, options, [str(name) for name in named if name is not None], notes)


def _gather(source: Any, options: ReadOptions) -> _Log:
    """Read the columns that have a role. Only one piece at a time is held as text."""
    log, total, first = _Log(), 0, ""
    for table in _tables(source, options, log.notes):
        chosen = choose_columns(table, options)
        if not log.files:
            _check_options(table, chosen, options)
            log.columns, log.parts, first = chosen, {role: [] for role in chosen}, table.name
        _check_alike(first, log.columns, table.name, chosen)
        wanted = [at for choice in chosen.values() for at in choice.indices]
        start = 0
        for piece in table.pieces(wanted):
            if rows := len(piece[0]):
                for role, part in _compacted(table, chosen, start, piece, options).items():
                    log.parts[role].append(part)
            start += rows
            piece.clear()
        total += start
        log.files += 1
        log.left_out += table.skipped
        log.notes += table.notes
    if not total:
        raise RecsError(
            f"{source_name(source)} is empty: it has no events. "
            "Give a log with a row for each time that a user touched an item."
        )
    log.keep = np.ones(total, np.bool_)
    return log


def _compacted(
    table: Table, chosen: dict[str, Choice], start: int, piece: list[Column], options: ReadOptions
) -> dict[str, Part]:
    columns, roles, parts = iter(piece), list(chosen), []
    for choice in chosen.values():
        cells = [next(columns) for _ in choice.indices]
        values = cells[0] if len(cells) == 1 else join_date_and_clock(*cells)
        parts.append(Part(table, choice.name, start, values))

    def compact(at: int, _: int) -> Part:
        if roles[at] == "time":
            return compact_times(parts[at], options.time_format)
        return compact_ids(parts[at]) if roles[at] in ("user", "item") else parts[at].encoded()

    ranges = [(at, at + 1) for at in range(len(roles))]
    return dict(zip(roles, threads.run(compact, ranges), strict=True))


def _check_options(table: Table, chosen: dict[str, Choice], options: ReadOptions) -> None:
    """An option with no column to act on would be ignored unseen."""
    for option, is_given, roles in (
        ("--kinds", bool(options.kinds), ["event"]),
        ("--min-value", options.min_value is not None, ["value", "rating", "quantity"]),
        ("--time-format", options.time_format is not None, ["time"]),
    ):
        if is_given and not chosen.keys() & roles:
            raise RecsError(
                f"{option} needs a column to act on, and {table.name} shows no {roles[0]} column. "
                f"Name one with --{roles[0]}, or leave {option} out."
            )


def _check_alike(
    first: str, columns: dict[str, Choice], other: str, chosen: dict[str, Choice]
) -> None:
    for role in columns | chosen:
        names = [found[role].name if role in found else None for found in (columns, chosen)]
        if len({name and plain(name) for name in names}) > 1:
            here, there = ("no column" if name is None else shown(name) for name in names)
            raise RecsError(
                f"For the {role}, {first} has {here} and {other} has {there}. Give the files the "
                "same columns, or choose the files with a glob such as 'logs/events-*.csv'."
            )


def _kind_weights(log: _Log, options: ReadOptions) -> tuple[dict[str, float], np.ndarray | None]:
    if "event" not in log.parts:
        return {}, None
    kinds, codes = weigh_kinds(log.parts.pop("event"), options.kinds or {}, log.notes)
    for code, (kind, weight) in enumerate(kinds.items()):
        if not weight:
            log.leave_out(f"the kind {shown(kind)}" if kind else "no kind", codes == code)
    weights = np.array(list(kinds.values()), np.float32)
    return {kind: weight for kind, weight in kinds.items() if kind}, weights[codes]


def _values(log: _Log, options: ReadOptions) -> np.ndarray | None:
    """A value weighs its row. A rating or quantity only filters, and a view may lack it."""
    value, least = None, options.min_value
    for role in ("value", "rating", "quantity"):
        if role not in log.parts:
            continue
        matters = role == "value" or least is not None
        numbers = read_numbers(log.parts.pop(role), options.decimal, sign_only=not matters)
        if matters:
            log.leave_out(f"no {role}", np.isnan(numbers))
        log.leave_out(f"a {role} of 0 or below", numbers <= 0)
        if least is not None:
            log.leave_out(f"a {role} below {least:g}", numbers < np.float32(least))
            least = None
        if role == "value":
            value = numbers
    return value


def _times(log: _Log, options: ReadOptions) -> tuple[np.ndarray | None, Timing, str]:
    if "time" not in log.parts:
        return None, "none", "none"
    time, timing, name = read_times(log.parts.pop("time"), options.time_format)
    if time is None:
        log.notes.append(f"The column {shown(log.columns['time'].name)} holds no times.")
    elif time.min() <= PLACEHOLDER:
        log.leave_out("no time", time == NO_TIME)
        log.leave_out("a placeholder date", time == PLACEHOLDER)
    return time, timing, name
