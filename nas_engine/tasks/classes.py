"""The task of giving each scan one of several classes."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np

from nas_engine.tasks.calibration import Calibration, fit_calibration, fit_volume_calibration
from nas_engine.tasks.decision import (
    Decision,
    GradeCuts,
    at_prevalence,
    decide,
    for_target,
    positive_class,
)
from nas_engine.tasks.metrics import Scores, score
from nas_engine.tasks.predictions import Predictions
from nas_engine.tasks.task import Task

OwnRule = TypeVar("OwnRule", Decision, GradeCuts)
LEAST = 1e-30


class OneOfSeveral(Task[OwnRule]):
    """What classes and grades have in common: a probability for each, which add up to 1."""

    link = "softmax"

    def encode(self, label: str) -> int:
        return self.names.index(label)

    def decode(self, label: Any) -> str:
        return self.names[label]

    def names_in(self, label: str) -> list[str]:
        return [label]

    def translated(self, label: str, class_map: Mapping[str, str]) -> int | None:
        return self.encode(own) if (own := class_map.get(label)) else None

    def strata(self, labels: np.ndarray) -> np.ndarray:
        return labels

    def output(self, logits: Any) -> Any:
        return logits.softmax(1)

    def agreement(self, found: Predictions) -> np.ndarray:
        return np.bincount(found.labels, found.probabilities[np.arange(len(found)), found.labels])

    def calibration(self, val: Predictions, upsampled: np.ndarray | None) -> Calibration:
        # Upsampling taught the network that all classes are equally common.
        shares = np.zeros(len(self.names)) if upsampled is None else np.log(np.bincount(upsampled))
        truth, expected = self._truth(val), shares - shares.mean()
        return fit_calibration(val.probabilities, truth, val.scan_weights(), expected, self.link)

    def volume_calibration(self, means: Predictions) -> Calibration:
        truth, weights = self._truth(means), means.scan_weights()
        return fit_volume_calibration(means.probabilities, truth, weights, self.link)

    def linear_model(
        self, features: np.ndarray, labels: np.ndarray
    ) -> Callable[[np.ndarray], np.ndarray]:
        from sklearn.dummy import DummyClassifier
        from sklearn.linear_model import LogisticRegression

        varies = len(np.unique(labels)) > 1
        model = (LogisticRegression() if varies else DummyClassifier()).fit(features, labels)
        return lambda rows: model.predict_proba(rows) @ np.eye(len(self.names))[model.classes_]

    def _truth(self, found: Predictions) -> np.ndarray:
        return np.eye(len(self.names))[found.labels]


class Classes(OneOfSeveral[Decision]):
    headline, noun, purpose = ("auc", "balanced_accuracy"), "class", "tells apart"

    def scores(self, found: Predictions, decision: Decision | None = None) -> Scores:
        return score(found.labels, found.probabilities, self.answers(found, decision))

    def surprise(self, outputs: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return 1 - outputs[np.arange(len(labels)), labels]

    def support(self, outputs: np.ndarray, answer: str) -> np.ndarray:
        label, chances = self.encode(answer), outputs.astype(float).clip(min=LEAST)
        return np.log(chances[:, label] / np.delete(chances, label, 1).sum(1))

    def default_decision(self, val: Predictions) -> Decision | None:
        labels = val.scans().labels
        return None if self.names[2:] else at_prevalence(labels, positive_class(self.names, labels))

    def chosen_decision(
        self, val: Predictions, current: Decision | None, name: str | None, **target: float | None
    ) -> Decision:
        current = current or self.default_decision(val)
        positive = self.number_of(name) if name or not current else current.positive
        return for_target(val.probabilities, val.labels, positive, **target)

    def decide(
        self, outputs: np.ndarray, decision: Decision | None, cutoffs: np.ndarray | None = None
    ) -> np.ndarray:
        return decide(outputs, decision, cutoffs)

    def rule(self, decision: Decision | None) -> str:
        if decision is None:
            return "The answer is the most likely class."
        rest = "the likeliest other class"
        if not self.names[2:]:
            rest = f"“{self.names[1 - decision.positive]}”"
        return (
            f"The answer is “{self.names[decision.positive]}” from a probability of "
            f"{100 * decision.threshold:.3g}% up ({decision.reason}), and otherwise {rest}."
        )
