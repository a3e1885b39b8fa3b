"""A model folder as a PyTorch module."""

from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from nas_engine.networks.building import build
from nas_engine.networks.resizing import middle_of, resized
from nas_engine.serving.card import WEIGHTS, ModelCard
from nas_engine.settings.config import Flips
from nas_engine.spaces.architecture import Architecture
from nas_engine.spaces.values import VIEWS, middle_sides
from nas_engine.tasks.calibration import FLOOR, Calibration
from nas_engine.tasks.task import Task


class Classifier(nn.Module):
    """Normalised images in; the task's outputs, such as class probabilities, out."""

    biases: Tensor

    def __init__(
        self,
        networks: list[nn.Module],
        architectures: list[Architecture],
        flips: Flips,
        task: Task[Any],
    ) -> None:
        super().__init__()
        self.architectures, self.task = architectures, task
        self.members, self.views = nn.ModuleList(networks), VIEWS[flips]
        self.scale: float | None = None

    def calibrate(self, calibration: Calibration) -> None:
        self.scale = calibration.scale
        self.register_buffer("biases", torch.tensor(calibration.biases), persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        views = torch.cat([images.flip(axes) if axes else images for axes in self.views])
        pairs = zip(self.members, self.architectures, strict=True)
        each = torch.cat([self.task.output(net(_read_by(design, views))) for net, design in pairs])
        mean = each.view(len(self.members) * len(self.views), -1, int(each.shape[1])).mean(0)
        if self.scale is None:
            return mean
        if self.task.link == "identity":
            return self.scale * mean + self.biases
        logits = mean.clamp(min=FLOOR).log()
        if self.task.link == "sigmoid":
            logits = logits - (1 - mean).clamp(min=FLOOR).log()
        return self.task.output(self.scale * logits + self.biases)


def _read_by(net: Architecture, images: Tensor) -> Tensor:
    window = middle_sides(list(map(int, images.shape[2:])), net.middle)
    return resized(middle_of(images, window), net.sides)


def load_classifier(folder: Path | str) -> Classifier:
    card = ModelCard.load(Path(folder))
    nets = [member.architecture for member in card.members]
    classifier = Classifier(list(map(build, nets)), nets, card.flips, card.task)
    classifier.load_state_dict(load_file(Path(folder) / WEIGHTS))
    if card.calibration:
        classifier.calibrate(card.calibration)
    return classifier.eval()
