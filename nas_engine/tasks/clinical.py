"""What TRIPOD+AI asks of a risk: whether it is calibrated, and what acting on it would gain."""

import numpy as np
from scipy import special, stats

from nas_engine.tasks.intervals import TAILS, Estimate, Metrics, positive
from nas_engine.tasks.resampling import Resamples

THRESHOLDS = np.arange(1, 100) / 100
SUREST = 1e-6
MOST_STEPS = 30
# A larger coefficient means that the classes are separated, and that no best fit exists.
LARGEST = 50


def calibration_summary(happened: np.ndarray, risks: np.ndarray, resamples: Resamples) -> Metrics:
    """Calibrated risks have a slope of 1, an intercept of 0, and as many observed as expected."""
    logits = special.logit(risks.astype(float).clip(SUREST, 1 - SUREST))
    ones, expected = np.ones_like(logits), resamples.mean(risks)
    ratios = resamples.mean(happened) / expected.clip(min=SUREST)
    return {
        "slope": _last_coefficient(np.c_[ones, logits], 0 * logits, happened, resamples),
        "intercept": _last_coefficient(ones[:, None], logits, happened, resamples),
        "observed_over_expected": positive(ratios[0], ratios, resamples.rows.patient_count),
    }


def net_benefit(happened: np.ndarray, risks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Vickers and Elkin's, for each threshold: true positives less weighted false ones."""
    found, false = (
        len(each) - np.searchsorted(np.sort(each), THRESHOLDS)
        for each in (risks[happened], risks[~happened])
    )
    return THRESHOLDS, (found - false * THRESHOLDS / (1 - THRESHOLDS)) / len(risks)


def _last_coefficient(
    design: np.ndarray, offset: np.ndarray, happened: np.ndarray, resamples: Resamples
) -> Estimate | None:
    """Of a logistic regression, with a sandwich interval that takes each patient as a cluster."""
    coefficients, patients = np.zeros(design.shape[1]), resamples.rows.patient_count
    for _ in range(MOST_STEPS):
        fitted = special.expit(design @ coefficients + offset)
        information = design.T @ (design * (fitted * (1 - fitted))[:, None])
        if np.linalg.matrix_rank(information) < len(information):
            return None
        slopes = design * (happened - fitted)[:, None]
        step = np.linalg.solve(information, slopes.sum(0))
        # Newton's steps overshoot where the risks are far off.
        coefficients += step / max(np.abs(step).max() / 2, 1)
        if np.abs(step).max() < 1e-8:
            break
    if np.abs(step).max() > 1e-4 or np.abs(coefficients).max() > LARGEST or patients < 2:
        return None
    influence = np.bincount(resamples.patient_of, slopes @ np.linalg.inv(information)[-1])
    variance = influence @ influence * patients / (patients - 1) * resamples.rows.variance_factor
    value, reach = coefficients[-1], stats.t.ppf(TAILS[1], patients - 1) * np.sqrt(variance)
    return Estimate(value=value, low=value - reach, high=value + reach)
