"""Prefect's temporary server, as a process that ends with its parent, however that ends.

It runs as a module, given the home and a socket that the parent has bound.
"""

import asyncio
import os
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from flows.home import Home
from flows.ui.addresses import HOST_NAMES
from recs.errors import RecsError

START_SECONDS = 300
STOP_SECONDS = 3

_SETTINGS = {
    "PREFECT__SERVER_EPHEMERAL": "1",
    "PREFECT__SERVER_FINAL": "1",
    "PREFECT_UI_ENABLED": "false",
    "PREFECT_API_DATABASE_MIGRATE_ON_START": "false",
    "PREFECT_API_BLOCKS_REGISTER_ON_START": "false",
}


class TemporaryServer:
    """Starts at once, so that the caller's imports overlap with the server's."""

    def __init__(self, home: Home) -> None:
        home.create().prefect.mkdir(mode=0o700, exist_ok=True)
        self.log = home.prefect / "temporary-server.log"
        with socket.create_server(("127.0.0.1", 0)) as listener, self.log.open("wb") as log:
            self.api_url = f"http://127.0.0.1:{listener.getsockname()[1]}/api"
            # -P keeps a `flows` folder in the working folder from hiding this package.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(home.path), str(listener.fileno())],
                env=os.environ | _SETTINGS | {"PREFECT_HOME": str(home.prefect)},
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                pass_fds=[listener.fileno()],
                start_new_session=True,  # it outlives Ctrl-C by long enough to record it
            )

    def wait(self) -> None:
        await_answer(self.api_url, self.log)

    def stop(self) -> None:
        with suppress(subprocess.TimeoutExpired):
            self._process.communicate(timeout=STOP_SECONDS + 1)  # closes its stdin
        self._process.kill()
        self._process.wait()


def await_answer(api_url: str, log: Path) -> None:
    """Return when the server answers. The request waits in the socket's queue until then."""
    import httpx

    try:
        httpx.get(f"{api_url}/health", timeout=START_SECONDS, trust_env=False)
    except httpx.TransportError:
        cause = "".join(log.read_text(errors="replace").strip().splitlines()[-1:])
        raise RecsError(
            f"Prefect's server did not start: {cause or 'it gave no reason'}. "
            f"Check that the disk has room, and see {log}."
        ) from None


@contextmanager
def _creating(database: Path) -> Iterator[None]:
    """Mark a database as unfinished while it is first made. An unfinished one is made anew."""
    unfinished = database.with_name("unfinished")
    if unfinished.exists() or not database.exists():
        unfinished.touch()
        for part in database.parent.glob(f"{database.name}*"):
            part.unlink()
    yield
    unfinished.unlink(missing_ok=True)


def prepare_database(home: Home) -> None:
    """Create or upgrade Prefect's database, in a process whose PREFECT_HOME is `home.prefect`."""
    from prefect.server.database import provide_database_interface

    async def migrate() -> None:
        database = provide_database_interface()
        await database.create_db()
        await (await database.engine()).dispose()

    with home.lock("prefect"), _creating(home.prefect / "prefect.db"):
        asyncio.run(migrate())


def serve(home: Home, descriptor: int, await_end: Callable[[], object]) -> None:
    """Be the server, on the socket `descriptor`. The process ends when `await_end` returns."""
    server = None

    def follow() -> None:
        await_end()
        if server is not None and server.started:
            server.should_exit = True
            time.sleep(STOP_SECONDS)
        os._exit(0)

    threading.Thread(target=follow, daemon=True).start()
    try:
        import uvicorn
        from prefect.server.api.server import create_app
        from starlette.middleware.trustedhost import TrustedHostMiddleware

        prepare_database(home)
        app = TrustedHostMiddleware(create_app(), HOST_NAMES)
        server = uvicorn.Server(uvicorn.Config(app, log_level="error", lifespan="on"))
        server.run([socket.socket(fileno=descriptor)])
    except Exception as error:
        print(str(getattr(error, "orig", error)).replace("\n", " "), flush=True)
    os._exit(0)  # tearing down Prefect's modules takes a second, and saves nothing


if __name__ == "__main__":
    serve(Home(sys.argv[1]), int(sys.argv[2]), lambda: os.read(sys.stdin.fileno(), 1))
