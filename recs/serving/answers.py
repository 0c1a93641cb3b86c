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
    recommendations: Iterable["Recommendation"],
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
            "reasons": [_reason(reason, title) for reason in entry.reasons],
        }
        for entry in recommendations
    ]
    return {"version": version, "items": items}


def _reason(reason: "Reason", title: Titles) -> dict[str, Any]:
    return {
        "item": reason.item,
        "title": None if reason.item is None else title(reason.item),
        "contribution": reason.contribution,
        "parts": reason.parts,
    }


def _untitled(item: str) -> None:
    return None
