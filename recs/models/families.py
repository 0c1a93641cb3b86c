"""The families that a run tunes and compares: a model, and which of its settings are searched."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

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

    def space(self, events: Events, repeats: bool = False) -> dict[str, Range]:
        """The ranges to search, less those that this log cannot support."""
        declared = {name: self.default.declared()[name][1] for name in self.tuned}
        space = {
            name: setting.search
            for name, setting in declared.items()
            if setting.search and (events.timing == "clock" or not setting.needs_clock)
        }
        if "alpha" in space:  # what matters is α·r, and r may be seconds or grams
            alpha, typical = space["alpha"], events.typical_value
            space["alpha"] = replace(alpha, low=alpha.low / typical, high=alpha.high / typical)
        return space


class BlendFamily(Family):
    """Too many settings for a blind search. It starts from the other families' best, walks one
    setting at a time in the order of `tuned`, and fits the weights anew at each step."""

    def space(self, events: Events, repeats: bool = False) -> dict[str, Range]:
        idle = set() if repeats else {"repeat_recency"}
        if events.instants.max() == 1:
            idle |= {name for name in self.tuned if name.endswith("recency")}
            idle |= {
                "max_gap",
                "gap_power",
                "reverse_weight",
                "length_power",
                "transition_sharpness",
            }
        return {name: one for name, one in super().space(events).items() if name not in idle}

    @staticmethod
    def matters(name: str, settings: Mapping[str, Any]) -> bool:
        """Whether setting `name` shapes a term that has any weight."""
        return settings.get(_BLEND_WALK.get(name) or "", 1) != 0

    def informed(self, base: Model, best: Mapping[str, Model]) -> Model:
        """`base`, with what the searches of other families have found."""
        borrowed = {"als": ("alpha", "regularization", "factors"), "trending": ("half_life",)}
        found = {
            name: getattr(best[family], name)
            for family, names in borrowed.items()
            if family in best
            for name in names
        }
        if "factors" in found:
            found["factors"] = max(found["factors"], 32)
        if isinstance(bis := best.get("bis"), BIS):
            found["max_gap"] = max(bis.max_gap, 10)  # far pairs fade here, so more of them help
        return replace(base, **found)


# The blend's settings, likeliest to matter first, each with the weight of the term that it shapes.
_BLEND_WALK = {
    "half_life": None,
    "sequence_recency": "sequence",
    "transition_recency": "transitions",
    "embedding_factors": None,
    "transition_sharpness": "transitions",
    "repeat_recency": "repeat",
    "affinity_recency": "affinity",
    "reverse_weight": "sequence",
    "pair_half_life": "sequence",
    "power": "sequence",
    "taste_recency": "taste",
    "length_power": None,
    "gap_power": "sequence",
    "affinity_sharpness": "affinity",
    "target_power": "sequence",
    "regularization": "taste",
    "shrinkage": "sequence",
    "neighbors": "sequence",
    "max_gap": "sequence",
    "alpha": "taste",
    "factors": "taste",
}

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
        BlendFamily("blend", Blend(), tuple(_BLEND_WALK)),
    )
}
BEST_FAMILY = "blend"
