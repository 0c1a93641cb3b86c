import threading
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
from prometheus_client.parser import text_string_to_metric_families

import recs
from recs.serving import lists
from recs.serving.answers import answer
from recs.serving.messages import MAX_BODY, MAX_HISTORY, MAX_N, Answer
from tests.servers import AUTHORIZED, PATIENCE


def items(response):
    assert response.status_code == 200, response.text
    return [entry["item"] for entry in response.json()["items"]]


@pytest.mark.parametrize("light_work", [10**9, 0], ids=["on the loop", "in a thread"])
def test_every_argument_reaches_the_library(client, model, monkeypatch, light_work):
    monkeypatch.setattr(lists, "LIGHT_WORK", light_work)
    user, (a, b, c, *others) = model.users[3], model.items.to_arrow().to_pylist()
    for asked in [
        {},
        {"user": user, "explain": True},
        {"history": [a, [b, c]], "n": 3, "explain": True},
        {"user": user, "history": [a], "repeats": True},
        {"user": user, "exclude": others[:30]},
        {"history": [a], "allow": [a, b, "NEW"]},
        {"history": [a], "allow": []},
        {"user": "nobody", "history": ["NEW"]},
    ]:
        response = client.post("/recommend", json=asked, headers=AUTHORIZED)
        assert response.json() == answer(model, "7", model.recommend(**asked))
        Answer.model_validate_json(response.content)


def test_get_is_the_same_as_post(client, model):
    a, b, c = (model.items[code] for code in range(3))
    asked = {"user": model.users[0], "history": [a, b], "n": 4, "exclude": [c], "repeats": True}
    by_post = client.post("/recommend", json=asked).json()
    assert client.get("/recommend", params=asked).json() == by_post
    assert client.get("/recommend", params=asked | {"history": f"{a},{b}"}).json() == by_post


def test_reasons_add_up_and_have_titles(client, model, shop):
    titles = shop.catalog.set_index("item")["title"]
    asked = {"user": model.users[0], "explain": True}
    for entry in client.post("/recommend", json=asked, headers=AUTHORIZED).json()["items"]:
        assert entry["title"] == titles[entry["item"]]
        total = sum(reason["contribution"] for reason in entry["reasons"])
        assert total == pytest.approx(entry["score"], rel=1e-4)
        assert all(r["title"] == titles.get(r["item"]) for r in entry["reasons"])


def test_similar(client, model):
    item = model.items[5]
    expected = [entry.item for entry in model.similar(item, n=6)]
    assert items(client.get("/similar", params={"item": item, "n": 6})) == expected
    asked = {"item": item, "n": 5, "exclude": expected[:1]}
    assert items(client.post("/similar", json=asked)) == expected[1:]
    unknown = client.get("/similar?item=NEW").json()["items"]
    assert {entry["source"] for entry in unknown} == {"fallback"}


def test_ids_stay_as_typed_and_a_number_means_its_text(client_of):
    ids = ["007", "7", "NA", "null", "a,b", "é/ü&"]
    log = pd.DataFrame({"user": ["196"] + ["u"] * 6, "item": ["007", *ids]})
    client = client_of(recs.ItemKNN().fit(recs.read_events(log)))
    assert set(items(client.post("/recommend", json={"user": 196}))) == set(ids[1:])
    for item in ids:
        assert set(items(client.get("/recommend", params={"history": item}))) == set(ids) - {item}


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ('{"usr": "a"}', "usr: no such field. Did you mean user?"),
        ('{"user": 1.5}', "user"),
        ('{"user": true}', "user"),
        ('{"user": NaN}', "user"),
        ('{"user": "\\ud800"}', "body"),
        ('{"history": "a"}', "history"),
        ('{"history": ["a", [["b"]]]}', "history.1"),
        ('{"exclude": [null]}', "exclude.0"),
        ('{"n": 0}', "n:"),
        ('{"n": true}', "n:"),
        (f'{{"n": {MAX_N + 1}}}', str(MAX_N)),
        ('{"where": {"colour": "red"}}', "no column 'colour'. Its columns are title, category"),
        ('{"where": {"category": {}}}', "where"),
        ('{"where": 3}', "where"),
        ("", "body"),
        ("[]", "body"),
        pytest.param("[" * 5000, "body", id="deep"),
        (b"\xff", "body"),
    ],
)
def test_a_malformed_body_is_refused_by_name(client, body, named):
    response = client.post("/recommend", content=body)
    assert response.status_code == 422
    assert named in response.json()["detail"]


