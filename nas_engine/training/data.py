"""The training and validation images, kept on the device. The test split is never opened."""

import warnings
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np
import torch
from torch import Tensor

from nas_engine.data.splits import resplit
from nas_engine.data.store import Store


@dataclass(frozen=True)
class Images:
    pixels: Tensor  # N × H × W × C, as stored
    labels: np.ndarray
    groups: np.ndarray

    def __len__(self) -> int:
        return len(self.labels)


@dataclass(frozen=True)
class TrainingData:
    store: Store
    train: Images
    val: Images
    # Repeated along a row of pixels: by channel alone, three values would fill no vector.
    mean: Tensor
    std: Tensor

    def normalised(self, pixels: Tensor) -> Tensor:
        """As float N × C × H × W on the device. The permutation leaves it channels-last."""
        rows = (
            pixels.to(self.mean.device, non_blocking=True).flatten(2).to(torch.float32, copy=True)
        )
        return rows.sub_(self.mean).div_(self.std).view(pixels.shape).permute(0, 3, 1, 2)

    def resplit(self, seed: int) -> "TrainingData":
        """The same images, with the patients dealt anew between training and validation."""
        labels = np.concatenate([self.train.labels, self.val.labels])
        groups = np.concatenate([self.train.groups, self.val.groups])
        in_val = resplit(labels, groups, len(self.val) / len(labels), seed)
        train, val = (
            _resident(self._copied(side), labels[side], groups[side], self.mean.device)
            for side in (~in_val, in_val)
        )
        return TrainingData(self.store, train, val, self.mean, self.std)

    def _copied(self, chosen: np.ndarray) -> np.ndarray:
        """Mapped from a nameless file, since the data may be larger than memory."""
        train, val = (self.store.split(name).images for name in ("train", "val"))
        with TemporaryFile(dir=self.store.path) as file:
            for row in np.flatnonzero(chosen):
                file.write(train[row] if row < len(train) else val[row - len(train)])
            file.flush()
            return np.memmap(file, train.dtype, "r", shape=(chosen.sum(), *train.shape[1:]))


@lru_cache(maxsize=1)
def load_training_data(path: Path, device: torch.device) -> TrainingData:
    store = Store(path)
    mean, std = (
        torch.tensor(values, device=device).repeat(store.recipe.width)
        for values in (store.recipe.mean, store.recipe.std)
    )
    train, val = (
        _resident(split.images, split.labels, split.groups, device)
        for split in (store.split("train"), store.split("val"))
    )
    return TrainingData(store, train, val, mean, std)


def _resident(
    images: np.ndarray, labels: np.ndarray, groups: np.ndarray, device: torch.device
) -> Images:
    """On the CPU, or when too large for the GPU, the pixels stay a memory map."""
    with warnings.catch_warnings(action="ignore"):  # that the map is read-only
        pixels = torch.from_numpy(images)
    if device.type == "cuda" and pixels.nbytes < torch.cuda.mem_get_info(device)[0] / 2:
        pixels = pixels.to(device)
    return Images(pixels, labels, groups)
