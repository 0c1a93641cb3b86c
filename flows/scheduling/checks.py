"""Mistakes to tell of when a schedule starts, and not at three in the morning."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

from flows import sources
from flows.declaration import require_known
from flows.home import Home
from flows.options import Scheduling
from flows.training.launch import check_files
from recs.data import sql
from recs.errors import RecsError

LOCATIONS = ("events", "catalog", "export", "studies")  # the options that name a file or a URL
NO_CRON = "Say when to run, as in `recs schedule events.csv --cron '0 3 * * *'`."


def check_start(options: Scheduling) -> None:
    """All that can be checked without a server."""
    check_locations(options)
    if not (options.cron or options.tune_cron or Home(options.home).prefect.exists()):
        raise RecsError(NO_CRON)
    zones = available_timezones()
    if options.timezone not in zones:
        near = [zone for zone in zones if options.timezone.lower() in zone.lower()]
        mend = f"Did you mean {min(near, key=len)!r}?" if near else "Name one like Europe/Berlin."
        raise RecsError(f"There is no time zone {options.timezone!r}. {mend}")
    check_files(options)


def check_locations(options: Any) -> None:
    """Prefect stores a run's parameters, so a URL must take its password from the environment."""
    for name in LOCATIONS:
        location = getattr(options, name, None)
        if location and "://" in location and sql.has_literal_password(location):
            raise RecsError(
                f"A schedule never stores a password, and {sql.redacted(location)} has one. Write"
                " ${DB_PASSWORD} in its place, in single quotes, and set that variable."
            )
        if location and sql.is_url(sources.opened(location)):
            sql.engine(location)  # its variables are set, and its driver is installed
    target = getattr(options, "export", None)
    if target and not sql.is_url(target):
        from recs.export import require_local
        from recs.export.files import FORMATS

        require_local(target)
        require_known([Path(target).suffix.lower()], FORMATS, "export format")
        if getattr(options, "export_table", None):
            raise RecsError("--export-table needs a SQL URL as --export. Leave one of them out.")


def next_time(cron: str, timezone: str | None) -> datetime:
    """When `cron` fires next, as Prefect reads it."""
    from prefect.server.schemas.schedules import CronSchedule
    from prefect.utilities.asyncutils import run_coro_as_sync

    try:
        dates: Any = run_coro_as_sync(CronSchedule(cron=cron, timezone=timezone).get_dates(n=1))
        (due,) = dates
    except ValueError:
        raise RecsError(
            f"{cron!r} is not a cron that ever fires. Give the minute, hour, day, month and"
            " weekday in quotes, such as '0 3 * * *'."
        ) from None
    return due.astimezone(ZoneInfo(timezone or "UTC"))


@contextmanager
def only_schedule(home: Home, name: str) -> Iterator[None]:
    from filelock import FileLock, Timeout

    try:
        held = FileLock(home.create().path / "locks" / f"schedule-{name}.lock").acquire(timeout=0)
    except Timeout:
        raise RecsError(
            f"A schedule for {name!r} is running on this home already. Stop it first."
        ) from None
    with held:
        yield
