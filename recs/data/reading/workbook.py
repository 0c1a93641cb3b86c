"""Excel workbooks."""

import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from recs.data.reading.dialect import is_blank
from recs.data.reading.header import Layout, find_layout
from recs.data.reading.table import SAMPLE_ROWS, Column, Table, cell_text, listed, shown
from recs.errors import RecsError

MAX_UNPACKED = 500 * 10**6  # bytes
MAX_CELLS = 25 * 10**6  # from A1 to a sheet's last row and column: all are held, even if empty
PIECE_ROWS = 2**17
_READ = 2**22

# Cells such as #DIV/0!, by row and column. calamine reads them as empty.
Errors = dict[tuple[int, int], str]

_CELL = re.compile(rb""" r=["']([A-Z]+)(\d+)["'][^>]*(?<!/)>""")
_ERROR = re.compile(rb""" r="([A-Z]+)(\d+)"[^>]* t="e"[^>]*>(?:<f.*?(?:</f>|/>))?<v>(#[^<]*)""")
_SHARED = re.compile(rb"""t=["']s["'][^>]*>\s*<(?:\w+:)?v>(\d+)""")


def workbook_table(path: Path, sheet: str | None, given: Sequence[str]) -> Table | None:
    """The named sheet, or else the only one that looks like data. None if all are empty."""
    try:
        errors = _survey(path)
        with CalamineWorkbook.from_path(path) as book:
            if sheet and sheet not in book.sheet_names:
                raise RecsError(
                    f"{path} has no sheet {shown(sheet)}. "
                    f"Name one of {listed(book.sheet_names)} with --table."
                )
            shows = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
            names = [sheet] if sheet else shows
            if len(names) > 1:
                names = _likely(book, names, given)
            if len(names) > 1:
                raise RecsError(f"{path} has the sheets {listed(names)}. Choose one with --table.")
            return _table(path, _sheet(book, names[0]), given, errors) if names else None
    except (zipfile.BadZipFile, zlib.error, EOFError, CalamineError) as error:
        raise RecsError(
            f"{path} is cut off, locked with a password, or not a workbook ({error}). "
            "Save it again, as .xlsx or CSV."
        ) from None


def _sheet(book: CalamineWorkbook, name: str) -> CalamineSheet:
    return book.get_sheet_by_name(name, load_merged_cells=False)


def _likely(book: CalamineWorkbook, names: list[str], given: Sequence[str]) -> list[str]:
    layouts = {name: _layout(_sheet(book, name), given) for name in names}
    known = {name: layout.known for name, layout in layouts.items() if layout}
    return [name for name in known if known[name] > 1] or list(known)


def _rows(sheet: CalamineSheet) -> Iterator[tuple[int, list[Any]]]:
    """The rows that are not blank, with the numbers that Excel shows."""
    for number, row in enumerate(sheet.iter_rows() if sheet.height else [], 1):
        if not is_blank([cell if isinstance(cell, str) else "0" for cell in row]):
            yield number, row


def _layout(sheet: CalamineSheet, given: Sequence[str]) -> Layout | None:
    head = islice(_rows(sheet), SAMPLE_ROWS)
    rows = [[cell_text(cell) or "" for cell in row] for _, row in head]
    return find_layout(rows, given) if rows else None


def _table(path: Path, sheet: CalamineSheet, given: Sequence[str], errors: Errors) -> Table | None:
    if (layout := _layout(sheet, given)) is None:
        return None
    start = layout.titles + layout.headed
    left = sheet.start[1] + 1 if sheet.start else 1

    def text(number: int, row: list[Any], at: int) -> str | None:
        return cell_text(row[at]) or errors.get((number, left + at))

    def pieces(wanted: list[int]) -> Iterator[list[Column]]:
        body = islice(_rows(sheet), start, None)
        rows = ([text(number, row, at) for at in wanted] for number, row in body)
        while piece := list(islice(rows, PIECE_ROWS)):
            yield [pa.array(cells, pa.string()) for cells in zip(*piece, strict=True)]

    def place(row: int) -> str:
        number, _ = next(islice(_rows(sheet), start + row, None))
        return f"sheet {shown(sheet.name)}, row {number:,}"

    return Table(
        name=str(path),
        columns=layout.columns,
        sample=layout.sample,
        pieces=pieces,
        place=place,
        headed=layout.headed,
        padded=True,
        notes=[f"Read the sheet {shown(sheet.name)}.", *layout.notes],
    )


def _survey(path: Path) -> Errors:
    """Refuse a workbook that would fill the memory, and find the cells that hold errors."""
    errors: Errors = {}

    def check(size: int, limit: int, unit: str) -> None:
        if size > limit:
            raise RecsError(
                f"{path} unpacks to over the limit of {limit:,} {unit}. Save the sheet as CSV."
            )

    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
        check(size, MAX_UNPACKED, "bytes")
        lengths: list[int] = []  # of the shared strings, which are copied into each cell
        for name in sorted(archive.namelist(), key=lambda name: "sharedStrings" not in name):
            if "sharedStrings" in name:
                strings = archive.read(name)
                starts = [at.start() for at in re.finditer(rb"<(?:\w+:)?si\b", strings)]
                lengths = np.diff([*starts, len(strings)]).tolist()
                continue
            rows = columns = 0
            with archive.open(name) as member:
                rest = b""
                while block := member.read(_READ):
                    block, rest = rest + block, block[-100:]
                    if cells := _CELL.findall(block):
                        letters, numbers = map(set, zip(*cells, strict=True))
                        rows = max(rows, *map(int, numbers))
                        columns = max(columns, *map(_column_number, letters))
                    used = map(int, _SHARED.findall(block))
                    size += sum(lengths[at] for at in used if at < len(lengths))
                    check(rows * columns, MAX_CELLS, "cells")
                    check(size, MAX_UNPACKED, "bytes")
                    for letter, number, error in _ERROR.findall(block) if b't="e"' in block else []:
                        errors[int(number), _column_number(letter)] = error.decode(errors="replace")
    return errors


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**at for at, letter in enumerate(reversed(letters)))
