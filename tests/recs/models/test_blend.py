from dataclasses import replace

import numpy as np
import pytest

import recs
from recs.data.splits import split
from recs.evaluation import calibration, evaluate
from recs.evaluation.calibration import WEIGHTS, calibrated
from recs.models import embeddings
from recs.models.workbench import Workbench
from tests import reference
from tests.reference import log_of, random_rows

NOTHING = recs.Blend(**dict.fromkeys(WEIGHTS, 0))


@pytest.fixture(scope="module")
def fold():
    return split(recs.simulate_shop(1200, 200, 15_000).events, "last").validation


def scores(fitted, user):
    found = fitted.recommend(user, n=1000, repeats=True)
    return np.array([score for _, score, *_ in sorted(found)])


def ndcg(model, fold):
    return evaluate(model.fit(fold.train), fold.cases).metrics["ndcg_at_10"]


def test_the_score_is_the_sum_of_its_terms():
    events, blend = log_of(random_rows(0)), recs.Blend()
    terms = [replace(NOTHING, **{name: getattr(blend, name)}).fit(events) for name in WEIGHTS]
    for user in ("u1", "u2"):
        assert all(scores(term, user).any() for term in terms)
        whole = sum(scores(term, user) for term in terms)
        np.testing.assert_allclose(scores(blend.fit(events), user), whole, atol=1e-5)


def test_embedding_and_repeat_terms_match_their_definition():
    rows = random_rows(1)
    blend = replace(NOTHING, transitions=0.3, affinity=0.2, repeat=0.7, length_power=0.4)
    fitted, own = blend.fit(log_of(rows)), reference.history(reference.timelines(rows)["u3"])
    terms, code = fitted.scorer.terms, fitted.items.code
    damping = (1 + max(steps for _, steps, _ in own.values())) ** -0.4
    for item, _, _, reasons in fitted.recommend("u3", n=50, explain=True, repeats=True):
        assert {reason.item for reason in reasons} == set(own)
        for reason in reasons:
            back, j, i = 1 + own[reason.item][1], code(reason.item), code(item)
            sequence = terms.transitions.sources[j] @ terms.transitions.targets[i]
            taste = terms.affinity.sources[j] @ terms.affinity.sources[i]
            expected = (
                0.2 * back**-blend.affinity_recency * taste,
                0.3 * back**-blend.transition_recency * sequence,
                0.7 * back**-blend.repeat_recency * (i == j),
            )
            assert reason[2:] == pytest.approx(damping * np.array(expected), abs=1e-5)
            assert sum(reason.parts.values()) == pytest.approx(reason.contribution, abs=1e-6)


def test_transitions_learn_direction_and_affinity_learns_baskets():
    chains = [(u, (u + at) % 40, at) for u in range(2000) for at in range(3)]
    fitted = replace(NOTHING, transitions=1).fit(log_of(chains))
    assert all(int(fitted.similar(i, 1)[0].item) - i in (1, 2, -38, -39) for i in range(40))
    baskets = [(u, u % 20 * 2 + side, 0) for u in range(1000) for side in (0, 1)]
    fitted = replace(NOTHING, affinity=1).fit(log_of(baskets))
    assert all(int(fitted.similar(i, 1)[0].item) == i ^ 1 for i in range(40))


def test_one_learning_step_matches_plain_numpy():
    events = log_of([(u, item, at) for u in range(256) for at, item in enumerate((u, 300 + u))])
    random = np.random.default_rng(0)
    before = random.normal(0, 0.05, (2, len(events.items), 16)).astype(np.float32)
    sources, targets = before.copy()
    log = embeddings._Log(events.indptr, events.user, events.item, events.position)
    examples, rivals = np.arange(1, 512, 2, dtype=np.int32), events.item[::2].copy()
    squares, recipe = np.ones((2, 512), np.float32), embeddings.Recipe(True, 16, 1, 4.0, 0)
    state = (sources, squares[0], targets, squares[1])
    embeddings._learn(log, recipe, examples, rivals[None], np.array([0.1]), *state, random)

    used = (sources[rivals] != before[0][rivals]).any(axis=1)  # the others were dropped out
    x, true = before[0][rivals] * used[:, None], events.item[examples]
    odds = np.exp(4 * np.c_[(x * before[1][true]).sum(axis=1), x @ before[1][rivals].T])
    odds[:, 0] *= 256 / 512
    chance = odds / odds.sum(axis=1, keepdims=True)
    miss = chance[:, :1] - 1

    def stepped(vectors, slope):
        return vectors - 0.1 * slope / np.sqrt(1 + (slope**2).sum(axis=1, keepdims=True))

    pull = (chance[:, 1:] @ before[1][rivals] + miss * before[1][true]) * used[:, None]
    assert used.mean() > 0.8
    np.testing.assert_allclose(sources[rivals], stepped(before[0][rivals], pull), atol=1e-5)
    np.testing.assert_allclose(targets[true], stepped(before[1][true], miss * x), atol=1e-5)
    np.testing.assert_allclose(
        targets[rivals], stepped(before[1][rivals], chance[:, 1:].T @ x), atol=1e-5
    )


def test_soft_ndcg_matches_its_formula_and_its_own_slope():
    random = np.random.default_rng(0)
    values = random.normal(size=(5, 3, 96)).astype(np.float32)
    gains, present = (random.random((5, 96)) < 0.05).astype("f4"), np.ones((5, 96), np.float32)

    def plain(weights):
        score = np.einsum("lth,t->lh", values.astype(float), weights)
        lead = score[:, None, :] - score[:, :, None]
        rank = 0.5 + (0.5 + 0.5 * lead / np.sqrt(1 + lead**2)).sum(axis=2)
        return (gains / np.log2(1 + rank) / (1 + (rank / 14) ** 2)).sum()

    weights = np.array([1, -2, 0.5], np.float32)
    gain, slope = calibration._soft_ndcg(0, 5, values, weights, gains, present)
    assert gain == pytest.approx(plain(weights), rel=1e-4)
    numeric = [(plain(weights + step) - plain(weights - step)) / 2e-4 for step in np.eye(3) * 1e-4]
    np.testing.assert_allclose(slope, numeric, rtol=1e-2, atol=1e-4)


def test_the_default_blend_beats_both_papers(fold):
    assert ndcg(recs.Blend(), fold) > 1.1 * max(ndcg(recs.ALS(), fold), ndcg(recs.BIS(), fold))


def test_fitting_mends_bad_weights_and_leaves_unused_terms_out(fold):
    bad = recs.Blend(sequence=0.01, transitions=0.01, log_popularity=3)
    mended = calibrated(bad, bad, Workbench(fold.train), fold, unused=("affinity",))
    assert ndcg(mended, fold) > 1.3 * ndcg(bad, fold)
    assert mended.affinity == 0
