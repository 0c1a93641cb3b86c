"""`recs serve` and `recs export` on a real registry."""

import json
import subprocess
import sys
from contextlib import contextmanager

import pandas as pd
import psutil
import pytest

import recs
from flows.cli.main import main
from flows.home import Home
from flows.registry.champion import ALIAS, locate
from flows.registry.packaging import upload
from flows.registry.versions import Registry
from flows.tracking.store import open_client
from recs.serving.answers import answer
from tests.servers import serving, under_load, until

USER, HISTORY = "7", ["P0001", "P0012"]
SWAPS = 20


@pytest.fixture(scope="module")
def models():
    """By version. Their lists differ, and each has one unavailable item."""
    shop = recs.simulate_shop(users=100, items=60, events=2000)
    catalog = recs.read_catalog(shop.catalog.assign(available=shop.catalog.item != "P0002"))
    families = {"1": recs.Blend(), "2": recs.BIS(), "3": recs.Popular()}
    return {number: model.fit(shop.events, catalog=catalog) for number, model in families.items()}


@pytest.fixture(scope="module")
def registry(models, tmp_path_factory):
    home = Home(tmp_path_factory.mktemp("serve") / "home").create()
    registry = Registry(home, "recs", open_client(home))
    registry.client.create_registered_model("recs")
    for model in models.values():
        run = registry.client.create_run("0").info.run_id
        source = upload(model, registry, run, tmp_path_factory.mktemp("scratch"))
        registry.client.create_model_version("recs", source, run)
    crown(registry, "1")
    return registry


@pytest.fixture(scope="module")
def server(registry):
    with serving(registry.home.path.parent, "--home", registry.home.path) as server:
        yield server


def crown(registry, version):
    registry.client.set_registered_model_alias("recs", ALIAS, version)


def swap(registry, server, version):
    crown(registry, version)
    until(lambda: server.health().items() >= {"version": version, "status": "ok"}.items())


@contextmanager
def no_request_lost(server, models):
    """Every answer meanwhile must be exactly the list of the version that it names."""
    expected = {
        version: answer(model, version, model.recommend(user=USER))
        for version, model in models.items()
    }
    with under_load(server, f"/recommend?user={USER}") as responses:

        def more():
            count = len(responses)
            until(lambda: len(responses) > count + 5)

        yield more
    for response in responses:
        assert response.status_code == 200
        assert response.json() == expected[response.json()["version"]]


def test_every_interface_gives_the_same_lists(registry, server, models, tmp_path, capsys):
    import mlflow.pyfunc

    swap(registry, server, "1")
    home = ["--home", str(registry.home.path)]
    pyfunc = mlflow.pyfunc.load_model(str(locate(registry.home, "recs")[1].parents[1]))
    for asked in [{"user": USER}, {"history": HISTORY}, {"user": USER, "history": HISTORY}]:
        expected = models["1"].recommend(**asked, n=7)
        by_http = server.get("/recommend", **asked, n=7).json()
        assert by_http == answer(models["1"], "1", expected)

        flags = [f"--{k}={v if k == 'user' else ','.join(v)}" for k, v in asked.items()]
        assert main(["recommend", *flags, "-n", "7", "--json", *home]) == 0
        assert json.loads(capsys.readouterr().out) == by_http

        row = pyfunc.predict(pd.DataFrame([asked]), params={"n": 7}).iloc[0]
        assert list(zip(row["items"], row["scores"], strict=True)) == [e[:2] for e in expected]

    assert main(["export", str(tmp_path / "lists.parquet"), "-n", "7", "--json", *home]) == 0
    exported = pd.read_parquet(tmp_path / "lists.parquet")
    assert json.loads(capsys.readouterr().out)["rows"] == len(exported)
    assert "P0002" not in set(exported["item"])
    for user, rows in exported.groupby("user"):
        listed = list(rows[["item", "score", "source"]].itertuples(index=False, name=None))
        assert listed == [entry[:3] for entry in models["1"].recommend(user=user, n=7)]


def test_swaps_cost_no_request_and_no_memory(registry, server, models):
    process = psutil.Process(server.process.pid)

    def mapped():
        return {m.path for m in process.memory_maps() if str(registry.home.path) in m.path}

    with no_request_lost(server, models) as more:
        for turn in range(4 + SWAPS):
            if turn == 4:
                memory, files = process.memory_info().rss, mapped()
            swap(registry, server, "21"[turn % 2])
            more()
        assert files
        assert mapped() == files
        assert process.memory_info().rss < memory + 5 * 2**20


def test_a_damaged_version_and_an_outage_cost_no_request(registry, server, models):
    swap(registry, server, "1")
    array = next(registry.folder(registry.version("3")).rglob("items.text.npy"))
    array.write_bytes(array.read_bytes()[:-1] + b"!")
    database = registry.home.database

    with no_request_lost(server, models) as more:
        crown(registry, "3")
        assert "Version 3" in until(lambda: server.health()["problems"].get("model"))
        assert (server.health()["version"], server.health()["status"]) == ("1", "degraded")
        more()
        swap(registry, server, "2")

        away = database.rename(database.with_name("away"))
        until(lambda: "registry" in server.health()["problems"])
        assert 'recs_problem{part="registry"} 1.0' in server.get("/metrics").text
        more()
        away.rename(database)
        swap(registry, server, "1")

    log = server.log.read_text()
    assert "Still serving version 1. model: Version 3 cannot be loaded" in log
    assert "Still serving version 2. registry:" in log
    assert "user" not in log.replace(str(database.parent), "")


def test_starting_imports_neither_mlflow_nor_prefect():
    code = (
        "import sys, flows.cli.commands.serve, flows.registry.champion;"
        "import recs.serving.server, recs.serving.app;"
        "print({'mlflow', 'prefect', 'optuna'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_mistakes_exit_with_two(tmp_path, capsys):
    home = ["--home", str(tmp_path / "empty")]
    for command, cause in [
        (["serve", "--port", "0"], "no champion"),
        (["export", "lists.csv"], "no champion"),
        (["export"], "Name a file"),
    ]:
        assert main(command + home) == 2
        assert cause in capsys.readouterr().err
