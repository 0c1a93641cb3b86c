import json
import stat
from pathlib import Path

import numpy as np
import pytest

import recs
from tests.reference import told

FORMAT_1 = Path(__file__).parents[1] / "saved" / "format-1"


@pytest.fixture
def saved(tmp_path):
    recs.Blend().fit(told(u1="A B", u2="A B C")).save(tmp_path / "model")
    return tmp_path / "model"


def test_a_model_of_format_1_opens_whole():
    """The folder was made from the simulated shop. It must never be made again."""
    model, expected = (
        recs.load(FORMAT_1 / "model"),
        json.loads((FORMAT_1 / "lists.json").read_text()),
    )
    assert model.settings.to_dict().items() >= expected["settings"].items()
    assert model.catalog.title("P0001") == "Oak grinder"
    for query, items, scores, reasons in expected["lists"]:
        found = model.recommend(n=5, explain=True, **query)
        assert [one.item for one in found] == items
        assert [one.score for one in found] == pytest.approx(scores, abs=1e-5)
        assert [reason.item for reason in found[0].reasons] == reasons


def test_a_save_is_private_and_free_of_pickle(saved):
    assert stat.S_IMODE(saved.stat().st_mode) == 0o700
    assert all(np.load(file, allow_pickle=False).dtype != object for file in saved.rglob("*.npy"))
    assert {file.suffix for file in saved.rglob("[!.]*") if file.is_file()} == {".npy", ".json"}


def test_saving_over_a_model_in_use_keeps_both_working(saved):
    (saved / "notes.txt").write_text("mine")
    old = recs.load(saved)
    recs.Popular().fit(told(u1="X", u2="X Y")).save(saved)
    assert [model.recommend("u1")[0].item for model in (old, recs.load(saved))] == ["C", "Y"]
    assert (saved / "notes.txt").read_text() == "mine"
    assert len(list(saved.glob("recs-data-*"))) == 1


@pytest.mark.parametrize("name", ["events.csv", "manifest.json"])
def test_a_save_never_takes_over_other_files(saved, tmp_path, name):
    (tmp_path / name).write_text("{}")
    for target in (tmp_path, tmp_path / name):
        with pytest.raises(recs.RecsError, match="is not a saved model"):
            recs.load(saved).save(target)
    assert (tmp_path / name).read_text() == "{}"


def test_a_later_format_is_refused_by_name(saved):
    manifest = json.loads((saved / "manifest.json").read_text())
    (saved / "manifest.json").write_text(json.dumps(manifest | {"format": 2}))
    with pytest.raises(recs.RecsError, match=r"has format 2.*Upgrade"):
        recs.load(saved)


@pytest.mark.parametrize("file", ["manifest.json", "*/histories.entries.npy", "*/scorer.slot.npy"])
@pytest.mark.parametrize("harm", [lambda data: data[:-9], lambda data: data.replace(b"0", b"1")])
def test_damage_is_refused_by_name(saved, file, harm):
    (path,) = saved.glob(file)
    path.write_bytes(harm(path.read_bytes()) + b" ")
    with pytest.raises(recs.RecsError, match="damaged"):
        recs.load(saved)


def test_a_folder_that_is_no_model(tmp_path):
    with pytest.raises(recs.RecsError, match="not a saved model"):
        recs.load(tmp_path)


def test_a_tilde_is_the_users_folder(saved, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    recs.load("~/model").save("~/copy")
    assert (tmp_path / "copy" / "manifest.json").exists()
