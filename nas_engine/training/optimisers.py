"""Optimisers and learning-rate schedules."""

from collections import defaultdict
from math import ceil, cos, pi, sqrt

from torch import dtype, nn, optim, zeros_like

from nas_engine.search.trials import Training
from nas_engine.settings.config import Optimiser
from nas_engine.training.muon import Muon

WARM_UP = 0.15
# At Muon's usual rate, weights then forget in about ten epochs, whatever the dataset's size.
DECAY_AN_EPOCH, MOST_DECAY = 5, 0.5
TOP_BOOST, AMPLE_STEPS = 5, 64


def make_optimiser(
    network: nn.Module, settings: Optimiser, precision: dtype, steps: int, has_trunk: bool = False
) -> optim.Optimizer:
    """`steps` make one epoch. Each group's `boost` multiplies the schedule's rate."""
    decay = settings.weight_decay
    if decay is None:
        decay = min(DECAY_AN_EPOCH / steps, MOST_DECAY)
    parameters, alike = list(network.parameters()), defaultdict(list)
    for name, parameter in network.named_parameters():
        boost = _fine_tuning_boost(name, steps) if has_trunk else 1
        alike[parameter.ndim <= 1, boost].append(parameter)
    groups = [
        {"params": each, "weight_decay": 0 if is_vector else decay, "boost": boost}
        for (is_vector, boost), each in sorted(alike.items())
    ]
    if settings.optimiser == "sgd":
        sgd = optim.SGD(groups, momentum=settings.momentum, fused=True)
        # Fused SGD fills these in its first step, which float16's scaler often skips.
        for parameter in parameters if settings.momentum else ():
            sgd.state[parameter]["momentum_buffer"] = zeros_like(parameter)
        return sgd
    if settings.optimiser == "muon":
        return Muon(groups, precision, settings.momentum)
    adam = optim.AdamW if settings.optimiser == "adamw" else optim.Adam
    return adam(groups, betas=(settings.momentum, 0.999), fused=True)


def _fine_tuning_boost(name: str, steps: int) -> float:
    """New layers have further to go than a pretrained trunk, which little data would only spoil."""
    return min(sqrt(steps / AMPLE_STEPS), 1) if "trunk" in name.split(".") else TOP_BOOST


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
