import numpy as np
import pytest

import recs
from recs.data.splits import default_split, filtered, split
from recs.evaluation import compare, evaluate
from tests.reference import log_of, random_rows, told

ROWS = random_rows(0, users=80, items=60, events=900, instants=40)


def pairs(events):
    return set(events.to_frame()[["user", "item"]].itertuples(index=False, name=None))


def truths(fold):
    cases, train = fold.cases, fold.train
    return {
        train.users[user]: {train.items[code] for code in cases.truth[start:stop] if code >= 0}
        for user, start, stop in zip(
            cases.queries.user, cases.indptr, cases.indptr[1:], strict=False
        )
    }


def test_defaults_follow_the_log():
    assert default_split(log_of(ROWS)) == "time"
    assert default_split(log_of(ROWS, timing="order")) == "last"
    assert (
        default_split(log_of([(user, item, user) for user in range(20) for item in "ABC"]))
        == "random"
    )


@pytest.mark.parametrize("kind", ["time", "last", "random"])
def test_truths_are_new_to_the_user_and_seeded(kind):
    parts = split(log_of(ROWS), kind, seed=1)
    for fold in (parts.validation, parts.test):
        asked = {(user, item) for user, items in truths(fold).items() for item in items}
        assert len(asked) > 20
        assert not asked & pairs(fold.train)
    assert pairs(parts.validation.train) < pairs(parts.test.train)
    assert truths(parts.test) == truths(split(log_of(ROWS[::-1]), kind, seed=1).test)
    assert (truths(parts.test) == truths(split(log_of(ROWS), kind, seed=2).test)) == (
        kind == "last"
    )


def test_time_takes_tenths():
    parts = split(log_of([(at % 50, at % 37, at) for at in range(1000)]))
    assert (len(parts.validation.train), len(parts.test.train)) == (800, 900)


@pytest.mark.parametrize("kind", ["time", "last"])
def test_no_basket_is_cut(kind):
    rows = [(user, f"{item}{day}", day) for user in range(20) for day in range(7) for item in "ABC"]
    parts = split(log_of(rows), kind)
    for fold in (parts.validation, parts.test):
        assert set(fold.train.to_frame().groupby(["user", "timestamp"]).size()) == {3}
        assert set(np.diff(fold.cases.indptr)) == {3}


def test_last_leaves_repeats_out_unless_asked():
    events = told(u1="A B C A", u2="A B C", u3="C", u4="B A")
    assert truths(split(events, "last").test) == {"u2": {"C"}, "u4": {"A"}}
    assert truths(split(events, "last", repeats=True).test)["u1"] == {"A"}
    assert truths(split(events, "last").validation) == {"u1": {"C"}, "u2": {"B"}}
    assert split(events, "last").test.cases.cold == 1


def test_newcomers_in_the_window_are_counted_apart():
    rows = [(at % 9, at % 7, at) for at in range(97)] + [
        ("once", 1, 98),
        ("twice", 1, 98),
        ("twice", 2, 99),
    ]
    cases = split(log_of(rows)).test.cases
    assert (cases.cold, cases.queries.user.tolist(), cases.queries.item.tolist()) == (1, [-1], [1])


def test_paper_sends_each_last_record_to_test_or_validation():
    events = filtered(log_of(ROWS, ties="file-order"), 10)
    parts, users = split(events, "paper", repeats=True), len(events.users)
    assert np.diff(events.indptr).min() == 10
    assert len(parts.validation.train) == len(events) - users
    assert len(truths(parts.test) | truths(parts.validation)) == users
    assert len(parts.test.cases) + len(parts.validation.cases) == users


def test_a_sample_keeps_each_case_whole():
    fold = split(log_of(ROWS)).test
    model, sample = recs.BIS().fit(fold.train), fold.cases.sample(10)
    rows = np.arange(10) * len(fold.cases) // 10
    assert (
        model.rank(sample.queries, 5).items == model.rank(fold.cases.queries, 5).items[rows]
    ).all()
    assert (
        sample.truth[sample.indptr[:-1]].tolist()
        == fold.cases.truth[fold.cases.indptr[rows]].tolist()
    )


@pytest.mark.parametrize(
    ("timing", "kind", "message"),
    [("order", "time", "--split last"), ("clock", "paper", "file-order"), ("clock", "x", "one of")],
)
def test_a_split_that_cannot_apply_says_so(timing, kind, message):
    with pytest.raises(recs.RecsError, match=message):
        split(log_of(ROWS, timing=timing), kind)


def test_a_busy_date_does_not_swallow_validation():
    days = [*range(7), 8, 8, 8]
    parts = split(log_of([(user, at, day) for user in range(20) for at, day in enumerate(days)]))
    assert (len(parts.validation.cases), len(parts.test.cases)) == (20, 20)


def test_cases_are_refused_by_a_model_of_other_events():
    parts = split(log_of(ROWS))
    with pytest.raises(recs.RecsError, match="other training events"):
        evaluate(recs.BIS().fit(parts.test.train), parts.validation.cases)
    both = (evaluate(recs.BIS().fit(f.train), f.cases) for f in (parts.validation, parts.test))
    with pytest.raises(recs.RecsError, match="different cases"):
        compare(*both, "ndcg_at_10")
