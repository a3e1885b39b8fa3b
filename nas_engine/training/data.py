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
from nas_engine.networks.resizing import channels_last, middle_of, resized
from nas_engine.spaces.architecture import Architecture
from nas_engine.spaces.values import middle_sides
from nas_engine.tasks.predictions import Predictions
from nas_engine.training.device import Device

WHITE = 255
SAMPLED_SCANS = 32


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
    window: tuple[int, ...]  # the sides of the part that the network reads, about the centre
    sides: tuple[int, ...]  # of the network's input

    def normalised(self, pixels: Tensor, gains: Tensor | None = None) -> Tensor:
        """As float N × C × sides on the device, channels-last. `gains` is N × C."""
        pixels = middle_of(pixels.movedim(-1, 1), self.window).movedim(1, -1)
        sent = pixels.to(self.mean.device, non_blocking=True)
        rows = sent.flatten(-2).to(torch.float32, copy=True)
        if gains is not None:
            rows.mul_(gains.repeat(1, pixels.shape[2])[:, None]).clamp_(max=WHITE)
        images = rows.sub_(self.mean).div_(self.std).view(pixels.shape).movedim(-1, 1)
        return channels_last(resized(images, self.sides))

    def fed_to(self, net: Architecture, scaling: Recipe) -> "TrainingData":
        window = middle_sides(scaling.sides, net.middle)
        mean, std = _scaling(scaling, window[-1], self.mean.device)
        return replace(self, mean=mean, std=std, window=window, sides=net.sides)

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

    def share_in_middle(self, middle: float) -> float:
        """Of a usual training scan's contrast with its background, in the first kind of scan."""
        rows = self.train[_evenly(len(self.train), min(len(self.train), SAMPLED_SCANS))]
        scans = torch.from_numpy(self.known.images[rows, ..., 0])[:, None].float()
        contrast = torch.stack([(scan - scan.median()).square() for scan in scans])
        inside = middle_of(contrast, middle_sides(self.recipe.sides, middle)).flatten(1).sum(1)
        return (inside / contrast.flatten(1).sum(1)).nan_to_num().median().item()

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
    pixels, recipe = _resident(known.images, device), store.recipe
    mean, std = _scaling(recipe, recipe.width, device)
    return TrainingData(
        store, recipe, known, pixels, train, val, mean, std, recipe.sides, recipe.sides
    )


def release_training_data(device: Device) -> None:
    """Once a run is over. Its folder may next hold other images, and others need the memory."""
    load_training_data.cache_clear()
    device.release_memory()


def _evenly(total: int, count: int) -> np.ndarray:
    return np.arange(count) * total // count


def _scaling(recipe: Recipe, width: int, device: torch.device) -> tuple[Tensor, Tensor]:
    mean, std = torch.tensor([recipe.mean, recipe.std], device=device).repeat(1, width)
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
