"""Telling a scan that is unlike those a model was trained on.

A scan is described by statistics of its values, texture and layout, which need no network. A model
keeps only their mean and covariance over its training scans.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from nas_engine.core.errors import InputError
from nas_engine.core.values import Value
from nas_engine.data.preparing.recipe import Recipe

ANSWERED_ANYWAY = "it looks unlike the training scans, so this answer should not be trusted"
QUANTILES = np.array([0.01, 0.1, 0.25, 0.5, 0.75, 0.9, 0.99])
SCALES, CELLS, MOST_PLANES = 4, 3, 8
# In standard deviations of the pixels. Texture below this counts as none.
FLAT = 0.003
# The limit is this many times the distance that 99 in 100 held-out scans stay within.
MARGIN, USUAL = 1.3, 0.99
PARTS = 5
# The margin is doubled with so few patients, who say little about what else is usual.
FEW_PATIENTS = 10
# From red, green and blue to brightness and two contrasts, which vary more independently.
OPPONENT = np.array([[1 / 3, 1 / 3, 1 / 3], [1, -1, 0], [0.5, 0.5, -1]], np.float32)


class Unfamiliar(InputError):
    def __init__(self, scan_kind: str) -> None:
        super().__init__(
            f"it looks unlike the {scan_kind} that the model was trained on. If it is the right "
            "kind of scan, ask for an answer anyway"
        )


class Familiar(Value):
    centre: list[float]
    # The lower triangle, row by row, of the matrix that whitens a description.
    whitening: list[float]
    limit: float  # in the Mahalanobis distance

    def strangeness(self, descriptions: np.ndarray) -> np.ndarray:
        """Above 1 for a scan that is refused."""
        return (
            np.linalg.norm((descriptions - self._arrays[0]) @ self._arrays[1].T, axis=1)
            / self.limit
        )

    @cached_property
    def _arrays(self) -> tuple[np.ndarray, np.ndarray]:
        matrix = np.zeros((len(self.centre),) * 2)
        matrix[np.tril_indices_from(matrix)] = self.whitening
        return np.array(self.centre), matrix


def fit_familiar(descriptions: np.ndarray, patients: np.ndarray) -> Familiar | None:
    """The limit comes from patients that were left out in turn. None with too few for that."""
    _, patient_of = np.unique(patients, return_inverse=True)
    if (count := patient_of.max() + 1) < FEW_PATIENTS:
        return None
    parts = (patient_of % PARTS == part for part in range(PARTS))
    held_out = [_fitted(descriptions[~part], 1).strangeness(descriptions[part]) for part in parts]
    usual = np.quantile(np.concatenate(held_out), USUAL)
    return _fitted(descriptions, max(usual, 1) * MARGIN * (1 + FEW_PATIENTS / count))


def _fitted(descriptions: np.ndarray, limit: float) -> Familiar:
    from sklearn.covariance import ledoit_wolf

    centre, spread = descriptions.mean(0), descriptions.std(0) + FLAT
    covariance, _ = ledoit_wolf((descriptions - centre) / spread)
    root = np.linalg.cholesky(covariance + FLAT * np.eye(len(centre)))
    whitening = (np.linalg.inv(root) / spread)[np.tril_indices_from(root)]
    return Familiar(centre=_short(centre), whitening=_short(whitening), limit=limit)


def _short(values: Iterable[float]) -> list[float]:
    return [float(f"{value:.6g}") for value in values]


def described(recipe: Recipe, scans: Sequence[np.ndarray]) -> np.ndarray:
    """A row for each scan, from its images as loaded. A volume has the mean over some planes."""
    if not recipe.volumes:
        return _statistics(recipe, np.concatenate(scans))
    return np.array([_statistics(recipe, _some_planes(scan)).mean(0) for scan in scans])


def _some_planes(images: np.ndarray) -> np.ndarray:
    """Evenly spaced among those that are not empty, such as a whole scan's padding is."""
    planes = images.reshape(-1, *images.shape[-3:])
    filled = np.flatnonzero(np.ptp(planes[..., 0], axis=(1, 2)))
    return planes[filled[:: -(-len(filled) // MOST_PLANES)]] if len(filled) else planes[:1]


def _statistics(recipe: Recipe, images: np.ndarray) -> np.ndarray:
    maps = recipe.normalise(images)
    if recipe.is_photograph:
        maps = (OPPONENT @ maps.reshape(len(maps), 3, -1)).reshape(maps.shape)
    coarse = maps[..., ::2, ::2].reshape(*maps.shape[:2], -1)
    ranks = (QUANTILES * (coarse.shape[-1] - 1)).round().astype(int)
    found = [np.arcsinh(np.sort(coarse)[..., ranks]), np.arcsinh(_cell_means(maps[:, :1]))]
    for scale in range(SCALES):
        across, down = np.diff(maps)[..., 1:, :], np.diff(maps, axis=2)[..., 1:]
        edges = [np.abs(across), np.abs(down), np.abs(across[..., 1:, :] - across[..., :-1, :])]
        found += [np.log(each.mean((2, 3)) + FLAT) for each in edges]
        found.append(np.log(np.sqrt((across**2 + down**2).mean((2, 3))) + FLAT))
        if scale == 1:
            found.append(np.log(_cell_means(edges[0][:, :1] + edges[1][:, :1]) + FLAT))
        maps = _halved(maps) if min(maps.shape[2:]) >= 2 * (CELLS + 1) else maps
    return np.concatenate([each.reshape(len(images), -1) for each in found], 1, dtype=float)


def _halved(maps: np.ndarray) -> np.ndarray:
    rows = maps[..., :-1:2, :] + maps[..., 1::2, :]
    return (rows[..., :-1:2] + rows[..., 1::2]) / 4


def _cell_means(maps: np.ndarray) -> np.ndarray:
    down, across = (np.eye(CELLS, dtype="f4")[np.arange(n) * CELLS // n] for n in maps.shape[2:])
    return (down / down.sum(0)).T @ maps @ (across / across.sum(0))
