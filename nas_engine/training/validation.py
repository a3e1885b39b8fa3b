"""Running a network over the validation split."""

from math import prod

import numpy as np
import torch
from torch import nn

from nas_engine.settings.config import Flips
from nas_engine.tasks.predictions import Predictions
from nas_engine.training.data import TrainingData
from nas_engine.training.device import Device
from nas_engine.training.monitor import Monitor

PIXELS_AT_ONCE = 2**18
# For a GPU, which small batches leave idle, and for whole scans, which networks shrink at once.
LARGER_BATCH = 8
# The share of its agreement with the truth that every label must keep in the mirror.
KEPT_IN_MIRROR = 0.8
LEAST_LEARNT = 0.1  # in AUC above chance, or in R²


@torch.no_grad()
def validation_probabilities(
    network: nn.Module,
    data: TrainingData,
    device: Device,
    monitor: Monitor,
    flip: int | None = None,
) -> np.ndarray:
    network.eval()
    pixels, logits = data.pixels, []
    at_once = PIXELS_AT_ONCE * (LARGER_BATCH if data.mean.is_cuda or data.recipe.slices else 1)
    rows = torch.from_numpy(data.val).to(pixels.device)
    for some in rows.split(max(1, at_once // prod(data.recipe.sides))):
        monitor.wrap_up()
        batch = pixels.index_select(0, some)
        images = data.normalised(batch.flip(flip) if flip else batch)
        with device.autocast():
            logits.append(network(images))
    return data.store.task.output(torch.cat(logits).float()).cpu().numpy()


def harmless_flips(
    network: nn.Module, data: TrainingData, device: Device, monitor: Monitor
) -> Flips:
    """For a network trained without flips. If a label depends on the side, a mirror misleads it."""
    task, recipe = data.store.task, data.recipe

    def predictions(flip: int | None) -> Predictions:
        return data.beside_truth(validation_probabilities(network, data, device, monitor, flip))

    def agreement(flip: int) -> np.ndarray:
        return task.agreement(predictions(flip))

    scores = task.scores(plain := predictions(None))
    # Whole scans are few and slow, so a start may have learnt nothing. No mirror misleads it then.
    if recipe.slices and max((scores.auc or 0) - 0.5, scores.r2 or 0) < LEAST_LEARNT:
        return "none"
    least = KEPT_IN_MIRROR * task.agreement(plain)
    across, *others = range(len(recipe.sides), 0, -1)
    if (agreement(across) < least).any():
        return "none"
    # A grey picture always has a top. A photograph of skin or a lesion's volume may have none.
    may_have_no_top = recipe.is_photograph or recipe.slices
    has_no_top = may_have_no_top and all((agreement(axis) >= least).all() for axis in others)
    return "both" if has_no_top else "horizontal"
