"""Sources whose columns have types: Parquet files and data frames."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa

from recs.data.reading.table import (
    PIECE_ROWS,
    SAMPLE_ROWS,
    Column,
    Table,
    as_text,
    from_cells,
    is_text,
    sample_of,
)
from recs.errors import RecsError


def parquet_table(path: Path) -> Table:
    """A Parquet file. Text is read as dictionaries, so that a repeated value is held once."""
    import pyarrow.parquet as pq

    with _explained(path):
        schema = pq.read_schema(path)
    texts = [field.name for field in schema if is_text(field.type)]

    def read(wanted: list[int], size: int) -> Iterator[list[Column]]:
        names = [schema.names[at] for at in wanted]
        with _explained(path), pq.ParquetFile(path, read_dictionary=texts) as file:
            for batch in file.iter_batches(size, columns=names):
                yield [batch[name] for name in names]

    def sample(at: int) -> list[str]:
        first = next(read([at], SAMPLE_ROWS), None)
        return _sample(first[0]) if first else []

    return Table(str(path), schema.names, sample, lambda wanted: read(wanted, PIECE_ROWS))


def frame_table(frame: Any) -> Table:
    """A pandas DataFrame, whose named index counts as columns, or any table that Arrow can take."""
    if hasattr(frame, "iloc"):
        levels = [name for name in frame.index.names if name and name not in frame.columns]
        frame = frame.reset_index(levels) if levels else frame
        names = [str(name) for name in frame.columns]

        def cells(at: int, start: int, count: int) -> Column:
            return _from_series(frame.iloc[start : start + count, at])
    else:
        frame = pa.table(frame)
        names = frame.column_names

        def cells(at: int, start: int, count: int) -> Column:
            return frame.column(at).slice(start, count)

    def pieces(wanted: list[int]) -> Iterator[list[Column]]:
        for start in range(0, len(frame), PIECE_ROWS):
            yield [cells(at, start, PIECE_ROWS) for at in wanted]

    return Table("The DataFrame", names, lambda at: _sample(cells(at, 0, SAMPLE_ROWS)), pieces)


def _from_series(series: Any) -> Column:
    if series.dtype != object:
        try:
            column = pa.array(series, from_pandas=True)
            if not isinstance(column.type, pa.BaseExtensionType):
                return column
        except pa.ArrowException:  # such as categories of mixed types
            pass
    return from_cells(series.astype(object).where(series.notna(), None).tolist())


def _sample(cells: Column) -> list[str]:
    return sample_of(as_text(cells).to_pylist())


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except PermissionError:
        raise
    except (pa.ArrowException, OSError) as error:
        cause = str(error).partition("\n")[0]
        raise RecsError(
            f"{path} is cut off, damaged or not Parquet ({cause}). Export or copy it again."
        ) from None
