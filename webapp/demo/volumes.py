"""A synthetic PET-like cohort: a tumour in each scan, whose uptake is solid or hollow."""

import gzip
from pathlib import Path
from zipfile import ZipFile

import nibabel
import numpy as np
from scipy.ndimage import gaussian_filter

SHAPE, VOXEL_MM = (32, 32, 20), (4.0, 4.0, 6.0)
PLACES = np.stack(
    [mm * (each - each.mean()) for mm, each in zip(VOXEL_MM, np.indices(SHAPE), strict=True)], -1
)


class Tumours:
    name, classes = "Synthetic PET tumours", ("solid", "hollow")

    def write(self, path: Path, patients: int, seed: int = 0) -> None:
        """A zip with a folder for each patient, and a sheet."""
        rng, rows = np.random.default_rng(seed), ["patient_id,label,age"]
        with ZipFile(path, "w") as archive:
            for patient in range(patients):
                name, label = f"synthetic-{patient}", patient % 2
                for part, values in zip(("image", "mask"), _tumour(label, rng), strict=True):
                    archive.writestr(f"{name}/PET_{part}.nii.gz", _nifti(values))
                rows.append(f"{name},{self.classes[label]},{rng.integers(30, 85)}")
            archive.writestr("labels.csv", "\n".join(rows))


def _tumour(label: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The classes overlap, and neither's size or brightest voxel tells much."""
    radius = np.linalg.norm((PLACES - rng.uniform(-15, 15, 3)) / rng.uniform(18, 32, 3), axis=-1)
    hollowness = np.clip(0.15 + 0.45 * label + 0.14 * rng.normal(), 0, 1)
    uptake = rng.lognormal(1.6, 0.3) * (radius < 1) * (1 - hollowness * (radius < 0.6))
    scan = gaussian_filter(1 + uptake + rng.normal(0, 1, SHAPE), 0.7).clip(0)
    return scan.astype(np.float32), (radius < 1).astype(np.uint8)


def _nifti(values: np.ndarray) -> bytes:
    image = nibabel.Nifti1Image(values, np.diag([*VOXEL_MM, 1]))
    return gzip.compress(image.to_bytes(), 1, mtime=0)


TUMOURS = Tumours()
