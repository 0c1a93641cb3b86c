from collections import defaultdict
from dataclasses import replace

import pytest

import recs
from tests import reference
from tests.reference import log_of, random_rows, told

MODELS = [
    recs.ItemKNN(),
    recs.ItemKNN(similarity="cosine", active_window=3),
    recs.ItemKNN(window_ratio=0.5),
    recs.ItemKNN(decay=1e-4, max_user_items=9),
    recs.BIS(max_gap=3, reverse_factor=0.4, decay=1e-4),
    recs.BIS(max_gap=2, reverse_factor=0, active_window=None, decay=None, max_user_items=9),
    recs.BIS(max_gap=10**9, reverse_factor=1),
    recs.BIS(
        max_gap=4,
        reverse_factor=1,
        gap_power=0.7,
        reverse_weight=0.3,
        pair_half_life=2,
        divisor="power",
        source_power=0.6,
        target_power=0.3,
        shrinkage=2,
        power=0.5,
        recency=0.9,
    ),
]


def similarities(fitted):
    return {
        (source, found.item): found.score
        for source in fitted.items.index
        for found in fitted.similar(source, n=1000)
        if found.source == "model"
    }


def test_the_papers_example():
    events = told(u1="b x c", u2="b c", u3="b c", u4="c y b")
    assert similarities(recs.BIS(max_gap=2, reverse_factor=0.5).fit(events))["b", "c"] == 0.75
    assert similarities(recs.ItemKNN().fit(events))["b", "c"] == 1


def test_a_user_counts_once_for_repeats():
    assert similarities(recs.ItemKNN().fit(told(u1="A A B", u2="A B")))["A", "B"] == 1


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("model", MODELS)
def test_scores_match_the_reference(model, seed):
    rows = random_rows(seed, items=(25, 60, 200)[seed])
    fitted, pairs = model.fit(log_of(rows)), reference.similarity(rows, model)
    assert similarities(fitted) == pytest.approx(pairs, rel=1e-5)
    for user, line in reference.timelines(rows).items():
        own, expected = reference.history(line), defaultdict(float)
        weights = reference.neighbor_weights(rows, own, model)
        for (j, i), value in pairs.items():
            if weights.get(j) and i not in own:
                expected[i] += weights[j] * value
        found = {r.item: r.score for r in fitted.recommend(user, n=1000) if r.source == "model"}
        assert found == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("model", [MODELS[0], MODELS[4], MODELS[-1]])
def test_neighbours_are_cut_per_target(model):
    rows = random_rows(5)
    kept = similarities(replace(model, neighbors=3).fit(log_of(rows)))
    pairs = reference.similarity(rows, model)
    for target in {i for _, i in pairs}:
        best = sorted(value for (_, i), value in pairs.items() if i == target)[-3:]
        assert sorted(v for (_, i), v in kept.items() if i == target) == pytest.approx(best)


def test_a_tiny_decay_serves_both_the_absent_user_and_the_live_one():
    rows = [("old", "A", 0), ("u", "A", 10**7), ("u", "B", 10**7 + 5000)]
    fitted = recs.BIS(decay=1e-12).fit(log_of(rows))
    assert fitted.recommend("old") == fitted.recommend(history=["A"]) == [("B", 0.5, "model", ())]


def test_crawlers_are_counted():
    events = told(crawler="A B C D E", u1="A B")
    fitted = recs.ItemKNN(max_user_items=4).fit(events)
    assert fitted.trained.crawlers == 1
    assert similarities(fitted) == {("A", "B"): 1, ("B", "A"): 1}


def test_decay_is_off_without_a_clock_and_shown_as_a_half_life():
    rows = random_rows(0)
    order = log_of(rows, timing="order")
    assert (
        recs.BIS(decay=1e-9)
        .fit(order)
        .recommend_all()
        .equals(recs.BIS(decay=None).fit(order).recommend_all())
    )
    assert recs.BIS().notes(order) == {}
    assert recs.BIS(decay=0.01).notes(log_of(rows)) == {"decay": "a half-life of 136.4 days"}


def test_a_crawler_of_few_items_and_many_pairs_is_left_out_where_pairs_are_weighed():
    rows = [("bot", item, day) for item in "ABC" for day in range(5)] + [("u", "A", 0)]
    models = (recs.BIS(max_user_items=10, gap_power=power) for power in (0, 1))
    assert [model.fit(log_of(rows)).trained.crawlers for model in models] == [0, 1]
