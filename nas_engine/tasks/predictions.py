"""A model's answers beside the truth, for images, and averaged for scans and patients."""

from dataclasses import dataclass, replace

import numpy as np

from nas_engine.tasks.calibration import Calibration, of_volumes


@dataclass(frozen=True)
class Predictions:
    probabilities: np.ndarray  # rows × outputs; a regression's one output is its number
    labels: np.ndarray  # as the task encodes them
    groups: np.ndarray  # the patient
    cases: np.ndarray  # the scan; a volume that is judged by slices has a row for each
    volume_calibration: Calibration | None = None
    # In cross-validation: those of the model that answered each row.
    cutoffs: np.ndarray | None = None
    # How many times the variance of a score exceeds that over independent patients.
    variance_factor: float = 1

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def patient_count(self) -> int:
        return len(np.unique(self.groups))

    def where(self, chosen: np.ndarray) -> "Predictions":
        columns = ("probabilities", "labels", "groups", "cases", "cutoffs")
        present = {name: each for name in columns if (each := getattr(self, name)) is not None}
        return replace(self, **{name: each[chosen] for name, each in present.items()})

    def scans(self) -> "Predictions":
        """A volume's answer is the calibrated mean over its slices, as it is when served."""
        means = self._means(self.cases)
        return replace(
            means, probabilities=of_volumes(means.probabilities, self.volume_calibration)
        )

    def patients(self) -> "Predictions":
        """The mean over a patient's scans. One with scans of two labels has a row for each."""
        scans = self.scans()
        _, label_of = np.unique(np.nan_to_num(scans.labels, nan=-1), axis=0, return_inverse=True)
        return scans._means(scans.groups * (label_of.max() + 1) + label_of)

    def scan_weights(self) -> np.ndarray:
        """Equal for each scan, and together as much as there are patients."""
        _, scan_of, slices = np.unique(self.cases, return_inverse=True, return_counts=True)
        return self.patient_count / len(slices) / slices[scan_of]

    def _means(self, keys: np.ndarray) -> "Predictions":
        _, first, row_of = np.unique(keys, return_index=True, return_inverse=True)

        def means(values: np.ndarray) -> np.ndarray:
            sums = np.zeros((len(first), values.shape[1]))
            np.add.at(sums, row_of, values)
            return sums / np.bincount(row_of)[:, None]

        return replace(
            self.where(first),
            probabilities=means(self.probabilities),
            cutoffs=None if self.cutoffs is None else means(self.cutoffs),
            volume_calibration=None,
        )
