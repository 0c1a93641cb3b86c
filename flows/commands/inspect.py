"""Show what the reader understands of a log: columns, counts, times, and rows left out."""

import recs
from flows.options import Reading
from flows.terminal import show_json, show_table

Options = Reading


def run(options: Options) -> None:
    from recs.data.summary import describe, summarize

    summary = summarize(recs.read_events(options.source, options.read_options))
    if options.json:
        show_json(summary)
    else:
        show_table(["", ""], describe(summary))
