import pytest

from flows.cli.commands.schedule import Options
from flows.scheduling import checks
from recs import RecsError

SECRET = "postgresql://shop:hunter2@127.0.0.1/shop"


@pytest.mark.parametrize(
    ("given", "words"),
    [
        *(({name: SECRET}, "${DB_PASSWORD}") for name in checks.LOCATIONS),
        ({"events": "postgresql://shop:${UNSET_PASSWORD}@127.0.0.1/shop"}, "UNSET_PASSWORD"),
        ({"events": "missing.csv"}, "missing.csv"),
        ({"cron": None}, "--cron"),
        ({"timezone": "berlin"}, "Europe/Berlin"),
        ({"export": "s3://bucket/lists.csv"}, "neither a local file"),
        ({"export": "lists.xlsx"}, ".parquet"),
        ({"export": "lists.csv", "export_table": "lists"}, "--export-table"),
    ],
)
def test_a_mistake_is_told_before_anything_is_stored(tmp_path, given, words):
    home = tmp_path / "home"
    with pytest.raises(RecsError) as caught:
        checks.check_start(Options(**{"home": home, "cron": "0 3 * * *"} | given))
    assert words in str(caught.value) and "hunter2" not in str(caught.value)
    assert not home.exists()


@pytest.mark.parametrize("cron", ["nightly", "0 3 * *", "61 * * * *", "0 0 31 2 *"])
def test_a_cron_that_never_fires_is_refused(cron):
    with pytest.raises(RecsError, match="not a cron"):
        checks.next_time(cron, "UTC")


def test_a_cron_is_read_in_its_time_zone():
    due = checks.next_time("30 3 * * sun", "Asia/Tokyo")
    assert f"{due:%a %H:%M %z}" == "Sun 03:30 +0900"
