"""Fit the champion's settings on today's data, with its source and options unless you give any."""

from flows.options import Retraining

Options = Retraining


def run(options: Options) -> None:
    from flows.cli.display import run_flow

    run_flow(options)
