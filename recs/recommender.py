"""A fitted model, as its users meet it: ids in, lists with reasons out."""

import weakref
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import chain, pairwise, repeat
from numbers import Integral
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from recs.data.events import Timing
from recs.data.histories import Histories, Queries
from recs.data.ids import UNKNOWN, Ids
from recs.errors import RecsError
from recs.kernels.compiler import direct
from recs.kernels.handle import Handle, hold
from recs.models.settings import Model
from recs.results import Reason, Recommendation
from recs.scoring.ranking import NO_ITEM, Lists, barred_slots, rank, rank_all
from recs.scoring.reasons import reasons
from recs.scoring.scorer import Scorer, frozen

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

    from recs.data.catalog import Catalog

Id = str | int
Allowed = Iterable[Id] | np.ndarray | None

_new: Any = tuple.__new__  # skips a named tuple's constructor, which is written in Python
_rank, _reasons = direct(rank), direct(reasons)
_NO_EVIDENCE = (Reason(None, 0.0),)
_NO_EVENTS = Queries.of_users(np.zeros(1))[1:]


@dataclass(frozen=True)
class Trained:
    """What a model was fitted on. Times are Unix seconds, and 0 without a clock."""

    events: int
    timing: Timing
    first: float
    last: float
    fitted_at: float
    median_gap: float
    crawlers: int  # users left out of the similarity


