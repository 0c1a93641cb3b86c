import json
import os
import re
import shutil
import socket
import subprocess
import sys
import sysconfig
from contextlib import suppress
from pathlib import Path

import httpx
import pandas as pd
import psutil
import pytest

import recs
from flows.registry.packaging import REQUIRED, save_pyfunc
from recs.pyfunc import Predictor
from tests.servers import PATIENCE, until

LIBRARY = Path(recs.__file__).parent
PREDICT = """
import json, sys, mlflow.pyfunc, pandas
lists = mlflow.pyfunc.load_model(sys.argv[1]).predict(pandas.DataFrame({"user": ["007"]}))
files = [module.__file__ for name, module in sys.modules.items() if name.startswith("recs.")]
print(json.dumps([lists.to_dict("records"), files]))
"""


@pytest.fixture(scope="module")
def model():
    baskets = {"007": "ab", "7": "c", "nan": "de", "196": "e", "all": "abcdef", "more": "af"}
    pairs = [(user, item) for user, items in baskets.items() for item in items]
    return recs.ItemKNN().fit(recs.read_events(pd.DataFrame(pairs, columns=["user", "item"])))


@pytest.fixture(scope="module")
def package(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("pyfunc") / "pyfunc"
    save_pyfunc(model, path)
    return path


@pytest.fixture(scope="module")
def invoke(package):
    """Posts to a real `mlflow models serve`."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = f"-m mlflow models serve -m pyfunc --env-manager local -h 127.0.0.1 -p {port}"
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    server = psutil.Popen(
        [sys.executable, *command.split()],
        cwd=package.parent,
        env=os.environ | {"PATH": path},
        stdout=subprocess.DEVNULL,
    )
    client = httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=PATIENCE, trust_env=False)

    def answers():
        assert server.poll() is None
        with suppress(httpx.ConnectError):
            return client.get("/ping").is_success

    def invoke(content, kind="application/json"):
        content = content if isinstance(content, str) else json.dumps(content)
        return client.post("/invocations", content=content, headers={"Content-Type": kind})

    try:
        until(answers)
        yield invoke
    finally:
        with suppress(psutil.NoSuchProcess):
            for process in [server, *server.children(recursive=True)]:
                process.kill()
        server.wait()


def expected(model, **asked):
    found = model.recommend(**asked)
    return {"items": [entry.item for entry in found], "scores": [entry.score for entry in found]}


def test_rows_of_users_histories_or_both(invoke, model):
    rows = [
        {"user": "007"},
        {"user": "7"},
        {"history": ["a", ["b", "NEW"]]},
        {"user": None, "history": ["c"]},
        {"user": "7", "history": ["a"]},
        {"user": "stranger"},
    ]
    predictions = invoke({"dataframe_records": rows, "params": {"n": 3}}).json()["predictions"]
    assert predictions == [expected(model, **row, n=3) for row in rows]


def test_a_number_means_its_text_and_a_csv_keeps_its_zeros(invoke, model):
    by_number = invoke({"dataframe_records": [{"user": 196}]})
    assert by_number.json()["predictions"] == [expected(model, user="196")]
    by_csv = invoke("user\n007\n7\n", "text/csv")
    assert by_csv.json()["predictions"] == [expected(model, user=user) for user in ("007", "7")]


@pytest.mark.parametrize(
    ("row", "named"), [({"usr": "7"}, "Check the spelling"), ({"history": "a"}, "list of ids")]
)
def test_mistakes_are_refused(invoke, model, row, named):
    assert invoke({"dataframe_records": [row]}).status_code == 400
    with pytest.raises(recs.RecsError, match=named):
        Predictor(model).predict(pd.DataFrame([row]))


def predicted(package, *flags, **environment):
    """The lists that MLflow gives in a new process, and the library's files that it imported."""
    command = [sys.executable, *flags, "-c", PREDICT, package]
    output = subprocess.check_output(command, cwd=package.parent, env=os.environ | environment)
    lists, files = json.loads(output)
    return lists, [Path(file) for file in files]


def test_an_installed_library_is_preferred_to_the_models_copy(package, model):
    lists, files = predicted(package)
    assert lists == [expected(model, user="007")]
    assert files and all(file.is_relative_to(LIBRARY) for file in files)


def test_the_models_copy_serves_with_only_what_its_environment_names(package, model, tmp_path):
    copy = shutil.copytree(package, tmp_path / "pyfunc")
    model.warm()
    for compiled in LIBRARY.glob("*/__pycache__"):  # spares the copy compiling its kernels
        shutil.copytree(compiled, copy / "code" / compiled.relative_to(LIBRARY.parent))
    # -S skips the .pth file through which a checkout is installed.
    lists, files = predicted(copy, "-S", PYTHONPATH=sysconfig.get_path("purelib"))
    assert lists == [expected(model, user="007")]
    assert files and all(file.is_relative_to(copy) for file in files)

    source = "\n".join(file.read_text() for file in files)
    imported = re.findall(r"^ *(?:import (\w+)|from (\w+)\S* import )", source, re.M)
    assert set(map("".join, imported)) - sys.stdlib_module_names == {"recs", *REQUIRED}
    named = re.findall(r"^(.+)==", (copy / "requirements.txt").read_text(), re.M)
    assert named == ["mlflow", *REQUIRED]
    assert not [file for file in copy.glob("*.*") if "recs-pipeline" in file.read_text()]
