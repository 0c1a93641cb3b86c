"""Make a version the champion, also one that the gate refused. A running server follows."""

from dataclasses import dataclass

from flows.declaration import option
from flows.home import Home
from flows.options import Common
from recs.errors import RecsError


@dataclass(frozen=True)
class Options(Common):
    version: int | None = option("A version from `recs models`", positional=True, low=1)


def run(options: Options) -> None:
    if options.version is None:
        raise RecsError("Name a version, as in `recs promote 3`. `recs models` lists them.")
    from flows.cli.display import show_move
    from flows.registry.versions import Registry

    registry = Registry.existing(Home(options.home), options.name)
    version = registry.version(str(options.version))
    before = registry.promote(version, "promote")
    show_move(options, version.number, before.number if before else None)
