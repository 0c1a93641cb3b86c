"""Figures as people read them, in the terminal and in the report."""

import math
from typing import Any

_NEGLIGIBLE = 0.001  # of a score


def figure(value: Any) -> str:
    """A float to three digits, and anything else as it is."""
    return f"{float(f'{value:.3g}'):g}" if isinstance(value, float) else str(value)


def decimals(value: float) -> int:
    """How many decimals show three digits of `value`."""
    return max(2 - math.floor(math.log10(abs(value) or 1)), 0)


def is_negligible(contribution: float, score: float) -> bool:
    """Whether a reason is too small to be worth a line of its own."""
    return abs(contribution) <= _NEGLIGIBLE * abs(score)
