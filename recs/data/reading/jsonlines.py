"""JSON Lines: an object on each line. A nested field is a column named by its path, `user.id`."""

import json
from collections.abc import Iterator
from itertools import islice
from typing import Any

import pyarrow as pa

from recs.data.reading.table import SAMPLE_ROWS, Column, Table, cell_text, from_cells, sample_of
from recs.data.reading.text import TextFile
from recs.errors import RecsError

PIECE_ROWS = 2**18

# Numbers stay text, so that a long id loses no digit.
_decode = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str).decode


def json_table(file: TextFile) -> Table | None:
    """The file as a table, or None if it is empty. Any line may bring a new column."""
    keys: dict[str, Any] = {}
    for _, record in _records(file):
        keys.update(record)
    columns = list(keys)
    head = [record for _, record in islice(_records(file), SAMPLE_ROWS)]

    def pieces(wanted: list[int]) -> Iterator[list[Column]]:
        names = [columns[at] for at in wanted]
        rows = ([record.get(name) for name in names] for _, record in _records(file))
        while piece := list(islice(rows, PIECE_ROWS)):
            yield [_column(cells) for cells in zip(*piece, strict=True)]

    def place(row: int) -> str:
        return f"line {next(islice(_records(file), row, None))[0]:,}"

    def sample(at: int) -> list[str]:
        return sample_of([record.get(columns[at]) for record in head])

    return Table(str(file.path), columns, sample, pieces, place) if head else None


def _records(file: TextFile) -> Iterator[tuple[int, dict[str, Any]]]:
    lines = (line for block in file.blocks() for line in block.removesuffix("\n").split("\n"))
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            record = _decode(line)
            fault = "" if isinstance(record, dict) else "it is a list or a single value"
            record = record if fault or line.count("{") == 1 else dict(_flat(record, ""))
        except (json.JSONDecodeError, RecursionError) as error:
            fault = getattr(error, "msg", "it is nested too deeply")
        if fault:
            raise RecsError(
                f"{file.path}, line {number:,}: this is not one whole JSON object ({fault}). "
                "Write one object to a line or, if the file is cut off, export it again."
            )
        yield number, record


def _flat(record: dict[str, Any], path: str) -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{path}{key}.")
        else:
            yield path + key, value


def _column(cells: tuple[Any, ...]) -> Column:
    if any(isinstance(cell, list) for cell in cells):
        return pa.array(map(_texts, cells), pa.list_(pa.string()))
    return from_cells(cells)


def _texts(cell: Any) -> list[str | None] | None:
    """A cell in a column of lists, where a lone value is a list of one."""
    if cell is None:
        return None
    return [cell_text(entry) for entry in (cell if isinstance(cell, list) else [cell])]
