from datetime import UTC, date, datetime, timedelta

import pandas as pd
import pytest

from recs import read_events
from tests.logs import refusal, says

NINE = "2025-03-01 09:00"
UNIX = 1_740_819_600


@pytest.fixture
def log(write):
    """A log with these times, whose events stay in the order of its rows."""
    return lambda *times: write(
        "user\titem\ttime\n" + "".join(f"u{at:02}\tA\t{time}\n" for at, time in enumerate(times))
    )


def stamps(source, **options):
    return read_events(source, **options).to_frame()["timestamp"].tolist()


def utc(*texts):
    return [pd.Timestamp(text, tz="UTC") for text in texts]


@pytest.mark.parametrize(
    ("scale", "unit"),
    [(1, "seconds"), (10**3, "milliseconds"), (10**6, "microseconds"), (10**9, "nanoseconds")],
)
def test_unix_time_in_any_unit_is_the_same_instant(log, scale, unit):
    source = log(UNIX * scale, UNIX * scale + 1)
    assert read_events(source).time.tolist() == [UNIX * 10**9, UNIX * 10**9 + 10**9 // scale]
    assert read_events(source).report.time_format == f"Unix {unit}"


@pytest.mark.parametrize(
    ("text", "instant"),
    [
        ("2025-03-01T10:00:00+01:00", NINE),
        ("2025-03-01 03:30:00-0530", NINE),
        ("2025-03-01 10:00:00 +0100", NINE),
        ("2025-03-01T09:00:00.123456789Z", f"{NINE}:00.123456789"),
        ("2025-03-01 09:00:00,25", f"{NINE}:00.25"),
        ("2025/3/1 9:00", NINE),
        ("2025年3月1日 9:00", NINE),
        ("13.03.2025 09:00", "2025-03-13 09:00"),
        ("12/13/2010 8:26", "2010-12-13 08:26"),
        ("3/13/25 12:05\u202fAM", "2025-03-13 00:05"),
        ("13-03-2025, 1:05:09 p.m.", "2025-03-13 13:05:09"),
        ("03/03/2025", "2025-03-03"),
        ("1-Mar-25", "2025-03-01"),
        ("March 1st, 2025 at 9:00 am", NINE),
        ("Sat, 01 Mar 2025 09:00:00 GMT", NINE),
        ("01/Mar/2025:10:00:00 +0100", NINE),
        ("20250301", "2025-03-01"),
        ("202503010900", NINE),
        ("20250301090000", NINE),
        (f"{UNIX}.5", f"{NINE}:00.5"),
        (f"{UNIX},5", f"{NINE}:00.5"),
    ],
)
def test_a_time_as_people_write_it(log, text, instant):
    assert stamps(log(text)) == utc(instant)


def test_fractions_of_any_length_share_a_column(log):
    times = [f"2025-03-01 09:00:00{'.111111'[: size + 1].rstrip('.')}" for size in range(7)]
    assert stamps(log(*(f"{time} UTC" for time in times))) == utc(*times)


def test_dates_that_could_be_either_are_asked_for(log):
    source = log("01/02/2025", "03/04/2025")
    assert says(refusal(source), "line 2", "'01/02/2025'", "--time-format day-first")
    assert stamps(source, time_format="day-first") == utc("2025-02-01", "2025-04-03")
    assert stamps(source, time_format="month-first") == utc("2025-01-02", "2025-03-04")
    assert stamps(source, time_format="%m/%d/%Y") == utc("2025-01-02", "2025-03-04")
    assert says(refusal(source, time_format="%Y-%m-%d"), "line 2", "does not fit")
    assert says(refusal(source, time_format="%Q"), "not a strptime pattern")


def test_one_date_in_any_file_settles_the_order(write):
    write("user,item,date\na,A,01/02/2025\n", "days/1.csv")
    folder = write("user,item,date\nb,A,13/02/2025\n", "days/2.csv").parent
    assert stamps(folder) == utc("2025-02-01", "2025-02-13")


@pytest.mark.parametrize(
    ("times", "words"),
    [
        ([NINE, "yesterday"], ["cannot be read"]),
        ([NINE, "2025-02-30"], ["exists"]),
        ([NINE, "2025-03-01 25:00"], ["cannot be read"]),
        ([NINE, "2025-03-01 09:00 CST"], ["cannot be read"]),
        (["13/01/2025", "01/14/2025"], ["day-first"]),
        (["2025-01-12", "12/13/2025"], ["swapped"]),
        ([UNIX, "soon", UNIX], ["cannot be read"]),
        ([UNIX, UNIX * 1000, UNIX], ["one unit"]),
        ([UNIX, 20250301, UNIX], ["one unit"]),
        ([UNIX, "1.74082E+09"], ["lost digits"]),
        ([20250301, 20250231, 20250302, 20250303], ["YYYYMMDD"]),
        ([1, 2.5], ["--time-format order"]),
    ],
)
def test_a_time_that_cannot_be_read_names_its_place(log, times, words):
    assert says(refusal(log(*times)), "log.csv, line 3", "'time'", str(times[1]), *words)


def test_a_short_year_that_may_come_first_is_asked_for(log):
    source = log("25/03/01", "25/03/13", "25/03/20")
    assert says(refusal(source), "year", "--time-format")
    assert stamps(source, time_format="%y/%m/%d")[0] == utc("2025-03-01")[0]


def test_numbers_like_excels_days_are_asked_for(log):
    assert says(refusal(log(45717, 45718)), "--time-format excel", "--time-format order")
    assert stamps(log(45717, "45717,375"), time_format="excel") == utc("2025-03-01", NINE)
    assert stamps(log(45717, 45718), time_format="order") == [45717, 45718]


def test_digits_that_end_with_a_year_are_asked_for(log):
    source = log("01032025", "13032025")
    assert says(refusal(source), "%d%m%Y")
    assert stamps(source, time_format="%d%m%Y") == utc("2025-03-01", "2025-03-13")


def test_small_whole_numbers_are_an_order(log):
    events = read_events(log(0, 1, 45717))
    assert (events.timing, events.time.tolist()) == ("order", [0, 1, 45717])
    assert stamps(log(0.5, 0.25), time_format="order") == [1, 0]


@pytest.mark.parametrize(
    ("good", "placeholders"),
    [
        (NINE, ["9999-12-31", "1970-01-01 00:00:01", "0001-01-01", "1899-12-30"]),
        (NINE, ["0000-00-00 00:00:00", f"{datetime.now(UTC) + timedelta(days=2):%F}"]),
        ("13/03/2025", ["31/12/9999", "01/01/1970"]),
        (UNIX, [0, -1, 253402300799, 2**63 - 1]),
        (20250301, [99991231, 0, 19000101]),
    ],
)
def test_placeholder_dates_and_absent_ones_are_counted(log, good, placeholders):
    for absent in ([], ["", "NULL"]):
        events = read_events(log(*[good] * 5, *placeholders, *absent))
        counts = {"a placeholder date": len(placeholders), "no time": len(absent)}
        assert events.report.left_out == {cause: n for cause, n in counts.items() if n}
        assert events.period[0] == events.period[1]


@pytest.mark.parametrize(
    "column",
    [
        pd.to_datetime(["2025-03-01 01:00", None]).tz_localize("Europe/Berlin"),
        [date(2025, 3, 1), date(9999, 12, 31)],
        [datetime(2025, 3, 1), "NaT"],
        pd.Categorical(["2025-03-01", None]),
        [UNIX - 9 * 3600, float("nan")],
    ],
)
def test_typed_times(column):
    assert stamps(pd.DataFrame({"user": "u", "item": "A", "time": column})) == utc("2025-03-01")


def test_equal_times_share_a_position_unless_the_rows_order_is_real(write):
    source = write("user,item,date\nu,B,2025-03-01\nu,A,2025-03-01\nu,C,2025-03-02\n")
    assert read_events(source).position.tolist() == [0, 0, 1]
    assert read_events(source, time="none").position.tolist() == [0, 0, 0]
    ordered = read_events(source, ties="file-order")
    assert (ordered.position.tolist(), ordered.item.tolist()) == ([0, 1, 2], [1, 0, 2])


def test_a_date_in_utc_is_joined_to_a_time_of_day():
    day = pd.Timestamp("2025-01-02", tz="UTC")
    log = pd.DataFrame({"user": ["a"], "item": ["x"], "date": [day], "clock": ["03:04"]})
    assert read_events(log, time="date+clock").period[0] == "2025-01-02T03:04:00Z"
