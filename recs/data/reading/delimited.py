"""CSV and its kin. Arrow parses each block; one that it might misread is split row by row."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from recs import threads
from recs.data.reading.dialect import MAX_COLUMNS, BadRow, Dialect, find_dialect, is_blank
from recs.data.reading.header import Layout
from recs.data.reading.table import Column, Table
from recs.data.reading.text import TextFile
from recs.errors import RecsError

PIECE_BLOCKS = 128
_UNIT_SEPARATOR = "\x1f"  # stands in for a separator that is longer than Arrow's one byte

Parsed = tuple[list[pa.ChunkedArray], int]  # a block's columns, and its repeats of the header


def delimited_table(file: TextFile, separator: str | None, given: Sequence[str]) -> Table | None:
    """The file as a table, or None if it is empty."""
    found = find_dialect(next(file.blocks(), ""), separator, given)
    if found is None:
        return None
    dialect, layout, start = found
    if len(layout.columns) > MAX_COLUMNS:
        raise RecsError(
            f"{file.path} is over the limit of {MAX_COLUMNS:,} columns. "
            "Give each event a row, not each item a column."
        )
    reader = _Reader(file, dialect, layout, start)
    return Table(
        name=str(file.path),
        columns=layout.columns,
        sample=layout.sample,
        pieces=reader.pieces,
        place=reader.place,
        headed=layout.headed,
        padded=True,
        localized=True,
        skipped=reader.skipped,
        notes=layout.notes,
    )


class _Reader:
    def __init__(self, file: TextFile, dialect: Dialect, layout: Layout, start: int) -> None:
        self.file, self.dialect, self.layout, self.start = file, dialect, layout, start
        self.skipped: Counter[str] = Counter()
        self.sizes: list[int] = []  # rows in each block so far
        self.width = len(layout.columns)
        self.named = max(at + 1 for at, name in enumerate(layout.columns) if name)
        self.header = [name for name in layout.columns if name] if layout.headed else []

    def pieces(self, wanted: list[int]) -> Iterator[list[Column]]:
        blocks = self._blocks()
        with ThreadPoolExecutor(threads.thread_count()) as pool:
            while jobs := [
                pool.submit(self._parse, block, wanted) for block in islice(blocks, PIECE_BLOCKS)
            ]:
                parsed = [self._result(job) for job in jobs]
                del jobs
                yield [
                    pa.chunked_array([c for part in column for c in part.chunks], pa.string())
                    for column in zip(*parsed, strict=True)
                ]
                del parsed

    def place(self, row: int) -> str:
        number = int(np.searchsorted(np.cumsum(self.sizes), row, side="right"))
        block = next(islice(self._blocks(), number, None))
        lines = (line for line, cells in self._rows(block) if cells is not None)
        return self._line(number, next(islice(lines, row - sum(self.sizes[:number]), None)))

    def _line(self, number: int, line: int) -> str:
        return f"line {self.file.first_line(number, self.dialect.is_unfinished) + line:,}"

    def _blocks(self) -> Iterator[str]:
        """The file's blocks, with the lines above the data emptied."""
        for number, block in enumerate(self.file.blocks(self.dialect.is_unfinished)):
            if number == 0:
                block = "\n" * self.start + "".join(block.split("\n", self.start)[self.start :])
            yield block

    def _result(self, job: Future[Parsed]) -> list[pa.ChunkedArray]:
        try:
            columns, headers = job.result()
        except BadRow as error:
            fault, line = error.args
            where = self._line(len(self.sizes), line)
            raise RecsError(f"{self.file.path}, {where}: {fault}.") from None
        self.sizes.append(len(columns[0]))
        self.skipped["a repeated header"] += headers
        return columns

    def _parse(self, block: str, wanted: list[int]) -> Parsed:
        self._check_end(block)
        with suppress(pa.ArrowInvalid):  # a row of another width
            if self.dialect.is_regular(block) and (columns := self._parse_whole(block, wanted)):
                return columns, 0
        found = [cells for _, cells in self._rows(block)]
        rows = [cells for cells in found if cells is not None]
        columns = [[row[at] for row in rows] for at in wanted]
        return [pa.chunked_array([cells], pa.string()) for cells in columns], len(found) - len(rows)

    def _parse_whole(self, block: str, wanted: list[int]) -> list[pa.ChunkedArray] | None:
        separator = self.dialect.separator
        if separator == " " and re.search(r"(?m)^ |  | $|\t", block):
            return None
        if len(separator.encode()) > 1:
            if _UNIT_SEPARATOR in block:
                return None
            block, separator = block.replace(separator, _UNIT_SEPARATOR), _UNIT_SEPARATOR
        data, names = block.encode(), [str(at) for at in range(self.width)]
        quoted = self.dialect.quoted and '"' in block
        table = csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
            csv.ParseOptions(delimiter=separator, quote_char='"' if quoted else False),
            csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(names, pa.string()),
                include_columns=[names[at] for at in wanted],
            ),
        )
        last = max(wanted)  # not the first, where a second file's byte-order mark would stand
        if self.header and pc.index(table[names[last]], self.layout.typed[last]).as_py() >= 0:
            return None
        return table.columns

    def _rows(self, block: str) -> Iterator[tuple[int, list[str] | None]]:
        """The rows that Arrow would find, at the header's width. A repeated header is None."""
        for line, cells in self.dialect.rows(block):
            if len(cells) != self.width and is_blank(cells):
                continue
            if len(cells) < self.named or not is_blank(cells[self.width :]):
                raise BadRow(
                    f"the row has {len(cells)} cell(s) where {self.width} are expected, parted by "
                    f"{self.dialect.separator!r}. If the file is cut off, export it again. "
                    "Otherwise remove the row if it is a note, quote any cell that holds the "
                    "separator, or name another with --separator",
                    line,
                )
            filled = (text for cell in cells if (text := cell.strip().strip('\ufeff"')))
            if self.header and next(filled, "") == self.header[0] and [*filled] == self.header[1:]:
                yield line, None
            else:
                yield line, cells + [""] * (self.width - len(cells))

    def _check_end(self, block: str) -> None:
        """Catch a file that stops in the middle of its last row's time."""
        if block.endswith("\n"):
            return
        ends = [line.rpartition(self.dialect.separator)[2] for line in block.rsplit("\n", 6)[1:]]
        shapes = [re.sub(r"\d", "0", end) for end in ends if end]
        if len(shapes) < 3 or not ends[-1] or len(set(shapes[:-1])) > 1:
            return
        usual, last = shapes[0], shapes[-1]
        if re.match(r"0{10}|0+([-/.])0+\1", usual) and usual != last and usual.startswith(last):
            raise BadRow(
                f"the file seems cut off, as it stops at {ends[-1]!r}. Export it again or, if the "
                "row is whole, end it with a line break",
                block.count("\n"),
            )
