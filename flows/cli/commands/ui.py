"""Start MLflow, Prefect and Optuna's dashboard on this home, on loopback, and print their links."""

import signal
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass

from flows.declaration import option
from flows.home import Home
from flows.options import Common, Studying
from flows.terminal import say, show, show_json
from recs.errors import RecsError

WATCH_SECONDS = 2


@dataclass(frozen=True)
class Options(Studying, Common):
    mlflow_port: int | None = option("By default 5000, or else a free one", low=0, high=65535)
    prefect_port: int | None = option("By default 4200, or else a free one", low=0, high=65535)
    optuna_port: int | None = option("By default 8080, or else a free one", low=0, high=65535)


def run(options: Options) -> None:
    from flows.orchestration.connection import require_answer, silence
    from flows.orchestration.lasting_server import lasting
    from flows.ui import addresses

    home = Home(options.home)
    if home.is_embedded and not home.path.exists():
        raise RecsError(f"There is no home at {home.path}. Run `recs demo`, or check --home.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    silence(home)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        ports = {"Optuna": options.optuna_port}
        if not home.tracking_uri.startswith("http"):
            ports["MLflow"] = options.mlflow_port
        listeners = {
            name: stack.enter_context(addresses.listen(name, ports[name])) for name in ports
        }
        prefect = stack.enter_context(lasting(home, options.prefect_port))
        say("Starting MLflow, Prefect and Optuna's dashboard")
        from flows import sources
        from flows.tracking.store import open_client
        from flows.ui import dashboards

        open_client(home)
        for name, listener in listeners.items():
            with sources.lent("studies", options.studies) as studies:
                app = (
                    dashboards.mlflow_app(home)
                    if name == "MLflow"
                    else dashboards.optuna_app(home, studies)
                )
            stack.enter_context(dashboards.serving(name, app, listener))
            addresses.remember(home, name, listener)
        if prefect:
            prefect.wait()
        require_answer()
        _show(_pages(home, options.name), options.json)
        while True:
            time.sleep(WATCH_SECONDS)
            if prefect:
                prefect.revive()


def _pages(home: Home, name: str) -> dict[str, str]:
    """Where to begin in each UI. In MLflow that is the model's runs, or else the latest model's."""
    from flows.tracking.store import explained, open_client
    from flows.ui import addresses, links

    with explained(home):
        experiments = [
            found for found in open_client(home).search_experiments() if found.name != "Default"
        ]
        for found in experiments:
            links.mend(home, found.experiment_id)
    first = next((found for found in experiments if found.name == name), None)
    first = first or next(iter(experiments), None)
    route = f"experiments/{first.experiment_id}/runs" if first else "experiments"
    return {
        "MLflow": links.mlflow_page(home, route),
        "Prefect": f"{links.prefect_url(home)}/runs",
        "Optuna": f"{addresses.last_url(home, 'Optuna')}/dashboard",
    }


def _show(pages: dict[str, str], as_json: bool) -> None:
    if as_json:
        show_json({name.lower(): url for name, url in pages.items()})
    else:
        show("\n".join(f"{name:<9}{url}" for name, url in pages.items()))
    say("Press Ctrl-C to stop.")
