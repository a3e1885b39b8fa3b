"""Making outputs mean what they say: one scale, and a bias for each output."""

from typing import Literal

import numpy as np

from nas_engine.core.values import Value

FLOOR = 1e-12
# Of the log scale and of each bias. It keeps a handful of patients from making wild corrections.
PRIOR_SPREAD = 0.5
# Of the log scale for a volume. A mean over slices may need many times the confidence that it has.
VOLUME_SPREAD = 1.5


Link = Literal["softmax", "sigmoid", "identity"]


class Calibration(Value):
    """link(scale × inverse link(outputs) + biases)"""

    scale: float
    biases: tuple[float, ...]
    link: Link = "softmax"

    def apply(self, outputs: np.ndarray) -> np.ndarray:
        logits = self.scale * unlinked(outputs, self.link) + self.biases
        if self.link == "identity":
            return logits
        if self.link == "sigmoid":
            return np.exp(-np.logaddexp(0, -logits))
        odds = np.exp(logits - logits.max(1, keepdims=True))
        return odds / odds.sum(1, keepdims=True)


def unlinked(outputs: np.ndarray, link: Link) -> np.ndarray:
    if link == "identity":
        return outputs.astype(float)
    logs = np.log(outputs.clip(min=FLOOR), dtype=float)
    return logs - np.log((1 - outputs).clip(min=FLOOR), dtype=float) if link == "sigmoid" else logs


def of_volumes(means: np.ndarray, calibration: Calibration | None) -> np.ndarray:
    """Volumes' probabilities, from the means over their slices."""
    return calibration.apply(means) if calibration else means


def fit_calibration(
    outputs: np.ndarray, truth: np.ndarray, weights: np.ndarray, expected: np.ndarray, link: Link
) -> Calibration:
    """The most probable one. `expected` are the biases that undo any rebalancing in training.

    `truth` has what each output should be: 0, 1, or NaN where that is not known.
    """
    return _most_probable(outputs, truth, weights, expected, PRIOR_SPREAD, 0 * expected, link)


def fit_volume_calibration(
    means: np.ndarray, truth: np.ndarray, weights: np.ndarray, link: Link
) -> Calibration:
    """Means of calibrated slices huddle around their average, so they are spread out from there."""
    average = unlinked(means.mean(0), link)
    return _most_probable(means, truth, weights, 0 * average, VOLUME_SPREAD, average, link)


def fit_line(said: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> Calibration:
    """For a number: least squares, drawn towards leaving it as it is."""
    centre, offset = (np.average(each, weights=weights) for each in (said, truth - said))
    noise = np.average((truth - said - offset) ** 2, weights=weights)
    evidence = weights @ (said - centre) ** 2 + noise / PRIOR_SPREAD**2
    tilt = weights @ ((said - centre) * (truth - said)) / evidence if evidence else 0
    scale = max(1 + tilt, np.exp(-5))
    return Calibration(scale=scale, biases=(offset + (1 - scale) * centre,), link="identity")


def _most_probable(
    outputs: np.ndarray,
    truth: np.ndarray,
    weights: np.ndarray,
    expected: np.ndarray,
    scale_spread: float,
    pivot: np.ndarray,
    link: Link,
) -> Calibration:
    """`pivot` are the logits that the scale alone leaves as they are."""
    from scipy.optimize import minimize

    logits, centre = unlinked(outputs, link) - pivot, np.append(0, expected)
    spreads = np.append(scale_spread, np.full(len(expected), PRIOR_SPREAD))
    counted, truth = weights[:, None] * ~np.isnan(truth), np.nan_to_num(truth)

    def calibration(values: np.ndarray) -> Calibration:
        scale = np.exp(values[0])
        return Calibration(scale=scale, biases=tuple(values[1:] + (1 - scale) * pivot), link=link)

    def cost(values: np.ndarray) -> tuple[float, np.ndarray]:
        found = calibration(values).apply(outputs)
        errors, off = (found - truth) * counted, (values - centre) / spreads
        of_truth = np.where(truth, found, 1 - found if link == "sigmoid" else 1)
        loss = -(counted * np.log(of_truth.clip(min=1e-300))).sum() + off @ off / 2
        slopes = np.append(np.exp(values[0]) * (errors * logits).sum(), errors.sum(0))
        return loss, slopes + off / spreads

    bounds = [(-5, 5)] + [(None, None)] * len(expected)
    return calibration(minimize(cost, centre, jac=True, bounds=bounds).x)
