"""The training and validation images, kept on the device. A given test split is never opened."""

import warnings
from dataclasses import dataclass, replace
from functools import lru_cache
from math import ceil
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from nas_engine.data.folds import Fold
from nas_engine.data.manifest import SplitName
from nas_engine.data.preparing.recipe import Recipe
from nas_engine.data.preparing.store import Split, Store
from nas_engine.data.splits import resplit
from nas_engine.networks.resizing import channels_last, resized
from nas_engine.tasks.predictions import Predictions
from nas_engine.training.device import Device

WHITE = 255


@dataclass(frozen=True)
class TrainingData:
    store: Store
    recipe: Recipe  # as prepared, with the mean and standard deviation of `train`
    known: Split  # the training and the validation split, and what else folds draw on
    pixels: Tensor  # theirs: N × sides × C, as stored
    # Indices into those.
    train: np.ndarray
    val: np.ndarray
    # Repeated along a row of pixels: by channel alone, three values would fill no vector.
    mean: Tensor
    std: Tensor
    sides: tuple[int, ...] | None = None  # of the network's input

    def normalised(self, pixels: Tensor, gains: Tensor | None = None) -> Tensor:
        """As float N × C × sides on the device, channels-last. `gains` is N × C."""
        sent = pixels.to(self.mean.device, non_blocking=True)
        rows = sent.flatten(-2).to(torch.float32, copy=True)
        if gains is not None:
            rows.mul_(gains.repeat(1, pixels.shape[2])[:, None]).clamp_(max=WHITE)
        images = rows.sub_(self.mean).div_(self.std).view(pixels.shape).movedim(-1, 1)
        return channels_last(resized(images, self.sides) if self.sides else images)

    def fed_to(self, sides: tuple[int, ...], scaling: Recipe) -> "TrainingData":
        mean, std = _scaling(scaling, self.mean.device)
        return replace(self, mean=mean, std=std, sides=sides)

    def within(self, fold: Fold) -> "TrainingData":
        train, val = (self.known.rows_of(cases) for cases in (fold.train, fold.val))
        return replace(self, train=train, val=val, recipe=self.store.recipe_of(train))

    def resplit(self, seed: int) -> "TrainingData":
        """The same images, with the patients dealt anew between training and validation."""
        strata = self.store.task.strata(self.known.labels)
        in_val = resplit(strata, self.known.groups, len(self.val) / len(strata), seed)
        return replace(self, train=np.flatnonzero(~in_val), val=np.flatnonzero(in_val))

    def validating_on(self, most: float) -> "TrainingData":
        """About that many validation images, evenly spread over each class's scans and slices."""
        if len(self.val) <= most:
            return self
        strata, share = self.store.task.strata(self.known.labels[self.val]), most / len(self.val)
        classes = (self.val[strata == each] for each in np.unique(strata))
        kept = [rows[_evenly(len(rows), ceil(share * len(rows)))] for rows in classes]
        return replace(self, val=np.sort(np.concatenate(kept)))

    def beside_truth(self, outputs: np.ndarray) -> Predictions:
        """A network's outputs on the validation images, with the scan that each came from."""
        columns = (self.known.labels, self.known.groups, self.known.cases)
        return Predictions(outputs, *(column[self.val] for column in columns))


@lru_cache(maxsize=1)
def load_training_data(
    path: Path, device: torch.device, through: SplitName = "val"
) -> TrainingData:
    # The last run's images would otherwise stay on the device until these are there as well.
    load_training_data.cache_clear()
    store = Store(path)
    known = store.split("train", through)
    train, val, _ = np.split(np.arange(len(known)), np.cumsum(store.counts[:2]))
    pixels = _resident(known.images, device)
    return TrainingData(
        store, store.recipe, known, pixels, train, val, *_scaling(store.recipe, device)
    )


def release_training_data(device: Device) -> None:
    """Once a run is over. Its folder may next hold other images, and others need the memory."""
    load_training_data.cache_clear()
    device.release_memory()


def _evenly(total: int, count: int) -> np.ndarray:
    return np.arange(count) * total // count


def _scaling(recipe: Recipe, device: torch.device) -> tuple[Tensor, Tensor]:
    mean, std = torch.tensor([recipe.mean, recipe.std], device=device).repeat(1, recipe.width)
    return mean, std


def _resident(images: np.ndarray, device: torch.device) -> Tensor:
    """On the CPU, or when too large for the GPU, the pixels stay a memory map."""
    with warnings.catch_warnings(action="ignore"):  # that the map is read-only
        pixels = torch.from_numpy(images)
    if device.type == "cuda":
        torch.cuda.empty_cache()  # or what earlier trials have freed would count as used
        if pixels.nbytes < torch.cuda.mem_get_info(device)[0] / 2:
            pixels = pixels.to(device)
    return pixels
