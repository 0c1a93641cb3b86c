"""A column of counts, durations, ratings or quantities, as any locale writes them."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recs.data.reading.clock import PER_SECOND
from recs.data.reading.options import MAX_VALUE
from recs.data.reading.table import Part, marked, matches

_GAPS = r"[ '’\x{a0}\x{202f}]"
_UNCLEAR = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"
_DURATION = r"^(?P<hours>\d+):(?P<minutes>[0-5]\d):(?P<seconds>[0-5]\d(?:\.\d+)?)$"


def number_pattern(decimal: str) -> str:
    """What a number looks like with this decimal mark. Indian grouping, 12,34,567, fits too."""
    group = rf"(?:{_GAPS}|[{',' if decimal == '.' else '.'}])"
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{group}\d{{2,3}})*{group}\d{{3}})"
    return rf"[-+]?(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+]?\d+)?"


def plain_number(text: pa.Array, decimal: str) -> pa.Array:
    """Texts that fit `number_pattern`, as a program would write them."""
    group = "," if decimal == "." else "."
    bare = pc.replace_substring_regex(text, rf"{_GAPS}|[{group}]|^\+", "")
    return pc.replace_substring(bare, decimal, ".")


def read_numbers(parts: list[Part], decimal: str | None, sign_only: bool = False) -> np.ndarray:
    """Each row's number, or NaN where it has none. With `sign_only`, 1,234 needs no settling."""
    texts = {at: _tidied(part) for at, part in enumerate(parts) if not _is_typed(part.values.type)}
    marks = {at: decimal or _shown_decimal(text) for at, text in texts.items()}
    # Text files of one log share a locale, so the others settle one that shows no mark.
    shown = {mark for at, mark in marks.items() if mark and parts[at].table.localized}
    found = []
    for at, part in enumerate(parts):
        if at not in texts:
            numbers = _typed(part.values)
        elif mark := marks[at] or (
            max(shown) if len(shown) == 1 and part.table.localized else None
        ):
            numbers = _parsed(part, texts[at], mark)
        else:
            if not sign_only:
                _check_clear(part, texts[at])
            numbers = _parsed(part, texts[at], ".")
        part.check(np.abs(numbers) > MAX_VALUE, "is too large", "Correct it, or remove the row")
        found.append(part.per_row(numbers.astype(np.float32)))
    return np.concatenate(found)


def _is_typed(kind: pa.DataType) -> bool:
    types = pa.types
    checks = (types.is_integer, types.is_floating, types.is_decimal, types.is_duration)
    return any(check(kind) for check in checks)


def _typed(values: pa.Array) -> np.ndarray:
    if pa.types.is_duration(values.type):
        return _typed(values.cast(pa.int64())) / PER_SECOND[values.type.unit]
    return values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def _tidied(part: Part) -> pa.Array:
    text = part.text()
    # A typographic minus, the accountants' (5) and 5-, and truth values.
    for pattern, plain in (
        ("^[−–]", "-"),
        (r"^\((.+)\)$", r"-\1"),
        (r"^(.+)-$", r"-\1"),
        ("(?i)^true$", "1"),
        ("(?i)^false$", "0"),
    ):
        text = pc.replace_substring_regex(text, pattern, plain)
    return text


def _shown_decimal(text: pa.Array) -> str | None:
    point, comma = matches(text, number_pattern(".")), matches(text, number_pattern(","))
    if (point == comma).all():
        return None
    return "." if point.sum() >= comma.sum() else ","


def _check_clear(part: Part, text: pa.Array) -> None:
    """1,250 could be either. So could 1.250 among whole numbers, if a person saved the file."""
    unclear = matches(text, _UNCLEAR)
    if not (part.table.localized and matches(text, r"[-+]?\d+").any()):
        unclear = unclear & marked(pc.match_substring(text, ","))
    part.check(
        unclear,
        "may have a decimal mark or a thousands separator",
        "Name the decimal mark with --decimal . or --decimal ,",
    )


def _parsed(part: Part, text: pa.Array, decimal: str) -> np.ndarray:
    is_number = matches(text, number_pattern(decimal))
    clock = pc.extract_regex(text, _DURATION)
    part.check(
        marked(text.is_valid()) & ~is_number & marked(clock.is_null()),
        "is not a number",
        "Correct it, or choose another column with --value (or --value none)",
    )
    numbers = _typed(plain_number(pc.if_else(is_number, text, None), decimal))
    hours, minutes, seconds = map(_typed, clock.flatten())
    return np.where(is_number, numbers, hours * 3600 + minutes * 60 + seconds)
