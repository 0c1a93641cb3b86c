import json
import os
import subprocess
import sys
import tomllib
from dataclasses import fields

import pytest

import flows
from flows.cli import commands
from flows.cli.config import configured
from flows.cli.main import main
from flows.home import Home
from flows.terminal import show_table
from recs import RecsError
from tests.flows import reference


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "environ", os.environ.copy())  # a command sets variables
    (tmp_path / "log.csv").write_text("who,what\na,x\nb,y\n")
    return tmp_path


def test_the_reference_page_is_in_step_with_the_declarations():
    assert reference.PAGE.read_text() == reference.render(), "Run python -m tests.flows.reference"


@pytest.mark.parametrize("name", commands.COMMANDS)
def test_every_command_has_help_and_the_common_options(name, capsys):
    with pytest.raises(SystemExit) as stop:
        main([name, "--help"])
    text = capsys.readouterr().out
    assert stop.value.code == 0
    assert all(flag in text for flag in ("--home", "--name", "--config", "--json", "--threads"))


def test_help_takes_a_command(capsys):
    with pytest.raises(SystemExit):
        main(["help", "train"])
    assert "--trials" in capsys.readouterr().out


def test_compiling_is_told_once_and_a_cached_kernel_is_not(folder):
    command = [sys.executable, "-m", "flows", "inspect", "log.csv", "--user=who", "--item=what"]
    fresh = os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache")}
    runs = [subprocess.run(command, env=fresh, capture_output=True, check=True) for _ in range(2)]
    assert [run.stderr.count(b"Compiling") for run in runs] == [1, 0]


def test_help_and_options_import_no_heavy_library():
    script = (
        "import sys; from flows.cli import main, commands;"
        "[*map(commands.load, commands.COMMANDS)];"
        "print(*{'numpy', 'pandas', 'prefect', 'mlflow', 'optuna'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("trian", "Did you mean 'train'?"),
        ("train log.csv --trails 3", "Did you mean '--trials'?"),
        ("train log.csv --trials 0", "--trials must be 1 or more, not 0"),
        ("train log.csv --trials many", "--trials must be a whole number"),
        ("train log.csv --timeout nan", "--timeout must be a number"),
        ("train log.csv --split tim", "Did you mean 'time'?"),
        ("train log.csv --name ../up", "--name must be"),
        ("train log.csv other.csv", "one argument too many"),
        ("train", "Name a log"),
        ("train missing.csv", "missing.csv"),
        ("train log.csv --catalog missing.csv", "missing.csv"),
        ("train log.csv --config missing.toml", "Check --config"),
        ("inspect log.csv --user nobody --item what", "nobody"),
        ("recommend --user a", "Run `recs train EVENTS`"),
        ("recommend --user a -n 0", "-n must be 1 or more"),
        ("similar", "Name an item"),
        ("retrain", "Run `recs train EVENTS`"),
        ("models", "Run `recs train EVENTS`"),
        ("promote 1", "Run `recs train EVENTS`"),
        ("rollback", "Run `recs train EVENTS`"),
        ("prune", "Run `recs train EVENTS`"),
        ("init postgresql://me:secret@localhost/shop --table t", "${DB_PASSWORD}"),
    ],
)
def test_a_mistake_exits_2_with_one_message_and_writes_nothing(line, words, folder, capsys):
    assert main(line.split()) == 2
    out, err = capsys.readouterr()
    assert (out, err.count("\n")) == ("", 1)
    assert words in err
    assert [path.name for path in folder.iterdir()] == ["log.csv"]


def test_a_variable_beats_a_table_which_beats_the_top_level(folder, monkeypatch):
    (folder / "recs.toml").write_text(
        "trials = 2\nseed = 2\nmin-events = 2\n[train]\nseed = 3\ntrials = 3"
    )
    monkeypatch.setenv("RECS_TRIALS", "4")
    assert configured("train", None) == {"trials": 4, "seed": 3, "min_events": 2}


def test_a_flag_beats_the_file(folder, capsys):
    (folder / "recs.toml").write_text('events = "log.csv"\nuser = "wrong"\nitem = "what"')
    assert main(["inspect", "--user", "who", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["users"] == 2


def test_a_column_is_no_user_and_the_demo_keeps_its_own_name(folder):
    (folder / "recs.toml").write_text('user = "CustomerID"\nname = "shop"')
    assert configured("recommend", None) == {"name": "shop"}
    assert configured("demo", None) == {}


def test_paths_start_at_the_file(folder):
    (folder / "conf").mkdir()
    (folder / "conf" / "a.toml").write_text('events = "e.csv"\ncatalog = "postgresql://h/d"')
    found = configured("train", "conf/a.toml")
    assert found == {"events": "conf/e.csv", "catalog": "postgresql://h/d"}


def test_a_web_address_in_the_file_is_no_path_and_keeps_its_password_hidden(folder, capsys):
    (folder / "recs.toml").write_text('events = "https://me:hunter2@localhost/log.csv"')
    assert main(["inspect"]) == 2
    assert "https://me:***@localhost/log.csv is not a local file" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("trails = 3", "Did you mean 'trials'"),
        ("[trian]\ntrials = 3", "Did you mean 'train'"),
        ("[serve]\nprot = 1", "Did you mean 'port'"),
        ("trials = 2.5", "In recs.toml: --trials must be a whole number"),
        ("trials = ", "is not TOML"),
    ],
)
def test_a_bad_file_is_named(text, words, folder):
    (folder / "recs.toml").write_text(text)
    with pytest.raises(RecsError, match=words):
        configured("train", None)


def test_python_suggests_too():
    with pytest.raises(RecsError, match="Did you mean 'trials'"):
        flows.train("log.csv", trails=3)


def test_init_writes_a_file_that_works_also_with_every_suggestion_on(folder, capsys):
    assert main(["init", "log.csv", "--user", "who", "--item", "what"]) == 0
    text = (folder / "recs.toml").read_text()
    assert tomllib.loads(text) == {"events": "log.csv", "user": "who", "item": "what"}
    assert main(["inspect"]) == 0
    assert main(["init", "log.csv"]) == 2
    assert (folder / "recs.toml").read_text() == text

    keys = [f"{entry.name} =" for entry in fields(commands.load("train").Options)]
    for start in (*keys, "[ranges", "factors =", "alpha ="):
        text = text.replace(f"# {start}", start)
    (folder / "recs.toml").write_text(text)
    assert configured("train", None)["ranges"] == {"als": {"factors": 64, "alpha": [1, 40]}}


def test_a_title_stays_text(capsys):
    show_table(["title"], [["[bold]a[/bold] \x1b[2J :smile:"]])
    assert "[bold]a[/bold] \ufffd[2J :smile:" in capsys.readouterr().out


def test_a_new_home_is_private_and_another_folder_is_left_alone(folder):
    home = Home("new").create()
    assert home.path.stat().st_mode & 0o777 == 0o700
    assert (home.path / ".gitignore").read_text() == "*\n"
    assert not (Home(folder).create().path / ".gitignore").exists()
    with pytest.raises(RecsError, match="Give --home another folder"):
        Home("log.csv").create()
