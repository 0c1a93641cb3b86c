"""Where a home's three servers listen, or listened last. It is always on loopback."""

import socket

from flows.home import Home
from flows.terminal import say
from recs.errors import RecsError

HOST = "127.0.0.1"
HOST_NAMES = [HOST, "localhost"]  # any other name in a request is a web page's DNS trick
PORTS = {"MLflow": 5000, "Prefect": 4200, "Optuna": 8080}


def listen(server: str, port: int | None) -> socket.socket:
    """Take `port`. Without one, take the server's usual port, or else a free one."""
    wanted = PORTS[server] if port is None else port
    try:
        return socket.create_server((HOST, wanted), backlog=2048)
    except OSError as error:
        cause = f"Port {wanted} is taken ({(error.strerror or '').partition(' (while')[0]})"
    if port is not None:
        raise RecsError(f"{cause}. Give --{server.lower()}-port another.")
    listener = listen(server, 0)
    say(f"{cause}, so {server} gets port {listener.getsockname()[1]}.")
    return listener


def remember(home: Home, server: str, listener: socket.socket) -> str:
    """Note where `server` is, for other processes and for links, and return that URL."""
    url, fresh = _url(listener.getsockname()[1]), home.create().path / "locks" / f"{server}.new"
    fresh.write_text(url)
    fresh.replace(fresh.with_suffix(".url"))
    return url


def last_url(home: Home, server: str) -> str:
    note = home.path / "locks" / f"{server}.url"
    return note.read_text() if note.exists() else _url(PORTS[server])


def _url(port: int) -> str:
    return f"http://{HOST}:{port}"
