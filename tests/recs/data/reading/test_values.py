import pandas as pd
import pytest

from recs import read_events
from tests.logs import refusal, says


@pytest.fixture
def log(write):
    """A log with one more column, whose events stay in the order of its rows."""
    return lambda name, *cells: write(
        f"user;item;{name}\n" + "".join(f"u{at:02};A;{cell}\n" for at, cell in enumerate(cells))
    )


def values(source, **options):
    return read_events(source, **options).value.tolist()


@pytest.mark.parametrize("name", ["count", "hits", "plays", "value"])
def test_a_count_weighs_its_row(log, name):
    events = read_events(log(name, 3, 0, -2, "", 1))
    assert events.value.tolist() == [3, 1]
    assert events.report.left_out == {"no value": 1, "a value of 0 or below": 2}


@pytest.mark.parametrize("name", ["quantity", "rating"])
def test_a_quantity_or_rating_only_filters_unless_it_is_named(log, name):
    source = log(name, 80000, -1, "", 2)
    assert values(source) == [1, 1, 1]
    assert read_events(source).report.left_out == {f"a {name} of 0 or below": 1}
    assert values(source, min_value=3) == [1]
    assert values(source, value=name) == [80000, 2]
    assert values(source, value="none") == [1, 1, 1, 1]


def test_min_value_keeps_a_value_that_equals_it(log):
    assert len(read_events(log("rating", 3.3, 3.2), min_value=3.3)) == 1


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["2,5", "1.234", "1"], [2.5, 1234, 1]),
        (["2.5", "1,234", "12,34,567"], [2.5, 1234, 1234567]),
        (["1\u202f234,5", "1'000", "+2", "−3", "(4)", "5-"], [1234.5, 1000, 2]),
        (["1.125", "2.250"], [1.125, 2.25]),
        (["1e3", ".5"], [1000, 0.5]),
        (["0:01:30", "TRUE", "false"], [90, 1]),
    ],
)
def test_numbers_of_any_locale(log, cells, expected):
    assert values(log("spent", *cells), value="spent") == expected


@pytest.mark.parametrize(("text", "mark"), [("1,250", ","), ("1.250", ".")])
def test_a_mark_that_could_be_either_is_asked_for(log, text, mark):
    assert says(refusal(log("count", 7, text)), "line 3", text, "--decimal")
    assert values(log("count", 7, text), decimal=mark) == [7, 1.25]
    assert values(log("count", 7, text), decimal=".,".replace(mark, "")) == [7, 1250]
    assert values(log("quantity", 7, text)) == [1, 1]


@pytest.mark.parametrize("text", ["many", "inf", "1e99", "1.2.3", "#DIV/0!"])
def test_a_value_that_cannot_be_read_names_its_place(log, text):
    assert says(refusal(log("count", 1, text)), "log.csv, line 3", "'count'", repr(text))


def test_time_spent_is_in_seconds():
    frame = pd.DataFrame({"user": "u", "item": "A", "spent": pd.to_timedelta(["90s", None])})
    assert values(frame, value="spent") == [90]


def test_signs_of_interest_count_and_the_rest_are_counted_out(log):
    events = read_events(log("event_name", "view_item", "purchase", "view_item_list", "refund", ""))
    assert events.value.tolist() == [1, 1]
    left_out = {"the kind 'view_item_list'": 1, "the kind 'refund'": 1, "no kind": 1}
    assert events.report.left_out == left_out


def test_usual_spellings(log):
    liked = ["Product Viewed", "addtocart", "ADD_TO_CART", "Order Completed", "pv", "select_item"]
    others = ["Product Removed", "remove_from_cart", "Impression", "thumbs-down"]
    assert len(read_events(log("event", *liked, *others))) == len(liked)


def test_an_unknown_kind_stops_the_run_until_it_is_weighed(log):
    source = log("event", "view_item", "purchase", "refund", "xyz")
    assert says(refusal(source), "'view_item'", "'purchase'", "'refund'", "'xyz'", "--kinds")
    assert values(source, kinds="xyz=0,purchase=5") == [1, 5]
    assert values(source, kinds={"XYZ": 2, "view": 0.5, "refund": 3}) == [0.5, 1, 3, 2]
    assert values(source, event="none") == [1, 1, 1, 1]


def test_a_lone_kind_needs_no_weight_unless_it_shows_no_interest(log):
    assert values(log("event", "listen", "Listen")) == [1, 1]
    assert says(refusal(log("event", "refund")), "every row was left out", "'refund'")


def test_a_kinds_weight_multiplies_the_count(log):
    assert values(log("event;count", "view;3", "buy;2"), kinds="purchase=5") == [3, 10]


def test_a_weight_for_an_absent_kind_passes_unless_it_looks_misspelt(log):
    source = log("event", "view", "purchase")
    assert says(*read_events(source, kinds="share=2").report.notes, "'share'")
    assert says(refusal(source, kinds="purchse=5"), "'purchse'", "'purchase'")
    assert says(refusal(source, kinds="view=-1"), "from 0 to")
    assert says(refusal(source, kinds="view=much"), "number")


def test_kinds_and_clicks_are_known_by_their_contents(log, write):
    assert len(read_events(log("what", "view", "refund"))) == 1
    assert len(read_events(write("u,A,view,1740819600\nu,B,refund,1740819600\n"))) == 1
    assert len(read_events(log("label", 1, 0))) == 1
    assert len(read_events(log("label", "Motown", "Stax"))) == 2
