import json
import sqlite3

import pandas as pd
import pytest
import sqlalchemy as sa

import recs
from recs.data.sql import engine
from recs.errors import RecsError
from recs.export import export
from recs.export.rows import Rows
from tests.postgres import postgres  # noqa: F401

COLUMNS = ["user", "rank", "item", "score", "source"]


def fitted(users, items, catalog=None):
    """The first user has only the first item, and the second has all."""
    log = pd.DataFrame({"user": users[:1] + users[1:] * len(items), "item": items[:1] + items})
    catalog = catalog and recs.read_catalog(pd.DataFrame({"item": items, **catalog}))
    return recs.ItemKNN().fit(recs.read_events(log), catalog=catalog)


@pytest.fixture(scope="module")
def model():
    return recs.BIS().fit(recs.simulate_shop(users=50, items=30, events=600).events)


@pytest.fixture(params=["parquet", "csv", "sqlite", "postgres"])
def target(request, tmp_path):
    if request.param == "postgres":
        return request.getfixturevalue("postgres")(f"export_{tmp_path.name.lower()}")
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/shop.db"
    return str(tmp_path / f"out.{request.param}")


def read(target):
    if target.endswith(".parquet"):
        return pd.read_parquet(target)
    if target.endswith(".csv"):
        text = dict.fromkeys(["user", "item", "title"], str)
        return pd.read_csv(target, dtype=text, keep_default_na=False)
    return pd.read_sql("SELECT * FROM recommendations", engine(target))


def execute(url, *statements):
    with engine(url).begin() as connection:
        for statement in statements:
            connection.execute(sa.text(statement))


def test_it_holds_recommend_all_and_replaces_an_earlier_export(model, target):
    for n, explain in [(5, False), (3, False), (2, True), (4, False)]:
        expected = model.recommend_all(n)
        assert export(model, target, n, explain) == len(expected)
        found = read(target)
        assert list(found.columns) == COLUMNS + ["reasons"] * explain
        pd.testing.assert_frame_equal(found[COLUMNS], expected, check_dtype=False)


def test_reasons_add_up(model, target):
    export(model, target, 2, explain=True)
    for row in read(target).itertuples():
        reasons = json.loads(row.reasons) if isinstance(row.reasons, str) else row.reasons
        assert sum(r["contribution"] for r in reasons) == pytest.approx(row.score, rel=1e-4)


def test_ids_stay_as_typed(target):
    items = ["007", "7", "NA", "null", "0042", "42", "-8812", 'a,"b"\nc', "é\\N"]
    export(fitted(["-1", "u"], ["first", *items]), target)
    assert sorted(read(target).item) == sorted(items)
    assert set(read(target).user) == {"-1"}


def test_a_failure_halfway_leaves_the_earlier_export(model, target, tmp_path, monkeypatch):
    export(model, target, 2)
    before, files, nested = read(target), set(tmp_path.iterdir()), Rows.nested

    def interrupted(rows):
        yield from nested(rows)
        raise KeyboardInterrupt

    monkeypatch.setattr(Rows, "nested", interrupted)
    for explain in (False, True):
        with pytest.raises(KeyboardInterrupt):
            export(model, target, 5, explain)
        pd.testing.assert_frame_equal(read(target), before)
    assert set(tmp_path.iterdir()) == files


def test_it_replaces_nothing_else_even_with_the_same_columns(model, target):
    theirs = model.recommend_all(1)
    if target.endswith(".parquet"):
        theirs.to_parquet(target)
    elif target.endswith(".csv"):
        theirs.to_csv(target, index=False)
    else:
        theirs.to_sql("recommendations", engine(target), index=False)
    with pytest.raises(RecsError, match="not an earlier export"):
        export(model, target)
    assert len(read(target)) == len(theirs)


def test_an_empty_export_can_be_replaced(model, target):
    assert export(fitted(["u", "v"], ["only"]), target) == 0
    assert list(read(target).columns) == COLUMNS
    assert export(model, target, 1) == len(read(target)) == len(model.users)


