"""What must hold for every family."""

import random
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

import recs
from recs.data.splits import split, time_fold
from recs.evaluation import evaluate
from recs.models.families import FAMILIES
from recs.models.workbench import Workbench
from tests.reference import log_of, random_rows, told

pytestmark = pytest.mark.parametrize("model", [f.default for f in FAMILIES.values()], ids=FAMILIES)

ROWS = random_rows(0, users=60, items=90, events=700)


@pytest.fixture(scope="module")
def shop():
    return recs.simulate_shop(2500, 300, 50_000, seed=1).events


def items(found):
    return [one.item for one in found]


def personal(model):
    return not isinstance(model, recs.Popular)


def test_no_seen_item_and_no_padding(model):
    assert items(model.fit(told(u1="A B", u2="A B C")).recommend("u1", n=5)) == ["C"]


def test_the_fallback_follows_the_model(model):
    found = model.fit(told(u1="A", u2="A B", u3="Z")).recommend("u1", n=5)
    assert sorted(items(found)) == ["B", "Z"]
    if isinstance(model, recs.ItemKNN | recs.BIS):
        assert [(one.item, one.source) for one in found] == [("B", "model"), ("Z", "fallback")]


def test_filters(model):
    fitted = model.fit(log_of(ROWS))
    whole = fitted.recommend("u1", n=1000)
    assert fitted.recommend("u1", n=3, exclude=[*items(whole[-2:]), "unknown"]) == whole[:3]
    assert fitted.recommend("u1", n=3, exclude=items(whole[:2])) == whole[2:5]
    assert fitted.recommend("u1", n=50, allow=items(whole[::3])) == whole[::3]
    small = model.fit(told(u1="A", u2="A B C"))
    assert items(small.recommend("u1", allow=["A", "C"])) == ["C"]
    assert small.recommend("u1", allow=[]) == []


def test_a_shorter_list_starts_a_longer_one_despite_ties(model):
    fitted = model.fit(log_of([("u1", "A", 0), *(("u2", item, 0) for item in "ABCDEFGHI")]))
    assert fitted.recommend("u1", n=3) == fitted.recommend("u1", n=6)[:3]


def test_unknown_users_and_items(model):
    fitted = model.fit(told(u1="A B", u2="A B C"))
    assert [one.source for one in fitted.recommend("nobody")] == ["fallback"] * 3
    assert fitted.recommend(history=["A", "NEW"]) == fitted.recommend(history=["A"])
    assert fitted.recommend(history=["A"])[0].source == "model"
    assert fitted.recommend(history=["NEW"]) == fitted.recommend("nobody") == fitted.recommend()


def test_a_whole_number_means_its_text(model):
    fitted = model.fit(told(**{"196": "1", "7": "1 2"}))
    assert fitted.recommend(196) == fitted.recommend("196") == fitted.recommend(np.int64(196))
    assert fitted.recommend(196)[0][::2] == ("2", "model")
    assert fitted.recommend(history=[1]) == fitted.recommend(history=["1"])


def test_a_history_follows_the_stored_one(model):
    fitted = model.fit(told(u1="A B", u2="A B C D", u3="A B C D"))
    (found,) = fitted.recommend("u1", history=["C"], explain=True)
    assert found.item == "D"
    assert not personal(model) or {reason.item for reason in found.reasons} >= {"A", "B", "C"}


def test_repeats_are_saved_with_the_model_and_can_be_overridden(model):
    fitted = model.fit(told(u1="A B", u2="A B C"), repeats=True)
    assert sorted(items(fitted.recommend("u1"))) == ["A", "B", "C"]
    assert items(fitted.recommend("u1", repeats=False)) == ["C"]


def test_reasons_add_up_also_after_loading(model, tmp_path):
    fitted = (replace(model, iterations=2) if isinstance(model, recs.ALS) else model).fit(
        log_of(ROWS)
    )
    fitted.save(tmp_path / "model")
    loaded = recs.load(tmp_path / "model")
    for query in ({"user": "u1"}, {"history": ["i1", ["i3", "i2"], "i1"], "repeats": True}, {}):
        found = fitted.recommend(n=90, explain=True, **query)
        assert found == loaded.recommend(n=90, explain=True, **query)
        assert [one[:3] for one in found] == [one[:3] for one in fitted.recommend(n=90, **query)]
        for one in found:
            contributions = [reason.contribution for reason in one.reasons]
            assert sum(contributions) == pytest.approx(one.score, rel=1e-6, abs=1e-12)
            assert contributions == sorted(contributions, reverse=True)


