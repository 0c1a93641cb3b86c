"""Remove old versions and their files, but never the champion or the one that `rollback` needs."""

from dataclasses import dataclass

from flows.declaration import option
from flows.home import Home
from flows.options import Common
from flows.terminal import show, show_json


@dataclass(frozen=True)
class Options(Common):
    keep: int = option("How many of the newest versions to keep as well", 5, low=0)
    dry_run: bool = option("Only say what would be removed", False)


def run(options: Options) -> None:
    from flows.registry.champion import no_champion
    from flows.registry.versions import COMPANIONS, Registry

    registry = Registry.existing(Home(options.home), options.name)
    if not registry.versions():
        raise no_champion(registry.home, options.name, registry.champions())
    removed = {}
    with registry.home.run_lock(registry.owner() or options.name):
        for model in filter(None, [registry, *map(registry.companion, COMPANIONS)]):
            if old := model.prune(options.keep, options.dry_run):
                removed[model.name] = [version.number for version in old]
    if options.json:
        show_json({"removed": removed, "dry_run": options.dry_run})
        return
    verb = "Would remove" if options.dry_run else "Removed"
    lines = [f"{verb} from {name}: version {', '.join(old)}" for name, old in removed.items()]
    show("\n".join(lines) or "Nothing is old enough to remove.")
