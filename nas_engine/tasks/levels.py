"""All the metrics of one level, patients or images, with their intervals and curves."""

from functools import cached_property
from typing import Protocol

import numpy as np
from sklearn import metrics
from sklearn.calibration import calibration_curve

from nas_engine.core.values import Value
from nas_engine.tasks.clinical import calibration_summary, net_benefit
from nas_engine.tasks.decision import Decision, decide
from nas_engine.tasks.intervals import Metrics, bounded, positive
from nas_engine.tasks.metrics import squared_errors
from nas_engine.tasks.predictions import Predictions
from nas_engine.tasks.resampling import Resamples, over_classes

CURVE_POINTS = 200
ROWS_A_BIN, MOST_BINS = 15, 10


class Curve(Value):
    name: str
    x: list[float]
    y: list[float]

    @classmethod
    def of(cls, name: str, x: np.ndarray, y: np.ndarray) -> "Curve":
        return cls(name=name, x=x.round(4).tolist(), y=y.round(4).tolist())


class ClassResults(Value):
    name: str
    count: int
    patients: int
    metrics: Metrics


class Level(Value):
    """A task leaves empty what it does not have."""

    count: int
    metrics: Metrics
    # A row for each class, each finding, or each "at least this grade".
    classes: list[ClassResults] = []
    confusion: list[list[int]] = []  # a row for each true class
    roc: list[Curve] = []
    reliability: Curve | None = None
    # Slope, intercept, and observed over expected, by the name of the class.
    calibration: dict[str, Metrics] = {}
    # Of two classes: the model's, and that of treating everyone, by the threshold probability.
    net_benefit: list[Curve] = []
    # Of a number: the difference between answer and truth by their mean, and its 95% limits.
    differences: Curve | None = None
    limits_of_agreement: tuple[float, float] | None = None


class Measuring(Protocol):
    """How a task's rows are measured."""

    def level(self) -> Level: ...

    def headline(self) -> Metrics:
        """Those that the task names."""

    def in_brief(self) -> Metrics:
        """Those that a subgroup gets."""

    @property
    def resampled_headline(self) -> np.ndarray:
        """Of the first. The same patients are drawn alike for every model, which pairs them."""


