"""A 2D network over the slices of a whole scan, as a torch module."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from nas_engine.data.preparing.recipe import Recipe
from nas_engine.spaces.pooled import FEATURES, PooledNet


class PooledNetwork(nn.Module):
    """Each feature attends to slices of its own, so findings in different slices can combine."""

    def __init__(self, architecture: PooledNet, each: nn.Module) -> None:
        super().__init__()
        self.each: Any = each
        # Tells the slices apart, for a label that depends on where along the scan something is.
        self.places = nn.Parameter(torch.zeros(architecture.slices, FEATURES))
        self.attention = nn.Linear(FEATURES, FEATURES)
        # So that it starts near a maximum, which finds what only one slice shows.
        nn.init.eye_(self.attention.weight)
        hidden, output = nn.Linear(FEATURES, FEATURES), nn.Linear(FEATURES, architecture.classes)
        self.head = nn.Sequential(hidden, nn.ReLU(), output)

    def forward(self, scans: Tensor) -> Tensor:
        return self._pooled(self.each, scans)

    def take_images_of(self, prepared: Recipe) -> None:
        self.each.take_images_of(prepared)

    def settled(self) -> Callable[[Tensor], Tensor]:
        return partial(self._pooled, self.each.settled())

    def _pooled(self, each: Callable[[Tensor], Tensor], scans: Tensor) -> Tensor:
        channels, slices, *sides = map(int, scans.shape[1:])
        images = scans.transpose(1, 2).reshape(-1, channels, *sides)
        features = each(images).view(-1, slices, FEATURES) + self.places
        return self.head((self.attention(features).softmax(1) * features).sum(1))
