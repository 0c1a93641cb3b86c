"""MLflow's UI and Optuna's dashboard, as threads of the calling process."""

import os
import socket
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import uvicorn
from starlette.middleware.trustedhost import TrustedHostMiddleware

from flows.home import Home
from flows.tuning import studies
from flows.ui import addresses
from recs.errors import RecsError

STOP_SECONDS = 2


def mlflow_app(home: Home) -> Any:
    """What `mlflow server` runs, without its second process, its workers and its job runner."""
    for unused in ("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "MLFLOW_ENABLE_AI_GATEWAY"):
        os.environ.setdefault(unused, "false")
    from mlflow.server import constants

    os.environ[constants.BACKEND_STORE_URI_ENV_VAR] = home.tracking_uri
    os.environ[constants.REGISTRY_STORE_URI_ENV_VAR] = home.tracking_uri
    os.environ[constants.ARTIFACT_ROOT_ENV_VAR] = home.artifacts.as_uri()
    with warnings.catch_warnings(action="ignore"):  # of what MLflow imports
        from mlflow.server.fastapi_app import app
    return app


def optuna_app(home: Home, location: str | None) -> Any:
    import optuna
    from optuna_dashboard import wsgi
    from uvicorn.middleware.wsgi import WSGIMiddleware

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    storage = studies.open_storage(studies.location(home, location))
    with warnings.catch_warnings(action="ignore"):  # uvicorn would like a2wsgi installed
        return WSGIMiddleware(wsgi(storage))


@contextmanager
def serving(name: str, app: Any, listener: socket.socket) -> Iterator[None]:
    """Answer on `listener` for as long as the block lasts."""
    config = uvicorn.Config(
        TrustedHostMiddleware(app, addresses.HOST_NAMES),
        log_config=None,
        access_log=False,
        ws="none",
        timeout_graceful_shutdown=STOP_SECONDS,
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    try:
        while not server.started:
            thread.join(0.05)
            if not thread.is_alive():
                raise RecsError(f"{name}'s UI did not start. The lines above say why.")
        yield
    finally:
        server.should_exit = True
        thread.join(STOP_SECONDS + 1)
