"""Recommend items for a known user, for a history, or for both, from the champion."""

from dataclasses import dataclass

from flows.cli.listing import Listing
from flows.declaration import option
from flows.terminal import say


@dataclass(frozen=True)
class Options(Listing):
    user: str | None = option("A user whose history the model holds")
    history: tuple[str, ...] | None = option("Items, oldest first", metavar="A,B")
    explain: bool = option("Give the reasons for each item", False)
    repeats: bool | None = option("Also offer items that the user has; by default, as trained")


def run(options: Options) -> None:
    from flows.cli.display import show_answer
    from recs.serving.answers import answer

    version, model, allowed = options.champion()
    if options.user is None and not options.history:
        say("With no --user or --history, these are the trending items.")
    if options.user is not None and options.user not in model.users:
        say(f"The model does not know the user {options.user!r}.")
    if unknown := [item for item in options.history or () if item not in model.items]:
        say(f"The model does not know these items: {', '.join(unknown)}")
    found = model.recommend(
        user=options.user,
        history=list(options.history) if options.history else None,
        n=options.n,
        explain=options.explain,
        allow=allowed,
        repeats=options.repeats,
    )
    show_answer(answer(model, version, found), options.json)
