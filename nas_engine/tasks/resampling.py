"""Every metric on a thousand resamples of the patients at once.

A resample is a weight for each patient, so any count over rows is one sparse product. A metric
that is undefined on a resample is NaN there.
"""

from copy import copy

import numpy as np
from scipy import sparse

from nas_engine.tasks.predictions import Predictions

RESAMPLES = 1000
# With so many patients that this binds, a standard error needs far fewer resamples.
MOST_WEIGHTS, FEWEST_RESAMPLES = 2 * 10**7, 200


class Resamples:
    """Arrays have one column for each resample. Column 0 is the sample itself."""

    def __init__(self, rows: Predictions) -> None:
        self.rows = rows
        self.patients, self.patient_of = np.unique(rows.groups, return_inverse=True)
        patients, rng = rows.patient_count, np.random.default_rng(0)
        count = int(np.clip(MOST_WEIGHTS // patients, FEWEST_RESAMPLES, RESAMPLES))
        weights = np.ones((count + 1, patients), np.float32)
        # Fewer draws vary more, in proportion.
        draws = max(round(patients / rows.variance_factor), 1)
        for resample in weights[1:]:
            resample[:] = np.bincount(rng.integers(patients, size=draws), minlength=patients)
        self.weights = np.ascontiguousarray(weights.T)

    def of(self, rows: Predictions) -> "Resamples":
        """The same draws, for other rows of these patients."""
        part = copy(self)
        part.rows, part.patient_of = rows, np.searchsorted(self.patients, rows.groups)
        return part

    def counts(self, bins: np.ndarray, size: int, values: np.ndarray | None = None) -> np.ndarray:
        """The sum of `values`, or the number of rows, in each bin."""
        values = np.ones(len(bins)) if values is None else values
        shape = (size, len(self.weights))
        table = sparse.csr_array((values.astype(np.float32), (bins, self.patient_of)), shape)
        return (table @ self.weights).astype(float)

    @np.errstate(invalid="ignore")
    def mean(self, values: np.ndarray) -> np.ndarray:
        everyone = np.zeros(len(values), int)
        return (self.counts(everyone, 1, values) / self.counts(everyone, 1))[0]

    @np.errstate(invalid="ignore")
    def ranking(self, label: int) -> tuple[np.ndarray, np.ndarray]:
        """AUC and average precision, of one class against the rest."""
        scores, is_positive = self.rows.probabilities[:, label], self.rows.labels == label
        steps = np.unique(scores[is_positive])
        # Three bins a step: the other classes' rows below it and on it, and this class's on it.
        step = np.searchsorted(steps, scores)
        kind = np.where(is_positive, 2, np.isin(scores, steps))
        counts = self.counts(3 * step + kind, 3 * len(steps) + 1)
        below, tied, hits = counts[:-1:3], counts[1::3], counts[2::3]
        passed, found = (below + tied).cumsum(0), hits[::-1].cumsum(0)[::-1]
        negatives = passed[-1] + counts[-1]
        auc = (hits * (passed - tied / 2)).sum(0) / found[0] / negatives
        precision = found / np.maximum(found + negatives - passed + tied, 1)
        return auc, np.where(negatives > 0, (hits * precision).sum(0) / found[0], np.nan)

    @np.errstate(invalid="ignore", divide="ignore")
    def rates(self, answers: np.ndarray) -> dict[str, np.ndarray]:
        """The metrics of decisions. The last four have a row for each class."""
        labels, classes = self.rows.labels, self.rows.probabilities.shape[1]
        true, said = self.counts(labels, classes), self.counts(answers, classes)
        hits, total = self.counts(labels, classes, labels == answers), true.sum(0)
        rejections = total - true - said + hits
        spread = np.sqrt((total**2 - (said**2).sum(0)) * (total**2 - (true**2).sum(0)))
        balanced = over_classes(hits / true)
        return {
            "accuracy": hits.sum(0) / total,
            "balanced_accuracy": np.where((true > 0).sum(0) > 1, balanced, np.nan),
            "mcc": (hits.sum(0) * total - (said * true).sum(0)) / spread,
            "sensitivity": hits / true,
            "specificity": rejections / (total - true),
            "ppv": hits / said,
            "npv": rejections / (total - said),
        }


@np.errstate(invalid="ignore")
def over_classes(values: np.ndarray) -> np.ndarray:
    """The mean over the classes for which it is defined."""
    return np.nansum(values, 0) / np.isfinite(values).sum(0)
