"""The folder that holds the registry, Prefect's records, the studies and the saved models."""

import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from urllib.parse import unquote

from flows.errors import is_full_disk
from flows.terminal import say
from recs.data.sql import SQLITE, sqlite_url
from recs.errors import RecsError


class Home:
    """Names the places in a home. Nothing is written until `create` or `lock` is called."""

    def __init__(self, path: str | os.PathLike[str] | Home) -> None:
        self.path: Path = path.path if isinstance(path, Home) else Path(path).expanduser().resolve()
        self.database = self.path / "mlflow.db"
        self.artifacts = self.path / "artifacts"
        self.prefect = self.path / "prefect"
        self.studies = self.path / "studies"
        self.downloads = self.path / "downloads"
        self.simulated = self.path / "simulated"  # the demo's log and catalog

    def __repr__(self) -> str:
        return f"Home({str(self.path)!r})"

    @property
    def tracking_uri(self) -> str:
        """MLFLOW_TRACKING_URI, or else the home's own database."""
        return os.environ.get("MLFLOW_TRACKING_URI") or sqlite_url(self.database)

    @property
    def tracking_file(self) -> Path | None:
        """The SQLite file that MLflow uses, if it uses one."""
        if not self.tracking_uri.startswith(SQLITE):
            return None
        return Path(unquote(self.tracking_uri.removeprefix(SQLITE).partition("?")[0])).resolve()

    @property
    def is_embedded(self) -> bool:
        return self.tracking_file == self.database.resolve()

    def report(self, name: str, version: str | None) -> Path:
        """The report of a model's version, or with None, of its latest run that made none."""
        file = f"version-{version}.html" if version else "unchanged.html"
        return self.path / "reports" / name / file

    def create(self) -> Home:
        """Make the folder if it is new: private, and ignored by git, since it holds histories."""
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            if {entry.name for entry in self.path.iterdir()} <= {".gitignore", "README.md"}:
                if self.path.stat().st_uid == os.getuid():
                    self.path.chmod(0o700)
                ignore = self.path / ".gitignore"
                if not ignore.exists() or not ignore.stat().st_size:
                    ignore.write_text("*\n")
            (self.path / "locks").mkdir(mode=0o700, exist_ok=True)
        except OSError as error:
            if is_full_disk(error):
                raise
            raise RecsError(
                f"Cannot use {self.path} as a home: {error.strerror}. Give --home another folder."
            ) from None
        return self

    @contextmanager
    def lock(self, name: str, waiting: str | None = None) -> Iterator[None]:
        """Hold a lock that ends with its process. If it is taken, say `waiting` and wait."""
        from filelock import FileLock, Timeout

        lock = FileLock(self.create().path / "locks" / f"{name}.lock")
        try:
            lock.acquire(timeout=0)
        except Timeout:
            if waiting:
                say(waiting)
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    def run_lock(self, name: str) -> AbstractContextManager[None]:
        """The lock that keeps runs on one model from overlapping."""
        return self.lock(f"run-{name}", f"Waiting for another run on {name!r} to end")

    @contextmanager
    def scratch(self, owner: str) -> Iterator[Path]:
        """An empty folder for the holder of the lock `owner`. What a kill left there goes too."""
        root = self.path / "scratch" / owner
        shutil.rmtree(root, ignore_errors=True)
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            yield Path(tempfile.mkdtemp(dir=root))
        finally:
            shutil.rmtree(root, ignore_errors=True)

    @contextmanager
    def connect(self, seconds: float = 30) -> Iterator[sqlite3.Connection]:
        """One transaction on the home's database, which is never created here."""
        # Not mode=ro: after a kill, even a reader may have a journal to roll back.
        uri = f"{self.database.as_uri()}?mode=rw"
        with closing(sqlite3.connect(uri, timeout=seconds, uri=True)) as connection, connection:
            yield connection


def recorded_artifacts(connection: sqlite3.Connection) -> str:
    """Where the database believes the artifacts are. It is out of date in a moved home."""
    query = "SELECT artifact_location FROM experiments WHERE experiment_id = 0"
    return str(connection.execute(query).fetchone()[0]).rpartition("/")[0]
