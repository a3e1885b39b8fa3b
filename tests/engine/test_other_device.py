"""Training steps on torch's meta device, which stands in for a GPU and computes nothing."""

from collections import Counter
from dataclasses import replace
from itertools import islice
from unittest.mock import patch

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from nas_engine.data.preparing.store import prepare
from nas_engine.networks.building import build
from nas_engine.search import starts
from nas_engine.search.planning import first_network
from nas_engine.search.problem import Problem, Space
from nas_engine.search.strategies import settle_on
from nas_engine.search.trials import Training, TrialSpec
from nas_engine.settings.presets import resolve
from nas_engine.tasks.metrics import Scores
from nas_engine.training import batches
from nas_engine.training.data import load_training_data
from nas_engine.training.device import Device
from nas_engine.training.loop import Loop
from nas_engine.training.monitor import Monitor
from nas_engine.training.muon import orthogonalised
from tests.data.samples import imported
from webapp.demo.volumes import TUMOURS

META, CPU = torch.device("meta"), torch.device("cpu")
STEPS = 16
# Older versions of torch make a few copies of their own in each step.
OWN_COPIES = 5 * (torch.__version__ < "2.14")
SMALL = {"image_size": 32, "batch_size": 2, "model": "start", "scan_slices": 4}
SCRATCH = SMALL | {"pretrained": False}
FAMILIES = {
    "layers": ("pictures", SCRATCH),
    "cells": ("pictures", SCRATCH | {"strategy": "evolution"}),
    "trunk": ("pictures", SMALL),
    "timm": ("pictures", SMALL | {"model": "timm:test_resnet"}),
    "3D": ("volumes", SCRATCH),
    "pooled": ("volumes", SCRATCH),
}


class Operations(TorchDispatchMode):
    """Counts those that would start a kernel. It fails on one that mixes devices or reads back."""

    def __init__(self):
        super().__init__()
        self.counts = Counter()

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        tensors = [each for each in tree_leaves((args, kwargs)) if isinstance(each, torch.Tensor)]
        assert len({each.device for each in tensors if each.ndim}) <= 1, operation
        result = operation(*args, **kwargs or {})  # reading a value of the meta device raises
        is_there = any(getattr(each, "is_meta", False) for each in tree_leaves((args, result)))
        if is_there and not operation.is_view and "empty" not in operation.__name__:
            self.counts[operation.__name__] += 1
        return result


@pytest.fixture(scope="module")
def sources(lesions, tmp_path_factory):
    TUMOURS.write(volumes := tmp_path_factory.mktemp("volumes") / "pet.zip", patients=48)
    return {
        name: (path, imported(path))
        for name, path in {"pictures": lesions, "volumes": volumes}.items()
    }


def operations_a_step(family, sources, folder, pixels_on=META):
    kind, overrides = FAMILIES[family]
    source, manifest = sources[kind]
    settings = settle_on(resolve("auto", overrides), manifest)
    space = Space(settings, Problem.of(manifest.summary(), settings))
    net = starts.pooled_from_scratch(space)[0] if family == "pooled" else first_network(space)
    prepare(source, manifest, settings, folder / "store")
    data = load_training_data(folder / "store", META)
    data = replace(data, pixels=data.pixels.to(pixels_on)).fed_to(net, data.recipe)
    training = Training(epochs=1, seconds=None, rate=1e-3)
    spec = TrialSpec(
        stage="start", architecture=net, training=training, number=0, repeat=0, seed=0, planned_at=0
    )
    settings = spec.own_settings(settings)
    drawn = batches.Batches(data, settings, 1, 0)
    loop = Loop(spec, settings, drawn, Device(META, torch.float32), Monitor(), folder / "none")
    scores = Scores(loss=1, accuracy=0, balanced_accuracy=0, auc=None)
    with (
        patch.object(Loop, "_validate", return_value=scores),
        patch.object(Device, "autocast", lambda _: torch.enable_grad()),
        patch("torch.optim.adam._device_dtype_check_for_fused"),
    ):
        loop.state, loop.settled = loop._start(build(net)), None
        loop._step(*next(drawn.epoch(0)), 0)  # makes the optimiser's state
        with Operations() as seen:
            first, *_ = islice(drawn.epoch(1), STEPS)
        with Operations() as stepping:
            loop._step(*first, 0.5)
    return seen.counts.total() / STEPS + stepping.counts.total()


@pytest.mark.parametrize("family", FAMILIES)
def test_a_step_neither_mixes_devices_nor_reads_back(family, sources, tmp_path):
    most = {"layers": 85, "cells": 200, "3D": 85}.get(family, 400)
    assert 20 < operations_a_step(family, sources, tmp_path) <= most + OWN_COPIES


def test_pixels_that_stay_on_the_host_are_sent_ahead(sources, tmp_path):
    assert operations_a_step("layers", sources, tmp_path, pixels_on=CPU) <= 85 + OWN_COPIES


def test_padding_changes_no_orthogonalised_matrix():
    torch.manual_seed(0)
    matrices = [torch.randn(shape) for shape in [(8, 36), (8, 36), (24, 6), (16, 72)]]
    padded, apart = (orthogonalised(matrices, torch.float32, pads) for pads in (True, False))
    torch.testing.assert_close(padded, apart)
    assert [each.shape for each in padded] == [each.shape for each in matrices]
