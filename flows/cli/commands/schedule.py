"""Retrain and tune on a schedule, as Prefect deployments, for as long as this command runs."""

import signal
from contextlib import suppress

from flows.home import Home
from flows.options import Scheduling
from flows.terminal import say

Options = Scheduling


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
