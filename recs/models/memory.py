"""Refusing a fit that cannot finish, before it starts."""

from contextlib import suppress
from pathlib import Path

import psutil

from recs.data.events import Events
from recs.data.histories import ENTRY
from recs.errors import RecsError
from recs.models.settings import Model

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_TRIFLE = 2**25


def require(model: Model, events: Events) -> None:
    """Raise a RecsError if fitting `model` needs more memory than this process can still get."""
    needed, setting = model.memory(events)
    needed += ENTRY.itemsize * len(events)
    if needed > _TRIFLE and needed > (free := available()):
        lower = f"Lower {setting}, train" if setting else "Train"
        raise RecsError(
            f"{type(model).__name__} needs about {needed / 1e9:.1f} GB for this log, and "
            f"{max(free, 0) / 1e9:.1f} GB is free. {lower} on a shorter period, or drop rare "
            "users with --min-events."
        )


def available() -> int:
    """Bytes left under the machine's memory, a container's limit and `ulimit -v`."""
    process = psutil.Process()
    used, room = process.memory_info(), [psutil.virtual_memory().available]
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # no such file, or "max"
            room.append(int(Path(path).read_text()) - used.rss)
    if hasattr(process, "rlimit") and (limit := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        room.append(limit - used.vms)
    return min(room)
