"""The options that several commands, and the flows, share."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Literal

from flows.declaration import converted, option
from recs.data.reading.options import ReadOptions
from recs.errors import RecsError


@dataclass(frozen=True)
class Common:
    """What every command takes."""

    home: str = option(
        "The folder of the registry, studies and models", "mlruns", path=True, metavar="DIR"
    )
    name: str = option("The registered model", "recs")
    threads: int | None = option("Threads for the kernels; by default, every usable core", low=1)
    json: bool = option("Print one JSON document", False)
    stated: tuple[str, ...] = ()  # the options that were set, which `build` notes

    def __post_init__(self) -> None:
        for entry in fields(self):
            object.__setattr__(self, entry.name, converted(entry, getattr(self, entry.name)))
        if not re.fullmatch(r"\w[\w.-]{0,99}", self.name):
            raise RecsError(
                f"--name must be up to 100 letters, digits, '.', '-' and '_', not {self.name!r}."
            )


@dataclass(frozen=True)
class Reading(ReadOptions, Common):
    """Where a log is, and how to read it."""

    events: str | None = option(
        "The log: a file, folder, glob or SQL URL", positional=True, path=True
    )

    def __post_init__(self) -> None:
        Common.__post_init__(self)
        ReadOptions.__post_init__(self)

    @property
    def source(self) -> str:
        if not self.events:
            raise RecsError("Name a log, as in `recs train events.csv`, or set it in recs.toml.")
        return self.events

    @property
    def read_options(self) -> ReadOptions:
        return ReadOptions(**values(self, ReadOptions))


@dataclass(frozen=True)
class Cataloging:
    """Where a catalog is, and how to read it."""

    catalog: str | None = option(
        "Titles and other facts of items: a file or SQL URL", path=True, metavar="SOURCE"
    )
    catalog_item: str | None = option("The catalog's column of item ids", metavar="COLUMN")
    catalog_title: str | None = option("The catalog's column of titles", metavar="COLUMN")
    catalog_encoding: str | None = option("The catalog's encoding", metavar="ENCODING")
    catalog_separator: str | None = option("What parts the catalog's columns", metavar="TEXT")
    catalog_table: str | None = option("The catalog's SQL table or sheet", metavar="TABLE")
    catalog_query: str | None = option("A SQL query that returns the catalog", metavar="SQL")

    @property
    def catalog_options(self) -> dict[str, Any]:
        """The keywords of `recs.read_catalog`."""
        given = values(self, Cataloging)
        return {name.removeprefix("catalog_"): given[name] for name in given if name != "catalog"}


@dataclass(frozen=True)
class Retraining(Cataloging, Reading):
    """The data of a run and the rules of its evaluation. A version remembers them."""

    min_events: int | None = option("Leave out users with fewer events than this", low=1)
    repeats: bool | None = option("Also recommend items that a user already has")
    split: Literal["time", "last", "paper", "random"] | None = option(
        "How to hold out validation and test; by default, what suits the log"
    )
    metric: str = option("What tuning maximises and the gate compares", "ndcg_at_10")
    seed: int = option("The seed of the split and the studies", 0, low=0, high=2**31 - 1)


@dataclass(frozen=True)
class Studying:
    """Where Optuna's studies are kept."""

    studies: str | None = option(
        "A SQL database for Optuna's studies; by default, a file in the home", metavar="URL"
    )


@dataclass(frozen=True)
class Training(Studying, Retraining):
    """What to tune, and for how long."""

    models: tuple[str, ...] | None = option(
        "The families to tune, such as als,bis; by default, all", metavar="A,B"
    )
    trials: int = option("Trials for each family; fewer where its space is used up", 30, low=1)
    timeout: float | None = option("Seconds for all the tuning", low=0, metavar="SECONDS")
    ranges: Mapping[str, Any] | None = option(
        "Tables like [ranges.als], which fix or narrow a family's settings", flag=False
    )
    dask: str | None = option("Run the trials on this Dask scheduler's workers", metavar="ADDRESS")


@dataclass(frozen=True)
class Exporting:
    """The lists that a scheduled run writes after a promotion."""

    export: str | None = option(
        "After a promotion, export to this .parquet or .csv file, or SQL URL",
        path=True,
        metavar="OUT",
    )
    export_n: int = option("Items for each user in the export", 10, low=1, metavar="N")
    export_explain: bool = option("Add each item's reasons to the export", False)
    export_table: str | None = option("The export's SQL table", metavar="TABLE")


@dataclass(frozen=True)
class Scheduling(Exporting, Training):
    """When to run."""

    cron: str | None = option("When to retrain, such as '0 3 * * *' for 03:00 each night")
    tune_cron: str | None = option(
        "When to tune anew, such as '0 4 * * sun' for each Sunday", metavar="CRON"
    )
    timezone: str = option("The crons' time zone, such as Europe/Berlin", "UTC", metavar="ZONE")
    prefect_port: int | None = option(
        "The port of the home's Prefect; by default 4200, or else a free one", low=0, high=65535
    )


def values(options: Any, declared: Any = None) -> dict[str, Any]:
    """The values of `options` by name: all, or those that the class `declared` has."""
    return {entry.name: getattr(options, entry.name) for entry in fields(declared or options)}
