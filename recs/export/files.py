"""Exports to Parquet and CSV. A file appears whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as csv
import pyarrow.parquet as pq

from recs.errors import RecsError
from recs.export.rows import ALWAYS, Rows

MARK = b"recs.export"  # in a Parquet file's footer
FORMULA = r"^(\s*[=+\-@]|[\t\r])"  # what a spreadsheet would run
NUMBER = r"^[+-]\d+(\.\d+)?$"


def write_file(rows: Rows, target: Path) -> None:
    """Write beside `target`, then rename."""
    if target.suffix.lower() not in FORMATS:
        raise RecsError(f"Cannot export to {target}. Name a .parquet or .csv file, or a SQL URL.")
    write, is_export = FORMATS[target.suffix.lower()]
    path = target.resolve()  # a link stays a link
    draft = path.with_name(f".{secrets.token_hex(8)}.partial")

    def check() -> None:
        if path.exists() and not (path.is_file() and is_export(path)):
            raise RecsError(
                f"{target} exists and is not an earlier export, so it is left as it is. "
                "Choose another name, or remove it first."
            )

    try:
        check()
        path.parent.mkdir(parents=True, exist_ok=True)
        file = draft.open("xb")
        try:
            with file:
                if path.exists():
                    shutil.copymode(path, draft)
                write(rows, file)
                file.flush()
                os.fsync(file.fileno())
            check()  # a long export leaves time for another file to take the name
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise RecsError(
            f"Cannot write {target}: {error.strerror or error}. Mend that, or export elsewhere."
        ) from None


def _write_parquet(rows: Rows, file: BinaryIO) -> None:
    with pq.ParquetWriter(file, rows.schema, compression="zstd") as writer:
        # Not in the schema, which a user's own table would inherit by reading this one.
        writer.add_key_value_metadata({MARK: b"1"})
        for piece in rows.nested():
            writer.write_table(piece)


def _is_parquet_export(path: Path) -> bool:
    try:
        return MARK in (pq.read_metadata(path).metadata or {})
    except pa.ArrowException:
        return False


def _write_csv(rows: Rows, file: BinaryIO) -> None:
    _refuse_formulas(rows.model.users.to_arrow(), "user")
    file.write(_header(rows.schema.names))
    for piece in rows.flat():
        _refuse_formulas(piece["item"], "item")
        if "title" in piece.column_names:
            escaped = pc.replace_substring_regex(piece["title"], FORMULA, r"'\1")
            piece = piece.set_column(len(ALWAYS), "title", escaped)
        csv.write_csv(piece, file, csv.WriteOptions(include_header=False))


def _is_csv_export(path: Path) -> bool:
    """A CSV has no place for a mark, but pandas and spreadsheets do not quote such a header."""
    with path.open("rb") as file:
        first = file.readline(200)
    extras: list[list[str]] = [[], ["title"], ["reasons"], ["title", "reasons"]]
    return any(first == _header(ALWAYS + extra) for extra in extras)


def _header(names: list[str]) -> bytes:
    return ",".join(f'"{name}"' for name in names).encode() + b"\n"


def _refuse_formulas(ids: pa.Array | pa.ChunkedArray, role: str) -> None:
    """Escaping an id would break a join on it, and leaving it would run it."""
    suspects = ids.filter(pc.match_substring_regex(ids, FORMULA))
    formulas = suspects.filter(pc.invert(pc.match_substring_regex(suspects, NUMBER)))
    if len(formulas):
        raise RecsError(
            f"A spreadsheet would run the {role} id {formulas[0].as_py()!r} as a formula, and ids "
            "are never altered. Export to Parquet (a .parquet file) or to a SQL table instead."
        )


FORMATS: dict[str, tuple[Callable[[Rows, BinaryIO], None], Callable[[Path], bool]]] = {
    ".parquet": (_write_parquet, _is_parquet_export),
    ".csv": (_write_csv, _is_csv_export),
}
