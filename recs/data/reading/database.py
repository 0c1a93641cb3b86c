"""A SQL table or query."""

from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from recs.data import sql
from recs.data.reading.table import SAMPLE_ROWS, Column, Table, from_cells, listed, sample_of, shown
from recs.errors import RecsError

FETCH_ROWS = 2**17


def database_table(url: str, table: str | None, query: str | None) -> Table:
    """The rows of a query, of a table, or of the database's only table. Nothing is written."""
    batches = _fetch(url, table, query)
    columns = list(next(batches))
    first = next(batches, [])

    def pieces(wanted: list[int]) -> Iterator[list[Column]]:
        for rows in chain([first], batches):
            yield [from_cells([row[at] for row in rows]) for at in wanted]

    def sample(at: int) -> list[str]:
        return sample_of([row[at] for row in first[:SAMPLE_ROWS]])

    return Table(sql.redacted(url), columns, sample, pieces)


def _fetch(url: str, table: str | None, query: str | None) -> Iterator[Sequence[Any]]:
    """The column names, and then batches of rows."""
    parsed = sql.engine(url).url
    file = parsed.database if parsed.get_backend_name() == "sqlite" else None
    if file and "uri" not in parsed.query and not Path(file).is_file():  # SQLite would create it
        raise RecsError(f"There is no database file {file}. Check the URL's path.")
    with sql.connect(url) as connection:
        if connection.dialect.name == "sqlite":
            connection.exec_driver_sql("PRAGMA query_only = ON")
        elif connection.dialect.name == "postgresql":
            connection.execution_options(postgresql_readonly=True)
        if query:
            options = {"stream_results": True, "no_parameters": True}
            result = connection.exec_driver_sql(query, execution_options=options)
        else:
            rows: Any = sa.select(sa.text("*")).select_from(_find(connection, url, table))
            result = connection.execute(rows, execution_options={"stream_results": True})
        with result:
            yield list(result.keys())
            yield from result.partitions(FETCH_ROWS)


def _find(connection: sa.Connection, url: str, name: str | None) -> sa.TableClause:
    inspector = sa.inspect(connection)
    names = sorted(inspector.get_table_names() + inspector.get_view_names())
    if name is None and len(names) == 1:
        name = names[0]
    if name is not None:
        schema, _, last = name.partition(".")
        if inspector.has_table(name):
            return sa.table(sa.quoted_name(name, quote=True))
        if last and schema in inspector.get_schema_names() and inspector.has_table(last, schema):
            return sa.table(sa.quoted_name(last, True), schema=sa.quoted_name(schema, True))
    lacks = f"has no table {shown(name)}. It " if name else ""
    raise RecsError(
        f"{sql.redacted(url)} {lacks}has the tables {listed(names) or '(none)'}. "
        "Name one with --table, or give --query."
    )
