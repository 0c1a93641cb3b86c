from types import SimpleNamespace

import numpy as np
import pytest

from flows.report.sweeps import effect, sweeps
from flows.training.result import Tuned
from flows.tuning.search import Trial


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
    tuned = Tuned("blend", trials[4], trials, "study", 0, None)
    (sweep,) = sweeps(SimpleNamespace(families={"blend": tuned}, metric="m"))
    gaps = {found.setting: found.gap for found in sweep.effects}
    assert gaps == pytest.approx({"early": 0.02, "late": 0})
    assert list(sweep.scores) == list(range(1, 9))
