"""The shape that every source is brought to: named columns, read a piece at a time."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recs.errors import RecsError

PIECE_ROWS = 2**22
SAMPLE_ROWS = 100
MAX_SHOWN = 60
# How databases and data frames write an absent number or time. As ids, these are ordinary text.
ABSENT = ("", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n")

type Column = pa.Array | pa.ChunkedArray


@dataclass
class Table:
    """One file, sheet, query result or DataFrame."""

    name: str
    columns: list[str]
    sample: Callable[[int], list[str]]  # a column's first cells that are not empty, as text
    pieces: Callable[[list[int]], Iterator[list[Column]]]  # the chosen columns; call it once
    place: Callable[[int], str] = lambda row: f"row {row + 1:,}"
    headed: bool = True  # if not, the columns are named by their numbers
    padded: bool = False  # spaces around a cell are no part of it
    localized: bool = False  # numbers are text, and 1.234 may be a thousand or one
    skipped: Counter[str] = field(default_factory=Counter)  # rows that `pieces` left out, by cause
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Part:
    """Some rows of one column. Held as distinct values and codes, each value is parsed once."""

    table: Table
    column: str
    start: int  # the first row's number in the table, from 0
    values: Column
    codes: np.ndarray | None = None  # (rows,) indices into `values`; None if each row has its own

    def encoded(self) -> Part:
        """The same rows, as distinct values and codes."""
        chunks = self.values.chunks if isinstance(self.values, pa.ChunkedArray) else [self.values]
        cells, labels = pa.chunked_array(chunks), None
        if pa.types.is_dictionary(cells.type):  # its dictionary may hold values that no row uses
            whole = cells.combine_chunks()
            cells, labels = pa.chunked_array([whole.indices]), whole.dictionary
        elif isinstance(cells.type, pa.BaseExtensionType) or pa.types.is_null(cells.type):
            cells = pa.chunked_array([pa.array(map(cell_text, cells.to_pylist()), pa.string())])
        if pa.types.is_nested(cells.type):
            self.refuse(0, "is a list or a record", "Give each value a row of its own")
        coded = cells.dictionary_encode(null_encoding="encode").chunks
        values = coded[-1].dictionary
        codes = np.concatenate([chunk.indices.to_numpy() for chunk in coded])
        values = values if labels is None else labels.take(values)
        return Part(self.table, self.column, self.start, values, codes)

    def text(self) -> pa.Array:
        """The values as text without padding, with null for whatever means an absent value."""
        text = pc.utf8_trim_whitespace(as_text(self.values))
        return pc.if_else(pc.is_in(pc.utf8_lower(text), pa.array(ABSENT)), None, text)

    def per_row(self, per_value: np.ndarray) -> np.ndarray:
        """Spread one result for each value over the rows."""
        return per_value if self.codes is None else per_value[self.codes]

    def check(self, bad: np.ndarray, fault: str, mend: str) -> None:
        """Refuse the first row whose value is marked in `bad`."""
        if bad.any():
            self.refuse(int(self.per_row(bad).argmax()), fault, mend)

    def refuse(self, row: int, fault: str, mend: str) -> NoReturn:
        """Raise the error that names the file, the place, the column, the text and the mend."""
        cell = self.values[row if self.codes is None else int(self.codes[row])].as_py()
        raise RecsError(
            f"{self.table.name}, {self.table.place(self.start + row)}: {shown(cell)} in the column "
            f"{shown(self.column)} {fault}. {mend}."
        )


def shown(cell: object) -> str:
    """A user's text for a message: quoted, short, and with control characters escaped."""
    text = str(cell)
    return repr(text if len(text) <= MAX_SHOWN else f"{text[:MAX_SHOWN]}…")


def listed(cells: Sequence[object], most: int = 30) -> str:
    """Several such texts."""
    more = f" and {len(cells) - most:,} more" if len(cells) > most else ""
    return ", ".join(map(shown, cells[:most])) + more


def marked(mask: Column) -> np.ndarray:
    """An Arrow mask as a NumPy one, in which null is false."""
    return np.asarray(mask.fill_null(False))


def matches(text: Column, pattern: str) -> np.ndarray:
    """Which texts match `pattern` as a whole."""
    return marked(pc.match_substring_regex(text, f"^(?:{pattern})$"))


def is_text(kind: pa.DataType) -> bool:
    """Whether `kind` is one of Arrow's string types."""
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def as_text(values: Column) -> Column:
    """Any values as text."""
    try:
        return values.cast(pa.large_string())
    except pa.ArrowInvalid, pa.ArrowNotImplementedError:
        return pa.array(map(cell_text, values.to_pylist()), pa.large_string())


def cell_text(cell: Any) -> str | None:
    """A Python value as text. A float too large to be exact keeps an exponent, which shows that."""
    if cell is None or isinstance(cell, str):
        return cell
    if isinstance(cell, timedelta):
        cell = cell.total_seconds()
    if isinstance(cell, float | np.floating):
        if abs(float(cell)) >= 1e15:
            return f"{cell:.16E}"
        return None if np.isnan(cell) else str(int(cell) if cell.is_integer() else cell)
    if isinstance(cell, bool):
        return str(cell).lower()
    return cell.hex() if isinstance(cell, bytes) else str(cell)


def from_cells(cells: Sequence[Any]) -> Column:
    """Python values as a column: typed if they all have one type, and else as text."""
    if len(set(map(type, cells)) - {type(None)}) == 1:
        try:
            return pa.array(cells, from_pandas=True)
        except pa.ArrowException, OverflowError, UnicodeEncodeError:
            pass
    # Half a character, such as JavaScript's slice leaves, has no UTF-8 and stays an escape.
    texts = (text and text.encode(errors="backslashreplace") for text in map(cell_text, cells))
    return pa.array([text or None for text in texts], pa.large_string())


def sample_of(cells: Sequence[Any]) -> list[str]:
    """The text of those cells that are not empty."""
    return [text for cell in cells if (text := (cell_text(cell) or "").strip())]
