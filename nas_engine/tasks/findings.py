"""The task of finding several things in one scan, each present or absent by itself."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from nas_engine.tasks.calibration import (
    Calibration,
    fit_calibration,
    fit_volume_calibration,
    unlinked,
)
from nas_engine.tasks.classes import Classes
from nas_engine.tasks.decision import FindingDecisions, at_prevalence, for_target
from nas_engine.tasks.metrics import Scores, mean_of, score
from nas_engine.tasks.predictions import Predictions
from nas_engine.tasks.target import Target
from nas_engine.tasks.task import Task

# A label is written as `effusion|mass|oedema?`, where the last is not known.
JOINER, UNKNOWN, NO_FINDING = "|", "?", "none of these"


def label_of(states: Mapping[str, bool | None]) -> str:
    """From whether each finding is present. None is not known."""
    listed = (name + UNKNOWN * (on is None) for name, on in states.items() if on is not False)
    return JOINER.join(listed) or NO_FINDING


def states_in(label: str) -> dict[str, bool | None]:
    """The findings that are present or not known. All others are absent."""
    parts = [] if label == NO_FINDING else label.split(JOINER)
    return {p.removesuffix(UNKNOWN): None if p.endswith(UNKNOWN) else True for p in parts}


class Findings(Task[FindingDecisions]):
    """A label is encoded as 1, 0 or NaN for each finding."""

    link, headline = "sigmoid", ("auc", "balanced_accuracy")
    noun, purpose = "finding", "looks for"

    def encode(self, label: str) -> np.ndarray:
        states = states_in(label)
        return np.array([states.get(name, False) for name in self.names], np.float32)

    def decode(self, label: Any) -> str:
        pairs = zip(self.names, label.tolist(), strict=True)
        return label_of({name: None if np.isnan(on) else bool(on) for name, on in pairs})

    def names_in(self, label: str) -> list[str]:
        return [name for name, state in states_in(label).items() if state]

    def translated(self, label: str, class_map: Mapping[str, str]) -> np.ndarray | None:
        """A finding of the model's to which none of theirs is mapped is not known."""
        states, encoded = states_in(label), np.full(len(self.names), np.nan, np.float32)
        for at, name in enumerate(self.names):
            said = {states.get(theirs, False) for theirs, own in class_map.items() if own == name}
            if True in said or said == {False}:
                encoded[at] = True in said
        return None if np.isnan(encoded).all() else encoded

    def strata(self, labels: np.ndarray) -> np.ndarray:
        """Each scan goes with the rarest of its findings."""
        present = labels == 1
        rarity = np.where(present, present.sum(0), len(labels) + 1)
        return np.where(present.any(1), 1 + rarity.argmin(1), 0)

    def output(self, logits: Any) -> Any:
        return logits.sigmoid()

    def one(self, found: Predictions, finding: int) -> Predictions:
        """As two classes, absent and present, in the rows where it is known."""
        known = found.where(~np.isnan(found.labels[:, finding]))
        return replace(
            known,
            probabilities=_both_ways(known.probabilities[:, finding]),
            labels=known.labels[:, finding].astype(int),
            cutoffs=None if known.cutoffs is None else _both_ways(known.cutoffs[:, finding]),
        )

    def scores(self, found: Predictions, decision: FindingDecisions | None = None) -> Scores:
        answers, known = self.answers(found, decision), ~np.isnan(found.labels)
        each = [
            score(rows.labels, rows.probabilities, answers[known[:, at], at])
            for at, rows in enumerate(self._each(found))
            if len(rows)
        ]
        names = ("loss", "accuracy", "balanced_accuracy", "auc")
        return Scores.model_validate({n: mean_of(getattr(s, n) for s in each) for n in names})

    def surprise(self, outputs: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return np.nan_to_num(np.abs(outputs - labels)).max(1)

    def agreement(self, found: Predictions) -> np.ndarray:
        return np.concatenate([self._two.agreement(rows) for rows in self._each(found)])

    def support(self, outputs: np.ndarray, answer: str) -> np.ndarray:
        logits = unlinked(outputs, self.link)
        present = self.encode(answer) == 1
        return logits[:, present].mean(1) if present.any() else -logits.max(1)

    def calibration(self, val: Predictions, upsampled: np.ndarray | None) -> Calibration:
        expected, weights = np.zeros(len(self.names)), val.scan_weights()
        return fit_calibration(val.probabilities, val.labels, weights, expected, self.link)

    def volume_calibration(self, means: Predictions) -> Calibration:
        weights = means.scan_weights()
        return fit_volume_calibration(means.probabilities, means.labels, weights, self.link)

    def default_decision(self, val: Predictions) -> FindingDecisions:
        each = (at_prevalence(rows.labels, 1) for rows in self._each(val.scans()))
        return FindingDecisions(findings=tuple(each))

    def chosen_decision(
        self,
        val: Predictions,
        current: FindingDecisions | None,
        name: str | None,
        **target: float | None,
    ) -> FindingDecisions:
        """With no name, for every finding."""
        decisions = list((current or self.default_decision(val)).findings)
        for at in [self.number_of(name)] if name else range(len(self.names)):
            rows = self.one(val, at)
            decisions[at] = for_target(rows.probabilities, rows.labels, 1, **target)
        return FindingDecisions(findings=tuple(decisions))

    def decide(
        self,
        outputs: np.ndarray,
        decision: FindingDecisions | None,
        cutoffs: np.ndarray | None = None,
    ) -> np.ndarray:
        if cutoffs is None:
            cutoffs = np.array(decision.cutoffs if decision else 0.5)
        return (outputs >= cutoffs).astype(int)

    def rule(self, decision: FindingDecisions | None) -> str:
        assert decision
        by_reason: dict[str, list[str]] = {}
        for name, each in zip(self.names, decision.findings, strict=True):
            by_reason.setdefault(each.reason, []).append(f"“{name}” {100 * each.threshold:.3g}%")
        listed = "; ".join(f"{', '.join(names)} ({why})" for why, names in by_reason.items())
        return f"Each finding is reported from a probability of its own: {listed}."

    def linear_model(
        self, features: np.ndarray, labels: np.ndarray
    ) -> Callable[[np.ndarray], np.ndarray]:
        # A finding that no row knows of counts as absent, so that it has a model too.
        known = ~np.isnan(labels) | np.isnan(labels).all(0)
        models = [
            self._two.linear_model(features[rows], (column[rows] == 1).astype(int))
            for column, rows in zip(labels.T, known.T, strict=True)
        ]
        return lambda rows: np.column_stack([model(rows)[:, 1] for model in models])

    @property
    def _two(self) -> Classes:
        return Classes(["absent", "present"], Target())

    def _each(self, found: Predictions) -> list[Predictions]:
        return [self.one(found, at) for at in range(len(self.names))]


def _both_ways(present: np.ndarray) -> np.ndarray:
    return np.c_[1 - present, present]
