from types import SimpleNamespace

import pytest

import recs
from flows.options import Training
from flows.tuning import plan


def test_the_blend_keeps_half_of_the_time_when_every_family_uses_its_share(monkeypatch):
    clock, shares = [0.0], {}
    monkeypatch.setattr(plan, "time", SimpleNamespace(time=lambda: clock[0]))
    waiting = plan.families(Training())
    while waiting:
        name = waiting.pop(0)
        end = plan.deadline(name, waiting, 100)
        shares[name], clock[0] = end - clock[0], end
    assert (shares["blend"], clock[0]) == (pytest.approx(50), 100)
    assert shares["bis"] > shares["ji"] > 0


def test_families_run_in_their_own_order():
    assert plan.families(Training(models="blend,als,als")) == ["als", "blend"]


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"models": "alss"}, "Did you mean 'als'"),
        ({"metric": "ndcg@10"}, "Did you mean 'ndcg_at_10'"),
        ({"ranges": {"factors": 3}}, "a table for each family"),
        ({"ranges": {"bsi": {}}}, "Did you mean 'bis'"),
        ({"ranges": {"als": {"factor": 3}}}, "Did you mean 'factors'"),
        ({"ranges": {"als": {"factors": [0, 8]}}}, "factors must be"),
    ],
)
def test_a_bad_plan_is_refused_before_any_tuning(given, words):
    options = Training(**given)
    with pytest.raises(recs.RecsError, match=words):
        plan.check(options)
        plan.check_ranges(options, recs.simulate_shop(10, 10, 50).events)
