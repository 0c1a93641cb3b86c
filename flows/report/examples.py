"""Lists with reasons, for histories that are made up from items that many users have."""

from dataclasses import dataclass

import numpy as np

from recs.recommender import Recommender
from recs.results import Reason, Recommendation

MIN_USERS = 5  # an item with fewer could give away what one of them did, so it is never named
LISTED = 4
_SEARCHED = 50


@dataclass(frozen=True)
class Entry:
    rank: int
    recommendation: Recommendation
    terms: dict[str, float]  # the score, by term
    reasons: list[tuple[Reason, str]]  # each with its largest term


@dataclass(frozen=True)
class Example:
    title: str
    history: list[str]
    entries: list[Entry]


def examples(model: Recommender) -> list[Example]:
    """A few lists, or none if the log is too small to show any without exposing a user."""
    users = np.bincount(model.histories.entries["item"], minlength=len(model.items))
    common = np.argsort(-users, kind="stable")[: np.count_nonzero(users >= MIN_USERS)]
    if not len(common):
        return []

    def is_common(entry: Recommendation) -> bool:
        return bool(users[model.items.code(entry.item)] >= MIN_USERS)

    top, known, niche = (model.items[common[len(common) * at // 100]] for at in (0, 5, 30))
    related = [entry.item for entry in model.similar(known, _SEARCHED) if is_common(entry)]
    histories = {
        "After the most popular item": [top],
        "After a few related items": [known, *related[:2]],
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
    terms: dict[str, float] = {}
    reasons = []
    for reason in (reason for reason in recommendation.reasons if reason.contribution):
        parts = reason.parts or {"trend": reason.contribution}
        reasons.append((reason, max(parts, key=lambda term: abs(parts[term]))))
        for term, value in parts.items():
            terms[term] = terms.get(term, 0) + value
    return Entry(rank, recommendation, terms, reasons)
