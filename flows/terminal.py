"""Results go to stdout, progress to stderr. Users' text stays text in both."""

import json
import re
import sys
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from flows.progress import PROGRESS

_CONTROLS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
PIPED_WIDTH = 200


def plain(text: object) -> str:
    """`text` without the characters that steer a terminal."""
    return _CONTROLS.sub("\ufffd", str(text).replace("\t", " "))


def show(text: str = "") -> None:
    """Print a result."""
    print(plain(text), flush=True)


def say(text: str) -> None:
    """Print progress, a warning or an error."""
    PROGRESS.write(plain(text))


def show_json(document: Any) -> None:
    print(json.dumps(document, indent=2), flush=True)


def show_table(
    header: Sequence[str], rows: Iterable[Sequence[object]], right: Collection[str] = ()
) -> None:
    """Print a table. The columns named in `right` hold figures, and are never wrapped."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_header=any(header), show_edge=False, pad_edge=False)
    for name in header:
        figures = name in right
        table.add_column(
            Text(name), justify="right" if figures else "left", no_wrap=figures, overflow="fold"
        )
    for row in rows:
        table.add_row(*(Text(plain(cell)) for cell in row))
    console = Console(width=None if sys.stdout.isatty() else PIPED_WIDTH)
    with console.capture() as captured:
        console.print(table)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()), flush=True)
