"""List the items that the champion relates to one item."""

from dataclasses import dataclass

from flows.cli.listing import Listing
from flows.declaration import option
from flows.terminal import say, show
from recs.errors import RecsError


@dataclass(frozen=True)
class Options(Listing):
    item: str | None = option("The item's id", positional=True)


def run(options: Options) -> None:
    from flows.cli.display import show_answer
    from recs.serving.answers import answer

    if options.item is None:
        raise RecsError("Name an item, as in `recs similar ITEM`.")
    version, model, allowed = options.champion()
    if options.item not in model.items:
        say(f"The model does not know the item {options.item!r}, so these are the trending items.")
    elif not options.json and model.catalog and (title := model.catalog.title(options.item)):
        show(f"Related to {options.item} {title}:")
    found = model.similar(options.item, n=options.n, allow=allowed)
    show_answer(answer(model, version, found), options.json)
