import json
import re
import socket
import subprocess
from pathlib import Path

import httpx
import psutil
import pytest

from flows.cli.main import main
from tests.servers import PATIENCE, TOKEN, serving, until

MANUAL = Path(__file__).parents[3] / "docs" / "serving.md"


@pytest.fixture(scope="module")
def folder(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    model.save(folder / "model")
    return folder


@pytest.mark.parametrize("host", ["0.0.0.0", "::"])
def test_it_refuses_to_start_off_loopback_without_a_token(host, capsys, monkeypatch):
    monkeypatch.delenv("RECS_TOKEN", raising=False)
    assert main(["serve", "--host", host, "--model", "none"]) == 2
    assert "RECS_TOKEN" in capsys.readouterr().err


def test_a_taken_port_and_a_missing_model_are_named(capsys, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert main(["serve", "--model", "none", "--port", str(taken.getsockname()[1])]) == 2
    assert "--port" in capsys.readouterr().err
    assert main(["serve", "--model", str(tmp_path / "none"), "--port", "0"]) == 2
    assert "none" in capsys.readouterr().err


def test_the_manuals_examples_work_and_sigterm_lets_a_request_finish(folder):
    with serving(folder, "--model", "model", token=TOKEN) as server:
        assert TOKEN not in server.link
        examples = re.findall(r"^curl (?=.*:8000)(?:.*\\\n)*.*", MANUAL.read_text(), re.M)
        assert len(examples) >= 5
        for example in examples:
            command = example.replace("http://localhost:8000", server.url)
            output = subprocess.check_output(
                f"RECS_TOKEN={TOKEN}; {command} --silent --fail-with-body --noproxy '*'", shell=True
            )
            if "/recommend" in example or "/similar" in example:
                assert {entry["source"] for entry in json.loads(output)["items"]} == {"model"}

        address = ("127.0.0.1", httpx.URL(server.url).port)
        with socket.create_connection(address, PATIENCE) as caller:
            caller.sendall(
                b"POST /recommend HTTP/1.1\r\nHost: localhost\r\nContent-Length: 8\r\n"
                b"Expect: 100-continue\r\n\r\n"
            )
            assert b"100 Continue" in caller.recv(1000)
            server.process.terminate()
            process = psutil.Process(server.process.pid)
            until(lambda: all(c.status != psutil.CONN_LISTEN for c in process.net_connections()))
            caller.sendall(b'{"n": 3}')
            head, _, body = caller.makefile("rb").read().partition(b"\r\n\r\n")
        assert head.startswith(b"HTTP/1.1 200")
        assert len(json.loads(body)["items"]) == 3
        assert server.process.wait(PATIENCE) == 0
        assert server.log.read_text() == ""


def test_workers_share_the_model_follow_the_catalog_and_add_up_their_metrics(folder, model, shop):
    def mapping_the_model():
        children = psutil.Process(server.process.pid).children()
        return [c for c in children if any(str(folder) in m.path for m in c.memory_maps())]

    catalog = folder / "catalog.csv"
    shop.catalog.to_csv(catalog, index=False)
    with serving(folder, "--model", "model", "--catalog", catalog, "--workers", 2) as server:
        until(lambda: len(mapping_the_model()) == 2)
        workers = mapping_the_model()
        shop.catalog.assign(available=shop.catalog.index < 20).to_csv(catalog, index=False)
        for resting in workers:  # so that the other one must answer
            resting.suspend()
            try:
                until(lambda: server.health()["available_items"] == 20)
                for _ in range(5):
                    assert server.get("/recommend", user=model.users[0], n=2).status_code == 200
                text = server.get("/metrics").text
            finally:
                resting.resume()
        assert 'recs_requests_total{route="/recommend",status="200"} 10.0' in text
        assert 'recs_items_total{source="model"} 20.0' in text
        assert text.count("recs_model_info{") == 1
    assert server.process.returncode == 0
    assert not any(worker.is_running() for worker in workers)
