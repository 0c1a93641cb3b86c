"""Write a short, commented recs.toml for a log, so that `recs train` needs no arguments."""

import json
import os
import textwrap
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import recs
from flows.cli.config import DEFAULT_FILE
from flows.declaration import option, options_of
from flows.options import Cataloging, Reading, Training
from flows.terminal import show, show_json
from recs.data.sql import has_literal_password, is_url
from recs.errors import RecsError

SUGGESTED = {
    "catalog": "items.csv",
    "repeats": True,
    "trials": Training.trials,
    "timeout": 3600,
    "metric": Training.metric,
}
RANGES = """\
# Fix a setting, or narrow its range.
# [ranges.als]
# factors = 64
# alpha = [1.0, 40.0]
"""


@dataclass(frozen=True)
class Options(Cataloging, Reading):
    file: str = option("The file to write, which must be new", DEFAULT_FILE, metavar="FILE")


def run(options: Options) -> None:
    from recs.data.summary import describe, summarize

    path = Path(options.file)
    if path.exists():
        raise RecsError(f"{path} exists already. Edit it, or name another file with --file.")
    for source in (options.source, options.catalog or ""):
        if is_url(source) and has_literal_password(source):
            raise RecsError("A password does not belong in a file. Write it as ${DB_PASSWORD}.")
    summary = summarize(recs.read_events(options.source, options.read_options))
    if options.catalog:
        recs.read_catalog(options.catalog, **options.catalog_options)
    facts = "".join(_comment(f"{label}: {text}") for label, text in describe(summary))
    head = "# Options for recs. A flag or a RECS_… variable overrides them.\n#\n"
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write("\n".join([head + facts, *_entries(options, path.parent), RANGES]))
    except (FileNotFoundError, NotADirectoryError, PermissionError) as error:
        raise RecsError(f"Cannot write {path}: {error.strerror}. Check --file.") from None
    if options.json:
        show_json({"config": str(path)})
    else:
        config = "" if options.file == DEFAULT_FILE else f" --config {path}"
        show(f"Wrote {path}. Look it over, then run `recs train{config}`.")


def _entries(options: Options, folder: Path) -> list[str]:
    given: list[str] = []
    suggested = []
    for entry in options_of(Training):
        value: Any = getattr(options, entry.name, None)
        text = _comment(entry.metadata["help"])
        if getattr(options, entry.name, entry.default) != entry.default and entry.name != "json":
            if entry.metadata.get("path") and not is_url(value) and not Path(value).is_absolute():
                value = os.path.relpath(Path(value).expanduser(), folder)
            line = f"{text}{entry.name} = {_toml(value)}\n"
            given.insert(0 if entry.name == "events" else len(given), line)
        elif entry.name in SUGGESTED:
            suggested.append(f"{text}# {entry.name} = {_toml(SUGGESTED[entry.name])}\n")
    return given + suggested


def _comment(text: str) -> str:
    printable = "".join(sign if sign.isprintable() else " " for sign in text)
    return textwrap.fill(printable, 100, initial_indent="# ", subsequent_indent="#   ") + "\n"


def _toml(value: Any) -> str:
    """JSON's strings, numbers and switches are TOML's too."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_toml(key)} = {_toml(v)}" for key, v in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False)
