from uuid import UUID

import numpy as np
import pandas as pd
import pytest

from recs import read_events
from recs.data.reading.identifiers import MAX_ID
from tests.logs import pairs, refusal, says


def log_of(users):
    return "user;item\n" + "".join(f"{user};A\n" for user in users)


def users(source):
    return {user for user, _ in pairs(read_events(source))}


@pytest.mark.parametrize(
    "ids",
    [
        ["007", "7", "NA", "null", "0042", "42"],
        ["-8812", "=1+1", "12E45", "12345678901234567890123", 'a 12" disc', "Ünï"],
        ["2.0", "2.1", "2.10"],
        ["7", "7.0"],
    ],
)
def test_ids_stay_as_typed(write, ids):
    assert users(write(log_of(ids))) == set(ids)
    assert users(pd.DataFrame({"user": ids, "item": "A"})) == set(ids)


def test_an_id_that_may_mean_nobody_is_pointed_out(write):
    assert says(*read_events(write(log_of(["NULL", "7"]))).report.notes, "'NULL'", "empty")


@pytest.mark.parametrize(
    "column", [[17850.0, np.nan], ["17850.0", ""], ["17850,0", "nan"], ["17850.00", None]]
)
def test_ids_that_became_floats_are_whole_again(column):
    events = read_events(pd.DataFrame({"user": column, "item": "A"}))
    assert pairs(events) == [("17850", "A")]
    assert events.report.left_out == {"no user": 1}
    assert says(*events.report.notes, "floats")


def test_only_some_daily_files_may_have_passed_through_floats(write):
    write(log_of(["17850.0"]), "days/1.csv")
    assert users(write(log_of(["17850"]), "days/2.csv").parent) == {"17850"}


@pytest.mark.parametrize(
    ("column", "cause"),
    [
        ([2.0**53], "too large"),
        (np.array([2**24 + 2], np.float32), "too large"),
        (["9007199254740993.0"], "too large"),
        (["5.01235E+12", "17"], "lost digits"),
        ([1e17, "A"], "lost digits"),
        ([1.5], "fraction"),
        (["x" * (MAX_ID + 1)], "limit of 4,096"),
        ([["a", "b"]], "list"),
    ],
)
def test_ids_that_are_damaged_are_refused(column, cause):
    message = refusal(pd.DataFrame({"user": column, "item": "A"}))
    assert says(message, "row 1", "'user'", cause)
    assert len(message) < 300


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (pd.array([2**62 + 1, None], "Int64"), {str(2**62 + 1)}),
        ([196, "196", "A", None, 5.0], {"196", "A", "5"}),
        ([2**70], {str(2**70)}),
        (pd.Categorical(["a", None], ["a", "x" * (MAX_ID + 1)]), {"a"}),
        ([UUID(int=1)], {str(UUID(int=1))}),
    ],
)
def test_typed_ids_become_their_text(column, expected):
    assert users(pd.DataFrame({"user": column, "item": "A"})) == expected


def test_rows_without_a_user_or_item_are_counted(write):
    report = read_events(write("user,item\nu,A\n,A\n  ,\nu,\n")).report
    assert (report.rows, report.left_out) == (4, {"no user": 2, "no item": 1})
