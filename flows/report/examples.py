"""Lists with reasons, for histories that are made up from items that many users have."""

from dataclasses import dataclass

import numpy as np

from flows import figures
from recs.recommender import Recommender
from recs.results import Reason, Recommendation

MIN_USERS = 5  # an item with fewer could give away what one of them did, so it is never named
LISTED = 4
_SEARCHED = 50
_PIECE = 2**22  # `bincount` copies what it counts


@dataclass(frozen=True)
class Entry:
    rank: int
    recommendation: Recommendation
    reasons: list[tuple[Reason, str]]  # each with its largest term


@dataclass(frozen=True)
class Example:
    title: str
    history: list[str]
    entries: list[Entry]

    @property
    def decimals(self) -> int:
        """Enough for three digits of the list's top score."""
        return figures.decimals(self.entries[0].recommendation.score)


def examples(model: Recommender) -> list[Example]:
    """A few lists, or none if the log is too small to show any without exposing a user."""
    held, users = model.histories.entries["item"], np.zeros(len(model.items), np.int64)
    for first in range(0, len(held), _PIECE):
        users += np.bincount(held[first : first + _PIECE], minlength=len(users))
    common = np.argsort(-users, kind="stable")[: np.count_nonzero(users >= MIN_USERS)]
    if not len(common):
        return []

    def is_common(entry: Recommendation) -> bool:
        return bool(users[model.items.code(entry.item)] >= MIN_USERS)

    top, known, niche = (model.items[common[len(common) * at // 100]] for at in (0, 5, 30))
    similar = (entry for entry in model.similar(known, _SEARCHED) if entry.source == "model")
    related = [entry.item for entry in similar if is_common(entry) and entry.item != top]
    histories = {
        "After the most popular item": [top],
        "After a few related items" if related else "After another item": [known, *related[:2]],
        "After a change of interest": list(dict.fromkeys([top, niche])),
        "A new visitor": [],
    }
    found: list[Example] = []
    for title, history in histories.items():
        ranked = enumerate(model.recommend(history=history, n=_SEARCHED, explain=True), 1)
        entries = [_entry(rank, entry) for rank, entry in ranked if is_common(entry)][:LISTED]
        if entries and all(history != other.history for other in found):
            found.append(Example(title, history, entries))
    return found


def _entry(rank: int, recommendation: Recommendation) -> Entry:
    score = recommendation.score
    reasons = [
        r for r in recommendation.reasons if not figures.is_negligible(r.contribution, score)
    ]
    return Entry(rank, recommendation, [(reason, _main_term(reason)) for reason in reasons])


def _main_term(reason: Reason) -> str:
    return max(reason.parts, key=lambda term: abs(reason.parts[term]), default="trend")
