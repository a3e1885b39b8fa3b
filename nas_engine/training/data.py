"""The training and validation images, kept on the device. The test split is never opened."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from nas_engine.data.splits import resplit
from nas_engine.data.store import Split, Store


@dataclass(frozen=True)
class Images:
    pixels: Tensor  # N × H × W × C, as stored
    labels: np.ndarray
    groups: np.ndarray

    def __len__(self) -> int:
        return len(self.labels)


@dataclass(frozen=True)
class TrainingData:
    train: Images
    val: Images
    mean: Tensor
    std: Tensor

    def normalised(self, pixels: Tensor) -> Tensor:
        """As float N × C × H × W on the device. The permutation leaves it channels-last."""
        pixels = pixels.to(self.mean.device, non_blocking=True).permute(0, 3, 1, 2)
        return (pixels - self.mean).div_(self.std)

    def resplit(self, seed: int) -> "TrainingData":
        """The same images, with the patients dealt anew between training and validation."""
        pixels = torch.cat([self.train.pixels, self.val.pixels.to(self.train.pixels.device)])
        labels = np.concatenate([self.train.labels, self.val.labels])
        groups = np.concatenate([self.train.groups, self.val.groups])
        in_val = resplit(labels, groups, len(self.val) / len(labels), seed)
        train, val = (
            Images(pixels[torch.from_numpy(side)], labels[side], groups[side])
            for side in (~in_val, in_val)
        )
        return TrainingData(train, val, self.mean, self.std)


@lru_cache(maxsize=1)
def load_training_data(path: Path, device: torch.device) -> TrainingData:
    store = Store(path)
    mean, std = (
        torch.tensor(values, device=device).view(1, -1, 1, 1)
        for values in (store.recipe.mean, store.recipe.std)
    )
    train, val = _resident(store.split("train"), device), _resident(store.split("val"), device)
    return TrainingData(train, val, mean, std)


def _resident(split: Split, device: torch.device) -> Images:
    """On the CPU, or when too large for the GPU, the pixels stay a memory map."""
    pixels = torch.from_numpy(split.images)
    if device.type == "cuda" and pixels.nbytes < torch.cuda.mem_get_info(device)[0] / 2:
        pixels = pixels.to(device)
    return Images(pixels, split.labels, split.groups)
