import numpy as np
import pytest

import recs
from tests import reference
from tests.reference import log_of, random_rows, told


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "model",
    [
        recs.ALS(factors=1, iterations=3),
        recs.ALS(factors=8, alpha=40, regularization=0.1, iterations=2),
        recs.ALS(factors=17, confidence="log", epsilon=0.5, regularization=1),
        recs.ALS(factors=100, recency=0.8, regularization=2),
        recs.ALS(factors=512, iterations=2),
    ],
    ids=lambda model: f"f{model.factors}",
)
def test_scores_and_reasons_are_the_exact_solution(model, seed):
    rows = random_rows(seed)
    events = log_of(rows)
    fitted, hits = model.fit(events), reference.hits_matrix(rows, events)
    y, code = fitted.item_vectors().to_numpy(), events.items.code
    for user, line in list(reference.timelines(rows).items())[:4]:
        weights = np.zeros(len(y))
        for item, (_, steps, _) in reference.history(line).items():
            weights[code(item)] = (1 + steps) ** -model.recency
        expected = reference.als_reasons(y, hits[events.users.code(user)], model, weights)
        for item, score, _, reasons in fitted.recommend(user, n=100, explain=True, repeats=True):
            assert score == pytest.approx(expected[code(item)].sum(), abs=5e-5)
            found = np.zeros(len(y))
            found[[code(reason.item) for reason in reasons]] = [r.contribution for r in reasons]
            np.testing.assert_allclose(found, expected[code(item)], atol=5e-5)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("confidence", ["linear", "log"])
def test_training_gets_as_low_as_exact_alternation(seed, confidence):
    rows = random_rows(seed, users=80, items=50, events=900)
    events, model = log_of(rows), recs.ALS(8, 5, 2, 60, seed, confidence, tolerance=0)
    hits, fitted = reference.hits_matrix(rows, events), model.fit(events)
    y = fitted.item_vectors().to_numpy()
    ours = reference.als_loss(reference.als_step(y, hits, model), y, hits, model)
    y = np.random.default_rng(seed).normal(0, 0.1, y.shape)
    for _ in range(15):
        x = reference.als_step(y, hits, model)
        y = reference.als_step(x, hits.T, model)
    assert ours < reference.als_loss(x, y, hits, model) * 1.01
    assert fitted.losses[-1] == pytest.approx(ours, rel=1e-3)
    assert np.all(np.diff(fitted.losses) <= 1e-5 * ours)


def test_training_stops_when_the_loss_settles():
    losses = recs.ALS(8, iterations=500).fit(log_of(random_rows(0))).losses
    gains = -np.diff(losses) / losses[1:]
    assert gains[-1] < 1e-3 <= gains[:-1].min()


def test_repeated_rows_add_up():
    twice = recs.ALS(4, regularization=0.5).fit(told(u1="A A B", u2="A B"))
    counted = log_of([("u1", "A", 0, 2), ("u1", "B", 1), ("u2", "A", 0), ("u2", "B", 1)])
    assert twice.item_vectors().equals(twice.settings.fit(counted).item_vectors())


def test_reasons_hold_with_huge_values():
    rows = [(*row[:3], row[3] * 500) for row in random_rows(1)]
    events, model = log_of(rows), recs.ALS(8, alpha=40, regularization=1)
    fitted, hits = model.fit(events), reference.hits_matrix(rows, events)
    y = fitted.item_vectors().to_numpy()
    expected = reference.als_step(y, hits, model) @ y.T
    for item, score, *_ in fitted.recommend("u1", n=5):
        assert score == pytest.approx(
            expected[events.users.code("u1"), events.items.code(item)], rel=2e-3
        )


@pytest.mark.parametrize("regularization", [1e-9, 1e-3, 1e6])
@pytest.mark.parametrize("factors", [32, 256])
def test_more_factors_than_the_data_can_fill(factors, regularization):
    random = np.random.default_rng(0)
    rows = [(user, min(random.zipf(1.5), 400), 0) for user in range(1500) for _ in range(4)]
    fitted = recs.ALS(factors, regularization=regularization).fit(log_of(rows))
    assert np.isfinite(fitted.recommend_all()["score"]).all()
    assert fitted.losses[-1] < fitted.losses[0] * 1.01 + 1


def test_only_als_has_item_vectors():
    events = told(u1="A B", u2="B C")
    assert recs.ALS(5).fit(events).item_vectors().loc[["A", "B", "C"]].shape == (3, 5)
    with pytest.raises(recs.RecsError, match="no item vectors"):
        recs.BIS().fit(events).item_vectors()


def test_a_new_event_counts_as_much_as_a_typical_one():
    found = [
        recs.ALS(8, alpha=10 / unit)
        .fit(log_of([(*row[:3], unit) for row in random_rows(0)]))
        .recommend(history=["i1", "i2"], n=1)[0]
        for unit in (1, 256)
    ]
    assert found[0] == found[1]
