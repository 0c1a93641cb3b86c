"""Retrain and tune on a schedule, as Prefect deployments, for as long as this command runs."""

import signal
from contextlib import suppress
from dataclasses import dataclass

from flows.declaration import option
from flows.home import Home
from flows.options import Exporting, Training
from flows.terminal import say


@dataclass(frozen=True)
class Options(Exporting, Training):
    cron: str | None = option("When to retrain, such as '0 3 * * *' for 03:00 each night")
    tune_cron: str | None = option(
        "When to tune anew, such as '0 4 * * sun' for each Sunday", metavar="CRON"
    )
    timezone: str = option("The crons' time zone, such as Europe/Berlin", "UTC", metavar="ZONE")
    prefect_port: int | None = option(
        "The port of the home's Prefect; by default 4200, or else a free one", low=0, high=65535
    )


def run(options: Options) -> None:
    from flows.orchestration.connection import silence
    from flows.orchestration.lasting_server import lasting
    from flows.scheduling import checks

    home = Home(options.home)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    silence(home)
    checks.check_start(options)
    with (
        suppress(KeyboardInterrupt),
        checks.only_schedule(home, options.name),
        lasting(home, options.prefect_port) as server,
    ):
        say("Starting Prefect")
        from flows.scheduling.runner import serve

        serve(options, server)
    say("The schedule has stopped. `recs schedule` resumes it.")
