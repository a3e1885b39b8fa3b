"""A task's first metric over patients, and the paired difference between two models in it."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from nas_engine.core.values import Value
from nas_engine.evidence.study import Study
from nas_engine.tasks.decision import Rule
from nas_engine.tasks.intervals import Estimate, Metrics, difference
from nas_engine.tasks.measurers import measurer_for
from nas_engine.tasks.metrics import LOWER_IS_BETTER
from nas_engine.tasks.predictions import Predictions
from nas_engine.tasks.task import Task

Verdict = Literal["better", "worse", "inconclusive"]


class Headline(Value):
    """The two metrics that its task quotes first. The others are None."""

    auc: Estimate | None = None
    balanced_accuracy: Estimate | None = None
    kappa: Estimate | None = None
    mae: Estimate | None = None
    r2: Estimate | None = None


@dataclass(frozen=True)
class Judged:
    headline: Metrics
    resampled: np.ndarray  # of the first

    @classmethod
    def of(cls, task: Task[Any], rows: Predictions, decision: Rule | None) -> "Judged":
        measurer = measurer_for(task, rows.patients(), decision)
        headline = measurer.headline()
        return cls(
            headline, measurer.resampled_headline if headline[task.headline[0]] else np.empty(0)
        )

    @property
    def metric(self) -> str:
        return next(iter(self.headline))

    @property
    def score(self) -> Estimate | None:
        return self.headline[self.metric]

    def against(self, other: "Judged") -> tuple[Estimate, Verdict] | None:
        """This one's score less the other's, on the same patients."""
        if not (self.score and other.score):
            return None
        gap = difference(self.score, other.score, np.array([self.resampled, other.resampled]))
        if gap.low <= 0 <= gap.high:
            return gap, "inconclusive"
        return gap, "better" if (gap.low > 0) != (self.metric in LOWER_IS_BETTER) else "worse"


def judged(study: Study, name: str) -> Judged:
    scoring, decision = study.scoring(name), study.decision(name)
    if (key := ("judged", decision)) not in scoring.derived:
        scoring.derived[key] = Judged.of(study.card.task, scoring.images, decision)
    return scoring.derived[key]


def verdict_in_words(subject: str, verdict: Verdict) -> str:
    if verdict == "inconclusive":
        return f"It is inconclusive whether {subject} is better or worse than"
    return f"{subject[0].upper()}{subject[1:]} is {verdict} than"


def gap_in_words(gap: Estimate) -> str:
    return f"{gap.value:+.3f} (95% interval {gap.low:+.3f} to {gap.high:+.3f})"


def in_words(estimate: Estimate | None) -> str:
    if estimate is None:
        return "undefined"
    return f"{estimate.value:.3f} ({estimate.low:.3f} to {estimate.high:.3f})"
