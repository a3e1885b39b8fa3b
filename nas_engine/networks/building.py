"""From any architecture to a torch module that gives one logit a class, and to disk and back."""

from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import torch
from pydantic import TypeAdapter
from safetensors import safe_open
from safetensors.torch import load_file, save
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from nas_engine.core.files import Fence, staged
from nas_engine.networks.cells import CellNetwork
from nas_engine.networks.inheritance import inherit
from nas_engine.networks.layers import LayerNetwork
from nas_engine.networks.pooled import PooledNetwork
from nas_engine.spaces.architecture import Architecture
from nas_engine.spaces.layers import LayerNet
from nas_engine.spaces.morphisms import Morphism
from nas_engine.spaces.timm_catalogue import TimmNet
from nas_engine.spaces.trunks import TrunkNet

ARCHITECTURE: TypeAdapter[Architecture] = TypeAdapter(Architecture)


def _layers(architecture: LayerNet, pretrained: bool) -> nn.Module:
    network = LayerNetwork(architecture)
    if pretrained and architecture.pretrained:
        from nas_engine.networks.pretrained import copy_matching_layers

        source = TimmNet(
            name=architecture.pretrained, input=architecture.input, classes=architecture.classes
        )
        copy_matching_layers(_timm(source, pretrained), network)
    return network


def _timm(architecture: TimmNet, pretrained: bool) -> nn.Module:
    from nas_engine.networks.pretrained import timm_network  # timm takes seconds to import

    return timm_network(architecture.name, architecture.input, architecture.classes, pretrained)


def _trunk(architecture: TrunkNet, pretrained: bool) -> nn.Module:
    from nas_engine.networks.trunks import TrunkNetwork  # timm takes seconds to import

    return TrunkNetwork(architecture, pretrained)


# For each family, how it is built; and for those that morph, how weights follow a morphism.
BUILDERS: dict[str, Callable[[Any, bool], nn.Module]] = {
    "layers": _layers,
    "cells": lambda architecture, _: CellNetwork(architecture),
    "timm": _timm,
    "trunk": _trunk,
    "pooled": lambda net, pretrained: PooledNetwork(net, build(net.each, pretrained)),
}
HEIRS: dict[type, Callable[..., nn.Module]] = {LayerNetwork: inherit}


def build(architecture: Architecture, pretrained: bool = False) -> nn.Module:
    """With `pretrained`, an architecture that names published weights gets them."""
    return BUILDERS[architecture.kind](architecture, pretrained)


def changed(network: nn.Module, morphism: Morphism, images: Tensor, noise: float) -> nn.Module:
    return HEIRS[type(network)](network, morphism, images, noise)


def count_parameters(network: nn.Module) -> int:
    return sum(parameter.numel() for parameter in network.parameters())


def count_multiply_adds(network: nn.Module, architecture: Architecture) -> int:
    if not architecture.is_foreign:
        return architecture.size().multiply_adds
    shape = (architecture.input.channels, *architecture.sides)
    image = torch.zeros(1, *shape, device=next(network.parameters()).device)
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        network.eval()(image)
    return counter.get_total_flops() // 2


def save_tensors(
    tensors: dict[str, Tensor], path: Path, fence: Fence = nullcontext, **metadata: str
) -> None:
    with staged(path, fence) as draft:
        # Not `save_file`, whose errors do not tell a full disk from a fault.
        draft.write_bytes(save({k: t.cpu().contiguous() for k, t in tensors.items()}, metadata))


def read_metadata(path: Path) -> dict[str, str]:
    with safe_open(path, "pt") as file:
        return file.metadata()


def save_network(
    network: nn.Module, architecture: Architecture, path: Path, fence: Fence = nullcontext
) -> None:
    save_tensors(network.state_dict(), path, fence, architecture=architecture.model_dump_json())


def load_network(path: Path) -> nn.Module:
    network = build(ARCHITECTURE.validate_json(read_metadata(path)["architecture"]))
    network.load_state_dict(load_file(path))
    return network
