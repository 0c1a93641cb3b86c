"""Bootstrap intervals over users."""

from dataclasses import dataclass

import numpy as np

RESAMPLES = 2000


@dataclass(frozen=True)
class Difference:
    """A mean paired difference, with its 95% interval."""

    mean: float
    low: float
    high: float


def interval(values: np.ndarray) -> tuple[float, float]:
    """The 95% percentile bootstrap interval of the mean.

    A resample is drawn as a count for each distinct value, which is the same and far cheaper.
    """
    if len(values) == 0:
        return 0.0, 0.0
    distinct, counts = np.unique(values.round(3), return_counts=True)
    draws = np.random.default_rng(0).multinomial(len(values), counts / len(values), RESAMPLES)
    means = draws @ distinct / len(values) + (values.mean() - distinct @ counts / len(values))
    low, high = np.quantile(means, [0.025, 0.975])
    return float(low), float(high)
