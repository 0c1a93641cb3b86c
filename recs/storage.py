"""A saved model: a JSON manifest, `.npy` arrays that are memory-mapped, and the catalog."""

import json
import os
import shutil
import zlib
from collections.abc import Iterator
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any, get_type_hints
from uuid import uuid4

import numpy as np
import pyarrow as pa
from filelock import FileLock

import recs
from recs.data.catalog import Catalog
from recs.data.histories import ENTRY, Histories
from recs.data.ids import Ids
from recs.errors import RecsError
from recs.models import from_dict
from recs.recommender import Recommender, Trained
from recs.scoring.scorer import Scorer

FORMAT = 1
MANIFEST = "manifest.json"

_KIND = "recs-model"
_LOCK = ".recs-lock"
_DATA = "recs-data-"  # each save writes a new folder of arrays, and then points the manifest at it
_CATALOG = "catalog.arrow"


def save(model: Recommender, folder: str | PathLike[str]) -> None:
    """Write `model`. Whenever this is interrupted, the folder holds the old model or the new."""
    folder = Path(folder).expanduser()
    _require_replaceable(folder)
    data = folder / f"{_DATA}{uuid4().hex[:12]}"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(folder / _LOCK):
            try:
                data.mkdir()
                _write(model, data)
                (data / MANIFEST).replace(folder / MANIFEST)
            except Exception:
                shutil.rmtree(data, ignore_errors=True)
                raise
            for earlier in set(folder.glob(f"{_DATA}*")) - {data}:
                shutil.rmtree(earlier, ignore_errors=True)
    except OSError as error:
        raise RecsError(
            f"Could not save the model in {folder}: {error.strerror or error}. "
            "Free some space, or choose another folder."
        ) from error


def load(folder: str | PathLike[str]) -> Recommender:
    """Open a saved model, after checking every file against its checksum."""
    folder = Path(folder).expanduser()
    if not (folder / MANIFEST).is_file():
        raise RecsError(f"{folder} is not a saved model: it has no {MANIFEST}. Check the path.")
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        if manifest["format"] > FORMAT:
            raise RecsError(
                f"The model in {folder} has format {manifest['format']}, and this release reads "
                f"up to format {FORMAT}. Upgrade to recs {manifest.get('written_by')} or later."
            )
        if manifest.pop("checksum") != _digest(manifest):
            raise ValueError(f"{MANIFEST} does not match its checksum")
        return _read(manifest, folder / Path(manifest["data"]).name)
    except RecsError:
        raise
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise RecsError(
            f"The model in {folder} is damaged or unreadable: {error}. "
            "Restore it from a copy, or train again."
        ) from error


def _require_replaceable(folder: Path) -> None:
    """A save touches only its manifest and its data, and never takes over another's folder."""
    if not folder.exists():
        return
    try:
        if (folder / MANIFEST).exists():
            ours = json.loads((folder / MANIFEST).read_bytes())["kind"] == _KIND
        else:
            ours = all(entry.name.startswith((_DATA, _LOCK)) for entry in folder.iterdir())
    except OSError, ValueError, KeyError, TypeError:
        ours = False
    if not ours:
        raise RecsError(f"{folder} exists and is not a saved model. Choose a new or empty folder.")


def _write(model: Recommender, data: Path) -> None:
    values = {"basis": model.basis, **dict(_flat("scorer", model.scorer))}
    values |= dict(_flat("histories", model.histories))
    for name, ids in (("users", model.users), ("items", model.items)):
        values |= {f"{name}.text": ids.text, f"{name}.offsets": ids.offsets}
    numbers = {}
    for name, value in values.items():
        if isinstance(value, np.ndarray):
            np.save(data / f"{name}.npy", np.ascontiguousarray(value), allow_pickle=False)
        else:
            numbers[name] = repr(float(value))  # as text, because JSON has no infinity
    if model.catalog is not None:
        with pa.ipc.new_file(str(data / _CATALOG), model.catalog.table.schema) as writer:
            writer.write_table(model.catalog.table)
    manifest = {
        "kind": _KIND,
        "format": FORMAT,
        "written_by": recs.__version__,
        "settings": model.settings.to_dict(),
        "repeats": model.repeats,
        "trained": asdict(model.trained),
        "losses": model.losses,
        "numbers": numbers,
        "data": data.name,
        "files": {file.name: _checksum(file) for file in sorted(data.iterdir())},
    }
    (data / MANIFEST).write_text(json.dumps(manifest | {"checksum": _digest(manifest)}, indent=1))
    for file in data.iterdir():
        with file.open("r+b") as written:
            os.fsync(written.fileno())


def _read(manifest: dict[str, Any], data: Path) -> Recommender:
    values: dict[str, Any] = {name: float(text) for name, text in manifest["numbers"].items()}
    catalog = None
    for name, checksum in manifest["files"].items():
        file = data / Path(name).name
        if _checksum(file) != checksum:
            raise ValueError(f"{name} does not match its checksum")
        if name == _CATALOG:
            catalog = Catalog(pa.ipc.open_file(pa.memory_map(str(file))).read_all())
        else:
            values[file.stem] = np.load(file, mmap_mode="r", allow_pickle=False).view(np.ndarray)
    values["histories.entries"] = values["histories.entries"].view(ENTRY)  # .npy forgets alignment
    return Recommender(
        settings=from_dict(manifest["settings"]),
        users=Ids(values["users.text"], values["users.offsets"]),
        items=Ids(values["items.text"], values["items.offsets"]),
        scorer=_nested("scorer", Scorer, values),
        histories=_nested("histories", Histories, values),
        basis=values["basis"],
        losses=tuple(manifest["losses"]),
        trained=Trained(**manifest["trained"]),
        repeats=manifest["repeats"],
        catalog=catalog,
    )


def _flat(prefix: str, value: Any) -> Iterator[tuple[str, Any]]:
    """The leaves of nested named tuples, under dotted names."""
    if isinstance(value, tuple):
        for name, inner in value._asdict().items():  # type: ignore[attr-defined]
            yield from _flat(f"{prefix}.{name}", inner)
    else:
        yield prefix, value


def _nested(prefix: str, kind: Any, values: dict[str, Any]) -> Any:
    if not hasattr(kind, "_fields"):
        return values[prefix]
    hints = get_type_hints(kind).items()
    return kind(*(_nested(f"{prefix}.{name}", inner, values) for name, inner in hints))


def _checksum(file: Path) -> int:
    checksum = 0
    with file.open("rb") as stream:
        while piece := stream.read(2**20):
            checksum = zlib.crc32(piece, checksum)
    return checksum


def _digest(manifest: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps(manifest, sort_keys=True).encode())
