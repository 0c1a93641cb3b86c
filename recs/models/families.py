"""The families that a run tunes and compares: a model, and which of its settings are searched."""

from dataclasses import dataclass, replace

import numpy as np

from recs.data.events import Events
from recs.models.als import ALS
from recs.models.blend import Blend
from recs.models.neighbors import BIS, ItemKNN
from recs.models.popular import Popular
from recs.models.settings import Model, Range


@dataclass(frozen=True)
class Family:
    name: str
    default: Model
    tuned: tuple[str, ...] = ()

    def seeded(self, seed: int) -> Model:
        """The default settings, with `seed` if the model draws random numbers."""
        return replace(self.default, **{"seed": seed} if "seed" in self.default.declared() else {})

    def space(self, events: Events) -> dict[str, Range]:
        """The ranges to search, less those that this log cannot support."""
        declared = {name: self.default.declared()[name][1] for name in self.tuned}
        space = {
            name: setting.search
            for name, setting in declared.items()
            if setting.search and (events.timing == "clock" or not setting.needs_clock)
        }
        if "alpha" in space:  # what matters is α·r, and r may be seconds or grams
            typical = float(np.median(events.value[:: max(1, len(events) // 100_000)]))
            alpha = space["alpha"]
            space["alpha"] = replace(alpha, low=alpha.low / typical, high=alpha.high / typical)
        return space


FAMILIES = {
    family.name: family
    for family in (
        Family("popular", Popular()),
        Family("trending", Popular(half_life=7), ("half_life",)),
        Family("ji", ItemKNN(), ("neighbors",)),
        Family("cs", ItemKNN(similarity="cosine"), ("neighbors",)),
        Family("ji-uwin", ItemKNN(active_window=5), ("active_window",)),
        Family("ji-win", ItemKNN(window_ratio=0.5), ("window_ratio",)),
        Family("ji-exp", ItemKNN(decay=0.01), ("decay",)),
        Family("als", ALS(), ("alpha", "regularization", "factors")),
        Family("bis", BIS(), ("max_gap", "reverse_factor", "active_window", "decay", "neighbors")),
        Family("blend", Blend(), ("trend",)),
    )
}
BEST_FAMILY = "blend"
