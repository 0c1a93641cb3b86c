"""What a user can tell the reader. The command line and the config file derive from this."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from recs.errors import RecsError

NO_COLUMN = "none"
MAX_VALUE = 1e18  # of a value and of a weight, so that their product fits in 32 bits
_CHOICES = {"ties": ("simultaneous", "file-order"), "decimal": (None, ".", ",")}


def _option(text: str, default: Any = None) -> Any:
    return field(default=default, metadata={"help": text})


@dataclass(frozen=True)
class ReadOptions:
    """Every option is needed only where the log itself leaves the question open."""

    user: str | None = _option("The column of user ids, by name or by number from 1")
    item: str | None = _option("The column of item ids")
    time: str | None = _option("The column of times, or 'none' to use no time")
    value: str | None = _option("The column that weighs a row, such as time spent, or 'none'")
    event: str | None = _option("The column of kinds of event, or 'none' to count every row")
    time_format: str | None = _option(
        "day-first, month-first, excel, order, s, ms, us, ns, or a strptime pattern"
    )
    ties: Literal["simultaneous", "file-order"] = _option(
        "What equal times mean: one basket, or a sequence in the order of the rows", "simultaneous"
    )
    min_value: float | None = _option("Leave out rows whose value or rating is below this")
    kinds: Mapping[str, float] | None = _option(
        "Hits for each kind of event, as in view=1,purchase=5,share=0; 0 leaves a kind out"
    )
    encoding: str | None = _option("A text file's encoding, such as cp1252, if it is not UTF-8")
    separator: str | None = _option("What parts a text file's columns, such as ';' or 'tab'")
    decimal: str | None = _option("The decimal mark of values, '.' or ',', where 1,234 is unclear")
    table: str | None = _option("The SQL table, or the workbook's sheet, that holds the log")
    query: str | None = _option("A SQL query that returns the log")

    def __post_init__(self) -> None:
        for name, allowed in _CHOICES.items():
            if (given := getattr(self, name)) not in allowed:
                choices = " or ".join(repr(choice) for choice in allowed if choice)
                raise RecsError(f"{name} must be {choices}, not {given!r}.")
        if self.table and self.query:
            raise RecsError("Give --table or --query, not both.")
        if self.min_value is not None:
            object.__setattr__(self, "min_value", _number("min_value", self.min_value))
        if self.kinds is not None:
            object.__setattr__(self, "kinds", parse_kinds(self.kinds))


def parse_kinds(kinds: str | Mapping[str, Any]) -> dict[str, float]:
    """Weights by kind, from a mapping or from text like `view=1,purchase=5`. `view` alone is 1."""
    if isinstance(kinds, str):
        parts = [part if "=" in part else f"{part}=1" for part in kinds.split(",") if part.strip()]
        kinds = dict(part.rsplit("=", 1) for part in parts)
    if not isinstance(kinds, Mapping):
        raise RecsError(f"kinds must weigh each kind, as in view=1,purchase=5, not {kinds!r}.")
    weights = {
        str(kind).strip(): _number(f"The weight of the kind {kind!r}", weight)
        for kind, weight in kinds.items()
    }
    for kind, weight in weights.items():
        if not 0 <= weight <= MAX_VALUE:
            raise RecsError(
                f"The weight of the kind {kind!r} must be from 0 to {MAX_VALUE:g}, not {weight:g}."
            )
    return weights


def _number(name: str, given: Any) -> float:
    try:
        number = float(given)
    except TypeError, ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise RecsError(f"{name} must be a number, not {given!r}.")
    return number
