"""An epoch's batches. Each follows from the seed and the epoch, so a resumed run sees the same."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from torch import Tensor

from nas_engine.settings.config import Settings
from nas_engine.training.augmentation import random_gains, random_transforms, transformed
from nas_engine.training.data import TrainingData

VALUES_AT_ONCE, MOST_STEPS_AT_ONCE = 2**24, 16


class Batches:
    def __init__(self, data: TrainingData, settings: Settings, fraction: float, seed: int) -> None:
        self.data, self.settings, self.seed = data, settings, seed
        # The run's seed, not the trial's: all candidates get the same subset and fixed copies.
        rng = np.random.default_rng(settings.seed)
        strata = data.store.task.strata(data.known.labels[data.train])
        rows = data.train[choose_rows(strata, fraction, settings.upsample, rng)]
        self.rows = rows.repeat(settings.copies or 1)
        # A copy made once is an image with a transform that never changes.
        self.fixed = self._changes(rng) if settings.copies else None
        self.size = min(settings.batch_size or _usual_size(len(rows), data), len(self.rows))
        self.steps = len(self.rows) // self.size
        task = data.store.task
        self.strata = task.strata(data.known.labels[self.rows])
        # Only a loss over classes can make up for favouring the rare ones.
        self.balance = settings.balance if task.is_exclusive else 0
        sizes = np.bincount(self.strata, minlength=len(task.names))
        self.favour = 1 / sizes.clip(min=1) ** self.balance
        # Added in the loss, so that a network still learns how common each class really is.
        shifts = np.log(self.favour / self.favour.min())[: len(task.names)]
        self.logit_shifts = data.mean.new_tensor(shifts)

    def epoch(self, number: int) -> Iterator[tuple[Tensor, Tensor]]:
        """Everything is drawn and sent to the device first, so a step waits for no host."""
        rng = np.random.default_rng([self.seed, number])
        order = self._order(rng)[: self.steps * self.size].reshape(self.steps, -1)
        # Fixed copies keep their own changes. Otherwise an image drawn twice gets two.
        drawn, lights = self.fixed or self._changes(rng)
        changes = order if self.fixed else np.arange(order.size).reshape(order.shape)
        data, device = self.data, self.data.mean.device
        labels = torch.from_numpy(data.known.labels[self.rows[order]]).to(device)
        transforms = torch.from_numpy(drawn[changes.ravel()]).to(device)
        gains = None if lights is None else torch.from_numpy(lights[changes.ravel()]).to(device)
        # A GPU augments several batches in the time of one. A CPU would only leave its cache.
        steps = (
            1 if device.type == "cpu" else VALUES_AT_ONCE // (self.size * data.pixels[0].numel())
        )
        count, done = min(max(steps, 1), MOST_STEPS_AT_ONCE) * self.size, 0
        for pixels, rows in self._gathered(self.rows[order].ravel(), count):
            part = slice(done * self.size, done * self.size + count)
            changed = transformed(pixels, rows, transforms[part], data.window)
            for images in data.normalised(changed, None if gains is None else gains[part]).split(
                self.size
            ):
                yield images, labels[done]
                done += 1

    def _gathered(self, rows: np.ndarray, count: int) -> Iterator[tuple[Tensor, Tensor]]:
        """Pixels on the device, and `count` rows of them. From the host, a thread fetches ahead."""
        pixels, device = self.data.pixels, self.data.mean.device
        parts = torch.from_numpy(rows).to(pixels.device).split(count)
        if pixels.device == device:
            yield from ((pixels, part) for part in parts)
            return
        with ThreadPoolExecutor(1) as ahead:
            coming = ahead.submit(pixels.index_select, 0, parts[0])
            for following in (*parts[1:], parts[0][:0]):
                fetched, coming = coming.result(), ahead.submit(pixels.index_select, 0, following)
                yield fetched.to(device), torch.arange(len(fetched), device=device)

    def _order(self, rng: np.random.Generator) -> np.ndarray:
        """Places in `rows`, shuffled. Each comes as often as its class is favoured, within one."""
        order = rng.permutation(len(self.rows))
        if not self.balance:
            return order
        ends = self.favour[self.strata[order]].cumsum()
        marks = (np.arange(len(order)) + rng.random()) * ends[-1] / len(order)
        return rng.permutation(order[np.searchsorted(ends[:-1], marks)])

    def _changes(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray | None]:
        """Each row's transform, and its gains unless a value may be a measurement."""
        count, settings, recipe = len(self.rows), self.settings, self.data.recipe
        thickness = recipe.slice_mm / recipe.pixel_mm if recipe.slice_mm and recipe.pixel_mm else 1
        transforms = random_transforms(count, self.data.window, settings, rng, thickness)
        varies_light = recipe.is_lit and (settings.brightness or settings.tint)
        return transforms, random_gains(count, settings, rng) if varies_light else None


def _usual_size(images: int, data: TrainingData) -> int:
    """Whole scans are few, and would give an epoch hardly any steps."""
    return 16 if data.recipe.slices else 64 if images >= 4096 else 32


def choose_rows(
    labels: np.ndarray, fraction: float, upsample: bool, rng: np.random.Generator
) -> np.ndarray:
    """The same share of each class; with `upsample`, repeated up to the largest's count."""
    classes = [rng.permutation(np.flatnonzero(labels == label)) for label in np.unique(labels)]
    classes = [rows[: max(1, round(len(rows) * fraction))] for rows in classes]
    largest = max(map(len, classes))
    return np.concatenate([np.resize(rows, largest) if upsample else rows for rows in classes])
