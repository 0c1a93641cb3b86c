"""Opening MLflow: the home's own database, made safely and mended after a move, or the user's."""

import logging
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from sqlalchemy import NullPool, create_engine
from sqlalchemy.exc import SQLAlchemyError

from flows.errors import first_cause, is_full_disk
from flows.home import Home, recorded_artifacts
from recs.data.sql import redacted, sqlite_url
from recs.errors import RecsError

_LOCATIONS = {
    "experiments": ["artifact_location"],
    "runs": ["artifact_uri"],
    "model_versions": ["source", "storage_location"],
}


def open_client(home: Home) -> MlflowClient:
    """A client of the home's MLflow, whose database is created if it is missing."""
    _hide_handled_errors()
    with explained(home):
        if home.is_embedded:
            if not home.database.exists():
                _create(home)
            _follow_move(home)
        elif home.tracking_uri.startswith(("postgresql", "mysql", "mssql")):
            # MLflow itself would try a database that is down for two minutes.
            create_engine(home.tracking_uri, poolclass=NullPool).connect().close()
        return MlflowClient(home.tracking_uri, home.tracking_uri)


@contextmanager
def explained(home: Home) -> Iterator[None]:
    """Turn MLflow's failures into one message, without the URI's password."""
    try:
        yield
    except (MlflowException, SQLAlchemyError, sqlite3.Error) as error:
        if is_full_disk(error):
            raise
        uri = home.tracking_uri
        mend = "Check that the disk has room, or restore the home from a backup"
        if not home.is_embedded:
            mend = "Check MLFLOW_TRACKING_URI, and that its server is up"
        raise RecsError(
            f"MLflow at {redacted(uri)} failed: {first_cause(error)}. {mend}."
        ) from None


@cache
def _hide_handled_errors() -> None:
    logging.getLogger("urllib3.connectionpool").setLevel(logging.ERROR)
    logging.getLogger("mlflow.store.db.utils").setLevel(logging.CRITICAL)  # it logs what it raises


def _create(home: Home) -> None:
    """An interrupted creation leaves a broken database, so it is made under another name."""
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    with home.lock("mlflow"), home.scratch("mlflow") as scratch:
        if not home.database.exists():
            fresh = scratch / home.database.name
            SqlAlchemyStore(sqlite_url(fresh), home.artifacts.as_uri()).engine.dispose()
            fresh.rename(home.database)


def _follow_move(home: Home) -> None:
    """MLflow stores absolute paths. In a moved or copied home, point them at this home."""
    with home.connect() as connection:
        old, new = recorded_artifacts(connection), home.artifacts.as_uri()
        if old == new or not old.endswith(f"/{home.artifacts.name}"):
            return
        for table, columns in _LOCATIONS.items():
            for column in columns:
                connection.execute(
                    f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                    f"WHERE substr({column}, 1, length(:old)) = :old",
                    {"old": f"{old}/", "new": f"{new}/"},
                )
