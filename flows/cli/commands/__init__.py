"""One module for each command: a docstring, an `Options` dataclass and `run(options)`.

Reading recs.toml imports all of them, so each defers its heavy imports to `run`.
"""

from importlib import import_module
from types import ModuleType

COMMANDS = {
    "demo": "Run the whole flow on a simulated shop, and show recommendations",
    "inspect": "Show what the reader understands of a log",
    "init": "Write a recs.toml for a log",
    "train": "Tune every family on a log, and register the winner",
    "retrain": "Fit the champion's settings on today's data, with no tuning",
    "recommend": "Recommend items for a user, a history or both",
    "similar": "List the items related to one item",
    "export": "Write every user's top items to Parquet, CSV or a SQL table",
    "serve": "Serve the champion over HTTP, with a page to try it",
    "schedule": "Retrain and tune on a schedule",
    "ui": "Open MLflow, Prefect and Optuna's dashboard on this home",
    "models": "List the registered versions",
    "promote": "Make a version the champion",
    "rollback": "Go back to the previous champion",
    "prune": "Remove old versions",
}


def load(name: str) -> ModuleType:
    return import_module(f"flows.cli.commands.{name}")
