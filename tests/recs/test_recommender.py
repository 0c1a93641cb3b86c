import copy
import os
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest

import recs
from recs.data.catalog import Catalog
from tests.reference import log_of, random_rows, told


@pytest.fixture(scope="module")
def model():
    return recs.BIS().fit(told(u1="A B", u2="A B C", u3="Z"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"n": 0}, "n must be a whole number from 1 up"),
        ({"n": 2.5}, "n must be"),
        ({"history": "A"}, r"history must be a list of ids, not 'A'. Write \['A'\]"),
        ({"exclude": "A"}, "exclude must be a list"),
        ({"allow": np.ones(2, bool)}, "an entry for each of 4 items"),
        ({"user": 1.5}, "An id must be text or a whole number"),
        ({"history": [None]}, "An id must be"),
    ],
)
def test_bad_arguments_are_named(model, arguments, message):
    with pytest.raises(recs.RecsError, match=message):
        model.recommend(**arguments)


def test_batches_hold_the_same_reasons(model):
    for row in pa.concat_tables(model.batches(5, explain=True)).to_pylist():
        found = model.recommend(row["user"], explain=True)[row["rank"] - 1]
        assert (row["item"], row["score"], row["source"]) == found[:3]
        assert [tuple(reason.values()) for reason in row["reasons"]] == [
            r[:2] for r in found.reasons
        ]


def test_history_is_oldest_first_with_each_item_at_its_latest():
    model = recs.Popular().fit(told(u1="B A C B"))
    assert (model.history("u1"), model.history("nobody")) == (["A", "C", "B"], [])


def test_ties_go_to_the_more_popular_item():
    rows = [("u1", item, 0) for item in "ABC"] + [("u2", "C", 0), ("u3", "D", 0)]
    model = recs.BIS(divisor="power", source_power=0, target_power=0).fit(log_of(rows))
    assert [one[:2] for one in model.similar("A", 2)] == [("C", 1), ("B", 1)]


def test_items_that_the_catalog_marks_unavailable_are_never_offered():
    catalog = Catalog(pa.table({"item": ["C", "Z", "gone"], "available": [False, True, False]}))
    model = recs.BIS().fit(told(u1="A B", u2="A B C", u3="Z"), catalog=catalog)
    assert [one.item for one in model.recommend("u1", allow=["C", "Z"])] == ["Z"]
    assert "C" not in {*model.recommend_all()["item"], *(one.item for one in model.similar("B"))}


def test_results_print_usefully(model):
    assert "3 users, 4 items" in repr(model)
    assert repr(model.items) == "Ids(4: 'A', 'B', 'C', …)"
    assert recs.ALS(factors=8, alpha=10).brief() == "ALS(factors=8)"
    assert "Reason(item='B', contribution=0.5)" in repr(model.recommend("u1", explain=True))


def test_the_library_imports_no_orchestration():
    code = """if True:
        import sys, recs
        for name in recs.__all__: getattr(recs, name)
        print({"flows", "prefect", "mlflow", "optuna"} & sys.modules.keys())"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_can_use_the_threads():
    model = recs.ItemKNN().fit(log_of(random_rows(0, users=2000, events=5000)))
    rows = len(model.recommend_all())
    if (child := os.fork()) == 0:
        os._exit(int(len(model.recommend_all()) != rows))
    assert os.waitpid(child, 0)[1] == 0


def test_tables_are_not_taken_for_lists_or_catalogs(model):
    events = told(u1="A")
    with pytest.raises(recs.RecsError, match="one column"):
        model.recommend(exclude=events.to_frame())
    with pytest.raises(recs.RecsError, match="read_catalog"):
        recs.BIS().fit(events, catalog=events.to_frame())


def test_a_copy_keeps_no_cached_filter(model):
    mask = np.ones(4, bool)
    mask.flags.writeable = False
    found, twin = model.recommend("u1", allow=mask), copy.deepcopy(model)
    assert "_by_mask" in vars(model).keys() - vars(twin).keys()
    assert twin.recommend("u1") == found


def test_a_table_built_in_many_pieces_is_the_same(monkeypatch):
    model = recs.BIS().fit(recs.simulate_shop(300, 40, 2000).events)
    (whole,) = model.batches(n=39, explain=True)
    monkeypatch.setattr(recs.threads, "CHUNK_WORK", 100)
    (pieces,) = model.batches(n=39, explain=True)
    assert pieces["item"].num_chunks > whole["item"].num_chunks == 1
    assert pieces.equals(whole)
