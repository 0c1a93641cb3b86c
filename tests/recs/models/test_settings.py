import json
from dataclasses import dataclass

import numpy as np
import pytest

import recs
from recs.models import from_dict, memory
from recs.models.families import FAMILIES
from tests.reference import log_of, random_rows, told


@pytest.mark.parametrize(
    ("model", "setting", "value", "message"),
    [
        (recs.ALS, "factors", 0, "factors must be a whole number from 1 to 512, not 0"),
        (recs.ALS, "factors", 2.5, "whole number"),
        (recs.ALS, "factors", True, "whole number"),
        (recs.ALS, "alpha", float("nan"), "alpha must be a number at least 0"),
        (recs.ALS, "alpha", None, "not None"),
        (recs.ALS, "regularization", 0, "above 0"),
        (recs.ItemKNN, "similarity", "dice", "one of 'jaccard', 'cosine'"),
        (recs.ItemKNN, "window_ratio", 1.5, "from 0 to 1"),
        (recs.BIS, "decay", "fast", "decay must be a number above 0"),
    ],
)
def test_a_bad_setting_is_named_with_its_range(model, setting, value, message):
    with pytest.raises(recs.RecsError, match=message):
        model(**{setting: value})


@pytest.mark.parametrize("family", FAMILIES.values(), ids=FAMILIES)
def test_settings_survive_json(family):
    assert from_dict(json.loads(json.dumps(family.default.to_dict()))) == family.default


def test_numpy_numbers_become_plain():
    assert json.dumps(recs.ALS(np.int64(8), np.float32(2)).to_dict()).count('"alpha": 2.0') == 1


def test_ranges_follow_the_log():
    rows = random_rows(0)
    assert "decay" in FAMILIES["bis"].space(log_of(rows))
    assert "decay" not in FAMILIES["bis"].space(log_of(rows, timing="order"))
    hits, seconds = (log_of([(*row[:3], value) for row in rows]) for value in (1, 100))
    assert (
        FAMILIES["als"].space(seconds)["alpha"].high
        == FAMILIES["als"].space(hits)["alpha"].high / 100
    )


def test_a_fit_that_cannot_fit_in_memory_is_refused():
    items = int((memory.available() / 8) ** 0.5)
    events = log_of([(item // 2, item, 0) for item in range(items)])
    with pytest.raises(recs.RecsError, match=r"needs about [\d.]+ GB.*Lower neighbors"):
        recs.BIS(neighbors=items).fit(events)


def test_fit_asks_for_events():
    with pytest.raises(recs.RecsError, match="read_events"):
        recs.ALS().fit(told(u1="A").to_frame())


def test_trending_prefers_what_is_recent():
    events = log_of([(u, "old", 0) for u in range(4)] + [(9, "new", 86_400 * 3), (8, "other", 0)])
    assert recs.Popular().fit(events).recommend(8)[0][:2] == ("old", 1)
    found = recs.Popular(half_life=1).fit(events).recommend(8)
    assert {item: score for item, score, *_ in found} == pytest.approx({"new": 1, "old": 0.5})


def test_a_new_model_is_told_how_to_declare_a_setting():
    @dataclass(frozen=True)
    class Plain(recs.Popular):
        depth: int = 3

    with pytest.raises(TypeError, match=r"Plain.depth as Annotated"):
        Plain()
