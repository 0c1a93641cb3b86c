from types import SimpleNamespace

import numpy as np
import pytest

import recs
from flows.report import glossary
from flows.report.sweeps import effect, sweeps
from flows.tuning.search import Trial
from flows.tuning.tuned import Tuned
from recs.models.families import FAMILIES


def test_a_setting_that_is_best_in_the_middle_matters_and_an_idle_one_does_not():
    used, idle = np.random.default_rng(0).random((2, 30))
    scores = list(1 - (used - 0.5) ** 2)
    found, chance = effect("used", used.tolist(), scores), effect("idle", idle.tolist(), scores)
    assert found.clear and found.best[0] < 0.5 < found.best[1]
    assert not chance.clear and chance.gap < found.gap


@pytest.mark.parametrize(("worse", "better"), [("union", "power"), (None, 7.0), (16, 256)])
def test_choices_are_compared_as_they_are(worse, better):
    found = effect("choice", [worse] * 5 + [better], [0.1] * 5 + [0.3])
    assert found.best == [better] and found.gap == pytest.approx(0.2)


@pytest.mark.parametrize("values", [[1, 2, 3], [5] * 10])
def test_too_few_trials_or_values_give_no_estimate(values):
    assert effect("setting", values, list(range(len(values)))) is None


def test_a_setting_is_judged_only_on_the_trials_that_set_it():
    tried = [({"early": x}, 0.1 + x / 100) for x in range(4)]
    tried += [({"late": x}, 0.5) for x in range(4)] + [({"late": 9}, None)]
    trials = [
        Trial(number, None, params, score and {"m": score}, (), 0, None if score else "failed")
        for number, (params, score) in enumerate(tried)
    ]
    tuned = Tuned("als", trials[4], trials, "study", 0, None)
    (sweep,) = sweeps(SimpleNamespace(families={"als": tuned}, metric="m"))
    gaps = {found.setting: found.gap for found in sweep.effects}
    assert gaps == pytest.approx({"early": 0.02, "late": 0})
    assert list(sweep.scores) == list(range(1, 9))


def test_in_a_walk_a_setting_is_not_credited_with_other_settings_gains():
    steps = [
        ((0, 0, 0), 0.10),  # weights not yet fitted
        ((1, 0, 0), 0.20),
        ((2, 0, 0), 0.201),
        ((2, 1, 0), 0.25),
        ((2, 2, 0), 0.30),
        ((2, 3, 0), 0.29),
    ]
    names = ("idle", "strong", "unreached")
    trials = [
        Trial(
            number, None, dict(zip(names, at, strict=True)), {"hit_rate_at_10": score}, (), 0, None
        )
        for number, (at, score) in enumerate(steps)
    ]
    result = SimpleNamespace(
        families={"blend": Tuned("blend", trials[4], trials, "study", 0, None)},
        metric="hit_rate_at_10",
        split={"validation_cases": 2000},
    )
    strong, idle = sweeps(result)[0].effects
    assert (strong.setting, strong.best, strong.clear) == ("strong", [2], True)
    assert (idle.setting, idle.clear) == ("idle", False)
    assert [strong.gap, idle.gap] == pytest.approx([0.099, 0.001])


def test_the_glossary_covers_the_blend_and_all_that_is_tuned():
    tuned = {name for family in FAMILIES.values() for name in family.tuned}
    assert tuned | recs.Blend.declared().keys() <= glossary.SETTINGS.keys()
