"""A fitted model as a pyfunc artifact of a run: written whole before anything refers to it."""

import os
import platform
import shutil
import warnings
from pathlib import Path

import recs
from flows.registry.champion import SAVED_MODEL, local_path
from flows.registry.versions import Registry
from recs.pyfunc import SIGNATURE
from recs.recommender import Recommender

MODELS = "models"

# Left to MLflow, inferring this takes seconds and misses this package.
_ENVIRONMENT = {
    "name": "recs",
    "channels": ["conda-forge"],
    "dependencies": [
        f"python={platform.python_version()}",
        "pip",
        {"pip": [f"recs-pipeline=={recs.__version__}"]},
    ],
}


def upload(model: Recommender, registry: Registry, run_id: str, scratch: Path) -> str:
    """Store `model` among the run's artifacts, and return its URI."""
    import mlflow.pyfunc
    from mlflow.models import ModelSignature

    saved, package = scratch / Path(SAVED_MODEL).name, scratch / registry.name / "pyfunc"
    model.save(saved)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*input example")  # it would hold someone's history
        mlflow.pyfunc.save_model(
            str(package),
            loader_module="recs.pyfunc",
            data_path=str(saved),
            signature=ModelSignature.from_dict(SIGNATURE),
            conda_env=_ENVIRONMENT,
        )
    shutil.rmtree(saved)
    registry.client.log_artifacts(run_id, str(package), f"{MODELS}/{registry.name}")
    shutil.rmtree(package.parent)
    uri = _uri(registry, run_id)
    if folder := local_path(uri):
        _flush(folder)
    return uri


def discard_unregistered(registry: Registry, run_id: str) -> None:
    """Delete the models that a broken run stored and never registered."""
    client = registry.client
    used = {version.source for version in client.search_model_versions(f"run_id='{run_id}'")}
    for entry in client.list_artifacts(run_id, MODELS):
        uri = _uri(Registry(registry.home, Path(entry.path).name, client), run_id)
        if uri not in used:
            registry.delete_files(uri)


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
