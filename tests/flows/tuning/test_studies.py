import optuna

from flows.home import Home
from flows.tuning import studies


def test_a_sweep_resumes_only_if_unfinished_and_under_equal_conditions(tmp_path):
    home = Home(tmp_path)
    first, resumed = studies.begin_sweep(home, "shop", ["data", "time"])
    assert not resumed
    assert studies.begin_sweep(home, "shop", ["data", "time"]) == (first, True)
    second, resumed = studies.begin_sweep(home, "shop", ["data", "last"])
    assert (second == first, resumed) == (False, False)
    studies.end_sweep(home, "shop")
    assert not studies.begin_sweep(home, "shop", ["data", "last"])[1]


def test_a_line_that_a_kill_cut_short_costs_no_finished_trial(tmp_path):
    path = studies.journal(Home(tmp_path))
    for run in range(3):
        storage = studies.open_storage(str(path), f"process {run}")
        study = optuna.create_study(storage=storage, study_name="s", load_if_exists=True)
        study.add_trial(optuna.trial.create_trial(value=run))
        with path.open("a") as file:
            file.write('{"op_code":4,"work')
    assert [trial.value for trial in study.trials] == [0, 1, 2]
