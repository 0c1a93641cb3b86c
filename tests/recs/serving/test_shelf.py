import pyarrow as pa
import pytest

import recs
from recs.data.catalog import Catalog
from recs.errors import RecsError
from recs.serving.shelf import Shelf


@pytest.fixture(scope="module")
def ids(model):
    return [model.items[code] for code in range(4)]


@pytest.fixture(scope="module")
def shelf(model, ids):
    columns = {
        "item": [*ids, "not in the model"],
        "title": ["Red mug", "Blue MUG", None, "Red hat", "Red mug"],
        "available": [True, None, True, False, True],
        "size": [5.0, 7.5, None, 5.0, 5.0],
        "sale": [True, False, True, True, True],
        "tags": [["x", "y"], None, ["y"], [], ["x"]],
        "box": [{"width": 1}] * 5,
    }
    return Shelf(model, Catalog(pa.table(columns)))


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ({"size": 5}, [0]),
        ({"size": 5.0}, [0]),
        ({"size": ["5", 7.5]}, [0, 1]),
        ({"sale": True}, [0, 2]),
        ({"sale": "true", "size": 5}, [0]),
        ({"tags": "y"}, [0, 2]),
        ({"size": []}, []),
    ],
)
def test_filters_match_any_value_of_every_column(shelf, where, expected):
    assert shelf.allowed(where).nonzero()[0].tolist() == expected
    assert shelf.remembers(where)


def test_only_what_is_marked_is_unavailable(shelf, ids):
    assert (~shelf.allowed()).nonzero()[0].tolist() == [3]
    assert shelf.allowed(allow=ids, exclude=ids[:1]).nonzero()[0].tolist() == [1, 2]


def test_a_column_that_is_not_text_is_named(shelf):
    with pytest.raises(RecsError, match="'box' holds struct"):
        shelf.allowed({"box": "1"})
    assert shelf.choices == {"size": ["5", "7.5"], "sale": ["false", "true"], "tags": ["x", "y"]}


def test_search(shelf, ids):
    assert shelf.search("mug", 5) == ids[:2]
    assert shelf.search("MUG red", 5) == ids[:1]
    assert shelf.search(ids[2], 1) == [ids[2]]
    assert shelf.search(".*", 5) == []


def test_a_filtered_list_is_full_and_nothing_unavailable_is_offered(client_of, model, shop):
    table = shop.catalog.assign(available=shop.catalog.index % 2 == 0, aisle=shop.catalog.index % 3)
    client = client_of(model, Catalog(pa.Table.from_pandas(table)))
    on_offer = table[table.available]
    for route, asked in [
        ("/recommend", {"user": model.users[0], "repeats": True}),
        ("/recommend", {"user": "stranger"}),
        ("/similar", {"item": table.item[1]}),
        ("/similar", {"item": "NEW"}),
    ]:
        everything = client.get(route, params=asked | {"n": 100}).json()["items"]
        assert {entry["item"] for entry in everything} == set(on_offer.item)
        aisle = [e for e in everything if e["item"] in set(on_offer.item[on_offer.aisle == 1])]
        filtered = client.get(route, params=asked | {"n": 5, "where": "aisle=1"}).json()["items"]
        assert filtered == aisle[:5]
        assert len(filtered) == 5


def test_a_live_catalog_can_put_an_item_back_on_offer(client_of, shop):
    own = recs.read_catalog(shop.catalog.assign(available=shop.catalog.index > 0))
    model, url = recs.Popular().fit(shop.events, catalog=own), "/recommend?allow=P0001"
    assert client_of(model).get(url).json()["items"] == []
    assert len(client_of(model, recs.read_catalog(shop.catalog)).get(url).json()["items"]) == 1
