import pandas as pd
import pytest

from recs import read_events
from tests.logs import pairs, refusal, says


def names(events):
    return {role: column["name"] for role, column in events.report.columns.items()}


@pytest.mark.parametrize(
    ("header", "row", "roles"),
    [
        ("USER_ID,ITEM_ID,TIMESTAMP,EVENT_TYPE", "u,i,1740819600,click", "user item time event"),
        ("userId,movieId,rating,timestamp", "u,i,4.5,1740819600", "user item rating time"),
        ("visitorid,itemid", "u,i", "user item"),
        ("user_pseudo_id,item_id,event_timestamp", "u,i,1740819600000000", "user item time"),
        ("user_id:token,item_id:token,timestamp:float", "u,i,1740819600.0", "user item time"),
        (
            "CustomerID,StockCode,InvoiceDate,Quantity",
            "u,i,2025-03-01,6",
            "user item time quantity",
        ),
        (
            " Product ID , Customer  No.,Date (UTC),Plays",
            "i,u,2025-03-01,2",
            "item user time value",
        ),
    ],
)
def test_usual_names_need_no_options(write, header, row, roles):
    events = read_events(write(f"{header}\n{row}\n"))
    assert pairs(events) == [("u", "i")]
    assert names(events) == dict(zip(roles.split(), map(str.strip, header.split(",")), strict=True))


@pytest.mark.parametrize(
    ("first", "second", "option"),
    [
        ("user_id", "anonymous_id", "user"),
        ("sku", "product_id", "item"),
        ("event_date", "event_timestamp", "time"),
        ("count", "plays", "value"),
        ("action", "event_type", "event"),
    ],
)
def test_two_columns_that_fit_one_role_are_both_named(first, second, option):
    columns = {role: ["1"] for role in ("user", "item") if role != option}
    frame = pd.DataFrame(columns | {first: ["1"], second: ["2"]})
    assert says(refusal(frame), first, second, f"--{option}")
    assert names(read_events(frame, **{option: second.upper()}))[option] == second


def test_a_session_stands_in_only_for_a_missing_user(write):
    assert pairs(read_events(write("session_id,user_id,title,sku\ns,u,T,i\n"))) == [("u", "i")]
    assert pairs(read_events(write("session_id,title\ns,T\n"))) == [("s", "T")]


def test_columns_of_one_name_are_chosen_by_number(write):
    log = write("user,item,item\nu,a,b\n")
    assert says(refusal(log), "--item", "2 or 3")
    assert pairs(read_events(log, item="3")) == [("u", "b")]


def test_unusual_names_are_listed_and_can_be_given(write):
    log = write("Export\nwho,what\nann,hat\nbob,cap\n")
    assert says(refusal(log), "'who', 'what'", "--user")
    assert says(refusal(log, user="whom", item="what"), "no column 'whom'", "'who'")
    assert says(refusal(log, user="who", item="who"), "--user and --item")
    assert pairs(read_events(log, user="who", item="what")) == [("ann", "hat"), ("bob", "cap")]


def test_times_under_an_unusual_name_are_neither_guessed_nor_ignored(write):
    log = write("user,item,stamped\nu,i,2025-03-01\n")
    assert says(refusal(log), "'stamped'", "--time none")
    assert read_events(log, time="stamped").timing == "clock"
    assert read_events(log, time="none").timing == "none"


def test_a_date_and_a_time_of_day_can_be_joined(write):
    log = write("user,item,Date,Time\nu,i,13.03.2025,09:30\n")
    assert says(refusal(log), "DATE+TIME")
    assert read_events(log, time="date+time").period[0] == "2025-03-13T09:30:00Z"


@pytest.mark.parametrize("separator", ["::", "\t", ",", ";", " "])
def test_a_headerless_file_is_user_item_rating_time(write, separator):
    text = "1::0104257::8::1364690142\n2::0104257::3::1364690143\n".replace("::", separator)
    log = write(text, "ratings.dat")
    events = read_events(log)
    assert pairs(events) == [("1", "0104257"), ("2", "0104257")]
    assert events.period[0] == "2013-03-31T00:35:42Z"
    assert pairs(read_events(log, min_value=5)) == [("1", "0104257")]
    assert read_events(log, value="3").value.tolist() == [8, 3]


def test_a_headerless_file_keeps_its_first_row(write):
    assert len(read_events(write("u1,A\nu2,B\n"))) == 2
    assert len(read_events(write("ann,hat\nbob,cap\nann,product\n"))) == 3
    assert len(read_events(write("ann,hat\nbob,cap\n"), user="1", item="2")) == 2


def test_a_headerless_layout_that_is_open_is_asked_for(write):
    assert says(refusal(write("1,2,5\n1,3,4\n")), "--time", "--value")
    assert read_events(write("1,2,5\n1,3,4\n"), value="3").value.tolist() == [5, 4]
    assert says(refusal(write("1,2,77,pv,1511544070\n")), "no header", "--user")
    assert says(refusal(write("2025-03-01,1,2\n")), "no header", "--user")


@pytest.mark.parametrize(
    ("options", "word"),
    [
        ({"kinds": "view=1"}, "--event"),
        ({"min_value": 3}, "--value"),
        ({"time_format": "ms"}, "--time"),
        ({"time_format": "soon"}, "day-first"),
        ({"table": "events"}, "database"),
        ({"ties": "any"}, "file-order"),
        ({"encoding": "klingon"}, "cp1252"),
        ({"users": "user"}, "no option 'users'"),
    ],
)
def test_an_option_that_cannot_act_is_refused(write, options, word):
    assert word in refusal(write("user,item\nu,i\n"), **options)
