"""An option is a dataclass field. Flags, recs.toml, the environment and Python all set it."""

import csv
import difflib
import math
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import Field, field, fields
from types import NoneType, UnionType
from typing import Any, Literal, get_args, get_origin

from recs.errors import RecsError

_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_WANTED = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


def option(
    text: str,
    default: Any = None,
    *,
    positional: bool = False,
    flag: bool = True,
    path: bool = False,
    metavar: str | None = None,
    low: float | None = None,
    high: float | None = None,
) -> Any:
    """Declare an option. Its type is the field's: text, a number, a switch, a `Literal` or a list.

    Args:
        text: One line of help.
        positional: On the command line it is an argument, not a flag.
        flag: False keeps it to recs.toml and Python.
        path: In recs.toml, a relative path starts at that file's folder.
        low, high: The range of a number, ends included.
    """
    details = {"positional": positional, "flag": flag, "path": path, "metavar": metavar}
    return field(default=default, metadata={"help": text, "low": low, "high": high, **details})


def options_of(declared: Any) -> list[Field[Any]]:
    """The fields of a class of options that a user can set."""
    return [entry for entry in fields(declared) if "help" in entry.metadata]


def build[T](declared: type[T], given: Mapping[str, Any]) -> T:
    """Options from keywords. A misspelt one is an error that suggests the right one."""
    require_known(given, [entry.name for entry in options_of(declared)], "option")
    stated = tuple(name for name, value in given.items() if value is not None)
    return declared(**{**given, "stated": stated})


def chosen(options: Any, declared: Any) -> dict[str, Any]:
    """The options of the class `declared` that were set, even if to their defaults."""
    return {
        entry.name: getattr(options, entry.name)
        for entry in options_of(declared)
        if entry.name in options.stated or getattr(options, entry.name) != entry.default
    }


def require_known(names: Iterable[str], known: Iterable[str], what: str, where: str = "") -> None:
    """Refuse the first of `names` that is not `known`, naming the nearest that is."""
    known = list(known)
    for name in names:
        if name not in known:
            near = difflib.get_close_matches(name, known, n=1)
            mend = f"Did you mean {near[0]!r}?" if near else f"Choose from {', '.join(known)}."
            raise RecsError(f"There is no {what} {name!r}{where}. {mend}")


def spelling(entry: Field[Any]) -> str:
    """The option as it is typed on the command line."""
    if entry.metadata.get("positional"):
        return entry.metadata["metavar"] or entry.name.upper()
    return "-" * min(len(entry.name), 2) + entry.name.replace("_", "-")


def kind(entry: Field[Any]) -> Any:
    """The field's type without its None."""
    if get_origin(entry.type) is UnionType:
        return next(member for member in get_args(entry.type) if member is not NoneType)
    return entry.type


def choices(entry: Field[Any]) -> tuple[str, ...]:
    return get_args(kind(entry)) if get_origin(kind(entry)) is Literal else ()


def is_list(entry: Field[Any]) -> bool:
    return get_origin(kind(entry)) is tuple


def converted(entry: Field[Any], value: Any) -> Any:
    """`value`, which may be text from a flag or a variable, as the field's type and in range."""
    if value is None:
        return entry.default
    if allowed := choices(entry):
        require_known([str(value)], allowed, spelling(entry))
    elif is_list(entry):
        parts = split(value) if isinstance(value, str) else value
        if not isinstance(parts, list | tuple):
            raise RecsError(f"{spelling(entry)} must be a list, such as a,b, not {value!r}.")
        return tuple(_scalar(entry, str, part) for part in parts)
    elif kind(entry) in _WANTED:
        return _in_range(entry, _scalar(entry, kind(entry), value))
    return value


def split(text: str) -> list[str]:
    """The parts of `a,b`. Quotes keep a comma inside a part, as in a CSV."""
    rows = csv.reader(text.splitlines(), skipinitialspace=True)
    return [part for row in rows for part in row if part]


def _scalar(entry: Field[Any], wanted: type, value: Any) -> Any:
    text = os.fspath(value) if isinstance(value, os.PathLike) else str(value)
    if wanted is str and isinstance(value, str | int | os.PathLike) and type(value) is not bool:
        return text
    if wanted is bool and text.lower() in _TRUTHS:
        return _TRUTHS[text.lower()]
    if wanted in (int, float):
        with suppress(ValueError, OverflowError):
            if math.isfinite(number := wanted(text)):
                return number
    raise RecsError(f"{spelling(entry)} must be {_WANTED[wanted]}, not {value!r:.80}.")


def _in_range(entry: Field[Any], value: Any) -> Any:
    low, high = entry.metadata.get("low"), entry.metadata.get("high")
    if low is not None and value < low:
        raise RecsError(f"{spelling(entry)} must be {low} or more, not {value}.")
    if high is not None and value > high:
        raise RecsError(f"{spelling(entry)} must be {high} or less, not {value}.")
    return value
