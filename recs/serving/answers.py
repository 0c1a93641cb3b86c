"""A list of recommendations as JSON, the same over HTTP and on the command line."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from recs.data.catalog import Catalog
    from recs.recommender import Recommender
    from recs.results import Reason, Recommendation
    from recs.serving.shelf import Shelf

Titles = Callable[[str], str | None]


def answer(
    model: "Recommender",
    version: str,
    recommendations: "Iterable[Recommendation]",
    catalog: "Catalog | Shelf | None" = None,
) -> dict[str, Any]:
    """The answer to a request. Titles come from `catalog`, or else from the model's own."""
    if catalog is None:
        catalog = model.catalog
    title = _untitled if catalog is None else catalog.title
    items = [
        {
            "item": entry.item,
            "title": title(entry.item),
            "score": entry.score,
            "source": entry.source,
            "reasons": _reasons(entry.reasons, title) if entry.reasons else [],
        }
        for entry in recommendations
    ]
    return {"version": version, "items": items}


def _reasons(reasons: "Iterable[Reason]", title: Titles) -> list[dict[str, Any]]:
    """An answer has hundreds of these, and a call for each would triple their cost."""
    return [
        {
            "item": reason.item,
            "title": reason.item and title(reason.item),
            "contribution": reason.contribution,
            "taste": reason.taste,
            "sequence": reason.sequence,
            "repeat": reason.repeat,
        }
        for reason in reasons
    ]


def _untitled(item: str) -> None:
    return None
