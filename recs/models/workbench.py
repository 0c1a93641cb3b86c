"""One log, with the views of it and the fits that models on it can share."""

import math
import time
from collections.abc import Callable, Hashable, Iterable
from functools import cached_property
from typing import Any

import numpy as np

from recs.data.catalog import Catalog
from recs.data.events import DAY, Events
from recs.data.histories import Histories, histories_of
from recs.errors import RecsError
from recs.kernels.compiler import kernel
from recs.kernels.sparse import Rows, tally
from recs.models import memory
from recs.models.settings import Model
from recs.recommender import Recommender, Trained
from recs.scoring.ranking import user_vectors
from recs.scoring.scorer import assemble, inverse

FALLBACK_HALF_LIFE = 7.0  # days, or a tenth of the log's period if that is shorter
_KEPT_FITS = 3  # of each kind: a sweep's best so far, and a step to either side of it
_MANY_ITEMS = 200_000  # with more, fits are large and only the latest is kept


class Workbench:
    """Fits models on one log. Settings that act only at query time cost no second fit."""

    def __init__(self, events: Events) -> None:
        self.events = Events.required(events)
        self._fits: dict[str, dict[Hashable, Any]] = {}

    def fit(
        self,
        model: Model,
        *,
        repeats: bool = False,
        catalog: Catalog | None = None,
        store_users: bool = True,
    ) -> Recommender:
        """Without `store_users`, user vectors are solved when asked for. The lists are the same."""
        events = self.events
        if catalog is not None and not isinstance(catalog, Catalog):
            kind = type(catalog).__name__
            raise RecsError(f"catalog cannot be a {kind}: pass it to recs.read_catalog first.")
        memory.require(model, events)
        parts = model.parts(self)
        fallback = parts.fallback
        if fallback is None:
            days = (events.span[1] - events.span[0]) / DAY
            fallback = self.trend(min(FALLBACK_HALF_LIFE, days / 10))
        scorer = assemble(parts, fallback, *self.priorities)
        if store_users and parts.taste is not None:
            scorer = scorer._replace(vectors=user_vectors(scorer, self.histories))
        trained = Trained(
            events=len(events),
            timing=events.timing,
            first=events.span[0],
            last=events.span[1],
            fitted_at=time.time(),
            median_gap=self.histories.median_gap,
            crawlers=parts.crawlers,
        )
        fitted = (scorer, self.histories, parts.basis, parts.losses, trained)
        return Recommender(model, events.users, events.items, *fitted, bool(repeats), catalog)

    def reuse[T](self, kind: str, key: Hashable, make: Callable[[], T]) -> T:
        """What `make` returns, made again only if `key` is not among this kind's latest."""
        kept = self._fits.setdefault(kind, {})
        if key not in kept and len(kept) >= (
            1 if len(self.events.items) > _MANY_ITEMS else _KEPT_FITS
        ):
            del kept[next(iter(kept))]
        kept[key] = kept.pop(key) if key in kept else make()
        return kept[key]

    def reuse_together[T](
        self, keys: dict[str, Any], make: Callable[[list[Any]], Iterable[T]]
    ) -> dict[str, T]:
        """`reuse` for a key of each of several kinds. One call makes all that are missing."""
        missing = {kind: key for kind, key in keys.items() if key not in self._fits.get(kind, ())}
        made = iter(make(list(missing.values())) if missing else ())
        return {kind: self.reuse(kind, key, lambda: next(made)) for kind, key in keys.items()}

    @cached_property
    def histories(self) -> Histories:
        return histories_of(self.events)

    @cached_property
    def by_user(self) -> Rows:
        """r_ui."""
        entries = self.histories.entries
        return Rows(self.histories.indptr, entries["item"].copy(), entries["hits"].copy())

    @cached_property
    def by_item(self) -> Rows:
        return self.by_user.transposed(len(self.events.items))

    @cached_property
    def occurrences(self) -> Rows:
        """For each item, the user and the index of each of its events."""
        events = self.events
        rows = Rows(events.indptr, events.item, np.arange(len(events), dtype=np.int32))
        return rows.transposed(len(events.items))

    @cached_property
    def popularity(self) -> np.ndarray:
        """(items,): n_i, the number of users who have each item."""
        return tally(self.by_user.column, len(self.events.items))

    @cached_property
    def priorities(self) -> tuple[np.ndarray, np.ndarray]:
        """Each item's place when scores tie (by popularity, then hash), and the inverse."""
        by_priority = np.lexsort((self.events.items.hashes(), -self.popularity)).astype(np.int32)
        return inverse(by_priority), by_priority

    def trend(self, half_life: float | None) -> np.ndarray:
        """(items,): popularity as a share of the top item's, fading by a half-life in days."""

        def count() -> np.ndarray:
            counts = self.popularity
            if half_life and self.events.timing == "clock":
                rate, items = math.log(2) / (half_life * DAY), len(self.events.items)
                counts = _faded(self.histories.entries, self.events.span[1], rate, items)
            return (counts / counts.max()).astype(np.float32)

        return self.reuse("trend", half_life, count)


@kernel
def _faded(entries: np.ndarray, now: float, rate: float, items: int) -> np.ndarray:
    counts = np.zeros(items)
    for entry in entries:
        counts[entry.item] += np.exp(np.float32(max((entry.time - now) * rate, -80.0)))
    return counts
