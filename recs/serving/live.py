"""What is being served, and how it is replaced without a pause."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path

from recs.data.catalog import Catalog
from recs.errors import RecsError
from recs.recommender import Recommender
from recs.serving.catalog_source import CatalogSource, stamp
from recs.serving.shelf import Shelf
from recs.storage import MANIFEST, load

Locate = Callable[[], tuple[str | None, Path]]  # the version to serve, if it has one, and where

RETRY_SECONDS = 10.0  # a version that failed to load may only have been out of reach
OVERDUE_SECONDS = 30.0

log = logging.getLogger("recs.serving")


@dataclass(frozen=True)
class Served:
    """All that an answer depends on. A request takes one of these, and uses nothing else."""

    version: str
    model: Recommender
    shelf: Shelf
    problems: Mapping[str, str] = field(default_factory=dict)  # by "registry", "model", "catalog"

    @classmethod
    def of(
        cls, model: Recommender, version: str | None = None, catalog: Catalog | None = None
    ) -> Served:
        """Make `model` ready to answer. Without a version, it is named after when it was fitted."""
        model.warm()
        shelf = Shelf(model, catalog)
        fitted = datetime.fromtimestamp(model.trained.fitted_at, UTC)
        return cls(version or f"saved-{fitted:%Y%m%dT%H%M%SZ}", model, shelf)

    def model_age(self) -> float:
        """Seconds since the model was fitted."""
        return time.time() - self.model.trained.fitted_at

    def data_age(self) -> float | None:
        """Seconds since the last event that it was fitted on, if the log had a clock."""
        last = self.model.trained.last
        return time.time() - last if last else None


class Live:
    """Follows a model's location and a catalog. Call it for what to serve now.

    Whatever is new is made ready aside, and put in force by one assignment. A fault at the start
    is raised. A later one leaves the last good state in force, and is listed among its problems.
    """

    def __init__(self, locate: Locate, source: CatalogSource | None = None) -> None:
        self._locate, self._source = locate, source
        self._catalog = source.read() if source else None
        version, folder = locate()
        self._wanted = version, folder, stamp(folder / MANIFEST)
        self._served = Served.of(load(folder), version, self._catalog)
        self._retry_at = float("inf")
        self._asked_at: float | None = None
        self._lock = threading.Lock()  # between the two followers; a request never takes it

    def __call__(self) -> Served:
        served, asked_at = self._served, self._asked_at
        if asked_at is not None and time.monotonic() - asked_at > OVERDUE_SECONDS:
            return replace(served, problems={**served.problems, "registry": "It does not answer."})
        return served

    @contextmanager
    def following(self, interval: float) -> Iterator[None]:
        """Look for changes every `interval` seconds, for as long as the block runs."""
        stop = threading.Event()

        def repeat(check: Callable[[], None]) -> None:
            while not stop.wait(interval):
                check()

        # A thread each, so that a registry that hangs does not hold the catalog back.
        for check in (self.check_model, self.check_catalog):
            threading.Thread(target=repeat, args=[check], name=check.__name__, daemon=True).start()
        try:
            yield
        finally:
            stop.set()

    def check_model(self) -> None:
        """Swap the model if another one is wanted."""
        self._asked_at = time.monotonic()
        try:
            version, folder = self._locate()
        except Exception as error:
            self._report("registry", _cause(error))
            return
        finally:
            self._asked_at = None
        self._report("registry", None)
        wanted = version, folder, stamp(folder / MANIFEST)
        if wanted == self._wanted and time.monotonic() < self._retry_at:
            return
        self._wanted, self._retry_at = wanted, float("inf")
        try:
            model = load(folder)
            model.warm()
            with self._lock:
                fresh = Served.of(model, version, self._catalog)
                self._served = replace(fresh, problems=self._served.problems)
        except Exception as error:
            self._retry_at = time.monotonic() + RETRY_SECONDS
            name = f"Version {version}" if version else "The saved model"
            self._report("model", f"{name} cannot be loaded. {_cause(error)}")
            return
        log.info("Now serving version %s.", fresh.version)
        self._report("model", None)

    def check_catalog(self) -> None:
        """Swap the catalog if its source has changed."""
        try:
            catalog = self._source.changed() if self._source else None
            if catalog is None:
                return
            with self._lock:
                shelf = Shelf(self._served.model, catalog)
                self._catalog, self._served = catalog, replace(self._served, shelf=shelf)
        except Exception as error:
            self._report("catalog", _cause(error))
            return
        log.info("Read the catalog again: %d items.", len(catalog))
        self._report("catalog", None)

    def _report(self, part: str, problem: str | None) -> None:
        with self._lock:
            served = self._served
            if served.problems.get(part) == problem:
                return
            problems = {name: text for name, text in served.problems.items() if name != part}
            if problem is None:
                log.info("The %s is in order again.", part)
            else:
                problems[part] = problem
                log.warning("Still serving version %s. %s: %s", served.version, part, problem)
            self._served = replace(served, problems=problems)


def _cause(error: Exception) -> str:
    """A stranger's message could hold a URL with its password, so only its kind is told."""
    if isinstance(error, RecsError):
        return str(error)
    return getattr(error, "strerror", None) or f"It failed with {type(error).__name__}."
