"""Serve the champion over HTTP, and swap in each new one without a pause."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from flows.declaration import option
from flows.options import Cataloging, Common
from flows.terminal import show, show_json


@dataclass(frozen=True)
class Options(Cataloging, Common):
    model: str | None = option(
        "Serve this saved model, with no registry", path=True, metavar="FOLDER"
    )
    host: str = option("The address to listen on; any but loopback needs a token", "127.0.0.1")
    port: int = option("The port; 0 takes a free one", 8000, low=0, high=65535)
    workers: int = option("Processes, which share the model's memory", 1, low=1, high=256)
    token: str | None = option("The secret that callers send; better set as RECS_TOKEN")
    require_token: bool = option("Need the token on every route, on loopback too", False)
    poll: float = option(
        "Seconds between looks for a new champion or catalog", 1.0, low=0.01, metavar="SECONDS"
    )


def run(options: Options) -> None:
    from flows.registry.champion import locate
    from recs.serving.server import Plan, saved, serve

    def announce(version: str, link: str) -> None:
        if options.json:
            show_json({"version": version, "url": link})
        else:
            show(f"Serving version {version}. Try it at {link}")

    source = (
        partial(saved, Path(options.model).expanduser())
        if options.model
        else partial(locate, options.home, options.name)
    )
    serve(
        Plan(source, options.catalog, options.catalog_options, options.poll),
        host=options.host,
        port=options.port,
        workers=options.workers,
        token=options.token,
        require_token=options.require_token,
        announce=announce,
    )