@pytest.mark.parametrize("target", ["sqlite", "postgres"], indirect=True)
def test_a_table_keeps_its_views_and_what_was_added_to_it(model, target):
    export(model, target, 1)
    execute(target, "CREATE VIEW best AS SELECT item FROM recommendations WHERE rank = 2")
    export(model, target, 2)
    assert len(pd.read_sql("SELECT * FROM best", engine(target))) == len(model.users)
    with pytest.raises(RecsError, match="not an earlier export"):
        export(model, target, table="best")
    execute(target, "ALTER TABLE recommendations ADD COLUMN note TEXT")
    with pytest.raises(RecsError, match="column note"):
        export(model, target)


@pytest.mark.parametrize("target", ["postgres"], indirect=True)
def test_readers_see_the_old_rows_meanwhile(model, target, monkeypatch):
    export(model, target, 1)
    seen, nested = [], Rows.nested

    def watched(rows):
        yield from nested(rows)
        seen.append(len(read(target)))

    monkeypatch.setattr(Rows, "nested", watched)
    export(model, target, 2)
    assert seen == [len(model.users)]


def test_a_tables_name_stays_a_name(model, tmp_path):
    name = 'x"; DROP TABLE y; --'
    for _ in range(2):
        export(model, f"sqlite:///{tmp_path}/shop.db", table=name)
    query = "SELECT name FROM sqlite_master WHERE type = 'table'"
    assert sqlite3.connect(tmp_path / "shop.db").execute(query).fetchall() == [(name,)]


def test_titles_are_escaped_in_a_csv_only(target):
    titles = ["=1+1", "+1", "@SUM(A1)", "-2+3", "<img src=x>", "a=b"]
    export(fitted(["u", "v"], list("xabcdef"), {"title": ["", *titles]}), target)
    if target.endswith(".csv"):
        titles[:4] = [f"'{title}" for title in titles[:4]]
    assert read(target).sort_values("item").title.tolist() == titles


@pytest.mark.parametrize(("user", "item"), [("=1+1", "a"), ("u", "=1+1"), ("u", "-A1")])
def test_an_id_that_is_a_formula_is_refused_in_a_csv(tmp_path, user, item):
    model = fitted([user, "v"], ["first", item])
    with pytest.raises(RecsError, match="Parquet"):
        export(model, tmp_path / "out.csv")
    assert not list(tmp_path.iterdir())
    export(model, tmp_path / "out.parquet")
    assert pd.read_parquet(tmp_path / "out.parquet")[["user", "item"]].values.tolist() == [
        [user, item]
    ]


def test_availability_and_filters(tmp_path):
    catalog = {"available": [True, True, False, True], "aisle": ["1", "1", "1", "2"]}
    model, out = fitted(["u", "v"], list("abcd"), catalog), str(tmp_path / "out.parquet")
    export(model, out)
    assert set(read(out).item) == {"b", "d"}
    export(model, out, where={"aisle": "1"})
    assert set(read(out).item) == {"b"}


def test_mistaken_targets(model, tmp_path):
    (tmp_path / "folder.csv").mkdir()
    (tmp_path / "text.parquet").write_text("mine")
    for name, table, cause in [
        ("out.xlsx", None, ".parquet or .csv"),
        ("out.csv", "lists", "--table"),
        ("folder.csv", None, "not an earlier export"),
        ("text.parquet", None, "not an earlier export"),
        ("text.parquet/out.csv", None, "Cannot write"),
    ]:
        with pytest.raises(RecsError, match=cause):
            export(model, tmp_path / name, table=table)


def test_a_buckets_address_is_refused_and_makes_no_folder(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(RecsError, match=r"s3://key:\*\*\*@bucket/lists.csv is neither"):
        export(model, "s3://key:hunter2@bucket/lists.csv")
    assert not list(tmp_path.iterdir())
