"""Evaluating 10,000 predictions with intervals, beside a plain loop over scikit-learn.

python -m benchmarks.evaluation_speed
"""

import statistics
from functools import partial

import numpy as np
from scipy.special import softmax
from sklearn import metrics

from benchmarks.import_speed import seconds
from nas_engine.evidence.subgroups import subgroups
from nas_engine.tasks.levels import Measurer
from nas_engine.tasks.predictions import Predictions
from nas_engine.tasks.registry import task_for
from nas_engine.tasks.resampling import RESAMPLES

IMAGES, PATIENTS, TIMED_RESAMPLES = 10_000, 7_000, 20


def ours(rows: Predictions, classes: list[str]) -> None:
    """Every metric by patient and by image, and by two columns."""
    for level in (rows.patients(), rows):
        Measurer(level, classes, None).level()
    columns = [{"sex": "mf"[group % 2], "age": str(group % 70)} for group in rows.groups]
    list(subgroups(rows, columns, task_for(classes), None))


def plain(rows: Predictions) -> None:
    """Three metrics, by image alone."""
    rng, truth = np.random.default_rng(0), np.eye(rows.probabilities.shape[1])[rows.labels]
    for _ in range(TIMED_RESAMPLES):
        weights = np.bincount(rng.integers(PATIENTS, size=PATIENTS), minlength=PATIENTS)[
            rows.groups
        ]
        metrics.roc_auc_score(truth, rows.probabilities, sample_weight=weights)
        metrics.average_precision_score(truth, rows.probabilities, sample_weight=weights)
        metrics.confusion_matrix(rows.labels, rows.probabilities.argmax(1), sample_weight=weights)


def main() -> None:
    rng = np.random.default_rng(0)
    for count in (2, 7):
        groups = rng.integers(PATIENTS, size=IMAGES)
        labels = groups // 70 % count
        chances = softmax(rng.normal(size=(IMAGES, count)) + np.eye(count)[labels], 1)
        rows = Predictions(chances, labels, groups, np.arange(IMAGES))
        works = partial(ours, rows, list(map(str, range(count)))), partial(plain, rows)
        rounds = [[seconds(work) for work in works] for _ in range(3)]
        taken, loop = map(statistics.median, zip(*rounds, strict=True))
        loop *= RESAMPLES / TIMED_RESAMPLES
        print(f"{count} classes: mednas {taken:.2f} s, plain loop {loop:.1f} s (extrapolated)")


if __name__ == "__main__":
    main()
