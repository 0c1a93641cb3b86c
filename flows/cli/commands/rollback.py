"""Go back to the version that the champion replaced. Run it again to go further back."""

from flows.home import Home
from flows.options import Common

Options = Common


def run(options: Options) -> None:
    from flows.cli.display import show_move
    from flows.registry.versions import Registry

    champion, before = Registry.existing(Home(options.home), options.name).rollback()
    show_move(options, champion.number, before.number)
