"""Rounding only ever spares work: a list is exact even where rounding hides what decides it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

import recs
from recs.models.settings import Model
from recs.models.weighting import Weighting
from recs.scoring.scorer import Embedding, Parts

ITEMS, WIDTH = 600, 64


def vectors(seed, coarse):
    """On the `coarse` side one large factor sets the unit, and all the others round to 0."""
    random = np.random.default_rng(seed)
    sides = {side: random.choice([-1.0, 1.0], (ITEMS, WIDTH)) for side in ("users", "items")}
    for side, values in sides.items():
        values *= random.uniform(0.9, 1, (ITEMS, 1))
        values[:, 0] = 300 * (side == coarse)
    return sides["users"].astype(np.float32), sides["items"].astype(np.float32)


@pytest.mark.parametrize("coarse", ["users", "items"])
@pytest.mark.parametrize("seed", range(3))
def test_scores_below_the_unit_of_rounding_still_decide_the_list(seed, coarse):
    names = [f"{at:03}" for at in range(ITEMS)]
    events = recs.read_events(pd.DataFrame({"user": names, "item": names}))
    sources, targets = vectors(seed, coarse)

    @dataclass(frozen=True)
    class Given(Model):
        def parts(self, bench):
            return Parts(affinity=Embedding(sources, targets, Weighting()))

    exact = sources.astype(float) @ targets.T
    np.fill_diagonal(exact, -np.inf)
    lists = Given().fit(events).recommend_all()
    best = -np.sort(-exact)[:, :10]
    assert np.allclose(np.reshape(lists["score"], best.shape), best, rtol=1e-4)
