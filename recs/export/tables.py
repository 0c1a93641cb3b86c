"""Exports to a SQL table, in one transaction: readers see the old rows until the new are all in."""

import hashlib
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa

from recs.data.sql import connect, redacted
from recs.errors import RecsError
from recs.export.rows import COLUMNS, Rows

KEY = sa.Text().with_variant(sa.String(255), "mysql", "mariadb", "mssql")  # these index no TEXT
TYPES: dict[str, Any] = {"user": KEY, "rank": sa.Integer, "score": sa.Double}


def write_table(rows: Rows, url: str, name: str) -> None:
    """Fill the table `name` or `schema.name`. Refilling it keeps its grants, indexes and views."""
    table = _table(name, rows.schema.names)
    with connect(url) as connection:
        if connection.dialect.name == "sqlite":
            connection.exec_driver_sql("BEGIN IMMEDIATE")  # its driver would commit a CREATE
        elif connection.dialect.name == "postgresql":  # two exports take turns
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(sa.func.hashtext(name))))
        existing = _exported_columns(connection, table, f"{name} in {redacted(url)}")
        if existing == rows.schema.names:
            connection.execute(table.delete())
        else:
            if existing is not None:
                table.drop(connection)
            table.create(connection)
        if connection.dialect.driver == "psycopg":
            _copy(connection, table, _records(rows))
        else:
            for records in _records(rows):
                values = [dict(zip(rows.schema.names, record, strict=True)) for record in records]
                connection.execute(table.insert(), values)
        connection.commit()


def _table(name: str, columns: list[str]) -> sa.Table:
    schema, _, bare = name.rpartition(".")
    if not bare:
        raise RecsError(f"--table must be a name, or schema.name, not {name!r}.")
    return sa.Table(
        bare,
        sa.MetaData(schema=schema or None),
        *(sa.Column(column, TYPES.get(column, sa.Text)) for column in columns),
        sa.PrimaryKeyConstraint("user", "rank"),
        sa.CheckConstraint(sa.column("rank") >= 1, name=_mark(bare)),
    )


def _mark(name: str) -> str:
    """The name of a constraint, since SQLite has no comments. A renamed copy does not match it."""
    return f"recs_export_{hashlib.sha256(name.encode()).hexdigest()[:12]}"


def _exported_columns(connection: sa.Connection, table: sa.Table, label: str) -> list[str] | None:
    """The columns of the earlier export, or None if the name is free."""
    inspector = sa.inspect(connection)
    if not inspector.has_table(table.name, table.schema):
        return None
    checks = inspector.get_check_constraints(table.name, table.schema)
    if _mark(table.name) not in [check["name"] for check in checks]:
        raise RecsError(
            f"The table {label} is not an earlier export, so it is left as it is. "
            "Choose another name with --table."
        )
    columns = [column["name"] for column in inspector.get_columns(table.name, table.schema)]
    if added := [column for column in columns if column not in COLUMNS]:
        raise RecsError(
            f"The table {label} has gained the column {added[0]}, which an export would lose. "
            "Choose another name with --table, or drop the column."
        )
    return columns


def _records(rows: Rows) -> Iterator[list[tuple[Any, ...]]]:
    for piece in rows.flat():
        yield list(zip(*(column.to_pylist() for column in piece.columns), strict=True))


def _copy(
    connection: sa.Connection, table: sa.Table, pieces: Iterator[list[tuple[Any, ...]]]
) -> None:
    """Postgres takes COPY many times faster than INSERT."""
    import psycopg
    from psycopg import sql

    name = sql.Identifier(*filter(None, [table.schema, table.name]))
    driver: Any = connection.connection.driver_connection
    try:
        with driver.cursor().copy(sql.SQL("COPY {} FROM STDIN").format(name)) as copy:
            for records in pieces:
                for record in records:
                    copy.write_row(record)
    except psycopg.Error as error:
        raise sa.exc.DBAPIError(None, None, error) from None  # for `connect` to explain
