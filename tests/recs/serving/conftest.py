import pytest
from fastapi.testclient import TestClient

import recs
from recs.serving.access import Access
from recs.serving.app import create_app
from recs.serving.live import Served
from tests.servers import TOKEN


@pytest.fixture(scope="session")
def shop():
    return recs.simulate_shop(users=200, items=60, events=3000)


@pytest.fixture(scope="session")
def model(shop):
    return recs.Blend().fit(shop.events, catalog=recs.read_catalog(shop.catalog))


@pytest.fixture(scope="session")
def client_of():
    """Makes a client of an app in this process, from a model or a function that returns one."""

    def make(source, catalog=None, **rules):
        if not callable(source):
            served = Served.of(source, "7", catalog)
            source = lambda: served  # noqa: E731
        return TestClient(create_app(source, Access(TOKEN, **rules)), "http://localhost:8000")

    return make


@pytest.fixture(scope="module")
def client(client_of, model):
    with client_of(model) as client:
        yield client
