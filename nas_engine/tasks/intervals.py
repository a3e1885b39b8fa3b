"""95% intervals from resamples.

Percentiles of the resamples cover too seldom on few patients, and shrink to a point at a perfect
score. So the resamples give only a variance, and that gives the number of independent cases at
which a proportion would vary as much. The interval is Jeffreys's for that many.
"""

from math import exp, isfinite, sqrt

import numpy as np
from scipy import stats

from nas_engine.core.values import Value

TAILS = (0.025, 0.975)
WIDEST_LOG = 30  # beyond this an interval says nothing, and its ends would overflow


class Estimate(Value):
    value: float
    low: float
    high: float


Metrics = dict[str, Estimate | None]


def bounded(
    value: float, resampled: np.ndarray, patients: int, low: float = 0, high: float = 1
) -> Estimate | None:
    """`patients` is how many the metric rests on. None where it is undefined."""
    if not isfinite(value):
        return None
    share = float(np.clip((value - low) / (high - low), 0, 1))
    variance = _variance(resampled, patients) / (high - low) ** 2
    cases: float = patients
    if variance > 1e-12 and 0 < share < 1:
        # As Korn and Graubard do, allow for the variance being an estimate itself.
        doubt = stats.t.ppf(TAILS[1], 2 * patients) / stats.norm.ppf(TAILS[1])
        cases = share * (1 - share) / variance / doubt**2
    ends = stats.beta.ppf(TAILS, share * cases + 0.5, (1 - share) * cases + 0.5)
    first, last = low + (high - low) * ends
    return Estimate(value=value, low=min(first, value), high=max(last, value))


def positive(value: float, resampled: np.ndarray, patients: int) -> Estimate:
    """For a loss, which has no upper bound and a long tail: Student's, on a log scale."""
    spread = sqrt(_variance(resampled, patients)) / value if value and patients > 1 else 1
    factor = exp(min(stats.t.ppf(TAILS[1], max(patients - 1, 1)) * spread, WIDEST_LOG))
    return Estimate(value=value, low=value / factor, high=value * factor)


def symmetric(value: float, resampled: np.ndarray, patients: int) -> Estimate | None:
    """For what has no bounds: Student's."""
    if not isfinite(value) or patients < 2:
        return None
    reach = stats.t.ppf(TAILS[1], patients - 1) * sqrt(_variance(resampled, patients))
    return Estimate(value=value, low=value - reach, high=value + reach)


def difference(first: Estimate, second: Estimate, resampled: np.ndarray) -> Estimate:
    """From both intervals and how the two rows of `resampled` vary together (the MOVER method)."""
    resampled = resampled[:, np.isfinite(resampled).all(0)]
    varies = resampled.shape[1] > 1 and (resampled.std(1) > 1e-9).all()
    together = float(np.corrcoef(resampled)[0, 1]) if varies else 0

    def reach(one: float, other: float) -> float:
        return sqrt(max(one**2 + other**2 - 2 * together * one * other, 0))

    value = first.value - second.value
    return Estimate(
        value=value,
        low=value - reach(first.value - first.low, second.high - second.value),
        high=value + reach(first.high - first.value, second.value - second.low),
    )


def _variance(resampled: np.ndarray, patients: int) -> float:
    defined = resampled[np.isfinite(resampled)]
    return float(defined.var()) * patients / (patients - 1) if patients > 1 and len(defined) else 0
