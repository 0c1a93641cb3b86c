"""How a delimited file parts its cells: finding the separator, and splitting rows exactly."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from recs.data.reading.header import Layout, find_layout
from recs.data.reading.table import SAMPLE_ROWS
from recs.data.reading.text import MAX_ROW
from recs.errors import RecsError

MAX_COLUMNS = 16_384
SEPARATORS = ("::", "\t", ";", ",", "|", " ")
_SPELLED = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\W*\n')

csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW))


class BadRow(Exception):
    """A fault, and the line of its block (from 0) where it is."""


@dataclass(frozen=True)
class Dialect:
    """A separator. With one of a single character, cells may be quoted as in RFC 4180."""

    separator: str

    @property
    def quoted(self) -> bool:
        """Whether quotes have a meaning."""
        return len(self.separator) == 1

    def is_regular(self, block: str) -> bool:
        """Whether each quote encloses a whole cell or is plain text, so all parsers agree."""
        return not self.quoted or '"' not in block or self._matches(block, "{cell}")

    def is_unfinished(self, block: str) -> bool:
        """Whether the block ends inside a quoted cell."""
        if not self.quoted or '"' not in block:
            return False
        return self._matches(block, ' *"(?:[^"]|"")*', padding=" *")

    def _matches(self, block: str, last: str, padding: str = "") -> bool:
        ends = rf"\x{{{ord(self.separator):x}}}\n"
        cell = rf'(?:{padding}"(?:[^"]|"")*"| *(?:[^" {ends}][^{ends}]*)?)'
        pattern = rf"^(?:{cell}[{ends}])*{last.format(cell=cell)}$"
        text = pa.scalar(block.encode(errors="replace"), pa.large_binary())
        return pc.match_substring_regex(text, pattern).as_py()

    def rows(self, block: str, strict: bool = True) -> Iterator[tuple[int, list[str]]]:
        """Each row's first line (from 0) and its cells. Empty lines are no rows."""
        lines = block.split("\n")
        at = 0
        while at < len(lines):
            line, used = lines[at], 1
            if self.quoted and '"' in line:
                cells, used = self._unquoted(lines, at, strict)
            else:
                cells = line.split() if self.separator == " " else line.split(self.separator)
            if line:
                yield at, cells
            at += used

    def _reader(self, lines: Iterable[str]) -> Any:
        return csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=True)

    def _unquoted(self, lines: list[str], at: int, strict: bool) -> tuple[list[str], int]:
        reader = self._reader(lines[line] + "\n" for line in range(at, len(lines)))
        with suppress(csv.Error):
            return next(reader), reader.line_num
        with suppress(csv.Error):  # columns that were lined up with spaces after the quotes
            tight = re.sub(rf'" +(?={re.escape(self.separator)}|$)', '"', lines[at])
            return next(self._reader([tight])), 1
        if self.separator == "\t" or not strict:  # many tab-separated files never quote
            return lines[at].split(self.separator), 1
        raise BadRow(
            "a quote opens a cell and does not close it, within the limit of "
            f"{MAX_ROW:,} characters. If the file is cut off, export it again; "
            'otherwise enclose the whole cell in quotes, and write a quote inside it as ""',
            at,
        )


def is_blank(cells: Sequence[str]) -> bool:
    """Whether a row has nothing but spaces, or the mark with which DOS ends a file."""
    return not "".join(cells).strip().strip("\x1a")


def find_dialect(
    head: str, separator: str | None, given: Sequence[str]
) -> tuple[Dialect, Layout, int] | None:
    """The dialect, the layout and the data's first line (from 0), or None if there is no text."""
    hint = _EXCEL_HINT.match(head)
    separator = _SPELLED.get(separator or "", separator) or (hint[1] if hint else None)
    if separator and ('"' in separator or "\n" in separator):
        raise RecsError(f"--separator cannot be {separator!r}. Give one such as ';' or 'tab'.")
    found: list[tuple[tuple[int, ...], Dialect, Layout, int]] = []
    for candidate in [separator] if separator else SEPARATORS:
        if candidate == " " and any(layout.known for _, _, layout, _ in found[:1]):
            continue  # a lone column, with a name such as `Item ID`
        dialect = Dialect(candidate)
        filled = (row for row in dialect.rows(head, strict=False) if not is_blank(row[1]))
        numbered = list(islice(filled, bool(hint), SAMPLE_ROWS))
        if not numbered:
            return None
        rows = [cells[: MAX_COLUMNS + 1] for _, cells in numbered]
        layout = find_layout(rows, given)
        width, count = Counter(map(len, layout.body or rows)).most_common(1)[0]
        even = width > 1 and count >= 0.8 * len(layout.body)
        parted = len(layout.columns) > 1 and (even or candidate != " ")
        score = (parted and layout.known > 1 and candidate != " ", even, candidate != " ", parted)
        start = layout.titles + layout.headed
        line = numbered[start][0] if start < len(numbered) else head.count("\n") + 1
        found.append(((*score, candidate == "::" and even, width), dialect, layout, line))
    return max(found, key=lambda entry: entry[0])[1:]
