import pytest

from recs.errors import RecsError
from recs.serving.access import Access, is_loopback
from tests.servers import AUTHORIZED, TOKEN

ROUTES = ["/", "/recommend", "/similar?item=a", "/metrics", "/items", "/docs", "/openapi.json"]
WRONG = [{}, {"Authorization": "Bearer "}, {"Authorization": f"Bearer {TOKEN}x"}]


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST:80", "127.0.0.1:8000", "[::1]:8000"])
def test_loopback_names_are_accepted(client, host):
    assert client.get("/recommend", headers={"Host": host}).status_code == 200


@pytest.mark.parametrize("host", ["shop.test", "localhost.shop.test", "127.0.0.1.test", ""])
def test_other_names_are_refused_on_loopback(client, host):
    for route in ["/health", *ROUTES]:
        assert client.get(route, headers={"Host": host}).status_code == 403


def test_stored_histories_need_the_token_on_loopback(client, model):
    user = model.users[0]
    for route in ["/users", f"/history?user={user}", f"/recommend?user={user}&explain=true"]:
        assert [client.get(route, headers=wrong).status_code for wrong in WRONG] == [401] * 3
        assert client.get(route, headers=AUTHORIZED).status_code == 200
    assert client.post("/recommend", json={"user": user, "explain": True}).status_code == 401
    assert client.get(f"/users?token={TOKEN}").status_code == 401


def test_the_rest_is_open_on_loopback(client, model):
    unexplained = client.get("/recommend", params={"user": model.users[0]}).json()["items"]
    assert [entry["reasons"] for entry in unexplained] == [[]] * 10
    assert client.get(f"/recommend?history={model.items[0]}&explain=true").status_code == 200
    for route in ROUTES:
        response = client.get(route)
        assert response.status_code == 200
        assert TOKEN not in response.text


@pytest.mark.parametrize("rules", [{"host": "0.0.0.0"}, {"require_token": True}])
def test_elsewhere_the_token_guards_all_but_a_bare_health(client_of, model, rules):
    client = client_of(model, **rules)
    for route in [*ROUTES, "/docs/swagger-ui.css"]:
        assert [client.get(route, headers=wrong).status_code for wrong in WRONG] == [401] * 3
        assert client.get(route, headers=AUTHORIZED).status_code == 200
    assert client.get("/nowhere").status_code == 401
    assert client.get("/health").json() == {"status": "ok"}
    assert client.get("/health", headers=AUTHORIZED).json()["version"] == "7"
    assert client.get(f"/?token={TOKEN}").status_code == 200
    assert client.get("/?token=%C3%A9").status_code == 401


def test_any_host_name_will_do_elsewhere(client_of, model):
    headers = AUTHORIZED | {"Host": "recs.test"}
    assert client_of(model, host="0.0.0.0").get("/recommend", headers=headers).status_code == 200


def test_there_is_no_cors(client):
    headers = {"Origin": "https://shop.test", "Access-Control-Request-Method": "POST"}
    for method in ("GET", "OPTIONS"):
        response = client.request(method, "/recommend", headers=headers)
        assert not [name for name in response.headers if name.startswith("access-control")]


def test_wildcard_addresses_are_not_loopback():
    assert not any(map(is_loopback, ["0.0.0.0", "::", "", "0"]))


def test_a_token_must_fit_a_header():
    with pytest.raises(RecsError, match="RECS_TOKEN"):
        Access("two words")
