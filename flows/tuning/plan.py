"""What a run will tune, and how the families share its time."""

import time
from collections.abc import Sequence
from importlib.util import find_spec
from itertools import takewhile

from flows.declaration import require_known
from flows.options import Retraining, Training
from flows.tuning.proposals import space_of
from recs.data.events import Events
from recs.errors import RecsError
from recs.evaluation import METRICS
from recs.models.families import BEST_FAMILY, FAMILIES, BlendFamily

BEST_SHARE = 0.5


def check(options: Retraining) -> None:
    """Refuse an unknown metric or family."""
    require_known([options.metric], METRICS, "metric")
    if not isinstance(options, Training):
        return
    require_known(options.models or (), FAMILIES, "family")
    if options.dask and not find_spec("prefect_dask"):
        raise RecsError("--dask needs prefect-dask. Install recs-pipeline with its extra [dask].")
    ranges = options.ranges or {}
    if not isinstance(ranges, dict) or not all(isinstance(r, dict) for r in ranges.values()):
        raise RecsError("ranges needs a table for each family, as in [ranges.als] factors = 64.")
    require_known(ranges, FAMILIES, "family", " in ranges")


def check_ranges(options: Training, events: Events) -> None:
    """Refuse a range that is not valid now, and not when its family's turn comes."""
    for name, narrowed in (options.ranges or {}).items():
        require_known(narrowed, FAMILIES[name].default.declared(), "setting", f" in {name}")
        space_of(FAMILIES[name], events, narrowed)


def families(options: Training) -> list[str]:
    """The families to tune, in an order in which the blend follows its parts."""
    return [name for name in FAMILIES if not options.models or name in options.models]


def independent(names: Sequence[str]) -> list[str]:
    """The first of `names`, up to one that starts from the others' best settings."""
    return list(takewhile(lambda name: not isinstance(FAMILIES[name], BlendFamily), names))


def default_family(options: Training) -> str:
    """The family to ship where nothing can be compared."""
    names = families(options)
    return BEST_FAMILY if BEST_FAMILY in names else names[-1]


def deadline(name: str, waiting: Sequence[str], end: float | None) -> float | None:
    """When the family `name` must stop, so that those `waiting` get their share before `end`.

    The family that usually wins keeps half of the time. The others share the rest by how many
    settings they tune, and what one leaves unused goes to those after it.
    """
    if end is None or not waiting:
        return end
    now = time.time()
    return now + max(end - now, 0) * _weight(name) / sum(map(_weight, [name, *waiting]))


def _weight(name: str) -> float:
    if name == BEST_FAMILY:
        others = sum(_weight(other) for other in FAMILIES if other != BEST_FAMILY)
        return others * BEST_SHARE / (1 - BEST_SHARE)
    return max(len(FAMILIES[name].tuned), 1)