class Measurer:
    """For classes."""

    def __init__(
        self,
        rows: Predictions,
        classes: list[str],
        decision: Decision | None,
        resamples: Resamples | None = None,
        answers: np.ndarray | None = None,
    ) -> None:
        self.rows, self.classes = rows, classes
        self.resamples = resamples.of(rows) if resamples else Resamples(rows)
        if answers is None:
            answers = decide(rows.probabilities, decision, rows.cutoffs)
        self.answers = answers
        self.rates = self.resamples.rates(self.answers)
        present = np.unique(rows.labels).tolist()
        # The classes that are ranked against the rest. Of two, the other adds nothing.
        self.positive = (decision.positive if decision else 1) if len(classes) == 2 else None
        ranked = present if self.positive is None else [self.positive]
        self.ranked = ranked if len(present) > 1 else []

    def level(self) -> Level:
        return Level(
            count=len(self.rows),
            metrics=self.ranking() | self.deciding() | self.losses(),
            classes=[self.of_class(label) for label in range(len(self.classes))],
            confusion=self.confusion(),
            roc=self.roc(),
            reliability=self._reliability(),
            calibration=self.calibration(),
            net_benefit=self._net_benefit(),
        )

    def headline(self) -> Metrics:
        found = self.ranking() | self.deciding()
        return {name: found[name] for name in ("auc", "balanced_accuracy")}

    def in_brief(self) -> Metrics:
        found = self.ranking() | self.deciding()
        if self.positive is None:
            return {name: found[name] for name in ("auc", "accuracy", "balanced_accuracy")}
        found |= self.of_class(self.positive).metrics
        return {name: found[name] for name in ("auc", "accuracy", "sensitivity", "specificity")}

    @property
    def resampled_headline(self) -> np.ndarray:
        return self.resampled_ranking[0]

    def confusion(self) -> list[list[int]]:
        everything = range(len(self.classes))
        return metrics.confusion_matrix(self.rows.labels, self.answers, labels=everything).tolist()

    def roc(self) -> list[Curve]:
        return [self._roc(label) for label in self.ranked]

    def calibration(self) -> dict[str, Metrics]:
        return {
            self.classes[label]: calibration_summary(*self._against_rest(label), self.resamples)
            for label in self.ranked
        }

    def _net_benefit(self) -> list[Curve]:
        if self.positive is None or not self.ranked:
            return []
        happened, said = self._against_rest(self.positive)
        return [
            Curve.of(name, *net_benefit(happened, risks))
            for name, risks in (("This model", said), ("Treat everyone", np.ones_like(said)))
        ]

    @cached_property
    def resampled_ranking(self) -> np.ndarray:
        """Two rows: AUC and average precision."""
        return over_classes(np.array([self.resamples.ranking(label) for label in self.ranked]))

    def ranking(self) -> Metrics:
        scorers = {
            "auc": metrics.roc_auc_score,
            "average_precision": metrics.average_precision_score,
        }
        if not self.ranked:
            return dict.fromkeys(scorers)
        return {
            name: bounded(
                float(np.mean([scorer(*self._against_rest(label)) for label in self.ranked])),
                resampled,
                self.typical_class,
            )
            for (name, scorer), resampled in zip(
                scorers.items(), self.resampled_ranking, strict=True
            )
        }

    def deciding(self) -> Metrics:
        rests_on = {
            "accuracy": (self.rows.patient_count, 0),
            "balanced_accuracy": (self.typical_class, 0),
            "mcc": (self.typical_class, -1),
        }
        return {
            name: bounded(self.rates[name][0], self.rates[name], patients, low)
            for name, (patients, low) in rests_on.items()
        }

    def of_class(self, label: int) -> ClassResults:
        true, said = self.rows.labels == label, self.answers == label
        among = {"sensitivity": true, "specificity": ~true, "ppv": said, "npv": ~said}
        return ClassResults(
            name=self.classes[label],
            count=true.sum(),
            patients=self._patients(true),
            metrics={
                name: bounded(
                    self.rates[name][label, 0], self.rates[name][label], self._patients(rows)
                )
                for name, rows in among.items()
            },
        )

    @cached_property
    def typical_class(self) -> int:
        """The patients in a class, as they count in a mean over classes: their harmonic mean."""
        counts = [self._patients(self.rows.labels == c) for c in np.unique(self.rows.labels)]
        return round(len(counts) / sum(1 / count for count in counts))

    def losses(self) -> Metrics:
        probabilities, patients = self.rows.probabilities, self.rows.patient_count
        of_truth = probabilities[np.arange(len(probabilities)), self.rows.labels].astype(float)
        worst = min(len(self.classes) - 1, 2)
        squared = squared_errors(self.rows.labels, probabilities)
        surprise = -np.log(of_truth.clip(min=1e-15))
        return {
            "brier": bounded(squared.mean(), self.resamples.mean(squared), patients, high=worst),
            "log_loss": positive(surprise.mean(), self.resamples.mean(surprise), patients),
        }

    def _roc(self, label: int) -> Curve:
        x, y, _ = metrics.roc_curve(*self._against_rest(label))
        kept = np.unique(np.linspace(0, len(x) - 1, CURVE_POINTS).round().astype(int))
        return Curve.of(self.classes[label], x[kept], y[kept])

    def _reliability(self) -> Curve:
        probabilities = self.rows.probabilities
        if self.positive is None:
            name = "the most likely class"
            happened, said = probabilities.argmax(1) == self.rows.labels, probabilities.max(1)
        else:
            name, (happened, said) = self.classes[self.positive], self._against_rest(self.positive)
        bins = int(np.clip(self.rows.patient_count // ROWS_A_BIN, 2, MOST_BINS))
        y, x = calibration_curve(happened, said.clip(0, 1), n_bins=bins, strategy="quantile")
        return Curve.of(name, x, y)

    def _against_rest(self, label: int) -> tuple[np.ndarray, np.ndarray]:
        return self.rows.labels == label, self.rows.probabilities[:, label]

    def _patients(self, chosen: np.ndarray) -> int:
        return len(np.unique(self.rows.groups[chosen]))
