import gc
import sqlite3
import time
import weakref
from contextlib import closing
from functools import partial

import pytest

import recs
from recs.serving import catalog_source
from recs.serving import live as live_module
from recs.serving.catalog_source import CatalogSource
from recs.serving.live import Live
from recs.serving.server import saved


@pytest.fixture
def folder(model, tmp_path):
    model.save(tmp_path / "model")
    return tmp_path / "model"


@pytest.fixture
def catalog(shop, tmp_path):
    """A file whose last item is unavailable."""
    table = shop.catalog.assign(available=shop.catalog.index < len(shop.catalog) - 1)
    table.to_csv(tmp_path / "catalog.csv", index=False)
    return tmp_path / "catalog.csv"


@pytest.fixture
def live(folder, catalog):
    return Live(partial(saved, folder), CatalogSource(catalog))


def settle(live):
    live.check_catalog()
    live.check_catalog()
    time.sleep(0.02)  # a file's times move in ticks, and the next change must show
    return live()


def unavailable(served):
    return int((~served.shelf.available).sum())


def test_a_folder_that_is_saved_again_is_swapped_in_and_the_old_model_freed(live, folder, shop):
    old = weakref.ref(live().model)
    live.check_model()
    assert live().model is old()
    recs.Popular().fit(shop.events).save(folder)
    gc.disable()
    try:
        live.check_model()
        assert old() is None
    finally:
        gc.enable()
    assert live().model.settings == recs.Popular()
    assert unavailable(live()) == 1


def test_a_version_that_was_out_of_reach_is_tried_again(folder, model, tmp_path, monkeypatch):
    monkeypatch.setattr(live_module, "RETRY_SECONDS", 0)
    wanted = ["1", folder]
    live = Live(lambda: tuple(wanted))
    model.save(tmp_path / "next")
    array = next((tmp_path / "next").rglob("*.npy"))
    whole = array.read_bytes()
    array.write_bytes(whole[:50])
    wanted[:] = "2", tmp_path / "next"
    live.check_model()
    assert live().version == "1"
    assert "Version 2 cannot be loaded" in live().problems["model"]
    array.write_bytes(whole)
    live.check_model()
    assert (live().version, live().problems) == ("2", {})


def test_a_registry_that_hangs_or_fails_is_reported_without_its_words(folder, monkeypatch):
    monkeypatch.setattr(live_module, "OVERDUE_SECONDS", -1)
    live, while_asking = None, []

    def locate():
        if live is None:
            return "1", folder
        while_asking.append(live().problems)
        raise ValueError("postgresql://me:hunter2@db")

    live = Live(locate)
    live.check_model()
    assert while_asking == [{"registry": "It does not answer."}]
    assert live().problems == {"registry": "It failed with ValueError."}


def test_a_changed_catalog_is_read_once_it_stands_still(live, catalog):
    catalog.write_text(catalog.read_text().replace("True", "False", 4))
    live.check_catalog()
    assert unavailable(live()) == 1
    live.check_catalog()
    assert unavailable(live()) == 5


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: b"",
        lambda text: text[: len(text) // 2],
        lambda text: text.splitlines(True)[0],
        lambda text: b"".join(text.splitlines(True)[:-1]),
        lambda text: text[: -len(b"False\n")],
        lambda text: text[: -len(b"alse\n")],
        lambda text: b"\x00\xff" * 100,
        None,
    ],
    ids=["empty", "half", "header", "whole lines", "last cell", "last letters", "noise", "gone"],
)
def test_a_broken_catalog_leaves_the_last_good_one(live, catalog, damage):
    whole, before = catalog.read_bytes(), live().shelf
    catalog.write_bytes(damage(whole)) if damage else catalog.unlink()
    served = settle(live)
    assert served.shelf is before
    assert list(served.problems) == ["catalog"]
    catalog.write_bytes(whole.replace(b"False", b"True"))
    served = settle(live)
    assert (unavailable(served), served.problems) == (0, {})


@pytest.mark.parametrize("how", ["rename", "touch"])
def test_a_catalog_may_shrink_on_purpose(live, catalog, how):
    shorter = "".join(catalog.read_text().splitlines(True)[:10])
    if how == "rename":
        catalog.with_name("next").write_text(shorter)
        catalog.with_name("next").replace(catalog)
    else:
        catalog.write_text(shorter)
        assert "touch it" in settle(live).problems["catalog"]
        catalog.touch()
    served = settle(live)
    assert (unavailable(served), served.problems) == (0, {})


def test_a_sqlite_catalog_is_read_again_though_its_own_file_stands_still(tmp_path, monkeypatch):
    with closing(sqlite3.connect(tmp_path / "shop.db", isolation_level=None)) as shop:
        shop.execute("PRAGMA journal_mode = WAL")
        shop.execute("CREATE TABLE items AS SELECT 'a' AS item, 1 AS available")
        source = CatalogSource(tmp_path / "shop.db")
        assert source.read().table["available"].to_pylist() == [True]
        shop.execute("UPDATE items SET available = 0")
        monkeypatch.setattr(catalog_source, "REREAD_SECONDS", -1e12)  # as if in another minute
        changed = source.changed() or source.changed()
    assert changed.table["available"].to_pylist() == [False]
