import json
import os
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import httpx
import pandas as pd
import psutil
import pytest

import flows  # noqa: F401  (turns MLflow's telemetry off)
import recs
from recs.pyfunc import SIGNATURE, Predictor
from tests.servers import PATIENCE, until


@pytest.fixture(scope="module")
def model():
    baskets = {"007": "ab", "7": "c", "nan": "de", "196": "e", "all": "abcdef", "more": "af"}
    pairs = [(user, item) for user, items in baskets.items() for item in items]
    return recs.ItemKNN().fit(recs.read_events(pd.DataFrame(pairs, columns=["user", "item"])))


@pytest.fixture(scope="module")
def invoke(model, tmp_path_factory):
    """Posts to a real `mlflow models serve`."""
    import mlflow.pyfunc
    from mlflow.models import ModelSignature

    folder = tmp_path_factory.mktemp("pyfunc")
    model.save(folder / "model")
    mlflow.pyfunc.save_model(
        str(folder / "pyfunc"),
        loader_module="recs.pyfunc",
        data_path=str(folder / "model"),
        signature=ModelSignature.from_dict(SIGNATURE),
        pip_requirements=[],
    )
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = f"-m mlflow models serve -m pyfunc --env-manager local -h 127.0.0.1 -p {port}"
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    server = psutil.Popen(
        [sys.executable, *command.split()],
        cwd=folder,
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
