"""One log, written in many forms, reads back as the same `Events`."""

import csv
import gzip
import io
import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recs import Events, RecsError, read_events

ANCHOR = ("anchor", "anchor", 1_742_000_000, 2.5)  # its date and its value settle every format
NAMES = [
    ("user", "item", "timestamp", "value"),
    ("Customer ID", "StockCode", "InvoiceDate", "Count"),
    ("user_id:token", "item_id:token", "EVENT_TIME", "plays"),
]
TIMES = [
    lambda at: int(at.timestamp()),
    lambda at: int(at.timestamp()) * 1000,
    lambda at: at.astimezone(timezone(timedelta(hours=5, minutes=30))).isoformat(),
    lambda at: f"{at:%Y-%m-%d %H:%M:%S} UTC",
    lambda at: f"{at:%d.%m.%Y %H:%M:%S}",
    lambda at: f"{at.month}/{at.day}/{at.year} {at:%I:%M:%S %p}",
    lambda at: f"{at:%Y%m%d%H%M%S}",
]

ids = st.sampled_from(["007", "7", "NA", "null", "-1", "1.0"]) | st.text(
    "ab0 ,;|:\"'\\é語", min_size=1, max_size=5
).filter(lambda text: text == text.strip())
rows = st.tuples(ids, ids, st.integers(10**9, 1_750_000_000), st.sampled_from([0.5, 1.0, 1200.0]))


def delimited(draw, folder, header, rows):
    separator, text = draw(st.sampled_from(",;\t|")), io.StringIO()
    if separator == ";":
        rows = [[str(c).replace(".", ",") if type(c) is float else c for c in row] for row in rows]
    writer = csv.writer(
        text,
        delimiter=separator,
        lineterminator=draw(st.sampled_from(["\n", "\r\n"])),
        quoting=draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])),
    )
    writer.writerows([*draw(st.sampled_from([[], [["An export"], []]])), header, *rows])
    data = text.getvalue().encode(draw(st.sampled_from(["utf-8", "utf-8-sig"])))
    packed = draw(st.booleans())
    path = folder / ("log.csv.gz" if packed else "log.csv")
    path.write_bytes(gzip.compress(data) if packed else data)
    return path


def json_lines(draw, folder, header, rows):
    lines = (json.dumps(dict(zip(header, row, strict=True))) for row in rows)
    (folder / "log.jsonl").write_text("\n".join(lines))
    return folder / "log.jsonl"


def parquet(draw, folder, header, rows):
    pd.DataFrame(rows, columns=header).to_parquet(folder / "log.parquet", row_group_size=3)
    return folder / "log.parquet"


def workbook(draw, folder, header, rows):
    book = openpyxl.Workbook()
    for row in [header, *rows]:
        book.active.append(row)
    book.save(folder / "log.xlsx")
    return folder / "log.xlsx"


def sqlite(draw, folder, header, rows):
    with closing(sqlite3.connect(folder / "log.db")) as connection:
        pd.DataFrame(rows, columns=header).to_sql("log", connection, index=False)
    return f"sqlite:///{folder / 'log.db'}"


def frame(draw, folder, header, rows):
    table = pd.DataFrame(rows, columns=header)
    forms = [table, table.astype(object), table.astype("category"), table.set_index(header[0])]
    return [*forms, pa.Table.from_pandas(table)][draw(st.integers(0, len(forms)))]


def daily_files(draw, folder, header, rows):
    for day in range(min(3, len(rows))):
        order = draw(st.permutations(range(4)))
        own = [[row[at] for at in order] for row in [header, *rows[day::3]]]
        (folder / str(day)).mkdir()
        save = draw(st.sampled_from([delimited, json_lines, parquet]))
        save(draw, folder / str(day), own[0], own[1:])
    return folder


@pytest.mark.parametrize(
    "save", [delimited, json_lines, parquet, workbook, sqlite, frame, daily_files]
)
@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(log=st.lists(rows, max_size=12), data=st.data())
def test_every_form_gives_the_same_events(tmp_path_factory, save, log, data):
    log = [ANCHOR, *log]
    (users, user), (items, item) = (
        np.unique([row[at] for row in log], return_inverse=True) for at in (0, 1)
    )
    time, value = (np.array([row[at] for row in log]) for at in (2, 3))
    expected = Events.from_codes(users, items, user, item, time * 10**9, value, timing="clock")

    written, names = data.draw(st.sampled_from(TIMES)), data.draw(st.sampled_from(NAMES))
    cells = [(u, i, written(datetime.fromtimestamp(at, UTC)), v) for u, i, at, v in log]
    order = data.draw(st.permutations(range(4)))
    header, *body = (
        [row[at] for at in order] for row in [names, *data.draw(st.permutations(cells))]
    )
    events = read_events(save(data.draw, tmp_path_factory.mktemp("form"), header, body))
    pd.testing.assert_frame_equal(events.to_frame(), expected.to_frame())
    assert events.fingerprint == expected.fingerprint


@pytest.mark.parametrize("times", [{}, {"time": [3, 1]}, {"time": ["2025-03-01", "2025-03-02"]}])
def test_events_come_back_from_their_frame(times):
    events = read_events(
        pd.DataFrame({"user": "007", "item": ["A", "B"], "hits": [2, 0.5]} | times)
    )
    assert read_events(events.to_frame()).fingerprint == events.fingerprint
    assert read_events(events) is events
    with pytest.raises(RecsError, match="read already, so min_value cannot"):
        read_events(events, min_value=1)
