"""A cut pretrained network with our own layers on top, as a torch module."""

from collections.abc import Callable
from copy import deepcopy
from itertools import pairwise
from typing import Any

import torch
from timm.layers import BatchNormAct2d
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from nas_engine.data.preparing.recipe import Recipe
from nas_engine.networks.layers import LayerNetwork
from nas_engine.networks.pretrained import timm_network
from nas_engine.networks.scaling import as_pretrained
from nas_engine.spaces.trunks import TrunkNet


class TrunkNetwork(nn.Module):
    """It takes the data's own scaling, so that it can share an ensemble with any other network."""

    gain: Tensor
    offset: Tensor

    def __init__(self, architecture: TrunkNet, pretrained: bool) -> None:
        super().__init__()
        self.architecture, input = architecture, architecture.input
        whole = timm_network(architecture.weights, input, 0, pretrained)
        if architecture.trunk.is_transformer:
            self.trunk: nn.Module = _FrozenPatches(whole)
        else:
            self.trunk = nn.Sequential(*_stem_and_blocks(whole)[: 1 + architecture.blocks])
        self.top = LayerNetwork(architecture.top)
        self.register_buffer("gain", torch.ones(input.channels, 1, 1))
        self.register_buffer("offset", torch.zeros(input.channels, 1, 1))

    def take_images_of(self, prepared: Recipe) -> None:
        wanted = as_pretrained(self.architecture.weights, prepared)
        mean, std = torch.tensor([prepared.mean, prepared.std])[..., None, None]
        own_mean, own_std = torch.tensor([wanted.mean, wanted.std])[..., None, None]
        self.gain.copy_(std / own_std)
        self.offset.copy_((mean - own_mean) / own_std)

    def forward(self, images: Tensor) -> Tensor:
        return self.top(self.trunk(images * self.gain + self.offset))

    def settled(self) -> Callable[[Tensor], Tensor]:
        """For training only the later blocks. The early ones' large maps are half of the work."""
        assert isinstance(self.trunk, nn.Sequential)
        first_late = 1 + self.architecture.trunk.early_blocks
        early, late = _frozen_copy(self.trunk[:first_late]), self.trunk[first_late:]
        for layer in late.modules():
            # Their gradients take a CPU a sixth of a step, and learning them gains nothing.
            if isinstance(layer, nn.Conv2d) and layer.groups == layer.in_channels:
                layer.requires_grad_(False)
        return lambda images: self.top(late(early(images * self.gain + self.offset)))


class _FrozenPatches(nn.Module):
    """A vision transformer's patch tokens, laid out as maps."""

    def __init__(self, transformer: Any) -> None:
        super().__init__()
        self.transformer = transformer.requires_grad_(False)

    def forward(self, images: Tensor) -> Tensor:
        tokens = self.transformer.forward_features(images)[:, self.transformer.num_prefix_tokens :]
        return tokens.mT.unflatten(2, self.transformer.patch_embed.grid_size)


def _frozen_copy(blocks: nn.Module) -> nn.Module:
    """With each batch norm folded into the convolution before it."""
    copy = deepcopy(blocks).eval()
    for parent in list(copy.modules()):
        for (first, conv), (second, norm) in pairwise(list(parent.named_children())):
            if isinstance(conv, nn.Conv2d) and isinstance(norm, BatchNormAct2d):
                setattr(parent, first, fuse_conv_bn_eval(conv, norm))
                setattr(parent, second, norm.act)
    return copy.requires_grad_(False)


def _stem_and_blocks(whole: Any) -> list[nn.Module]:
    if hasattr(whole, "conv_stem"):
        stem, stages = nn.Sequential(whole.conv_stem, whole.bn1), whole.blocks
    else:
        stem, stages = whole.stem, (whole.s1, whole.s2, whole.s3, whole.s4)
    return [stem, *(block for stage in stages for block in stage.children())]
