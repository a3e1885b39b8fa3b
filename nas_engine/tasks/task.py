"""What a model predicts. Preparing, training, export and prediction know it only by this face."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np

from nas_engine.core.errors import InputError
from nas_engine.core.wording import some
from nas_engine.tasks.calibration import Calibration, Link
from nas_engine.tasks.decision import Rule
from nas_engine.tasks.metrics import Scores
from nas_engine.tasks.predictions import Predictions
from nas_engine.tasks.target import Target

OwnRule = TypeVar("OwnRule", bound=Rule)


@dataclass(frozen=True)
class Task(ABC, Generic[OwnRule]):
    names: list[str]  # one for each of a network's outputs
    target: Target
    link: ClassVar[Link]
    # The metrics that are quoted first. Models are compared by the first of them.
    headline: ClassVar[tuple[str, str]]
    # What one of `names` is called, and a model's purpose in a sentence that lists them.
    noun: ClassVar[str]
    purpose: ClassVar[str]

    @property
    def is_exclusive(self) -> bool:
        """Whether each scan has exactly one of `names`."""
        return self.link == "softmax"

    @abstractmethod
    def encode(self, label: str) -> Any:
        """A manifest's label as numbers."""

    def encoded(self, labels: Sequence[str]) -> np.ndarray:
        known = {label: self.encode(label) for label in set(labels)}
        return np.array([known[label] for label in labels])

    @abstractmethod
    def decode(self, label: Any) -> str:
        """An encoded label, or one of `decide`'s answers, as text."""

    @abstractmethod
    def names_in(self, label: str) -> list[str]:
        """Those of `names` under which a scan with this label is counted."""

    @abstractmethod
    def translated(self, label: str, class_map: Mapping[str, str]) -> Any:
        """Another dataset's label, encoded for this model. None leaves its scan out."""

    @abstractmethod
    def strata(self, labels: np.ndarray) -> np.ndarray:
        """For each encoded label, the heap whose share a subset or a new split must keep."""

    @abstractmethod
    def output(self, logits: Any) -> Any:
        """From one network's tensor of logits to the outputs that are averaged and served."""

    @abstractmethod
    def scores(self, found: Predictions, decision: OwnRule | None = None) -> Scores: ...

    @abstractmethod
    def surprise(self, outputs: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """For each row, how far its outputs are from its label."""

    @abstractmethod
    def agreement(self, found: Predictions) -> np.ndarray:
        """How well each kind of label is met. Each is positive, and higher is better."""

    @abstractmethod
    def support(self, outputs: np.ndarray, answer: str) -> np.ndarray:
        """For each row, how much it speaks for an answer, on about the scale of log odds."""

    @abstractmethod
    def calibration(self, val: Predictions, upsampled: np.ndarray | None) -> Calibration:
        """`upsampled` are the training labels, if rare ones were repeated."""

    @abstractmethod
    def volume_calibration(self, means: Predictions) -> Calibration:
        """From the means over the validation volumes' calibrated slices."""

    @abstractmethod
    def default_decision(self, val: Predictions) -> OwnRule | None: ...

    def chosen_decision(
        self, val: Predictions, current: OwnRule | None, name: str | None, **target: float | None
    ) -> OwnRule:
        """With a threshold for the output `name`, at a `sensitivity` or a `specificity`."""
        raise InputError(f"A model for the task {self.target.task} has no threshold to set.")

    @abstractmethod
    def decide(
        self, outputs: np.ndarray, decision: OwnRule | None, cutoffs: np.ndarray | None = None
    ) -> np.ndarray:
        """Each row's answer, encoded like a label. `cutoffs` are as in `Predictions`."""

    def answers(self, found: Predictions, decision: OwnRule | None) -> np.ndarray:
        return self.decide(found.probabilities, decision, found.cutoffs)

    @abstractmethod
    def rule(self, decision: OwnRule | None) -> str:
        """How the answer follows from the outputs, in words."""

    def answer(self, outputs: np.ndarray, decision: OwnRule | None) -> dict[str, Any]:
        """One scan's outputs as a user gets them."""
        return {
            "label": self.decode(self.decide(outputs[None], decision)[0]),
            "probabilities": dict(zip(self.names, outputs.tolist(), strict=True)),
        }

    @abstractmethod
    def linear_model(
        self, features: np.ndarray, labels: np.ndarray
    ) -> Callable[[np.ndarray], np.ndarray]:
        """From standardised features to outputs, fitted to these rows."""

    def number_of(self, name: str | None) -> int:
        for same in (str, str.casefold):
            if name and same(name) in (names := list(map(same, self.names))):
                return names.index(same(name))
        raise InputError(f"Name the {self.noun} to find: one of {some(self.names, 20)}.")
