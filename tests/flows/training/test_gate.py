from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

import recs
from flows.training import gate
from recs.data.events import DAY, NANOSECONDS
from recs.data.splits import split
from recs.evaluation import Difference, compare, evaluate

METRIC = "ndcg_at_10"


@pytest.fixture(scope="module")
def shop():
    return recs.simulate_shop(600, 100, 8000, days=100).events


@pytest.fixture(scope="module")
def retail(real_data):
    return recs.read_events(real_data / "online-retail" / "events.parquet")


def days(events):
    return (events.time - events.time.min()) / (DAY * NANOSECONDS)


def chance(events):
    return np.random.default_rng(0).random(len(events))


def fault(today, champions):
    return gate.log_fault(today, gate.coverage(champions))


def on_test(settings, fold):
    return evaluate(settings.fit(fold.train), fold.cases)


def test_the_same_a_longer_and_a_rolled_log_pass(shop):
    first, later = shop.where(days(shop) < 60), shop.where(days(shop) > 30)
    assert [fault(log, first) for log in (first, shop, later)] == [None] * 3


def test_a_window_that_shares_no_period_passes(shop):
    assert fault(shop.where(days(shop) > 55), shop.where(days(shop) < 45)) is None


def test_a_quiet_season_passes(shop):
    quiet = shop.where((days(shop) > 40) & ((days(shop) < 50) | (chance(shop) < 0.05)))
    busy = shop.where(days(shop) < 50)
    assert len(quiet) < len(busy) / 2
    assert fault(quiet, busy) is None


@pytest.mark.parametrize(
    ("passes", "fails", "words"),
    [
        (lambda e: days(e) < days(e).max() - 0.5, lambda e: days(e) < days(e).max() - 1.5, "ends"),
        (lambda e: days(e) > 48, lambda e: days(e) > 52, "under half"),
        (lambda e: chance(e) > 0.22, lambda e: chance(e) > 0.28, "has lost 28%"),
    ],
)
def test_each_rule_has_its_limit(passes, fails, words, shop):
    assert fault(shop.where(passes(shop)), shop) is None
    assert words in fault(shop.where(fails(shop)), shop)


def test_new_events_do_not_hide_lost_ones(shop):
    today, before = (
        shop.where((days(shop) > 55) | (chance(shop) < 0.5)),
        shop.where(days(shop) < 55),
    )
    assert len(today) > len(before)
    assert "has lost" in fault(today, before)


def test_without_a_clock_only_the_size_counts(shop):
    log = recs.read_events(shop.to_frame()[["user", "item"]])
    assert fault(log.where(chance(log) > 0.1), log) is None
    assert "has lost" in fault(log.where(chance(log) > 0.5), log)


def test_a_tie_keeps_the_champions_settings(shop):
    fold = split(shop).test
    good, poor = on_test(recs.BIS(active_window=3), fold), on_test(recs.Popular(), fold)
    pairs = [(good, poor), (poor, good), (good, good)]
    assert [gate.is_ahead(*pair, METRIC)[0] for pair in pairs] == [True, False, False]


def test_only_a_significant_loss_to_popular_is_refused():
    assert gate.refusal(None, Difference(-0.01, -0.03, 0.01), METRIC) is None
    assert "worse than popular" in gate.refusal(None, Difference(-0.02, -0.03, -0.01), METRIC)


@pytest.mark.parametrize("window", [None, 30], ids=["growing", "rolling"])
def test_monthly_replays_of_a_real_shop_are_never_refused(window, retail):
    ends = [month.value for month in pd.date_range("2011-01-01", "2012-01-01", freq="MS")]
    span = (window or 1000) * DAY * NANOSECONDS
    logs = (retail.where((retail.time < end) & (retail.time >= end - span)) for end in ends[:-1])
    for before, today in pairwise(logs):
        fold = split(today).test
        lead = compare(on_test(recs.Blend(), fold), on_test(recs.Popular(), fold), METRIC)
        assert gate.refusal(fault(today, before), lead, METRIC) is None, today


@pytest.mark.parametrize(
    ("keep", "words"),
    [
        (lambda log: log.time < np.quantile(log.time, 0.2), "ends on"),
        (lambda log: days(log) > days(log).max() - 45, "under half"),
        (lambda log: chance(log) < 0.5, "has lost 50%"),
    ],
)
def test_a_real_shops_broken_logs_are_refused(keep, words, retail):
    assert words in fault(retail.where(keep(retail)), retail)
