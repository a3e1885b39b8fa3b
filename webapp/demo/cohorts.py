"""Synthetic cohorts. The classes overlap on purpose, so that a search has something to gain."""

import csv
import io
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from zipfile import ZipFile

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter

SIDE = 48
ROWS, COLUMNS = np.mgrid[-1 : 1 : SIDE * 1j, -1 : 1 : SIDE * 1j]


@dataclass(frozen=True)
class Cohort:
    name: str
    classes: tuple[str, ...]
    # From a patient's class, their traits (each about -2 to 2), and a generator for one picture.
    draw: Callable[[int, np.ndarray, np.random.Generator], np.ndarray]

    def write(self, path: Path, patients: int, pictures: int = 2, seed: int = 0) -> None:
        """A zip as a lab would upload it: pictures, and a sheet with patient ids."""
        rng, sheet = np.random.default_rng(seed), io.StringIO()
        rows = csv.writer(sheet)
        rows.writerow(["image", "patient_id", "label"])
        with ZipFile(path, "w") as archive:
            for patient in range(patients):
                label, traits = patient % len(self.classes), rng.normal(size=4)
                for picture in range(pictures):
                    name = f"images/synthetic-{patient}-{picture}.png"
                    pixels = (self.draw(label, traits, rng).clip(0, 1) * 255).astype(np.uint8)
                    with archive.open(name, "w") as file:
                        Image.fromarray(pixels).save(file, "PNG", compress_level=1)
                    rows.writerow([name, f"synthetic-{patient}", self.classes[label]])
            archive.writestr("labels.csv", sheet.getvalue())


def _polar(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    rows, columns = ROWS - rng.uniform(-0.15, 0.15), COLUMNS - rng.uniform(-0.15, 0.15)
    return np.hypot(rows, columns), np.arctan2(rows, columns) + rng.uniform(0, 2 * np.pi)


def _texture(rng: np.random.Generator, grain: float) -> np.ndarray:
    noise = gaussian_filter(rng.normal(size=(SIDE, SIDE)), grain)
    return noise / noise.std()


def _lesion(label: int, traits: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """An irregular one tends to have a ragged border and mottled pigment."""
    radius, angle = _polar(rng)
    ragged, mottled = (0.7 + 0.6 * label + 0.2 * traits[:2]).clip(0)
    lobes = sum(np.cos(n * angle + rng.uniform(0, 2 * np.pi)) for n in (3, 5, 7))
    border = (0.5 + 0.07 * traits[2]) * (1 + 0.06 * ragged * lobes)
    pigment = (0.7 + 0.09 * mottled * _texture(rng, 1.5)) / (1 + np.exp((radius - border) * 25))
    skin = np.array([0.87, 0.70, 0.62]) + 0.05 * traits[3] + 0.05 * _texture(rng, 4)[..., None]
    return skin * (1 - pigment[..., None] * [0.6, 0.75, 0.8]) + rng.normal(0, 0.08, skin.shape)


def _heart(label: int, traits: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A ring of uptake: faint, bright all round, or bright in patches."""
    radius, angle = _polar(rng)
    wall = np.exp(-(((radius - 0.45 - 0.05 * traits[0]) / 0.12) ** 2))
    level, patchy = ((0.25, 0.1), (0.45, 0.1), (0.42, 0.4))[label] + 0.08 * traits[1:3]
    return 0.15 + level * wall * (1 + patchy * np.cos(3 * angle)) + 0.07 * _texture(rng, 1)


LESIONS = Cohort("Synthetic skin lesions", ("regular", "irregular"), _lesion)
HEARTS = Cohort("Synthetic heart uptake", ("faint", "even", "patchy"), _heart)
