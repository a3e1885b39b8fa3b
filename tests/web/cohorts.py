"""Datasets that import in a moment."""

import numpy as np

from tests.answers.cohorts import VOLUME
from tests.data import samples
from tests.data.layouts import build

MASK = np.s_[5:7, 3:7, 4:10]


def graded_pictures(folder):
    """Loose pictures with a sheet, whose two label columns have different classes."""
    grades, sides = ["low", "middle", "high"], ["left", "right"]
    rows = ["file,label,side", *(f"x{n},{grades[n % 3]},{sides[n % 2]}" for n in range(24))]
    return build(folder / "study v1.2", [f"images/x{n}.png" for n in range(24)], labels=rows)


def known_values(patient):
    """Each voxel tells its patient and slice, and the first corner is the darkest."""
    values = np.full(VOLUME, 10.0 * patient, np.float32) + np.arange(1, 9)[:, None, None] + 0.5
    values[:, 0, 0] = 0
    return values + samples.noise(patient, VOLUME) * samples.block(VOLUME, *np.s_[:, -1], value=1)


def known_volumes(folder):
    """NIfTI files, which name no unit, with masks over slices 6 and 7."""
    for patient in range(8):
        place = folder / "volumes" / "ab"[patient // 4] / f"p{patient}"
        samples.nifti(place / "pet.nii", known_values(patient))
        samples.nifti(place / "mask.nii", samples.block(VOLUME, *MASK))
    return folder / "volumes"


def as_zip(folder):
    return samples.zipped(folder, folder.with_name(f"{folder.name}.zip"))
