"""A column of ids: text as it was typed, with the damage of floats undone or refused."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recs.data.ids import UNKNOWN
from recs.data.reading.table import ABSENT, Part, as_text, listed, marked, matches, shown

MAX_ID = 4_096  # characters

_AS_TEXT = "Export the column again, as text"
_FLOAT = r"-?\d+[.,]00?"


def compact_ids(part: Part) -> Part:
    """The part as distinct values. Overlong ones are refused now, before more of them are read."""
    part = part.encoded()
    if not (pa.types.is_integer(part.values.type) or pa.types.is_floating(part.values.type)):
        too_long = marked(pc.greater(pc.utf8_length(as_text(part.values)), MAX_ID))
        part.check(
            too_long, f"is over the limit of {MAX_ID:,} characters", "Check that it holds ids"
        )
    return part


def read_ids(parts: list[Part], notes: list[str]) -> tuple[pa.Array, np.ndarray]:
    """The distinct ids, and each row's index among them, or UNKNOWN where it has none."""
    texts = [_text(part, notes) for part in parts]
    # Each file may or may not have passed through floats, but `2.0` beside `2.1` is an id.
    floats = [_all(text, f"{_FLOAT}|nan|NaN") and not _all(text, "nan|NaN") for text in texts]
    if any(floats) and all(_all(text, rf"{_FLOAT}|-?\d+|nan|NaN") for text in texts):
        texts = [
            _without_point(part, text, notes) if is_float else text
            for part, text, is_float in zip(parts, texts, floats, strict=True)
        ]
    if len(parts) == 1 and not texts[0].null_count and texts[0].equals(as_text(parts[0].values)):
        ids, rows = texts[0], parts[0].codes
        assert rows is not None
    else:
        merged = pa.concat_arrays(texts).dictionary_encode()
        ends = np.cumsum([len(text) for text in texts])
        codes = np.split(merged.indices.fill_null(UNKNOWN).to_numpy(), ends[:-1])
        ids = merged.dictionary
        rows = np.concatenate([part.per_row(code) for part, code in zip(parts, codes, strict=True)])
    short = ids.filter(pc.less_equal(pc.binary_length(ids), max(map(len, ABSENT))))
    if words := short.filter(pc.is_in(pc.utf8_lower(short), pa.array(ABSENT))).to_pylist():
        notes.append(
            f"The column {shown(parts[0].column)} has the id {listed(sorted(words))}, which is "
            "kept as typed. If it means that there is none, export such cells empty."
        )
    return ids, rows


def _text(part: Part, notes: list[str]) -> pa.Array:
    """Each value's id, or null."""
    values = part.values
    if pa.types.is_integer(values.type):
        return as_text(values)
    if pa.types.is_floating(values.type):
        return _from_floats(part, values, notes)
    text = as_text(values)
    trimmed = pc.utf8_trim_whitespace(text)
    if part.table.padded and not trimmed.equals(text):
        notes.append(f"Spaces around the ids in the column {shown(part.column)} were removed.")
        text = trimmed
    text = pc.if_else(pc.equal(pc.binary_length(trimmed), 0), None, text)
    data = text.buffers()[2].to_pybytes()  # a quick look, which spares most columns the patterns
    if b"+" in data:
        rounded = matches(text, r"-?\d([.,]\d+)?[eE]\+\d\d")
        part.check(rounded, "is a number that has lost digits, as in a spreadsheet", _AS_TEXT)
    if b"\n" in data and part.table.localized:
        broken = marked(pc.match_substring(text, "\n"))
        part.check(broken, "runs over several lines", "Look for a stray quote")
    return text


def _all(text: pa.Array, pattern: str) -> bool:
    text = text.drop_null()
    return bool(matches(text[:1], pattern).all() and matches(text, pattern).all())


def _without_point(part: Part, text: pa.Array, notes: list[str]) -> pa.Array:
    digits = pc.replace_substring_regex(text, "[.,]0+$", "")
    _from_floats(part, digits.cast(pa.float64()), notes)
    return pc.if_else(matches(text, _FLOAT), digits, None)


def _from_floats(part: Part, floats: pa.Array, notes: list[str]) -> pa.Array:
    numbers = floats.to_numpy(zero_copy_only=False)
    absent = np.isnan(numbers)
    numbers = np.where(absent, 0, numbers)
    inexact = np.abs(numbers) >= 2.0 ** (np.finfo(numbers.dtype).nmant + 1)
    part.check(inexact, "is a float too large to be an exact id", _AS_TEXT)
    part.check(numbers % 1 != 0, "is a fraction, not an id", _AS_TEXT)
    if not absent.all():
        notes.append(
            f"The ids in the column {shown(part.column)} had become floats, "
            "and were read as whole numbers, without '.0'."
        )
    return as_text(pa.array(numbers.astype(np.int64), mask=absent))
