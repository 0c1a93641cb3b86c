"""A fitted model as a pyfunc artifact of a run: written whole before anything refers to it."""

import os
import platform
import shutil
import warnings
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import recs
from flows.registry.champion import SAVED_MODEL, local_path
from flows.registry.versions import Registry
from recs.pyfunc import SIGNATURE
from recs.recommender import Recommender

MODELS = "models"

# What `recs.pyfunc` imports. Left to MLflow, inferring these takes seconds.
REQUIRED = (
    "filelock",
    "joblib",
    "llvmlite",
    "msgspec",
    "numba",
    "numpy",
    "pandas",
    "psutil",
    "pyarrow",
    "scipy",
    "threadpoolctl",
)


def save_pyfunc(model: Recommender, package: Path) -> None:
    """Write `model` as an MLflow model, with a copy of `recs` for where that is not installed."""
    import mlflow.pyfunc
    from mlflow.models import ModelSignature

    package.mkdir(parents=True)
    with TemporaryDirectory(dir=package.parent) as scratch, warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*input example")  # it would hold someone's history
        saved = Path(scratch, Path(SAVED_MODEL).name)
        model.save(saved)
        mlflow.pyfunc.save_model(
            str(package),
            loader_module="recs.pyfunc",
            data_path=str(saved),
            code_paths=list(recs.__path__),
            signature=ModelSignature.from_dict(SIGNATURE),
            conda_env=_environment(),
        )
    # MLflow puts the copy first on sys.path, where it would hide an installed `recs` and its
    # compiled kernels. As a namespace package, it yields to a regular one anywhere on the path.
    (package / "code" / "recs" / "__init__.py").unlink()


def upload(model: Recommender, registry: Registry, run_id: str, scratch: Path) -> str:
    """Store `model` among the run's artifacts, and return its URI."""
    package = scratch / registry.name / "pyfunc"
    save_pyfunc(model, package)
    registry.client.log_artifacts(run_id, str(package), f"{MODELS}/{registry.name}")
    shutil.rmtree(package.parent)
    uri = _uri(registry, run_id)
    if folder := local_path(uri):
        _flush(folder)
    return uri


def discard_unregistered(registry: Registry, run_id: str) -> None:
    """Delete the models that a broken run stored and never registered."""
    client = registry.client
    used = {found.source for found in client.search_model_versions(f"run_id='{run_id}'")}
    for entry in client.list_artifacts(run_id, MODELS):
        uri = _uri(Registry(registry.home, Path(entry.path).name, client), run_id)
        if uri not in used:
            registry.delete_files(uri)


def _environment() -> dict[str, Any]:
    """It never names this distribution: on a public index, anyone could take that name."""
    pinned = [f"{name}=={version(name)}" for name in REQUIRED]
    dependencies = [f"python={platform.python_version()}", "pip", {"pip": pinned}]
    return {"name": "recs", "channels": ["conda-forge"], "dependencies": dependencies}


def _uri(registry: Registry, run_id: str) -> str:
    return f"{registry.client.get_run(run_id).info.artifact_uri}/{MODELS}/{registry.name}"


def _flush(folder: Path) -> None:
    """Reach the disk before the registry does, so that a power cut cannot part the two."""
    for path in (*folder.rglob("*"), folder, *folder.parents[:3]):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
