"""The task of giving each scan one of several ordered grades."""

from dataclasses import replace

import numpy as np

from nas_engine.tasks.classes import OneOfSeveral
from nas_engine.tasks.decision import GradeCuts
from nas_engine.tasks.metrics import Scores, defined, mean_of, quadratic_kappa, score
from nas_engine.tasks.predictions import Predictions


class Grades(OneOfSeveral[GradeCuts]):
    headline, noun, purpose = ("kappa", "auc"), "grade", "grades as"

    def at_least(self, found: Predictions, grade: int) -> Predictions:
        """As two classes: below that grade, and from it up."""
        above = found.probabilities[:, grade:].sum(1).clip(0, 1)
        labels = (found.labels >= grade).astype(int)
        return replace(found, probabilities=np.c_[1 - above, above], labels=labels, cutoffs=None)

    def scores(self, found: Predictions, decision: GradeCuts | None = None) -> Scores:
        answers = self.answers(found, decision or self._cuts(found))
        steps = (self.at_least(found, grade) for grade in range(1, len(self.names)))
        ordered = {
            "auc": mean_of(score(step.labels, step.probabilities).auc for step in steps),
            "kappa": defined(quadratic_kappa(found.labels, answers)),
        }
        return score(found.labels, found.probabilities, answers).model_copy(update=ordered)

    def surprise(self, outputs: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return np.abs(_expected(outputs) - labels)

    def support(self, outputs: np.ndarray, answer: str) -> np.ndarray:
        return _expected(outputs) * (1 if self.encode(answer) else -1)

    def default_decision(self, val: Predictions) -> GradeCuts:
        return self._cuts(val.scans())

    def decide(
        self, outputs: np.ndarray, decision: GradeCuts | None, cutoffs: np.ndarray | None = None
    ) -> np.ndarray:
        assert decision
        cuts = np.array(decision.cutoffs) if cutoffs is None else cutoffs
        return (_expected(outputs)[:, None] > cuts).sum(1)

    def rule(self, decision: GradeCuts | None) -> str:
        return (
            "The answer follows the expected grade, cut so that each grade is given about as often "
            "as it occurs in the validation scans."
        )

    def _cuts(self, found: Predictions) -> GradeCuts:
        """Rounding the expected grade would hardly ever give the highest or the lowest."""
        below = np.bincount(found.labels, minlength=len(self.names)).cumsum()[:-1]
        cuts = np.quantile(_expected(found.probabilities), below / len(found), method="hazen")
        # A grade at either end that these scans lack is given only where it is the nearest.
        halfway = np.arange(len(below)) + 0.5
        cuts = np.where(below == 0, np.minimum(cuts, halfway), cuts)
        cuts = np.where(below == len(found), np.maximum(cuts, halfway), cuts)
        return GradeCuts(cutoffs=tuple(cuts))


def _expected(outputs: np.ndarray) -> np.ndarray:
    return outputs.astype(float) @ np.arange(outputs.shape[1])
