import signal
import time
from contextlib import suppress
from dataclasses import replace

import optuna
import pytest

import recs
from flows.tuning.search import search
from recs.data.splits import split
from recs.models.families import FAMILIES


@pytest.fixture(scope="module")
def fold():
    return split(recs.simulate_shop(600, 100, 8000).events).validation


def settings(result):
    return [trial.settings for trial in result.trials]


@pytest.mark.parametrize("name", FAMILIES)
def test_the_first_trial_is_the_default_and_runs_whatever_the_time(fold, name):
    assert settings(search(FAMILIES[name], fold, deadline=time.time())) == [FAMILIES[name].default]


@pytest.mark.parametrize("name", ["bis", "blend"])
def test_a_resumed_study_ends_as_an_unbroken_one_would(fold, name):
    storage, seen = optuna.storages.InMemoryStorage(), []
    search(FAMILIES[name], fold, storage=storage, study_name="s", trials=4)
    resumed = search(
        FAMILIES[name], fold, storage=storage, study_name="s", trials=9, on_trial=seen.append
    )
    assert settings(resumed) == settings(search(FAMILIES[name], fold, trials=9))
    assert [trial.number for trial in seen] == [4, 5, 6, 7, 8]
    assert resumed.best.metrics["ndcg_at_10"] == resumed.study.best_value
    assert resumed.best.number > 0


def test_a_space_that_is_used_up_ends_the_search(fold):
    assert len(search(FAMILIES["popular"], fold).trials) == 1
    result = search(FAMILIES["ji-uwin"], fold, ranges={"active_window": [1, 3], "neighbors": 7})
    assert sorted((one.active_window, one.neighbors) for one in settings(result)) == [
        (1, 7),
        (2, 7),
        (3, 7),
    ]


def test_a_trial_fails_alone(fold):
    result = search(FAMILIES["als"], fold, trials=6, ranges={"alpha": {"choices": [1e38, 5.0]}})
    assert "floating point" in result.trials[0].error
    assert result.best.settings.alpha == 5
    assert search(FAMILIES["als"], fold, trials=2, ranges={"alpha": 1e38}).best is None


def test_the_blend_starts_from_its_parts_and_then_the_champion(fold):
    parts = {"als": recs.ALS(32, alpha=3), "trending": recs.Popular(2)}
    champion = replace(recs.Blend(), power=0.33)
    _, informed, held = settings(
        search(FAMILIES["blend"], fold, trials=3, parts=parts, starts=[champion])
    )
    assert (informed.factors, informed.alpha, informed.half_life, held.power) == (32, 3, 2, 0.33)


def test_fixed_weights_stay(fold):
    for ranges in ({"taste": 0}, {"taste": 0.123}):
        found = settings(search(FAMILIES["blend"], fold, trials=3, ranges=ranges))
        assert {one.taste for one in found} == {ranges["taste"]}


@pytest.mark.parametrize(
    ("ranges", "message"),
    [
        ({"alfa": 1}, "no setting 'alfa'"),
        ({"alpha": [5, 1]}, "low, high"),
        ({"factors": [0, 8]}, "1 to 512"),
    ],
)
def test_bad_ranges_are_named(fold, ranges, message):
    with pytest.raises(recs.RecsError, match=message):
        search(FAMILIES["als"], fold, ranges=ranges)


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_ctrl_c_inside_a_kernel_ends_the_search(fold):
    search(FAMILIES["cs"], fold, trials=1)
    before, failed = signal.signal(signal.SIGVTALRM, signal.default_int_handler), []
    recs.set_threads(1)  # kernels then run on the thread that takes signals
    try:
        for moment in range(1, 21):
            with suppress(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_VIRTUAL, moment / 400)
                while signal.getitimer(signal.ITIMER_VIRTUAL)[0]:
                    search(FAMILIES["cs"], fold, on_trial=lambda trial: failed.append(trial.error))
                signal.raise_signal(signal.SIGVTALRM)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)
        recs.set_threads(None)
    assert not any(failed)
