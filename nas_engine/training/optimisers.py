"""Optimisers and learning-rate schedules."""

from math import ceil, cos, pi

from torch import nn, optim

from nas_engine.config import Optimiser
from nas_engine.search.trials import Training

WARM_UP = 0.15


def make_optimiser(network: nn.Module, settings: Optimiser) -> optim.Optimizer:
    parameters = list(network.parameters())
    groups = [
        {"params": [p for p in parameters if p.ndim > 1], "weight_decay": settings.weight_decay},
        {"params": [p for p in parameters if p.ndim <= 1], "weight_decay": 0},
    ]
    if settings.optimiser == "sgd":
        return optim.SGD(groups, momentum=settings.momentum, fused=True)
    adam = optim.AdamW if settings.optimiser == "adamw" else optim.Adam
    return adam(groups, betas=(settings.momentum, 0.999), fused=True)


def learning_rate(schedule: str, training: Training, progress: float) -> float:
    """At `progress`, from 0 to 1. Restarts cut the training into equal cycles."""
    cycles = ceil(training.epochs / training.restart) if training.epochs and training.restart else 1
    phase = min(progress, 1 - 1e-9) * cycles % 1
    if schedule == "constant":
        return training.rate
    if schedule == "one-cycle":
        if phase < WARM_UP:
            return training.rate * (0.04 + 0.96 * phase / WARM_UP)
        phase = (phase - WARM_UP) / (1 - WARM_UP)
    return training.rate * (1 + cos(pi * phase)) / 2
