"""What the reader understood."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Report:
    """Every row is accounted for: `rows` is the events kept plus all of `left_out`."""

    source: str  # never with a password
    files: int
    rows: int
    columns: dict[str, dict[str, str]]  # by role: the column's `name`, and `why` it was chosen
    time_format: str
    kinds: dict[str, float]  # hits for each kind of event
    left_out: dict[str, int]  # rows by cause; a row counts under its first
    notes: list[str]
