"""Running one planned trial: build or inherit, train, save."""

from dataclasses import replace
from itertools import islice
from math import inf
from time import monotonic

import numpy as np
import torch
from torch import nn

from nas_engine.data.folds import Fold
from nas_engine.networks.building import (
    build,
    changed,
    count_multiply_adds,
    count_parameters,
    load_network,
    save_network,
)
from nas_engine.networks.pooled import PooledNetwork
from nas_engine.networks.scaling import recipe_for
from nas_engine.search.budget import most_val_images, run_end
from nas_engine.search.starts import CLOSE_UP
from nas_engine.search.trials import Outcome, TrialSpec
from nas_engine.search.workspace import Workspace
from nas_engine.settings.config import Settings
from nas_engine.spaces.pooled import PooledNet
from nas_engine.training.batches import Batches
from nas_engine.training.data import load_training_data
from nas_engine.training.device import Device
from nas_engine.training.failures import failures_explained
from nas_engine.training.loop import Loop
from nas_engine.training.monitor import Monitor
from nas_engine.training.validation import harmless_flips

CALIBRATION_IMAGES = 32


def run_trial(
    spec: TrialSpec,
    settings: Settings,
    workspace: Workspace,
    device: Device,
    monitor: Monitor,
    elapsed: float,
    fold: Fold | None = None,
) -> Outcome:
    """`elapsed` is the run's working time so far. With `fold`, it trains on that one's patients.

    Raises `InputError` if this trial cannot be trained, and `DeviceFailed` if none can be here.
    """
    began = monotonic()
    deadline = began + (run_end(settings) or inf) - elapsed
    with failures_explained(device):
        torch.manual_seed(spec.seed)
        if fold:
            data = load_training_data(workspace.store, device.where, fold.last_split).within(fold)
        else:
            data = load_training_data(workspace.store, device.where)
        net = spec.architecture
        data = data.fed_to(net, recipe_for(net, data.recipe, settings))
        if net.is_depthwise and device.where.type == "cpu":
            device = replace(device, precision=torch.float32)
        if spec.role.has_own_split:
            data = data.resplit(spec.seed)
        data = data.validating_on(most_val_images(settings))
        tries_flips = spec.role.tries_flips and settings.flips == "auto"
        is_first_3d = spec.stage == "start" and net.slices
        settings = spec.own_settings(settings)
        batches = Batches(data, settings, spec.training.fraction, spec.seed)
        network = _first_weights(spec, workspace, batches, settings)
        checkpoint = workspace.checkpoint(spec.number)
        tally = Loop(spec, settings, batches, device, monitor, checkpoint).fit(
            network, began, deadline
        )
        save_network(network, spec.architecture, workspace.weights(spec.number), monitor.fence)
        return Outcome(
            val=tally.kept,
            hardware=str(device),
            flips=harmless_flips(network, data, device, monitor) if tries_flips else None,
            in_close_up=data.share_in_middle(CLOSE_UP) if is_first_3d else None,
            epoch_images=batches.steps * batches.size,
            val_patients=len(np.unique(data.known.groups[data.val])),
            parameters=count_parameters(network),
            multiply_adds=count_multiply_adds(network, spec.architecture),
            **tally.model_dump(exclude={"kept"}),
        )


def _first_weights(
    spec: TrialSpec, workspace: Workspace, batches: Batches, settings: Settings
) -> nn.Module:
    if spec.architecture.is_foreign and not workspace.holds_training():
        # timm takes seconds to import.
        from nas_engine.training.rehearsal import rehearsed

        members = settings.repeats if settings.ensemble else 1
        if not isinstance(net := spec.architecture, PooledNet):
            return rehearsed(net, members, workspace.folder)
        return PooledNetwork(net, rehearsed(net.each, members, workspace.folder))
    if spec.parent is None or not spec.inherits:
        network = build(spec.architecture, pretrained=True)
        if spec.architecture.scales_its_input:
            network.take_images_of(batches.data.recipe)  # type: ignore[operator]
        return network
    network = load_network(workspace.weights(spec.parent)).to(batches.data.mean.device)
    if spec.morphisms:
        needed = -(-CALIBRATION_IMAGES // batches.size)
        images = torch.cat([images for images, _ in islice(batches.epoch(0), needed)])
        for morphism in spec.morphisms:
            network = changed(network, morphism, images, settings.morphism_noise)
    return network
