"""The one error that a caller can mend."""


class RecsError(ValueError):
    """Bad input or a bad setting. The message names the cause and the mend."""
