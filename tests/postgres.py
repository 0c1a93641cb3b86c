"""A real Postgres server for the tests. Use it with `from tests.postgres import postgres`."""

import os
import shutil
import socket
import subprocess
import tempfile
from itertools import count
from pathlib import Path

import pytest

USER = "recs"
PASSWORD = "swordfish-7Qx"
_databases = count()


def _programs():
    on_path = shutil.which("initdb")
    found = [Path(on_path)] if on_path else sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    if not found:
        pytest.skip("Postgres is not installed (on Debian: apt-get install postgresql)")
    return found[-1].resolve().parent


def _free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture(scope="session")
def postgres():
    """A function from a name to the URL of a fresh database. The URL holds PASSWORD."""
    psycopg = pytest.importorskip("psycopg", reason="the Postgres driver psycopg is not installed")
    programs, port = _programs(), _free_port()
    owner = "nobody" if os.geteuid() == 0 else None  # Postgres refuses to run as root
    with tempfile.TemporaryDirectory(prefix="recs-postgres-") as folder:

        def run(program, *arguments):
            command = [programs / program, "-D", "data", *arguments]
            done = subprocess.run(command, cwd=folder, user=owner, capture_output=True, text=True)
            assert done.returncode == 0, done.stdout + done.stderr

        def database(name):
            name = f"{name}_{next(_databases)}"
            with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
                quoted = psycopg.sql.Identifier(name)
                connection.execute(psycopg.sql.SQL("CREATE DATABASE {}").format(quoted))
            return f"{server}/{name}".replace("postgresql:", "postgresql+psycopg:")

        server = f"postgresql://{USER}:{PASSWORD}@127.0.0.1:{port}"
        Path(folder, "password").write_text(PASSWORD)
        if owner:
            shutil.chown(folder, owner)
            shutil.chown(Path(folder, "password"), owner)
        login = ["-U", USER, "--pwfile=password", "--auth=scram-sha-256"]
        run("initdb", *login, "--no-sync", "--encoding=UTF8", "--locale=C")
        settings = f"-p {port} -h 127.0.0.1 -k '' -c fsync=off"
        run("pg_ctl", "start", "--wait", "--timeout=120", "-l", "log", "-o", settings)
        try:
            yield database
        finally:
            run("pg_ctl", "stop", "--wait", "--mode=immediate")
