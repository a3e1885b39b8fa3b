"""The scores that training, selection and reports share."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from pydantic import SerializerFunctionWrapHandler, model_serializer

from nas_engine.core.values import Value

METRICS = {
    "auc": "AUC",
    "average_precision": "Average precision",
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "mcc": "Matthews correlation",
    "brier": "Brier score",
    "log_loss": "Log loss",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "ppv": "Positive predictive value",
    "npv": "Negative predictive value",
    "kappa": "Quadratic kappa",
    "mae": "Mean absolute error",
    "rmse": "Root mean squared error",
    "r2": "R²",
    "bias": "Mean difference",
    "slope": "Calibration slope",
    "intercept": "Calibration intercept",
    "observed_over_expected": "Observed ÷ expected",
}
FEW_IN_A_CLASS = 30  # patients. With fewer, no firm conclusion can be drawn.
LOWER_IS_BETTER = {"brier", "log_loss", "mae", "rmse"}
# Of `Scores`, those that only some tasks have. They are left out where they do not apply.
OWN_SCORES = ("kappa", "mae", "r2")


def in_sentence(metric: str) -> str:
    title = METRICS[metric]
    return title if title.isupper() else title[0].lower() + title[1:]


class Scores(Value):
    loss: float
    accuracy: float | None
    balanced_accuracy: float | None
    auc: float | None
    kappa: float | None = None
    mae: float | None = None
    r2: float | None = None

    @model_serializer(mode="wrap")
    def _without_others(self, dump: SerializerFunctionWrapHandler) -> dict[str, float | None]:
        scores = dump(self).items()
        return {name: each for name, each in scores if each is not None or name not in OWN_SCORES}

    def rank(self, select_by: str) -> tuple[float, ...]:
        """Lower is better. Scores often tie on a small validation set; loss then decides."""
        higher = {"loss": 0, "accuracy": self.accuracy or 0, "auc": self.auc or 0}[select_by]
        return -higher, self.loss


def score(
    labels: np.ndarray, probabilities: np.ndarray, answers: np.ndarray | None = None
) -> Scores:
    """Scores over rows. A class without rows is left out of the averages over classes."""
    correct = (probabilities.argmax(1) if answers is None else answers) == labels
    of_truth = probabilities[np.arange(len(labels)), labels].astype(np.float64)
    present = np.unique(labels)
    return Scores(
        loss=-np.log(of_truth.clip(min=1e-15)).mean(),
        accuracy=correct.mean(),
        balanced_accuracy=float(np.mean([correct[labels == c].mean() for c in present])),
        auc=_auc(labels, probabilities, present) if len(present) > 1 else None,
    )


def squared_errors(labels: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Their mean is the Brier score. As in scikit-learn, it is halved for two classes."""
    classes = probabilities.shape[1]
    return ((probabilities - np.eye(classes)[labels]) ** 2).sum(1) / (2 if classes == 2 else 1)


def quadratic_kappa(
    labels: np.ndarray, answers: np.ndarray, mean: Callable[[np.ndarray], Any] = np.mean
) -> Any:
    """Cohen's, from moments, so that `mean` may average over many resamples at once."""
    by_chance = mean(labels**2) + mean(answers**2) - 2 * mean(labels) * mean(answers)
    with np.errstate(invalid="ignore", divide="ignore"):
        return 1 - mean((labels - answers) ** 2) / by_chance


def defined(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None


def mean_of(values: Iterable[float | None]) -> float | None:
    """Of those that are defined."""
    present = [value for value in values if value is not None]
    return float(np.mean(present)) if present else None


def _auc(labels: np.ndarray, probabilities: np.ndarray, present: np.ndarray) -> float:
    """The macro average of one class against the rest."""
    # A second to import, which a prediction should not pay.
    from sklearn.metrics import roc_auc_score

    return float(np.mean([roc_auc_score(labels == c, probabilities[:, c]) for c in present]))
