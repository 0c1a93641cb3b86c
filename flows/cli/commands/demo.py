"""Run the whole flow on a simulated shop, and show recommendations with their reasons."""

import shlex
from dataclasses import dataclass
from typing import Any

import recs
from flows.declaration import option
from flows.home import Home
from flows.options import Common, Training, values
from flows.terminal import say, show


@dataclass(frozen=True)
class Options(Common):
    name: str = option("The registered model", "demo")
    trials: int = option("Trials for each family", 8, low=1)


def run(options: Options) -> None:
    from flows.cli.display import run_flow, show_answer, show_next
    from recs.serving.answers import answer

    say("Simulating a shop")
    result = run_flow(Training(**values(options), **_simulated_files(Home(options.home))))
    if options.json:
        return
    model = recs.load(result.folder)
    user = next(u for u in map(model.users.__getitem__, range(len(model.users))) if _fits(model, u))
    title = model.catalog.title if model.catalog else str
    show(f"\nThe simulated shopper {user} looked at:")
    for item in model.history(user):
        show(f"  {item} {title(item)}")
    show("\nand is recommended:")
    show_answer(answer(model, result.version, model.recommend(user, n=5, explain=True)), False)
    show_next(options, f"recommend --user {shlex.quote(user)} --explain", "serve", "models")


def _fits(model: recs.Recommender, user: str) -> bool:
    """Whether a history is short enough to read, and long enough to show a taste."""
    return 4 <= len(model.history(user)) <= 8


def _simulated_files(home: Home) -> dict[str, Any]:
    shop, folder = recs.simulate_shop(), home.simulated
    files = {}
    with home.lock("simulated"), home.scratch("simulated") as scratch:
        folder.mkdir(exist_ok=True)
        for name, frame in (("events", shop.events.to_frame()), ("catalog", shop.catalog)):
            frame.to_parquet(scratch / name, index=False)
            files[name] = str((scratch / name).replace(folder / f"{name}.parquet"))
    return files
