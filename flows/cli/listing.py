"""What `recommend` and `similar` share: the filters, and the champion to put them to."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import recs
from flows.declaration import option
from flows.options import Common

if TYPE_CHECKING:
    from recs.recommender import Recommender


@dataclass(frozen=True)
class Listing(Common):
    n: int = option("How many items", 10, low=1)
    exclude: tuple[str, ...] | None = option("Items never to offer", metavar="A,B")
    allow: tuple[str, ...] | None = option("Offer only these items", metavar="A,B")
    where: tuple[str, ...] | None = option(
        "Offer only items with this value in the catalog", metavar="COLUMN=VALUE"
    )

    def champion(self) -> "tuple[str, Recommender, Any]":
        """The champion's version and model, and the mask of the items that pass the filters."""
        from flows.registry.champion import locate

        version, folder = locate(self.home, self.name)
        from recs.serving.shelf import Shelf, parse_where

        model = recs.load(folder)
        allowed = Shelf(model).allowed(parse_where(self.where or ()), self.allow, self.exclude)
        return version, model, allowed
