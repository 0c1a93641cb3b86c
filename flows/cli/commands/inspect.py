"""Show what the reader understands of a log: columns, counts, times, and rows left out."""

from dataclasses import dataclass

import recs
from flows.options import Cataloging, Reading
from flows.terminal import show_json, show_table


@dataclass(frozen=True)
class Options(Cataloging, Reading):
    pass


def run(options: Options) -> None:
    from recs.data.summary import describe, summarize

    events = recs.read_events(options.source, options.read_options)
    given = options.catalog
    summary = summarize(
        events, recs.read_catalog(given, **options.catalog_options) if given else None
    )
    if options.json:
        show_json(summary)
    else:
        show_table(["", ""], describe(summary))
