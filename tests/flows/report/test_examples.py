import pandas as pd
import pytest

import recs
from flows.report.examples import MIN_USERS, examples


def fitted(histories):
    rows = [(f"u{u}", item, at) for u, own in enumerate(histories) for at, item in enumerate(own)]
    return recs.BIS().fit(recs.read_events(pd.DataFrame(rows, columns=["user", "item", "time"])))


def test_lists_are_the_models_own_and_their_reasons_add_up():
    model = recs.Blend().fit(recs.simulate_shop(users=300, items=50, events=4_000).events)
    found = examples(model)
    assert len(found) == 4
    for example in found:
        served = model.recommend(history=example.history, n=50)
        for entry in example.entries:
            item, score, *_ = served[entry.rank - 1]
            assert entry.recommendation.item == item
            shown = sum(reason.contribution for reason, _ in entry.reasons)
            assert shown == pytest.approx(score, rel=0.005)


def test_an_item_that_few_users_have_is_never_named():
    histories = [["a", "rare", "b", "c"]] * (MIN_USERS - 1) + [["a", "b", "c"]]
    found = examples(fitted(histories))
    named = {item for example in found for item in example.history}
    named |= {entry.recommendation.item for example in found for entry in example.entries}
    assert named == {"a", "b", "c"}


def test_a_log_of_a_few_users_gives_no_example():
    assert examples(fitted([["a", "b", "a", "a", "a", "a"], ["b", "c"]])) == []
