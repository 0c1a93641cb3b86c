"""Options from recs.toml and the environment. A flag beats a variable, which beats the file."""

import os
import tomllib
from dataclasses import Field
from pathlib import Path
from typing import Any

from flows.cli import commands
from flows.declaration import converted, options_of, require_known
from flows.options import Reading
from flows.sources import is_path
from recs.errors import RecsError

DEFAULT_FILE = "recs.toml"


def configured(command: str, file: str | None) -> dict[str, Any]:
    """What the file, and then the environment, say of a command's options."""
    declared = options_of(commands.load(command).Options)
    file = file or os.environ.get("RECS_CONFIG")
    path = Path(file or DEFAULT_FILE).expanduser()
    found = _from_file(path, command) if file or path.exists() else {}
    for entry in declared:
        name = variable(entry)
        if name and os.environ.get(name):
            found[entry.name] = _checked(entry, os.environ[name], name)
    return found


def variable(entry: Field[Any]) -> str | None:
    """The environment variable that sets an option, if it has one."""
    usable = _is_shared(entry) and entry.metadata.get("flag", True)
    return f"RECS_{entry.name.upper()}" if usable else None


def _is_shared(entry: Field[Any]) -> bool:
    """False for a command's own option that has the name of a general one, such as `user`."""
    return Reading.__dataclass_fields__.get(entry.name, entry) is entry


def _from_file(path: Path, command: str) -> dict[str, Any]:
    shared, tables = _sections(path)
    own = tables.get(command, {})
    found = {}
    for entry in options_of(commands.load(command).Options):
        value = own.get(entry.name, shared.get(entry.name) if _is_shared(entry) else None)
        if value is not None:
            value = _checked(entry, value, str(path))
            if entry.metadata.get("path") and is_path(value):
                value = str(path.parent / Path(value).expanduser())
            found[entry.name] = value
    return found


def _sections(path: Path) -> tuple[dict[str, Any], dict[str, dict[str, Any]]]:
    """The file's top-level keys, and its tables by command, with every key checked."""
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise RecsError(f"Cannot read {path}: {error.strerror}. Check --config.") from None
    except ValueError as error:
        raise RecsError(f"{path} is not TOML in UTF-8: {error}. Mend it.") from None
    known = {
        name: [entry.name for entry in options_of(commands.load(name).Options)]
        for name in commands.COMMANDS
    }
    tables = {
        name: _underscored(document.pop(name))
        for name in known
        if isinstance(document.get(name), dict)
    }
    shared = _underscored(document)
    every = sorted({key for keys in known.values() for key in keys})
    for key, value in shared.items():
        names = [*every, *known] if isinstance(value, dict) else every
        require_known([key], names, "option", f" (in {path})")
    for name, table in tables.items():
        require_known(table, known[name], "option", f" (in [{name}] of {path})")
    return shared, tables


def _underscored(table: dict[str, Any]) -> dict[str, Any]:
    return {key.replace("-", "_"): value for key, value in table.items()}


def _checked(entry: Field[Any], value: Any, origin: str) -> Any:
    try:
        return converted(entry, value)
    except RecsError as error:
        raise RecsError(f"In {origin}: {error}") from None
