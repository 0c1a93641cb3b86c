"""The one error that a caller can mend, and the one that must never be caught."""


class RecsError(ValueError):
    """Bad input or a bad setting. The message names the cause and the mend."""


def raise_interrupt(error: BaseException) -> None:
    """Raise the Ctrl-C or the order to stop that is behind `error`, if one is.

    numba turns one that arrives as a kernel returns into a SystemError.
    """
    while isinstance(error, SystemError) and error.__cause__:
        error = error.__cause__
    if not isinstance(error, Exception):
        raise error from None
