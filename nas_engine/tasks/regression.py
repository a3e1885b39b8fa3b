"""The task of giving each scan a number."""

from collections.abc import Callable, Mapping
from math import floor, log10
from typing import Any

import numpy as np

from nas_engine.tasks.calibration import Calibration, fit_line
from nas_engine.tasks.decision import Rule
from nas_engine.tasks.metrics import Scores, defined
from nas_engine.tasks.predictions import Predictions
from nas_engine.tasks.task import Task

MOST_BANDS, FEWEST_IN_A_BAND = 5, 10


class Regression(Task[Rule]):
    """Its one name is that of the quantity, and its validation loss is the mean absolute error."""

    link, headline, noun, purpose = "identity", ("mae", "r2"), "quantity", "estimates"

    def encode(self, label: str) -> float:
        return float(label)

    def decode(self, label: Any) -> str:
        """To about a thousandth of the labels' spread."""
        return f"{round(float(label), 2 - floor(log10(self.target.spread))):.12g}"

    def names_in(self, label: str) -> list[str]:
        return self.names

    def translated(self, label: str, class_map: Mapping[str, str]) -> float:
        return self.encode(label)

    def strata(self, labels: np.ndarray) -> np.ndarray:
        bands = int(np.clip(len(labels) // FEWEST_IN_A_BAND, 1, MOST_BANDS))
        edges = np.quantile(labels, np.arange(1, bands) / bands)
        return np.unique(np.searchsorted(edges, labels), return_inverse=True)[1]

    def output(self, logits: Any) -> Any:
        return logits * self.target.spread + self.target.centre

    @np.errstate(invalid="ignore", divide="ignore")
    def scores(self, found: Predictions, decision: Rule | None = None) -> Scores:
        errors = self.surprise(found.probabilities, found.labels)
        return Scores(
            loss=errors.mean(),
            accuracy=None,
            balanced_accuracy=None,
            auc=None,
            mae=errors.mean(),
            r2=defined(1 - np.mean(errors**2) / found.labels.var()),
        )

    def surprise(self, outputs: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return np.abs(outputs[:, 0] - labels)

    def agreement(self, found: Predictions) -> np.ndarray:
        error = self.surprise(found.probabilities, found.labels).mean()
        return np.array([1 / max(error, 1e-9 * self.target.spread)])

    def support(self, outputs: np.ndarray, answer: str) -> np.ndarray:
        side = 1 if self.encode(answer) >= self.target.centre else -1
        return side * outputs[:, 0] / self.target.spread

    def calibration(self, val: Predictions, upsampled: np.ndarray | None) -> Calibration:
        return self.volume_calibration(val)

    def volume_calibration(self, means: Predictions) -> Calibration:
        return fit_line(means.probabilities[:, 0].astype(float), means.labels, means.scan_weights())

    def default_decision(self, val: Predictions) -> None:
        return None

    def decide(
        self, outputs: np.ndarray, decision: Rule | None, cutoffs: np.ndarray | None = None
    ) -> np.ndarray:
        return outputs[:, 0]

    def rule(self, decision: Rule | None) -> str:
        return f"The answer is an estimate of “{self.names[0]}”."

    def answer(self, outputs: np.ndarray, decision: Rule | None) -> dict[str, Any]:
        return {"label": self.decode(outputs[0]), "value": float(outputs[0]), "probabilities": {}}

    def linear_model(
        self, features: np.ndarray, labels: np.ndarray
    ) -> Callable[[np.ndarray], np.ndarray]:
        from sklearn.linear_model import Ridge

        model = Ridge().fit(features, labels)
        return lambda rows: model.predict(rows)[:, None]
