"""The home's one full Prefect server, with its scheduler and UI. It lasts while anyone uses it.

Each user holds a shared lock, and the server ends when it can take that lock alone. So commands
can start and stop in any order, and not even a kill leaves the server behind.
"""

import fcntl
import os
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO
from urllib.parse import urlsplit

from flows.home import Home
from flows.orchestration.prefect_server import await_answer, serve
from flows.terminal import say
from flows.ui import addresses

HANDOVER_SECONDS = 0.2  # for the server to see that its last user is gone


class LastingServer:
    """One use of the server, which is started if it is not running."""

    def __init__(self, home: Home, port: int | None = None) -> None:
        self._home = home.create()
        self.log = home.prefect / "server.log"
        self._process: subprocess.Popen[bytes] | None = None
        self._use = _lock_file(home, "users")
        fcntl.flock(self._use, fcntl.LOCK_SH)
        try:
            self._start_if_gone(port)
        except BaseException:
            self._use.close()
            raise
        self.url = addresses.last_url(home, "Prefect")
        self.api_url = f"{self.url}/api"
        if port and port != urlsplit(self.url).port:
            say(f"This home's Prefect is running already, so it stays at {self.url}.")

    @classmethod
    def join(cls, home: Home) -> LastingServer | None:
        """A use of the server, if it is running."""
        with home.lock("prefect-start"), _lock_file(home, "alive") as alive:
            running = not _take(alive)
        return cls(home) if running else None

    def wait(self) -> None:
        await_answer(self.api_url, self.log)

    def revive(self) -> None:
        """If the server has died, start it again at the same address."""
        if self._start_if_gone(urlsplit(self.url).port):
            say("Prefect's server had stopped, and is starting again.")

    def stop(self) -> None:
        """End this use. If it was the last, return once the server is gone."""
        fcntl.flock(self._use, fcntl.LOCK_UN)
        time.sleep(HANDOVER_SECONDS)
        fcntl.flock(self._use, fcntl.LOCK_SH)
        self._use.close()
        if self._process:
            threading.Thread(target=self._process.wait, daemon=True).start()

    def _start_if_gone(self, port: int | None) -> bool:
        home = self._home
        with home.lock("prefect-start"), _lock_file(home, "alive") as alive:
            if not _take(alive):
                return False
            home.prefect.mkdir(mode=0o700, exist_ok=True)
            with addresses.listen("Prefect", port) as listener, self.log.open("ab") as log:
                addresses.remember(home, "Prefect", listener)
                self._process = subprocess.Popen(
                    [sys.executable, "-P", "-m", __name__, str(home.path), str(listener.fileno())],
                    env=os.environ | _settings(home, listener.getsockname()[1]),
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    pass_fds=[listener.fileno(), alive.fileno()],  # it inherits the lock
                    start_new_session=True,
                )
        return True


@contextmanager
def lasting(home: Home, port: int | None) -> Iterator[LastingServer | None]:
    """Set PREFECT_API_URL to the home's server, unless the user has. Call before importing Prefect.

    The server may still be starting, so that the caller's imports overlap with its own.
    """
    if os.environ.get("PREFECT_API_URL"):
        yield None
        return
    server = LastingServer(home, port)
    os.environ |= {"PREFECT_API_URL": server.api_url, "PREFECT_UI_URL": server.url}
    try:
        yield server
    finally:
        server.stop()


def _lock_file(home: Home, name: str) -> IO[bytes]:
    return (home.path / "locks" / f"prefect-{name}.lock").open("ab")


def _take(file: IO[bytes]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _settings(home: Home, port: int) -> dict[str, str]:
    origins = [f"http://{host}:{port}" for host in addresses.HOST_NAMES]
    return {
        "PREFECT_HOME": str(home.prefect),
        "PREFECT_API_URL": f"{origins[0]}/api",
        "PREFECT__SERVER_FINAL": "1",
        "PREFECT_API_DATABASE_MIGRATE_ON_START": "false",
        # By default any web page may call the API, and so start runs on this machine.
        "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": ",".join(origins),
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(home.prefect / "ui"),  # or site-packages is used
    }


if __name__ == "__main__":
    _home = Home(sys.argv[1])
    with _lock_file(_home, "users") as _users:
        serve(_home, int(sys.argv[2]), lambda: fcntl.flock(_users, fcntl.LOCK_EX))