@pytest.mark.parametrize(
    ("url", "named"),
    [
        ("/recommend?uesr=a", "uesr"),
        ("/recommend?n=ten", "n:"),
        ("/recommend?n=1&n=2", "n: given twice"),
        ("/recommend?user=%ff", "UTF-8"),
        ("/recommend?where=category", "column=value"),
        ("/similar", "item"),
        ("/items?n=0", "n:"),
    ],
)
def test_a_malformed_query_is_refused_by_name(client, url, named):
    response = client.get(url)
    assert response.status_code == 422
    assert named in response.json()["detail"]


def test_a_post_does_not_ignore_its_query(client):
    assert client.post("/recommend?n=3", json={}).status_code == 422


def test_limits(client, model):
    longest = [model.items[code % 30] for code in range(MAX_HISTORY)]
    assert len(items(client.post("/recommend", json={"history": longest, "explain": True}))) == 10
    for history in ([*longest, "a"], [longest, "a"]):
        assert "history" in client.post("/recommend", json={"history": history}).json()["detail"]
    asked = {"history": longest, "explain": True, "n": MAX_N}
    assert "20 items or fewer" in client.post("/recommend", json=asked).json()["detail"]
    assert client.post("/recommend", content=b" " * (MAX_BODY + 1)).status_code == 413
    unannounced = iter([b" " * MAX_BODY, b"{}"])
    assert client.post("/recommend", content=unannounced).status_code == 413


def test_a_heavy_request_holds_up_no_other(client, model, monkeypatch):
    entered, released, recommend = threading.Event(), threading.Event(), type(model).recommend

    def slow_if_long(self, history, **others):
        if history:
            entered.set()
            assert released.wait(PATIENCE)
        return recommend(self, history=history, **others)

    monkeypatch.setattr(type(model), "recommend", slow_if_long)
    monkeypatch.setattr(lists, "MAX_WAITING", 1)
    asked = {"history": [model.items[0]] * 1000}
    with ThreadPoolExecutor() as pool:
        heavy = pool.submit(client.post, "/recommend", json=asked)
        assert entered.wait(PATIENCE)
        light, second = client.get("/recommend"), client.post("/recommend", json=asked)
        released.set()
    assert (light.status_code, second.status_code, heavy.result().status_code) == (200, 429, 200)


def test_health_tells_the_ages(client, model):
    health = client.get("/health").json()
    assert (health["status"], health["version"], health["problems"]) == ("ok", "7", {})
    lag = model.trained.fitted_at - model.trained.last
    assert health["data_age_seconds"] - health["model_age_seconds"] == pytest.approx(lag, abs=60)


def test_metrics_count_and_hold_no_ids(client_of, model):
    client, user = client_of(model), model.users[0]
    client.get("/recommend", params={"user": user, "n": 3})
    client.get("/recommend?user=stranger&n=1")
    client.get("/recommend?n=0")
    client.get("/stranger")
    text = client.get("/metrics").text
    value = {
        (sample.name, *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }
    assert value["recs_requests_total", "/recommend", "200"] == 2
    assert value["recs_requests_total", "/recommend", "422"] == 1
    assert value["recs_request_seconds_count", "/recommend"] == 3
    assert value["recs_fallback_ratio",] == 0.25
    assert value["recs_model_info", "7"] == 1
    assert "stranger" not in text
    assert f'"{user}"' not in text
