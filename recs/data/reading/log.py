"""From a table of rows to `Events`."""

from typing import Any

from recs.data.events import Events
from recs.data.reading.options import ReadOptions


def read_log(source: Any, options: ReadOptions) -> Events:
    """Read a table whose columns are user, item and optionally timestamp and value."""
    import pandas as pd

    frame = source
    if not isinstance(source, pd.DataFrame):
        parquet = str(source).endswith(".parquet")
        frame = pd.read_parquet(source) if parquet else pd.read_csv(source, dtype=str)
    frame = frame.rename(columns={"user_id": "user", "item_id": "item", "time": "timestamp"})
    user, users = pd.factorize(frame[options.user or "user"].astype(str))
    item, items = pd.factorize(frame[options.item or "item"].astype(str))
    value = frame["value"].to_numpy("float32") if "value" in frame else None
    time, timing = None, "none"
    if "timestamp" in frame and frame["timestamp"].notna().any():
        stamps = frame["timestamp"]
        if str(stamps.iloc[0]).isdecimal():
            time = stamps.to_numpy("int64")
            time, timing = (time * 10**9, "clock") if time.max() > 10**8 else (time, "order")
        else:
            time = pd.to_datetime(stamps, utc=True).dt.as_unit("ns").astype("int64").to_numpy()
            timing = "clock"
    return Events.from_codes(
        users, items, user, item, time, value, timing=timing, ties=options.ties
    )
