import numpy as np
import pytest

from recs.data.histories import Queries
from recs.data.splits import Cases
from recs.evaluation import Evaluation, compare
from recs.evaluation.intervals import interval
from recs.evaluation.metrics import ndcg
from recs.kernels.sparse import starts


def scored(*pairs):
    """Each pair is a truth and a list, as letters. "?" is an item that the model does not know."""
    lists = np.full((len(pairs), 20), -1, np.int32)
    for row, (_, listed) in enumerate(pairs):
        lists[row, : len(listed)] = [ord(item) - 65 for item in listed]
    truth = np.array([max(ord(item) - 65, -1) for own, _ in pairs for item in own], np.int32)
    sizes = np.array([len(own) for own, _ in pairs])
    cases = Cases(Queries.of_users(np.arange(len(pairs))), starts(sizes), truth, sizes, 0, 0)
    return Evaluation.of_lists(lists, cases, np.arange(26))


def test_one_truth_at_the_top():
    metrics = scored(("A", "ABCDE")).metrics
    assert (metrics["precision_at_5"], metrics["recall_at_5"]) == (0.2, 1)
    assert metrics["f1_at_5"] == pytest.approx(1 / 3)
    assert metrics["coverage_at_10"] == 5 / 26


def test_ndcg_is_relative_to_the_best_list_of_that_length():
    result = scored(("ABC", "BC"), ("ABC", "XA"))
    assert ndcg(result.hits[:, :2], np.array([3, 3])) == pytest.approx([1, 0.3869], abs=1e-4)


def test_ranks():
    metrics = scored(("AB", "XAYZWVB")).metrics
    assert (metrics["mrr_at_5"], metrics["map_at_5"]) == (0.5, 0.25)
    assert metrics["map_at_10"] == pytest.approx((1 / 2 + 2 / 7) / 2)


def test_empty_lists_and_unknown_items_are_misses():
    assert scored(("A", "A"), ("A", "")).metrics["hit_rate_at_10"] == 0.5
    result = scored(("?A", "A"), ("?", "Z"))
    assert result.per_case("recall_at_20").tolist() == [0.5, 0]
    assert [group["group"] for group in result.by_popularity("recall_at_5")] == ["top 1%", "new"]


def test_the_interval_matches_a_plain_bootstrap():
    random = np.random.default_rng(0)
    values = random.random(500) * (random.random(500) < 0.3)
    plain = np.quantile(random.choice(values, (4000, 500)).mean(axis=1), [0.025, 0.975])
    assert interval(values) == pytest.approx(plain, abs=0.002)


def test_differences_are_paired():
    common = [("A", "A"), ("A", "B")] * 100
    difference = compare(
        scored(*common, *[("A", "A")] * 6), scored(*common, *[("A", "B")] * 6), "hit_rate_at_5"
    )
    assert 0 < difference.low < difference.mean == pytest.approx(6 / 206)
