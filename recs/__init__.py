"""Recommendations with exact reasons, from a log of who touched which item.

Names are imported on first use, so that a command pays only for what it runs.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from recs.data.catalog import read_catalog as read_catalog
    from recs.data.events import Events as Events
    from recs.data.reading import read_events as read_events
    from recs.data.simulate import simulate_shop as simulate_shop
    from recs.errors import RecsError as RecsError
    from recs.models.als import ALS as ALS
    from recs.models.blend import Blend as Blend
    from recs.models.neighbors import BIS as BIS
    from recs.models.neighbors import ItemKNN as ItemKNN
    from recs.models.popular import Popular as Popular
    from recs.recommender import Recommender as Recommender
    from recs.results import Reason as Reason
    from recs.results import Recommendation as Recommendation
    from recs.storage import load as load
    from recs.threads import set_threads as set_threads

__version__ = "0.1.0"

_HOMES = {
    "ALS": "models.als",
    "BIS": "models.neighbors",
    "Blend": "models.blend",
    "Events": "data.events",
    "ItemKNN": "models.neighbors",
    "Popular": "models.popular",
    "Reason": "results",
    "Recommendation": "results",
    "Recommender": "recommender",
    "RecsError": "errors",
    "load": "storage",
    "read_catalog": "data.catalog",
    "read_events": "data.reading",
    "set_threads": "threads",
    "simulate_shop": "data.simulate",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'recs' has no attribute {name!r}")
    return getattr(import_module(f"recs.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