def test_degenerate_logs_give_finite_scores(model):
    hard = {"factors": 32, "regularization": 1e-9} if hasattr(model, "factors") else {}
    for events in (told(a="A", b="B", c="C", d="D"), told(a="A B", b="A B", c="A B"), told(a="A")):
        found = replace(model, **hard).fit(events).recommend("a", repeats=True, explain=True)
        assert found
        assert np.isfinite(
            [[one.score, *(r.contribution for r in one.reasons)][-1] for one in found]
        ).all()


def test_a_basket_has_no_order(model):
    fitted = model.fit(log_of([(user, item, 0) for user in range(20) for item in "ABC"]))
    assert fitted.recommend(history=[["A", "B"]]) == fitted.recommend(history=[["B", "A"]])
    (forth,), (back,) = (fitted.similar(a, allow=[b]) for a, b in ("AB", "BA"))
    assert forth.score == pytest.approx(back.score, rel=0.05 if hasattr(model, "seed") else 0)


def test_row_order_does_not_matter(model):
    shuffled = random.Random(0).sample(ROWS, len(ROWS))
    assert (
        model.fit(log_of(ROWS)).recommend_all().equals(model.fit(log_of(shuffled)).recommend_all())
    )


def test_threads_and_batches_do_not_matter(model, shop):
    try:
        recs.set_threads(1)
        serial = model.fit(shop).recommend_all()
        recs.set_threads(3)
        fitted = model.fit(shop)
        assert fitted.recommend_all().equals(serial)
    finally:
        recs.set_threads(None)
    users = serial["user"].unique()[::20]
    with ThreadPoolExecutor(4) as pool:
        singly = [one[:3] for found in pool.map(fitted.recommend, users) for one in found]
    assert singly == list(serial[serial["user"].isin(users)].iloc[:, 2:].itertuples(index=False))
    assert Workbench(shop).fit(model, store_users=False).recommend_all().equals(serial)


def test_pruned_lists_are_the_head_of_the_whole_ranking(model, shop):
    fitted = model.fit(shop)
    whole = fitted.recommend_all(n=300)
    assert fitted.recommend_all(n=7).equals(whole[whole["rank"] <= 7].reset_index(drop=True))
    assert (whole[whole["source"] == "model"].groupby("user")["score"].diff().dropna() <= 0).all()


def test_memory_stays_far_below_a_dense_matrix(model):
    draws = np.random.default_rng(0).integers(20_000, size=(20_000, 3))
    rows = [(user, item, at) for user, own in enumerate(draws) for at, item in enumerate(own)]
    events = log_of(rows + [("crawler", item, item) for item in range(10_000)])
    model.fit(told(u1="A B")).warm()
    tracemalloc.start()
    fitted = (replace(model, epochs=1) if isinstance(model, recs.Blend) else model).fit(events)
    assert len(fitted.recommend("crawler", explain=True)) == 10
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000**2 * 4 / 8


def test_evaluation_scores_the_lists_that_are_served(model):
    events = log_of(random_rows(2, users=60, items=150, events=900, instants=60))
    fold = split(events, "time").test
    fitted, frame = model.fit(fold.train), events.to_frame()
    hits, cut = evaluate(fitted, fold.cases).hits, fold.train.to_frame()["timestamp"].max()
    cases, followed = fold.cases, 0
    for case, code in enumerate(cases.queries.user):
        own = frame[frame["user"] == fitted.users[code]]
        before = own[: cases.history_lengths[case]]
        baskets = [
            list(one["item"]) for _, one in before[before["timestamp"] > cut].groupby("timestamp")
        ]
        truth = set(own[own["timestamp"] == own["timestamp"].iloc[len(before)]]["item"])
        served = fitted.recommend(fitted.users[code], history=baskets, n=20)
        assert [item in truth for item in items(served)] == hits[case].tolist()
        followed += bool(baskets)
    assert hits.any()
    assert followed


def test_nothing_after_the_cut_reaches_the_model(model):
    changed = [
        row if row[2] < 400_000 else ("spy", f"new{at}", row[2], 9) for at, row in enumerate(ROWS)
    ]
    cut = log_of([("u", "i", 400_000)]).time[0]
    first, second = (
        model.fit(time_fold(log_of(rows), cut, 2**62, np.random.default_rng(0)).train)
        for rows in (ROWS, changed)
    )
    assert first.recommend_all().equals(second.recommend_all())


def test_nothing_is_learnt_from_noise(model):
    draws = np.random.default_rng(0).integers([3000, 200, 10**7], size=(15_000, 3))
    fold = split(log_of(draws.tolist()), "last").test
    assert (
        evaluate(model.fit(fold.train), fold.cases).interval("hit_rate_at_10")[0] < 10 / 195 + 0.004
    )


def test_the_simulated_shop_is_learnt(model, shop):
    fold = split(shop).test
    hit_rate = evaluate(model.fit(fold.train), fold.cases).metrics["hit_rate_at_10"]
    assert hit_rate > (5 if personal(model) else 2) * 10 / 300
