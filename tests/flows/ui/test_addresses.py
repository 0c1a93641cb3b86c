import socket

from flows.ui import addresses


def test_a_usual_port_that_is_taken_gives_way_to_a_free_one(monkeypatch, capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        usual = taken.getsockname()[1]
        monkeypatch.setitem(addresses.PORTS, "MLflow", usual)
        with addresses.listen("MLflow", None) as listener:
            host, port = listener.getsockname()
    assert host == "127.0.0.1" and port != usual
    told = capsys.readouterr().err
    assert f"Port {usual} is taken" in told and f"MLflow gets port {port}" in told
