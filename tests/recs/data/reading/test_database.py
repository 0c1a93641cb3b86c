import socket
import sqlite3
import traceback
from contextlib import closing
from datetime import UTC, datetime
from decimal import Decimal

import pytest
import sqlalchemy as sa

from recs import RecsError, read_catalog, read_events
from recs.data import sql
from tests.logs import pairs, refusal, says
from tests.postgres import PASSWORD

TABLE = 'Hits"; DROP TABLE items; --'
USER = 'who"; -- 100% :x'


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def url(request, tmp_path_factory):
    if request.param == "sqlite":
        url = f"sqlite:///{tmp_path_factory.mktemp('sql')}/shop.db"
    else:
        url = request.getfixturevalue("postgres")("shop")
    tables = sa.MetaData()
    hits = sa.Table(
        TABLE,
        tables,
        sa.Column(USER, sa.BigInteger, key="user"),
        sa.Column("sku", sa.Text),
        sa.Column("created_at", sa.DateTime(timezone=True)),
        sa.Column("hits", sa.Numeric(9, 2)),
    )
    items = sa.Table("items", tables, sa.Column("id", sa.Text), sa.Column("name", sa.Text))
    at = datetime(2025, 3, 1, 9, tzinfo=UTC)
    with sql.connect(url) as connection:
        tables.create_all(connection)
        for row in [(2**60 + 1, "007", at, Decimal("2.5")), (None, "7", at, 1)]:
            connection.execute(hits.insert().values(row))
        connection.execute(items.insert().values(("007", "Spy")))
        connection.commit()
    return url


def whole_refusal(source, **options):
    """All that a log could show of the error, with the errors that it came from."""
    with pytest.raises(RecsError) as caught:
        read_events(source, **options)
    return "".join(traceback.format_exception(caught.value, limit=0))


def test_a_table_with_awkward_names(url):
    events = read_events(url, table=TABLE, user=USER)
    assert pairs(events) == [(str(2**60 + 1), "007")]
    assert (events.period[0], events.value.tolist()) == ("2025-03-01T09:00:00Z", [2.5])
    assert events.report.left_out == {"no user": 1}
    assert PASSWORD not in repr(events.report)
    assert read_catalog(url, table="items").title("007") == "Spy"


def test_a_query_is_sent_as_typed(url):
    query = "SELECT ':u' AS user_id, id AS item FROM items WHERE name LIKE 'S%';"
    assert pairs(read_events(url, query=query)) == [(":u", "007")]
    assert says(refusal(url, query=query.replace("S%", "X")), "empty")


def test_a_missing_table_lists_those_there_are(url):
    assert says(refusal(url), "'items'", "--table", "--query")
    assert says(refusal(url, table="items; --"), "no table", "'items'")
    assert says(whole_refusal(url, query="SELECT * FROM absent"), "absent", "Check the table")


@pytest.mark.parametrize("query", ["DROP TABLE items", "DELETE FROM items RETURNING id"])
def test_reading_never_writes(url, query):
    assert "refused" in refusal(url, query=query)
    assert len(read_catalog(url, table="items")) == 1


def test_a_missing_sqlite_file_is_not_created(tmp_path):
    assert says(refusal(f"sqlite:///{tmp_path}/absent.db"), "no database file")
    assert not list(tmp_path.iterdir())


def test_a_password_from_the_environment_and_a_table_in_a_schema(postgres, monkeypatch):
    url = postgres("schemas")
    with sql.connect(url) as connection:
        connection.exec_driver_sql("CREATE SCHEMA shop")
        connection.exec_driver_sql("CREATE TABLE shop.log AS SELECT 1 AS uid, 2 AS sku")
        connection.commit()
    stored = url.replace(PASSWORD, "${DB_PASSWORD}")
    assert says(refusal(stored, table="shop.log"), "environment variable DB_PASSWORD")
    monkeypatch.setenv("DB_PASSWORD", PASSWORD)
    assert read_events(stored, table="shop.log").report.source == stored

    monkeypatch.setenv("DB_PASSWORD", "wr@ng/s3cret")
    message = whole_refusal(stored)
    assert says(message, "RecsError", "authentication failed")
    assert "s3cret" not in message


def test_a_database_that_is_down_is_worth_a_retry():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        message = whole_refusal(f"postgresql://ann:s3cret@127.0.0.1:{closed.getsockname()[1]}/db")
    assert says(message, "SourceUnavailable", "ann:***@")
    assert "s3cret" not in message


@pytest.mark.parametrize(
    "bad", ["nosuch://ann:s3cret@h/db", "nosuch://ann:a@s3cret@h/db", "nosuch://ann:s3cret@h:x/db"]
)
def test_a_bad_url_does_not_show_its_password(bad):
    message = whole_refusal(bad)
    assert "not a URL" in message
    assert "s3cret" not in message


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("postgresql://ann:p@s/s:w@h:5432/db", "postgresql://ann:***@h:5432/db"),
        ("postgresql://h/db?user=ann&password=x", "postgresql://h/db?user=ann&password=***"),
        ("postgresql://ann:x${REST}@h/db", "postgresql://ann:***@h/db"),
        ("postgresql://ann:${DB_PASSWORD}@h/db", None),
        ("postgresql://ann@h:5432/db", None),
        ("sqlite:///C:/a@b/shop.db", None),
        ("${DATABASE_URL}", None),
    ],
)
def test_redaction(url, shown):
    assert sql.is_url(url)
    assert sql.redacted(url) == (shown or url)
    assert sql.has_literal_password(url) == (shown is not None)


@pytest.mark.parametrize("name", ["why?.db", "a%20b.db"])
def test_a_sqlite_files_name_is_no_url(tmp_path, name):
    with closing(sqlite3.connect(tmp_path / name)) as connection:
        connection.execute("CREATE TABLE hits AS SELECT 'a' AS user, 'x' AS item")
    assert pairs(read_events(tmp_path / name)) == [("a", "x")]
