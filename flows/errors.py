"""How a run ends, other than well or by a user's mistake."""

import errno
from typing import TYPE_CHECKING

from recs.data.sql import redacted

if TYPE_CHECKING:
    from flows.training.result import Result


class Refused(Exception):
    """The gate kept the champion. The run's version is registered, and `result` describes it."""

    def __init__(self, reason: str, result: "Result | None" = None) -> None:
        super().__init__(reason)
        self.result = result


def first_cause(error: BaseException) -> str:
    """The error behind all others, such as "Connection refused", in one line with no password."""
    while isinstance(earlier := error.__cause__ or error.__context__, Exception):
        error = earlier
    return " ".join(map(redacted, str(error).partition("\n")[0].split()))[:300].rstrip(".")


def is_full_disk(error: BaseException | None) -> bool:
    """Whether `error`, or an error behind it, says that there is no room to write."""
    while error is not None:
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            return True
        if "disk is full" in str(error) or "No space left on device" in str(error):
            return True
        error = error.__cause__ or error.__context__
    return False
