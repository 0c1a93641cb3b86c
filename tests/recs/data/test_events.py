import numpy as np
import pytest
from scipy import sparse

import recs
from recs.data.histories import histories_of
from recs.data.ids import Ids
from recs.kernels.sparse import Rows
from tests import reference
from tests.reference import log_of, random_rows


@pytest.mark.parametrize("seed", range(3))
def test_histories_match_the_reference(seed):
    rows = random_rows(seed)
    events = log_of(rows)
    stored = histories_of(events)
    for user, line in reference.timelines(rows).items():
        code = events.users.code(user)
        entries = stored.entries[stored.indptr[code] : stored.indptr[code + 1]]
        found = {
            events.items[e["item"]]: (e["hits"], e["steps"], round(e["time"])) for e in entries
        }
        assert found == reference.history(line)
        assert (np.diff(entries["steps"]) >= 0).all()


def test_a_selection_is_the_log_without_the_rest():
    events = log_of(random_rows(0))
    kept = log_of([row for row in random_rows(0) if row[3] == 3])
    assert events.where(events.value == 3).fingerprint == kept.fingerprint != events.fingerprint


def test_file_order_breaks_ties_only_when_asked():
    rows = [("u", "B", 5), ("u", "A", 5), ("u", "C", 1)]
    assert log_of(rows).position.tolist() == [0, 1, 1]
    strict = log_of(rows, ties="file-order")
    assert (strict.position.tolist(), list(strict.to_frame()["item"])) == (
        [0, 1, 2],
        ["C", "B", "A"],
    )


def test_ids_are_found_as_typed():
    labels = ["7", "007", "", "é", "zz", "z", "日本", "NA"]
    ids, codes = Ids.sort(labels)
    assert [ids[code] for code in codes] == labels
    assert [*map(ids.code, [*labels, 7, "07", "\ud800"])] == [*codes, codes[0], -1, -1]


@pytest.mark.parametrize("seed", range(3))
def test_transposing_matches_scipy(seed):
    matrix = sparse.random(40, 30, 0.1 * seed, "csr", np.float32, seed)
    found = Rows(matrix.indptr.astype(np.int64), matrix.indices, matrix.data).transposed(30)
    expected = matrix.tocsc()
    assert [a.tolist() for a in found] == [
        a.tolist() for a in (expected.indptr, expected.indices, expected.data)
    ]


def test_the_simulated_shop_is_seeded_and_sized():
    shop = recs.simulate_shop(50, 400, 900, seed=3)
    assert (len(shop.events), len(shop.events.users), shop.catalog["title"].nunique()) == (
        900,
        50,
        400,
    )
    assert shop.events.fingerprint == recs.simulate_shop(50, 400, 900, seed=3).events.fingerprint
    assert shop.events.fingerprint != recs.simulate_shop(50, 400, 900, seed=4).events.fingerprint
