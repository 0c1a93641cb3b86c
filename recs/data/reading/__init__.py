"""Reading logs as people export them. Importing this package loads no heavy library."""

from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any

from recs.data.reading.options import ReadOptions
from recs.errors import RecsError

if TYPE_CHECKING:
    from recs.data.events import Events


def read_events(source: Any, options: ReadOptions | None = None, **given: Any) -> "Events":
    """Read a log from a file, folder, glob, SQL URL or DataFrame. `Events` are returned as given.

    Keywords are the fields of `ReadOptions`, such as `user=`, `item=`, `time=`, `value=`, `event=`,
    `time_format=` and `ties=`. The result's `report` says what was understood and left out.
    """
    from recs.data.events import Events
    from recs.data.reading.log import read_log

    known = [field.name for field in fields(ReadOptions)]
    if unknown := sorted(given.keys() - known):
        raise RecsError(f"read_events has no option {unknown[0]!r}. It has {', '.join(known)}.")
    options = replace(options or ReadOptions(), **given)
    if not isinstance(source, Events):
        return read_log(source, options)
    if idle := [name for name in known if getattr(options, name) != getattr(ReadOptions(), name)]:
        raise RecsError(
            f"These Events are read already, so {idle[0]} cannot act on them. Give it to the"
            " read_events that reads the file or the DataFrame."
        )
    return source
