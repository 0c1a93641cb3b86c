"""From a source's tables to a catalog's table."""

import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recs.data.ids import UNKNOWN
from recs.data.reading.columns import Choice, by_name, missing, named
from recs.data.reading.identifiers import compact_ids, read_ids
from recs.data.reading.options import ReadOptions
from recs.data.reading.sources import explained_files, open_tables, source_name
from recs.data.reading.table import Column, Part, Table, as_text, is_text, marked, matches, shown
from recs.errors import RecsError

_YES = r"(?i)true|t|yes|y|in[ _]?stock|available|active|pre[ _-]?order|backorder|[1-9]\d*([.,]0+)?"
_NO = r"(?i)false|f|no|n|out[ _]?of[ _]?stock|sold[ _]?out|unavailable|inactive|discontinued|"
_NO += r"(0|-\d+)([.,]0+)?"
_OPTION = re.compile(r"--(item|title|encoding|separator|table|query)\b")


def read_items(
    source: Any, options: ReadOptions, title: str | None
) -> tuple[pa.Table, tuple[str, ...]]:
    """The catalog's table, and notes on what was understood."""
    notes: list[str] = []
    try:
        with explained_files():
            table = _read(source, options, title, notes)
    except RecsError as error:  # on the command line, the bare options are the log's
        raise type(error)(_OPTION.sub(r"--catalog-\1", str(error))) from None
    return table, tuple(dict.fromkeys(notes))


def _read(source: Any, options: ReadOptions, title: str | None, notes: list[str]) -> pa.Table:
    given = [str(name) for name in (options.item, title) if name is not None]
    ids, pieces, headings = [], [], dict[str, str]()
    for table in open_tables(source, options, given, notes):
        chosen = _choose(table, options.item, title)
        names = _names(table, chosen)
        headings |= {name: table.columns[at] for at, name in names.items() if table.headed}
        notes += [f"The {role} is {shown(at.name)}, {at.why}." for role, at in chosen.items()]
        start = 0
        for piece in table.pieces(list(names)):
            if not len(piece[0]):
                continue
            parts = {
                name: Part(table, table.columns[at], start, cells)
                for (at, name), cells in zip(names.items(), piece, strict=True)
            }
            ids.append(compact_ids(parts["item"]))
            pieces.append({name: _cells(name, part) for name, part in parts.items()})
            start += len(piece[0])
        notes += table.notes
    if not ids:
        raise RecsError(f"The catalog {source_name(source)} is empty. Give it a row for each item.")
    labels, codes = read_ids(ids, notes)
    rows = _stacked(pieces).set_column(0, "item", labels.take(pa.array(codes, mask=codes < 0)))
    return _one_row_each(rows, codes, ids, headings, notes)


def _choose(table: Table, item: str | None, title: str | None) -> dict[str, Choice]:
    given = {"item": item, "title": title}
    chosen = {role: named(table, role, str(name)) for role, name in given.items() if name}
    for at, role in enumerate(("item", "title", "available")):
        if role in chosen:
            continue
        if table.headed:
            if choice := by_name(table, role, chosen, also=("id",) if role == "item" else ()):
                chosen[role] = choice
        elif at < min(2, len(table.columns)) and all(c.indices != (at,) for c in chosen.values()):
            chosen[role] = Choice((at,), table.columns[at], "by its position")
    if "item" not in chosen:
        raise missing(table, "item")
    return {role: chosen[role] for role in ("item", "title", "available") if role in chosen}


def _names(table: Table, chosen: dict[str, Choice]) -> dict[int, str]:
    """What each column is called in the catalog, by its place in the source."""
    names: dict[int, str] = {}
    for role, choice in chosen.items():
        names.setdefault(choice.indices[0], role)
    for at, name in enumerate(table.columns):
        if at not in names and name:
            name = name if table.headed else f"column_{name}"
            taken = name in names.values() or name in ("item", "title", "available")
            names[at] = f"{name}_{at + 1}" if taken else name
    return names


def _cells(name: str, part: Part) -> Column:
    cells = part.values
    if name == "available":
        return _availability(part.encoded())
    if pa.types.is_dictionary(cells.type):
        cells = cells.cast(cells.type.value_type)
    if name in ("item", "title") or is_text(cells.type):
        cells = as_text(cells)
        cells = pc.utf8_trim_whitespace(cells) if part.table.padded else cells
        return pc.if_else(pc.equal(cells, ""), None, cells)
    return cells


def _availability(part: Part) -> Column:
    """An item that the catalog does not mark either way is available."""
    text = part.text()
    no = matches(text, _NO)
    unclear = marked(text.is_valid()) & ~no & ~matches(text, _YES)
    part.check(unclear, "does not say whether the item is available", "Write true or false")
    return pa.array(part.per_row(~no))


def _stacked(pieces: list[dict[str, Column]]) -> pa.Table:
    """The pieces as one table. A column whose type differs between them becomes text."""
    for name in {name for piece in pieces for name in piece}:
        holders = [piece for piece in pieces if name in piece]
        if len({piece[name].type for piece in holders} - {pa.null()}) > 1:
            for piece in holders:
                piece[name] = as_text(piece[name])
    table = pa.concat_tables(map(pa.table, pieces), promote_options="default")
    if "available" in table.column_names:
        at = table.column_names.index("available")
        table = table.set_column(at, "available", table["available"].fill_null(True))
    first = [name for name in ("item", "title", "available") if name in table.column_names]
    return table.select(first + [name for name in table.column_names if name not in first])


def _one_row_each(
    rows: pa.Table, codes: np.ndarray, ids: list[Part], headings: dict[str, str], notes: list[str]
) -> pa.Table:
    """Drop rows with no item, and exact repeats. Rows of one item that disagree are refused."""
    distinct, first, inverse = np.unique(codes, return_index=True, return_inverse=True)
    repeats = np.flatnonzero((first[inverse] != np.arange(len(codes))) & (codes != UNKNOWN))
    for name in rows.column_names[1:] if len(repeats) else []:
        text = as_text(rows[name]).fill_null("")
        differs = marked(pc.not_equal(text.take(repeats), text.take(first[inverse[repeats]])))
        row = int(repeats[differs.argmax()])
        for part in ids if differs.any() else []:
            assert part.codes is not None
            if row < len(part.codes):
                fault = f"has an earlier row too, with another {shown(headings.get(name, name))}"
                part.refuse(row, fault, "Keep one row for each item")
            row -= len(part.codes)
    if blank := np.count_nonzero(codes == UNKNOWN):
        notes.append(f"Left out {blank:,} row(s) with no item.")
    if len(repeats):
        notes.append(f"Left out {len(repeats):,} row(s) that repeat another.")
    if (distinct == UNKNOWN).all():
        raise RecsError(f"{ids[0].table.name} has no item ids. Name their column with --item.")
    return rows.take(np.sort(first[distinct != UNKNOWN])).combine_chunks()
