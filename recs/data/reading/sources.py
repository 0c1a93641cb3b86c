"""From whatever a user points at to the tables that it holds."""

import glob
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from recs.data import sql
from recs.data.reading.delimited import delimited_table
from recs.data.reading.jsonlines import json_table
from recs.data.reading.names import role_of
from recs.data.reading.options import ReadOptions
from recs.data.reading.table import Column, Table, listed
from recs.data.reading.text import UNPACKERS, TextFile
from recs.data.reading.typed import frame_table, parquet_table
from recs.errors import RecsError

_PARQUET = (".parquet", ".pq", ".parq")
_WORKBOOK = (".xlsx", ".xlsm")
_JSON = (".jsonl", ".ndjson", ".json")
_DELIMITED = (".csv", ".tsv", ".tab", ".psv", ".txt", ".dat", ".data", ".inter", ".log")
_UNREAD = (".xls", ".xlsb", ".ods", ".numbers", ".zip", ".tar", ".tgz", ".7z", ".zst", ".pkl")


def source_name(source: Any) -> str:
    """How a source is named in reports and messages. It never holds a password."""
    if isinstance(source, str | os.PathLike):
        return sql.redacted(os.fspath(source))
    return "The DataFrame"


@contextmanager
def explained_files() -> Iterator[None]:
    """Turn the system's refusal to read a file into a `RecsError`."""
    try:
        yield
    except OSError as error:
        raise RecsError(
            f"Cannot read {error.filename or 'the file'}: {error.strerror or error}. "
            "Check the file and its permissions."
        ) from None


def open_tables(
    source: Any, options: ReadOptions, given: Sequence[str], notes: list[str]
) -> Iterator[Table]:
    """Each table of `source`. `given` holds the columns that options name; `notes` is added to."""
    if sql.is_url(source):
        yield _database(source, options)
    elif isinstance(source, str | os.PathLike):
        root, paths = _files(os.fspath(source), notes)
        for path in paths:
            if table := _file_table(path, options, given):
                yield _with_partitions(table, path.relative_to(root).parent.parts)
            else:
                notes.append(f"{path} is empty.")
    elif hasattr(source, "__arrow_c_stream__") and hasattr(source, "columns"):
        yield frame_table(source)
    else:
        raise RecsError(
            f"Cannot read a {type(source).__name__}. "
            "Give a file, a folder, a glob, a SQL URL or a DataFrame."
        )


def is_one_table(source: str) -> bool:
    """Whether `source` names files of a format in which there is no table or sheet to choose."""
    return not sql.is_url(source) and _ending(Path(source)) in (*_PARQUET, *_JSON, *_DELIMITED)


def _database(url: str, options: ReadOptions) -> Table:
    from recs.data.reading.database import database_table

    return database_table(url, options.table, options.query)


def _ending(path: Path) -> str:
    """The ending that tells the format: `.csv` for `a.csv.gz`."""
    return _unpacked(path).suffix.lower()


def _unpacked(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in UNPACKERS else path


def _files(source: str, notes: list[str]) -> tuple[Path, list[Path]]:
    """The folder that was searched, and its files in the order of their names."""
    if "://" in source:
        raise RecsError(f"{sql.redacted(source)} is not a local file. Download it first.")
    path = Path(os.path.expanduser(source))  # noqa: PTH111  (an unknown ~name stays as it is)
    if path.is_file():
        return path.parent, [path]
    if source and path.is_dir():
        root, found = path, list(path.rglob("*"))
    elif path.exists() and source:
        raise RecsError(f"{source} is a pipe or a device. Save what it gives to a file first.")
    else:
        root = Path(path.anchor)
        found = [Path(name) for name in glob.glob(str(path), recursive=True)]  # noqa: PTH207
        if not found or not source:
            raise RecsError(f"There is no file or folder {source!r}. Check the path.")
    files = sorted(file for file in found if file.is_file() and not file.name.startswith("~$"))
    if root == path:  # a folder also holds markers, checksums and notes
        inside = {file: file.relative_to(root).parts for file in files}
        files = [file for file in files if not any(part[0] in "._" for part in inside[file])]
        if others := [file for file in files if not _is_data(file)]:
            notes.append(f"Did not read {listed([file.name for file in others], 5)}.")
        files = [file for file in files if _is_data(file)]
    if not files:
        raise RecsError(f"{source} holds no CSV, Parquet, JSON Lines or xlsx file. Check the path.")
    if twice := sorted({_unpacked(file) for file in files if file != _unpacked(file)} & {*files}):
        raise RecsError(
            f"{twice[0]} is there both packed and unpacked, and would count twice. Remove one."
        )
    return root, files


def _is_data(path: Path) -> bool:
    known = _ending(path) in (*_PARQUET, *_WORKBOOK, *_JSON, *_DELIMITED, *_UNREAD)
    return (known or path != _unpacked(path)) and path.stem.lower() not in ("readme", "license")


def _file_table(path: Path, options: ReadOptions, given: Sequence[str]) -> Table | None:
    ending = _ending(path)
    if ending in sql.SQLITE_ENDINGS:
        return _database(sql.sqlite_url(path), options)
    if options.query or (options.table and ending not in _WORKBOOK):
        option = "--query" if options.query else "--table"
        raise RecsError(f"{option} is for a database, but {path} is a file. Leave it out.")
    if ending in _UNREAD:
        raise RecsError(f"{path} is a {ending} file. Unpack it, or save it as CSV or xlsx.")
    if ending in _PARQUET:
        return parquet_table(path)
    if ending in _WORKBOOK:
        from recs.data.reading.workbook import workbook_table

        return workbook_table(path, options.table, given)
    file = TextFile(path, options.encoding)
    return json_table(file) if ending in _JSON else delimited_table(file, options.separator, given)


def _with_partitions(table: Table, folders: Sequence[str]) -> Table:
    """Warehouses move a column into folder names, as in `event=view/`. Put it back."""
    roles = {role_of(name) for name in table.columns} | {None}
    pairs = (map(unquote, folder.split("=", 1)) for folder in folders if "=" in folder)
    added = {name: text for name, text in pairs if role_of(name) not in roles and name != "day"}
    if not added or not table.headed:
        return table
    width = len(table.columns)
    texts = [None if text == "__HIVE_DEFAULT_PARTITION__" else text for text in added.values()]

    def constant(at: int, rows: int) -> Column:
        return pa.array([texts[at - width]], pa.string()).take(np.zeros(rows, np.int32))

    def pieces(wanted: list[int]) -> Iterator[list[Column]]:
        own = [at for at in wanted if at < width] or [0]
        for piece in table.pieces(own):
            rows = len(piece[0])
            yield [piece[own.index(at)] if at < width else constant(at, rows) for at in wanted]

    return replace(
        table,
        columns=[*table.columns, *added],
        sample=lambda at: table.sample(at) if at < width else [],
        pieces=pieces,
    )
