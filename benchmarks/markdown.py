"""Tables that can go into the docs as they are printed."""

from collections.abc import Iterable, Sequence


def row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def table(header: Sequence[str], rows: Iterable[Iterable[str]]) -> str:
    return "\n".join([row(header), "|---" * len(header) + "|", *map(row, rows)])
