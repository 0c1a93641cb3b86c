"""Writes docs/reference.md from the declared options: `python -m tests.flows.reference`."""

from pathlib import Path

from flows.cli import commands
from flows.cli.main import CONFIG_HELP
from flows.declaration import choices, kind, options_of, spelling
from flows.options import Cataloging, Common
from recs.data.reading.options import ReadOptions

PAGE = Path(__file__).parents[2] / "docs" / "reference.md"
GROUPS = {
    "Options of every command": Common,
    "Reading options": ReadOptions,
    "Catalog options": Cataloging,
}
INTRODUCTION = """\
# Commands and options

Results go to stdout and progress to stderr. With `--json`, stdout is one JSON document.

| Exit code | Meaning |
|---|---|
| 0 | Done |
| 1 | The disk is full, or a fault in recs |
| 2 | Bad input, or a service that does not answer. One message names the cause and the mend |
| 3 | The [gate](gate.md) refused the run's version |
| 130 | Stopped by Ctrl-C |

## Setting an option

The first of these that is set wins.

| Where | Example |
|---|---|
| A flag | `--min-events 5` |
| The environment | `RECS_MIN_EVENTS=5` |
| A command's table in `recs.toml` | `min_events = 5` under `[train]` |
| The top level of `recs.toml` | `min_events = 5` |

```toml
events = "logs/*.csv"   # relative to this file
user = "CustomerID"
models = ["als", "bis", "blend"]

[recommend]
n = 5
```

- A misspelt flag or key is an error that suggests the right one.
- At the top level and in the environment, `user`, `item` and `table` are the reader's options, and
  `name` does not apply to `demo`. A command's own option of such a name goes in its table.
- A list is `a,b`, or the flag given twice. Quote a part that holds a comma: `--history '"a,b",c'`.
- A switch has an opposite, such as `--no-repeats`.
- `MLFLOW_TRACKING_URI` and `PREFECT_API_URL` replace the home's own MLflow and Prefect.
- In Python, `flows.train` and `flows.retrain` take the same options as keywords. They read neither
  `recs.toml` nor `RECS_HOME`.
"""


def render():
    parts = [INTRODUCTION]
    for title, group in GROUPS.items():
        config = [f"| `--config` | | {CONFIG_HELP} |\n"] if group is Common else []
        parts.append(f"## {title}\n\n" + "".join([_table(options_of(group)), *config]))
    grouped = {entry for group in GROUPS.values() for entry in options_of(group)}
    for name in commands.COMMANDS:
        command = commands.load(name)
        parts.append(f"## `recs {name}`\n\n{command.__doc__.strip()}\n")
        links = [
            f"[{title.lower()}](#{title.lower().replace(' ', '-')})"
            for title, group in GROUPS.items()
            if group is not Common and issubclass(command.Options, group)
        ]
        if links:
            parts.append(f"It takes the {' and the '.join(links)}.\n")
        if own := [entry for entry in options_of(command.Options) if entry not in grouped]:
            parts.append(_table(own))
    return "\n".join(parts)


def _table(entries):
    lines = ["| Option | Default | Meaning |", "|---|---|---|"]
    for entry in entries:
        name = spelling(entry) if entry.metadata.get("flag", True) else entry.name
        shown = entry.default not in (None, ()) and kind(entry) is not bool
        text = entry.metadata["help"].replace("|", "\\|")
        if allowed := choices(entry):
            text += ". One of " + ", ".join(f"`{choice}`" for choice in allowed)
        lines.append(f"| `{name}` | {f'`{entry.default}` ' if shown else ''}| {text} |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(render())
