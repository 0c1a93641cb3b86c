import subprocess
import sys

import pandas as pd
import pytest

from recs import read_catalog, read_events
from recs.data.catalog import Catalog
from recs.data.ids import UNKNOWN
from tests.logs import refusal, says


def test_titles_availability_and_other_columns(write):
    text = "Colour;In Stock;Product Name;SKU\nred;no;=1+1;007\n;yes;<img src=x>;7\nblue;;;NA\n"
    catalog = read_catalog(write(text))
    assert catalog.table.to_pydict() == {
        "item": ["007", "7", "NA"],
        "title": ["=1+1", "<img src=x>", None],
        "available": [False, True, True],
        "Colour": ["red", None, "blue"],
    }
    again = Catalog(catalog.table)
    assert [again.title(item) for item in ("007", 7, "NA", "8")] == [
        "=1+1",
        "<img src=x>",
        None,
        None,
    ]
    assert read_catalog(catalog) is catalog


def test_rows_line_up_with_a_logs_items():
    catalog = read_catalog(pd.DataFrame({"id": [30.0, 10.0], "price": [3, 1]}))
    events = read_events(pd.DataFrame({"user": "u", "item": [10, 20, 30]}))
    assert catalog.rows(events.items).tolist() == [1, UNKNOWN, 0]
    assert catalog.table["price"].to_pylist() == [3, 1]
    assert catalog.title(10) is None


def test_a_headerless_catalog_is_item_and_title(write):
    text = '01::"Quoted", The (1995)::Drama|War\n02::Up: A Film (2009)::Comedy|Family\n'
    catalog = read_catalog(write(text, "movies.dat"))
    assert catalog.title("01") == '"Quoted", The (1995)'
    assert catalog.table.column_names == ["item", "title", "column_3"]


def test_a_lone_column_is_not_parted_at_spaces(write):
    assert read_catalog(write("Item ID\nA 1\nB 2\n")).table.to_pydict() == {"item": ["A 1", "B 2"]}


def test_files_of_a_catalog_may_differ(write):
    write("item,price\nA,low\n", "items/1.csv")
    second = pd.DataFrame({"available": [False], "price": [2], "item": ["B"]})
    folder = write(second.to_parquet(), "items/2.parquet").parent
    expected = {"item": ["A", "B"], "available": [True, False], "price": ["low", "2"]}
    assert read_catalog(folder).table.to_pydict() == expected


def test_repeated_and_empty_rows_are_counted(write):
    catalog = read_catalog(write("item,title\nA,Hat\n,Lost\nA,Hat\n"))
    assert len(catalog) == 1
    assert says(" ".join(catalog.notes), "1 row(s) with no item", "1 row(s) that repeat")


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("item,title\nA,Hat\nB,Cap\nA,Bag\n", ["line 4", "'A'", "'title'"]),
        ("sku,Description\nA,Hat\nA,Bag\n", ["line 3", "'Description'"]),
        ("item,available\nA,maybe\n", ["line 2", "'maybe'"]),
        ("sku,product_id\nA,1\n", ["'sku', 'product_id'", "--catalog-item"]),
        ("item,name,title\nA,x,y\n", ["--catalog-title"]),
        ("item,title\nA,Café\n".encode("cp1252"), ["--catalog-encoding"]),
        ("item,title\n", ["empty"]),
    ],
)
def test_a_catalog_that_is_unclear_is_refused(write, content, words):
    assert says(refusal(write(content), read_catalog), *words)


def test_movietweetings(real_data):
    events = read_events(real_data / "movietweetings/ratings.dat")
    catalog = read_catalog(real_data / "movietweetings/movies.dat")
    assert (events.report.rows, events.timing) == (100_000, "clock")
    assert events.report.left_out == {"a rating of 0 or below": 12}
    assert UNKNOWN not in catalog.rows(events.items)
    assert catalog.title("0002844") == "Fantômas - À l'ombre de la guillotine (1913)"


def test_a_saved_catalog_and_the_options_load_no_reader():
    code = "import sys, recs.data.catalog, recs.data.reading, recs.data.sql; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "recs.data.catalog" in loaded.split()
    assert not {"pandas", "sqlalchemy", "recs.data.reading.log"} & set(loaded.split())


def test_an_item_without_a_list_has_no_tags(write):
    lines = ['{"id": "a", "tags": ["x", 5, true]}', '{"id": "b"}', '{"id": "c", "tags": "y"}']
    catalog = read_catalog(write("\n".join(lines), "items.jsonl"))
    assert catalog.table["tags"].to_pylist() == [["x", "5", "true"], None, ["y"]]
