"""Finding the champion's saved model. In the home's own database, that needs no MLflow."""

import hashlib
import os
import shutil
import sqlite3
from pathlib import Path
from urllib.parse import unquote, urlparse

from flows.home import Home, recorded_artifacts
from recs.errors import RecsError

ALIAS = "champion"
SAVED_MODEL = "data/model"  # where a pyfunc model's folder holds the Recommender
KEPT_DOWNLOADS = 3
BUSY_SECONDS = 5

_SOURCE = """
    SELECT version, source FROM registered_model_aliases JOIN model_versions USING (name, version)
    WHERE name = ? AND alias = ?
"""


def locate(home: Home | str | os.PathLike[str], name: str) -> tuple[str, Path]:
    """The champion's version, and the folder that `recs.load` opens."""
    home = Home(home)
    version, source = _from_home(home, name) if home.is_embedded else _from_mlflow(home, name)
    return version, model_folder(home, name, source)


def model_folder(home: Home, name: str, source: str) -> Path:
    """The saved model at a version's source. One from a server is downloaded once."""
    if local := local_path(source):
        return local / SAVED_MODEL
    folder = home.downloads / name / hashlib.sha256(source.encode()).hexdigest()[:16]
    if not folder.exists():
        with home.lock(f"download-{name}"):
            if not folder.exists():
                _download(home, name, source, folder)
    return folder / SAVED_MODEL


def local_path(uri: str) -> Path | None:
    if uri.startswith("file:"):
        return Path(unquote(urlparse(uri).path))
    return Path(uri) if uri.startswith("/") else None


def no_champion(home: Home, name: str, others: list[str]) -> RecsError:
    mend = (
        f", or choose with --name from: {', '.join(others)}"
        if others
        else " or, to try the tool, `recs demo` and then add --name demo"
    )
    place = home.path if home.is_embedded else "the registry at MLFLOW_TRACKING_URI"
    return RecsError(
        f"The model {name!r} has no champion in {place}. Run `recs train EVENTS`{mend}."
    )


def _from_home(home: Home, name: str) -> tuple[str, str]:
    if not home.database.is_file():
        raise no_champion(home, name, [])
    try:
        with home.connect(BUSY_SECONDS) as connection:
            found = connection.execute(_SOURCE, (name, ALIAS)).fetchone()
            if found is None:
                query = "SELECT name FROM registered_model_aliases WHERE alias = ? ORDER BY name"
                raise no_champion(home, name, [n for (n,) in connection.execute(query, (ALIAS,))])
            root = recorded_artifacts(connection)
    except sqlite3.Error as error:
        raise RecsError(
            f"Cannot read the registry {home.database}: {error}. Try again, or restore a backup."
        ) from None
    version, source = found
    if source.startswith(f"{root}/"):
        source = home.artifacts.as_uri() + source.removeprefix(root)
    return str(version), source


def _from_mlflow(home: Home, name: str) -> tuple[str, str]:
    from flows.registry.versions import Registry

    champion = Registry.existing(home, name).require_champion()
    return champion.number, champion.source


def _download(home: Home, name: str, source: str, folder: Path) -> None:
    from mlflow.artifacts import download_artifacts

    from flows.tracking.store import explained

    with home.scratch(f"download-{name}") as scratch, explained(home):
        copy = download_artifacts(source, dst_path=str(scratch), tracking_uri=home.tracking_uri)
        folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        earlier = sorted(folder.parent.iterdir(), key=lambda path: -path.stat().st_mtime)
        Path(copy).rename(folder)
    for old in earlier[KEPT_DOWNLOADS - 1 :]:
        shutil.rmtree(old, ignore_errors=True)