@dataclass(frozen=True, eq=False, repr=False)
class Recommender:
    """Made by a model's `fit` or by `recs.load`. It never changes, so threads can share it."""

    settings: Model
    users: Ids
    items: Ids
    scorer: Scorer
    histories: Histories
    basis: np.ndarray
    losses: tuple[float, ...]
    trained: Trained
    repeats: bool
    catalog: "Catalog | None"

    def __post_init__(self) -> None:
        for name in ("scorer", "histories", "basis"):
            object.__setattr__(self, name, frozen(getattr(self, name)))

    def __reduce__(self) -> tuple[Any, ...]:
        return Recommender, tuple(getattr(self, field.name) for field in fields(self))  # no caches

    def __repr__(self) -> str:
        sizes = f"{len(self.users):,} users, {len(self.items):,} items"
        return f"Recommender({self.settings.brief()}, {sizes}, repeats={self.repeats})"

    def recommend(
        self,
        user: Id | None = None,
        history: Iterable[Id | Iterable[Id]] | None = None,
        n: int = 10,
        explain: bool = False,
        exclude: Iterable[Id] | None = None,
        allow: Allowed = None,
        repeats: bool | None = None,
    ) -> list[Recommendation]:
        """The best `n` items for a stored user, a history, or the one followed by the other.

        `history` is oldest first, and an inner list is one basket. Unknown ids are no error.
        `repeats=None` means as trained. `allow` is ids, or a boolean array over `items`; only such
        a mask can bring back an item that the model's catalog marks as unavailable.
        """
        repeats = self.repeats if repeats is None else bool(repeats)
        query, barred = self._query(user, history), self._barred(allow, exclude)
        return self._list(query, n, barred, repeats, explain, trend=True)

    def similar(self, item: Id, n: int = 10, allow: Allowed = None) -> list[Recommendation]:
        """The items that `item` alone speaks for most, leaving the trend aside."""
        query, barred = self._query(None, [item]), self._barred(allow, None)
        return self._list(query, n, barred, repeats=False, explain=False, trend=False)

    def recommend_all(self, n: int = 10) -> "pd.DataFrame":
        """Every stored user's list, as columns user, rank, item, score and source."""
        import pyarrow as pa

        return pa.concat_tables(self.batches(n)).to_pandas()

    def batches(
        self, n: int = 10, explain: bool = False, allow: Allowed = None
    ) -> "Iterator[pa.Table]":
        """`recommend_all` in pieces of bounded size; `explain` adds a column of reasons."""
        from recs.scoring.tables import tables

        return tables(self, self._length(n), explain, allow)

    def rank(self, queries: Queries, n: int, allow: Allowed = None) -> Lists:
        """The lists for many queries, as codes."""
        barred = self._barred(allow, None)
        return rank_all(self.handle, self.histories, queries, self._length(n), barred, self.repeats)

    def history(self, user: Id) -> list[str]:
        """A stored user's items, oldest first, each at its latest position."""
        code, indptr = self.users.code(user), self.histories.indptr
        if code == UNKNOWN:
            return []
        return self.items.labels(
            self.histories.entries["item"][indptr[code] : indptr[code + 1]][::-1]
        )

    def item_vectors(self) -> "pd.DataFrame":
        """ALS's y_i, indexed by item."""
        import pandas as pd

        if not len(self.basis):
            raise RecsError(f"{type(self.settings).__name__} has no item vectors. Fit recs.ALS.")
        vectors = self.scorer.terms.taste.whitened[:, : len(self.basis)] @ self.basis.T
        return pd.DataFrame(vectors, pd.Index(self.items.to_arrow().to_pandas(), name="item"))

    def save(self, folder: str | PathLike[str]) -> None:
        """Write the model to a new or empty folder, or over an earlier save."""
        from recs.storage import save

        save(self, folder)

    def warm(self) -> None:
        """Load or compile every kernel that a request can need."""
        self.recommend(self.users[0], [self.items[0]], n=1, explain=True, repeats=True)
        self.similar(self.items[0], n=1)

    @cached_property
    def handle(self) -> Handle:
        """The scorer and the histories, for the kernels."""
        return hold((self.scorer, self.histories))

    def _length(self, n: int) -> int:
        if (type(n) is not int and (isinstance(n, bool) or not isinstance(n, Integral))) or n < 1:
            raise RecsError(f"n must be a whole number from 1 up, not {n!r}.")
        return min(int(n), len(self.items))

    def _query(self, user: Id | None, history: Iterable[Any] | None) -> tuple[np.ndarray, ...]:
        """The fields of one query. Unknown items are dropped before instants are counted."""
        code = np.array([UNKNOWN if user is None else self.users.code(user)], np.int32)
        if history is None:
            return code, *_NO_EVENTS
        entries = list(_listed("history", history))
        if set(map(type, entries)) <= {str}:  # the usual case, with no loop in Python
            items = [*map(self.items.index.get, entries)]
            items = [item for item in items if item is not None] if None in items else items
            instants = np.arange(len(items), dtype=np.int32)
        else:
            found = (self.items.known(entry if _is_list(entry) else [entry]) for entry in entries)
            baskets = [sorted(basket) for basket in found if basket]
            items = [*chain.from_iterable(baskets)]
            instants = np.arange(len(baskets), dtype=np.int32).repeat([*map(len, baskets)])
        return code, np.array([0, len(items)]), np.array(items, np.int32), instants

    def _barred(self, allow: Allowed, exclude: Iterable[Id] | None) -> np.ndarray:
        if allow is None:
            barred = self._unavailable
        elif isinstance(allow, np.ndarray) and allow.dtype == bool:
            barred = self._masked(allow)
        else:
            codes = np.array(self.items.known(_listed("allow", allow)), int)
            barred = barred_slots(self.scorer, codes) | self._unavailable
        if exclude is not None:
            slots = self.scorer.slot[self.items.known(_listed("exclude", exclude))]
            barred = barred.copy()
            np.bitwise_or.at(barred, slots >> 6, np.int64(1) << (slots & 63))
        return barred

    def _masked(self, mask: np.ndarray) -> np.ndarray:
        """A mask's barred slots. A server sends one read-only mask many times, so that is kept."""
        if mask.shape != (len(self.items),):
            raise RecsError(
                f"allow, as a mask, needs an entry for each of {len(self.items)} items."
            )
        if mask.flags.writeable or not mask.flags.owndata:
            return barred_slots(self.scorer, mask)
        if id(mask) not in self._by_mask:
            self._by_mask[id(mask)] = barred_slots(self.scorer, mask)
            weakref.finalize(mask, self._by_mask.pop, id(mask), None)
        return self._by_mask[id(mask)]

    @cached_property
    def _by_mask(self) -> dict[int, np.ndarray]:
        return {}

    @cached_property
    def _unavailable(self) -> np.ndarray:
        """The slots of the items that the model's own catalog marks as unavailable."""
        allowed = np.ones(len(self.items), np.bool_)
        if self.catalog is not None and "available" in self.catalog.table.column_names:
            rows = self.catalog.table.select(["item", "available"]).to_pydict().values()
            allowed[
                self.items.known(item for item, sold in zip(*rows, strict=True) if sold is False)
            ] = False
        return barred_slots(self.scorer, allowed)

    def _list(
        self,
        query: tuple[np.ndarray, ...],
        n: int,
        barred: np.ndarray,
        repeats: bool,
        explain: bool,
        trend: bool,
    ) -> list[Recommendation]:
        n = self._length(n)
        codes, scores, counts = _rank(self.handle, *query, 0, 1, n, barred, repeats, trend)
        scored, codes = counts.item(), codes[0]
        labels = self.items.labels(codes if scored == n else codes[codes != NO_ITEM])
        sources = repeat("model") if scored == n else ["model"] * scored + ["fallback"] * n
        why = self._explain(query, codes[:scored], scores[0]) if explain else repeat(())
        values = zip(labels, scores.tolist()[0], sources, why, strict=False)
        return list(map(_new, repeat(Recommendation), values))

    def _explain(
        self, query: tuple[np.ndarray, ...], codes: np.ndarray, scores: np.ndarray
    ) -> Iterable[tuple[Reason, ...]]:
        """The reasons for each of the model's items, and then for any number of fallback items."""
        ends, causes, parts = _reasons(self.handle, *query, 0, codes, scores)
        sums = parts[0].tolist()
        columns = [
            repeat(0.0) if row is None else parts[row].tolist() if row else sums
            for row in self._part_rows
        ]
        flat = tuple(map(Reason, self.items.labels(causes), sums, *columns, strict=False))
        lists = [flat[start:stop] for start, stop in pairwise(ends.tolist())]
        return chain(lists, repeat(_NO_EVIDENCE))

    @cached_property
    def _part_rows(self) -> list[int | None]:
        """Where reasons have their taste, sequence and repeat. A model's only term is the sum."""
        terms = self.scorer.terms
        present = [
            terms.taste.whitened.size or terms.affinity.targets.size,
            terms.links.target.size or terms.transitions.targets.size,
            terms.repeat.scale,
        ]
        alone = np.count_nonzero(present) == 1 and not terms.trend.any()
        return [(0 if alone else row) if has else None for row, has in enumerate(present, 1)]


def _is_list(value: object) -> bool:
    return hasattr(value, "__iter__") and not isinstance(value, (str, bytes))


def _listed(name: str, values: Any) -> Iterable[Any]:
    if hasattr(values, "columns"):
        raise RecsError(f"{name} must be a list of ids, not a table. Pass one column of it.")
    if not _is_list(values):
        raise RecsError(f"{name} must be a list of ids, not {values!r}. Write [{values!r}].")
    return values
