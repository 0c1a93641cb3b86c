"""Starting a flow, from Python or from a command."""

import errno
import glob
import os
import shutil
from collections.abc import Callable
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import recs
from flows import sources
from flows.declaration import build
from flows.home import Home
from flows.options import Retraining, Training
from flows.progress import PROGRESS
from flows.terminal import say

if TYPE_CHECKING:
    from flows.training.result import Result

MIN_FREE_BYTES = 20 * 2**20  # below this, the databases would fail before a model does


def train(events: Any, *, catalog: Any = None, **options: Any) -> "Result":
    """Tune, evaluate, register and promote, as `recs train` does, with its options as keywords.

    `events` and `catalog` may be paths, SQL URLs, DataFrames, or `Events` and a `Catalog`. Inside
    a Prefect flow this is a subflow. Raises `Refused` if the gate keeps the champion.
    """
    return launch(build(Training, options), events, catalog)


def retrain(events: Any = None, *, catalog: Any = None, **options: Any) -> "Result":
    """Fit the champion's settings on today's data, by default from the champion's own source."""
    return launch(build(Retraining, options), events, catalog)


def launch(options: Retraining, events: Any = None, catalog: Any = None) -> "Result":
    """Run the flow that `options` are for. `events` and `catalog` replace the options' own."""
    from flows.orchestration.connection import connected

    home = Home(options.home)
    if events is not None and isinstance(events, recs.Events):
        recs.read_events(events, options.read_options)  # refuses options that come too late
    with (
        sources.lent("log", options.events if events is None else events) as log_name,
        sources.lent("catalog", options.catalog if catalog is None else catalog) as catalog_name,
        sources.lent("studies", getattr(options, "studies", None)) as studies_name,
    ):
        options = replace(options, home=str(home.path), events=log_name, catalog=catalog_name)
        if isinstance(options, Training):
            options = replace(options, studies=studies_name)
        _check_early(options, home)
        say("Starting Prefect and MLflow" if home.prefect.exists() else "Setting up the home")
        with PROGRESS.ticking(), connected(home, lambda: _prepare(options, home)):
            from flows.training.pipeline import retrain_flow, train_flow

            return train_flow(options) if isinstance(options, Training) else retrain_flow(options)


def _check_early(options: Retraining, home: Home) -> None:
    """Mistakes that need not wait for a server."""
    from flows.registry.champion import locate

    if isinstance(options, Training):
        _require_file(options.source, recs.read_events)
    elif home.is_embedded:
        locate(home, options.name)
    check_files(options)
    if shutil.disk_usage(home.create().path).free < MIN_FREE_BYTES:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(home.path))


def check_files(options: Retraining) -> None:
    """Refuse a log or a catalog that is not there."""
    _require_file(options.events, recs.read_events)
    _require_file(options.catalog, recs.read_catalog)


def _require_file(source: str | None, read: Callable[[str], object]) -> None:
    source = source and sources.absolute(source)
    if source and source.startswith("/") and not (Path(source).exists() or glob.has_magic(source)):
        read(source)  # the reader words the error


def _check_columns(options: Training) -> None:
    """A wrong column is the commonest mistake, and a file's header tells of it at once."""
    from recs.data.reading.log import check_header
    from recs.data.reading.sources import is_one_table

    source = sources.absolute(options.source)
    if source.startswith("/") and Path(source).is_file() and is_one_table(source):
        check_header(source, options.read_options)


def _prepare(options: Retraining, home: Home) -> None:
    from flows.tuning.plan import check

    check(options)
    if isinstance(options, Training):
        _check_columns(options)
    import_module("flows.training.pipeline")
    import_module("flows.tracking.store").open_client(home)
