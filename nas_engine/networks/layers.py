"""A tree of layers as a torch module. Weights are named by layer id, wherever a layer sits."""

from collections.abc import Callable
from itertools import pairwise, zip_longest
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from nas_engine.spaces.layers import Conv, LayerNet, Merge, Pool, Sequence

HEADS: dict[str, Callable[[Tensor], Tensor]] = {
    "flatten": lambda maps: maps.flatten(1),
    "average": lambda maps: maps.mean(tuple(range(2, maps.ndim))),
    "maximum": lambda maps: functional.adaptive_max_pool2d(maps.flatten(2, -2), 1).flatten(1),
}
LAYERS: dict[int, Any] = {2: (nn.Conv2d, nn.BatchNorm2d), 3: (nn.Conv3d, nn.BatchNorm3d)}


def halved(maps: Tensor) -> Tensor:
    if maps.ndim == 4:
        return functional.max_pool2d(maps, 2)
    return functional.max_pool3d(maps, (min(int(maps.shape[2]), 2), 2, 2))


class ConvBlock(nn.Module):
    """A convolution, its batch norm, the pool if one follows, and ReLU."""

    def __init__(self, channels: int, layer: Conv, dimensions: int) -> None:
        super().__init__()
        convolution, batch_norm = LAYERS[dimensions]
        shape = (channels, layer.filters, layer.kernel, layer.stride)
        self.conv = convolution(*shape, padding=layer.kernel // 2, bias=not layer.norm)
        self.norm = batch_norm(layer.filters) if layer.norm else nn.Identity()
        self.even_kernel = layer.kernel % 2 == 0
        if self.conv.bias is not None:
            # Without batch norm, torch's default lets the signal fade through a deep stack.
            nn.init.kaiming_normal_(self.conv.weight, nonlinearity="relu")
            nn.init.zeros_(self.conv.bias)

    def forward(self, images: Tensor, pools: bool) -> Tensor:
        maps = self.conv(images)
        # An even kernel, padded alike on both sides, gives one row and column too many.
        maps = self.norm(maps[..., 1:, 1:] if self.even_kernel else maps)
        # ReLU and max pooling commute, and after the pool it has a quarter of the values.
        return (halved(maps) if pools else maps).relu_()


class LayerNetwork(nn.Module):
    def __init__(self, architecture: LayerNet) -> None:
        super().__init__()
        self.architecture = architecture
        shapes = architecture.shapes()
        self.blocks = nn.ModuleDict(
            {
                conv.id: ConvBlock(shapes[conv.id][0].channels, conv, architecture.dimensions)
                for conv in architecture.convs()
            }
        )
        self.head = nn.ModuleList(nn.Linear(*pair) for pair in pairwise(architecture.head_widths()))

    def forward(self, images: Tensor) -> Tensor:
        maps = self._run(self.architecture.body, images)
        features = HEADS[self.architecture.head](maps)
        *hidden, output = self.head
        for dense in hidden:
            features = dense(features).relu()
            features = functional.dropout(features, self.architecture.dropout, self.training)
        if not hidden and self.architecture.dropout:
            features = functional.dropout(features, self.architecture.dropout, self.training)
        logits = output(features)
        # Softmax over (0, z) is the sigmoid of z, so one loss serves two classes and many.
        return functional.pad(logits, (1, 0)) if self.architecture.sigmoid else logits

    def _run(self, layers: Sequence, maps: Tensor) -> Tensor:
        pooled = False
        for layer, following in zip_longest(layers, layers[1:]):
            if isinstance(layer, Conv):
                maps = self.blocks[layer.id](maps, isinstance(following, Pool))
            elif isinstance(layer, Merge):
                left, right = (self._run(branch, maps) for branch in layer.branches)
                maps = (left + right) * 0.5 if layer.kind == "add" else torch.cat((left, right), 1)
            elif not pooled:
                maps = halved(maps)
            pooled = isinstance(layer, Conv)
        return maps
