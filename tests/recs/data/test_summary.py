import json

import pandas as pd

from recs import read_catalog, read_events, simulate_shop
from recs.data.summary import describe, summarize


def test_a_summary_counts_what_was_read_and_names_no_user():
    rows = [("ann", "A", 1), ("ann", "B", 1), ("ann", "A", 2), ("bob", "A", 1), (None, "A", 1)]
    log = pd.DataFrame(rows, columns=["user", "item", "date"])
    log["date"] += 20250300
    summary = summarize(read_events(log), read_catalog(pd.DataFrame({"item": ["A", "Z"]})))
    assert json.loads(json.dumps(summary)) == summary
    assert "ann" not in json.dumps(summary)
    assert (summary["rows"], summary["events"], summary["users"], summary["items"]) == (5, 4, 2, 2)
    assert (summary["tied_share"], summary["repeat_share"]) == (0.5, 0.25)
    lines = dict(describe(summary))
    assert lines["Time"] == "2025-03-01 00:00:00 to 2025-03-02 00:00:00 UTC, read as YYYYMMDD"
    assert lines["Rows left out"] == "1 with no user"
    assert lines["User column"] == "'user', by its name"
    assert lines["Split"].startswith("time")
    assert lines["Catalog"].startswith("2 items. They cover 1 of the log's 2.")
    assert "--repeats" in lines["Repeats"]


def test_a_crawler_is_pointed_out():
    log = pd.DataFrame({"user": ["bot"] * 2_000 + list("abc"), "item": range(2_003)})
    lines = dict(describe(summarize(read_events(log))))
    assert lines["Very heavy users"].startswith("1 with over 1,000 events (up to 2,000)")
    assert lines["Split"].startswith("random")
    assert "--repeats" not in lines["Repeats"]


def test_events_that_no_reader_made():
    lines = dict(describe(summarize(simulate_shop(users=20, items=30, events=200).events)))
    assert "Source" not in lines
    assert lines["Time"].endswith("UTC")
