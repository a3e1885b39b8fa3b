"""From a model's outputs to its answer."""

import numpy as np

from nas_engine.core.errors import InputError
from nas_engine.core.values import Value

HEALTHY = {"0", "no", "none", "false", "negative", "neg", "normal", "benign", "control", "healthy"}


class Decision(Value):
    """The class `positive` from `threshold` up; otherwise the likeliest of the others."""

    positive: int
    threshold: float
    # On the validation split. Both are None where the threshold is the default.
    target_sensitivity: float | None = None
    target_specificity: float | None = None
    chosen_after_test: bool = False

    @property
    def cutoffs(self) -> tuple[float, ...]:
        """For each of two classes, the probability from which it is the answer."""
        return (1 - self.threshold, self.threshold)[:: 1 if self.positive else -1]

    @property
    def reason(self) -> str:
        targets = {"sensitivity": self.target_sensitivity, "specificity": self.target_specificity}
        for name, target in targets.items():
            if target is not None:
                return f"set for a {name} of {100 * target:g}% on the validation scans"
        return "its share of the validation scans, which weighs sensitivity and specificity alike"


class FindingDecisions(Value):
    """For each finding, a decision between absent and present."""

    findings: tuple[Decision, ...]
    chosen_after_test: bool = False

    @property
    def cutoffs(self) -> tuple[float, ...]:
        return tuple(each.threshold for each in self.findings)


class GradeCuts(Value):
    """The expected grade, counted from 0, at which each grade after the first begins."""

    cutoffs: tuple[float, ...]
    chosen_after_test: bool = False


Rule = Decision | FindingDecisions | GradeCuts


def decide(
    probabilities: np.ndarray, decision: Decision | None, cutoffs: np.ndarray | None = None
) -> np.ndarray:
    """`cutoffs` has each row's own, where several models have answered."""
    if decision is None:
        return probabilities.argmax(1)
    others = probabilities.copy()
    others[:, decision.positive] = -1
    threshold = decision.threshold if cutoffs is None else cutoffs[:, decision.positive]
    flagged = probabilities[:, decision.positive] >= threshold
    return np.where(flagged, decision.positive, others.argmax(1))


def positive_class(classes: list[str], labels: np.ndarray) -> int:
    """Of two: the one whose name does not mean healthy, or else the rarer."""
    healthy = [name.casefold() in HEALTHY for name in classes]
    counts = np.bincount(labels, minlength=2)
    return healthy.index(False) if sum(healthy) == 1 else int(counts[1] <= counts[0])


def at_prevalence(labels: np.ndarray, positive: int) -> Decision:
    """For calibrated probabilities, the prevalence weighs sensitivity and specificity alike."""
    share = (np.sum(labels == positive) + 1) / (len(labels) + 2)
    return Decision(positive=positive, threshold=share)


def for_target(
    probabilities: np.ndarray,
    labels: np.ndarray,
    positive: int,
    sensitivity: float | None = None,
    specificity: float | None = None,
) -> Decision:
    """The highest threshold with that sensitivity, or else the lowest with that specificity."""
    scores, is_positive = probabilities[:, positive].astype(float), labels == positive
    if sensitivity is not None:
        threshold = _keeping(scores, is_positive, sensitivity, "of that class")
    elif specificity is not None:
        threshold = 1 - _keeping(1 - scores, ~is_positive, specificity, "outside that class")
    else:
        return at_prevalence(labels, positive)
    targets = {"target_sensitivity": sensitivity, "target_specificity": specificity}
    return Decision.model_validate({"positive": positive, "threshold": threshold, **targets})


def _keeping(scores: np.ndarray, chosen: np.ndarray, share: float, which: str) -> float:
    """The highest cut that leaves that share of the chosen scores above it."""
    ranked = np.sort(scores[chosen])[::-1]
    if not len(ranked):
        raise InputError(f"The validation split has no scan {which} to set a threshold on.")
    last = ranked[max(int(np.ceil(share * len(ranked) - 1e-9)), 1) - 1]
    # Halfway to the next score, so that rounding cannot tip the last one over.
    return (last + scores[scores < last].max(initial=0)) / 2
