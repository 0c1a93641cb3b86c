"""Running the app: the socket, the workers, and a clean stop."""

import gc
import os
import secrets
import signal
import socket
import sys
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

import uvicorn
from uvicorn.supervisors import Multiprocess

from recs.errors import RecsError
from recs.serving.access import Access, is_loopback

if TYPE_CHECKING:
    from fastapi import FastAPI

    from recs.serving.live import Live, Locate

METRICS_FOLDER = "PROMETHEUS_MULTIPROC_DIR"  # prometheus_client reads it when it is imported
SWITCH_SECONDS = 0.0002  # how long a heavy request may keep the GIL; Python's default is 5 ms
YOUNG_OBJECTS = 500_000  # reasons die with their answer, so collecting among them is a waste
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "loggers": {
        "recs.serving": {"handlers": ["stderr"], "level": "INFO", "propagate": False},
        "uvicorn": {"handlers": ["stderr"], "level": "WARNING", "propagate": False},
    },
}


@dataclass(frozen=True)
class Plan:
    """What to serve. Each worker is a new process that gets a copy, so `locate` must pickle."""

    locate: "Locate"
    catalog: str | Path | None = None
    catalog_options: Mapping[str, Any] = field(default_factory=dict)
    interval: float = 1.0  # seconds between looks for a new version or catalog

    def load(self) -> "Live":
        from recs.serving.catalog_source import CatalogSource
        from recs.serving.live import Live

        source = CatalogSource(self.catalog, self.catalog_options) if self.catalog else None
        return Live(self.locate, source)


def saved(folder: Path) -> tuple[None, Path]:
    """The location of a saved model that has no registry. Bind it with `functools.partial`."""
    return None, folder


def serve(
    plan: Plan,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    workers: int = 1,
    token: str | None = None,
    require_token: bool = False,
    announce: Callable[[str, str], None] = print,
) -> None:
    """Serve until SIGTERM or Ctrl-C. `announce` gets the version, and the page's link."""
    if not token and not is_loopback(host):
        raise RecsError(
            f"Other machines could reach {host!r}, and answers reveal what people browsed. "
            "Set RECS_TOKEN to a long random secret, or leave --host at 127.0.0.1."
        )
    if workers < 1 or not plan.interval > 0:
        raise RecsError("--workers must be 1 or more, and --poll must be above 0.")
    access = Access(token or secrets.token_urlsafe(24), host, require_token)
    os.environ.pop(METRICS_FOLDER, None)

    # Listening comes first, so that callers queue during a restart instead of being refused.
    with _listening(host, port) as listener:
        live = plan.load()  # even with workers: a mistake is told once, and kernels compile once
        version = live().version
        link = _link(host, listener.getsockname()[1], None if token else access.token)
        for stop in (signal.SIGTERM, signal.SIGINT):  # uvicorn raises these again once drained
            signal.signal(stop, lambda *_: sys.exit(0))
        if workers == 1:
            config = _config(partial(_app, plan, access, live), workers)
            announce(version, link)
            uvicorn.Server(config).run([listener])
            return
        del live
        with TemporaryDirectory(prefix="recs-metrics-") as folder:
            os.environ[METRICS_FOLDER] = folder
            announce(version, link)
            Multiprocess(_config(partial(_app, plan, access), workers), [listener]).run()


def _app(plan: Plan, access: Access, loaded: "Live | None" = None) -> "FastAPI":
    from recs.serving.app import create_app

    live = loaded or plan.load()

    @asynccontextmanager
    async def following(app: "FastAPI") -> AsyncIterator[None]:
        with live.following(plan.interval):
            yield

    app = create_app(live, access)
    app.router.lifespan_context = following
    sys.setswitchinterval(SWITCH_SECONDS)
    gc.freeze()  # a full collection would otherwise walk every imported module, for 100 ms
    gc.set_threshold(YOUNG_OBJECTS)
    return app


def _config(factory: "Callable[[], FastAPI]", workers: int) -> uvicorn.Config:
    return uvicorn.Config(
        factory,
        factory=True,
        workers=workers,
        ws="none",
        log_config=LOGGING,
        access_log=False,  # URLs hold users' ids
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=75,  # longer than a balancer's usual 60 s, so that it closes first
        timeout_graceful_shutdown=30,
        timeout_worker_healthcheck=30,
    )


def _listening(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, OverflowError) as error:
        cause = (getattr(error, "strerror", None) or str(error)).partition(" (while")[0]
        raise RecsError(
            f"Cannot listen on {host}, port {port}: {cause.rstrip('.')}. "
            "Choose another --host or --port."
        ) from None


def _link(host: str, port: int, token: str | None) -> str:
    """A token that the operator chose is not printed, since logs are kept and shared."""
    host = {"0.0.0.0": "127.0.0.1", "": "127.0.0.1", "::": "::1"}.get(host, host)
    address = f"[{host}]" if ":" in host else host
    return f"http://{address}:{port}/" + (f"?{urlencode({'token': token})}" if token else "")
