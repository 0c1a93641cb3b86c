"""Tune each family on a log, evaluate it, register the best, and promote it if the gate agrees."""

from flows.options import Training

Options = Training


def run(options: Options) -> None:
    from flows.cli.display import run_flow, show_next

    run_flow(options)
    if not options.json:
        show_next(options, "recommend --user USER --explain", "serve", "models")
