"""Which column plays which role."""

import re
from dataclasses import dataclass

from recs.data.reading.kinds import INTEREST, group_of
from recs.data.reading.names import CLICK_FLAGS, USUAL, plain
from recs.data.reading.options import NO_COLUMN, ReadOptions
from recs.data.reading.table import Table, listed, shown
from recs.errors import RecsError

_DATE = re.compile(r"\d{1,4}([-/.])(\d\d?|[A-Za-z]{3})\1\d{2,4}\b|1\d{9}(\d{3}){0,3}(\.\d+)?$")
_TIME_NAME = re.compile(r"(timestamp|date|datetime|edat|edon)$|^(date|timestamp)")
_FLAG = re.compile(r"(?i)(0|-?1)(\.0)?|true|false")
_SMALL_NUMBER = re.compile(r"-?\d{1,4}([.,]\d+)?")


@dataclass(frozen=True)
class Choice:
    """A role's column. A date and a time of day may stand in two."""

    indices: tuple[int, ...]
    name: str
    why: str


def choose_columns(table: Table, options: ReadOptions) -> dict[str, Choice]:
    """Columns by role: user, item, and any of time, value, rating, quantity and event."""
    given = {role: getattr(options, role) for role in ("user", "item", "time", "value", "event")}
    refused = {
        role
        for role in ("time", "value", "event")
        if given[role] == NO_COLUMN and given[role] not in table.columns
    }
    chosen = {
        role: named(table, role, str(name))
        for role, name in given.items()
        if name is not None and role not in refused
    }
    if "value" in refused:
        refused |= {"rating", "quantity"}
    _check_distinct(table, chosen)
    for role in ("user", "item", "time", "value", "rating", "quantity", "event"):
        if role not in chosen and role not in refused:
            guess = by_name if table.headed else _by_position
            if choice := guess(table, role, chosen):
                chosen[role] = choice
    for role in ("user", "item"):
        if role not in chosen:
            raise missing(table, role)
    if "event" not in chosen.keys() | refused and (choice := _of_kinds(table, chosen)):
        chosen["event"] = choice
    if not {"event", "value"} & (chosen.keys() | refused) and (choice := _of_clicks(table, chosen)):
        chosen["value"] = choice
    if "time" not in chosen and "time" not in refused:
        _check_timeless(table, chosen)
    return chosen


def named(table: Table, role: str, name: str) -> Choice:
    """The column that an option names: exactly, by its plain spelling, or by its number."""
    columns = list(enumerate(table.columns))
    found = [at for at, column in columns if column == name]
    found = found or [at for at, column in columns if plain(column) == plain(name) != ""]
    if not found and name.isdecimal() and 1 <= int(name) <= len(columns):
        found = [int(name) - 1]
    if not found and role == "time" and name.count("+") == 1:
        date, clock = (named(table, role, half) for half in name.split("+"))
        return Choice(date.indices + clock.indices, f"{date.name}+{clock.name}", date.why)
    if not found:
        raise RecsError(
            f"{table.name} has no column {shown(name)} for --{role}. "
            f"Its columns are {listed(table.columns)}."
        )
    return _only(table, role, found, f"named by --{role}")


def by_name(
    table: Table, role: str, chosen: dict[str, Choice], also: tuple[str, ...] = ()
) -> Choice | None:
    """The one free column with a usual name for `role`, or failing that a name in `also`."""
    free = {at: table.columns[at] for at in _free(table, chosen)}
    usual, stand_ins = USUAL[role]
    # A nested field such as `user.id` goes by its whole path, or else by its last part.
    whole = {at: plain(name) for at, name in free.items()}
    last = {at: plain(name.rpartition(".")[2]) for at, name in free.items()}
    for spelling, names in ((whole, usual), (last, usual), (whole, also), (whole, stand_ins)):
        if found := [at for at in free if spelling[at] in names]:
            return _only(table, role, found, "by its name")
    return None


def missing(table: Table, role: str) -> RecsError:
    """The error for a role that no column was found for."""
    if not table.columns:
        return RecsError(f"{table.name} is empty: it has no columns. Give it one for the {role}.")
    if not table.headed:
        return RecsError(
            f"{table.name} has no header, and its {len(table.columns)} column(s) do not show which "
            f"holds the {role}. Add a header, or give the column's number with --{role}."
        )
    return RecsError(
        f"{table.name} has no {role} column with a usual name. Its columns are "
        f"{listed(table.columns)}. Name one with --{role}; if that row is not a header, "
        "give the column's number instead."
    )


