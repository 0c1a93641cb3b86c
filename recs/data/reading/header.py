"""Where the header is, if anywhere, in the first rows of a text file or a sheet."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from recs.data.reading.names import plain, role_of
from recs.data.reading.table import sample_of

MAX_TITLE_ROWS = 40

_NUMBER_OR_DATE = re.compile(r"[-+]?\d[-+\d.,:/ TZ]*(UTC|[AP]M)?")


@dataclass(frozen=True)
class Layout:
    """How a grid of cells begins."""

    typed: Sequence[str]  # the header's cells as they stand, or else the columns' numbers
    headed: bool
    known: int  # how many of the header's names are usual ones, or were given
    titles: int  # rows above the header, or above the data if there is none
    body: Sequence[Sequence[str]]  # the first rows of data

    @property
    def columns(self) -> list[str]:
        """The columns' names."""
        return [cell.strip() for cell in self.typed]

    def sample(self, column: int) -> list[str]:
        """A column's first cells that are not empty."""
        return sample_of([row[column] for row in self.body if column < len(row)])

    @property
    def notes(self) -> list[str]:
        """What the report should say of this."""
        above = "header" if self.headed else "data"
        return [f"Skipped {self.titles} row(s) above the {above}."] if self.titles else []


def find_layout(rows: Sequence[Sequence[str]], given: Sequence[str]) -> Layout:
    """Lay out `rows`, none of them blank. `given` holds the columns that options name."""
    names = {plain(half) for name in given for half in (name, *name.split("+"))} | {"id"}
    names = {name for name in names if name and not name.isdecimal()}
    width = Counter(map(len, reversed(rows))).most_common(1)[0][0]
    top = rows[:MAX_TITLE_ROWS]
    known = [sum(bool(role_of(cell)) or plain(cell) in names for cell in row) for row in top]
    first = next((at for at, row in enumerate(top) if not _is_title(row, width)), 0)
    at = known.index(max(known))
    if known[at] < 2 and (at > first or not known[at] or len(rows[at]) < width):
        at = first  # one known word may well be data, or part of a title
    numbered = any(name.isdecimal() for name in given)
    if known[at] < 2 and (_is_data(rows[at:]) or (numbered and not known[at])):
        return Layout([str(number + 1) for number in range(width)], False, 0, at, rows[at:])
    return Layout(rows[at], True, known[at], at, rows[at + 1 :])


def _is_title(row: Sequence[str], width: int) -> bool:
    alone = sum(bool(cell.strip()) for cell in row) == 1
    return len(row) < width or row[0].startswith("# ") or (alone and width > 2)


def _is_data(rows: Sequence[Sequence[str]]) -> bool:
    """Whether the first row holds a number or a date, or a text like those below it."""
    for at, cell in enumerate(cell.strip() for cell in rows[0]):
        below = {_shape(row[at]) for row in rows[1:] if at < len(row)}
        if _NUMBER_OR_DATE.fullmatch(cell) or (cell and _shape(cell) in below):
            return True
    return False


def _shape(cell: str) -> str:
    return re.sub(r"\d+", "0", cell.strip())