def _free(table: Table, chosen: dict[str, Choice]) -> list[int]:
    taken = {at for choice in chosen.values() for at in choice.indices}
    return [at for at in range(len(table.columns)) if at not in taken]


def _only(table: Table, role: str, found: list[int], why: str) -> Choice:
    names = [table.columns[at] for at in found]
    if len(found) == 1:
        return Choice((found[0],), names[0], why)
    mend = f"Choose one with --{role}"
    if role in ("rating", "quantity"):
        mend = "Weigh rows by one with --value, or use neither with --value none"
    elif role == "available":
        mend = "Rename or remove all but one"
    elif len(set(names)) < len(names):
        mend += f", by its number: {' or '.join(str(at + 1) for at in found)}"
    elif role == "time":
        mend += ", or join a date and a time of day with --time DATE+TIME"
    raise RecsError(f"In {table.name}, the columns {listed(names)} each fit the {role}. {mend}.")


def _by_position(table: Table, role: str, chosen: dict[str, Choice]) -> Choice | None:
    """Without a header: user, item, then a time or, as in MovieLens, a rating and a time."""
    layout = ["user", "item"]
    width = len(table.columns)
    if width == 3 and _holds_dates(table, 2):
        layout += ["time"]
    elif width == 4 and all(map(_SMALL_NUMBER.fullmatch, table.sample(2))):
        layout += ["rating", "time"]
    elif width == 4 and _holds_dates(table, 2) != _holds_dates(table, 3):
        layout += ["time"] if _holds_dates(table, 2) else ["", "time"]
    elif width > 4 or width < 2:
        return None
    if role not in layout or layout.index(role) not in _free(table, chosen):
        return None
    at = layout.index(role)
    if role in ("user", "item") and _holds_dates(table, at, numbers=False):
        return None
    return Choice((at,), table.columns[at], "by its position, as there is no header")


def _of_kinds(table: Table, chosen: dict[str, Choice]) -> Choice | None:
    """A column of views and refunds holds kinds of event, whatever its name."""
    found = []
    for at in _free(table, chosen):
        groups = [group_of(cell) for cell in table.sample(at)]
        if groups.count(None) < len(groups) / 2 and set(groups) & INTEREST.keys():
            found.append(at)
    return _only(table, "event", found, "by the kinds that it holds") if found else None


def _of_clicks(table: Table, chosen: dict[str, Choice]) -> Choice | None:
    """A log of impressions marks the rows that were clicked, and the others are no interest."""
    found = [
        at
        for at in _free(table, chosen)
        if plain(table.columns[at]) in CLICK_FLAGS
        and (cells := table.sample(at))
        and all(map(_FLAG.fullmatch, cells))
    ]
    return _only(table, "value", found, "as it marks the clicks") if found else None


def _holds_dates(table: Table, at: int, numbers: bool = True) -> bool:
    cells = table.sample(at)
    dates = [cell for cell in cells if _DATE.match(cell) and (numbers or not cell.isdecimal())]
    return len(dates) > len(cells) / 2


def _check_distinct(table: Table, chosen: dict[str, Choice]) -> None:
    roles: dict[tuple[int, ...], str] = {}
    for role, choice in chosen.items():
        if (other := roles.setdefault(choice.indices, role)) != role:
            raise RecsError(
                f"--{other} and --{role} both name the column {shown(choice.name)} of "
                f"{table.name}. Give each its own."
            )


def _check_timeless(table: Table, chosen: dict[str, Choice]) -> None:
    """A log read without its times would lose its order unseen. But a birthday is a date too."""
    likely = [
        table.columns[at]
        for at in _free(table, chosen)
        if (not table.headed and "value" not in chosen)
        or _TIME_NAME.search(plain(table.columns[at]))
        or _holds_dates(table, at)
    ]
    if likely:
        weight = "" if table.headed else " If it counts hits, name it with --value."
        raise RecsError(
            f"In {table.name}, the column {listed(likely)} may hold the events' times. "
            f"Name it with --time, or pass --time none to read the log without times.{weight}"
        )
