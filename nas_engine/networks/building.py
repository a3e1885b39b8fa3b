"""From any architecture to a torch module that gives one logit a class, and to disk and back."""

from contextlib import nullcontext
from pathlib import Path

import torch
from pydantic import TypeAdapter
from safetensors import safe_open
from safetensors.torch import load_file, save
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from nas_engine.files import Fence, staged
from nas_engine.networks.cells import CellNetwork
from nas_engine.networks.layers import LayerNetwork
from nas_engine.spaces.architecture import Architecture, TimmNet
from nas_engine.spaces.cells import CellNet
from nas_engine.spaces.layers import LayerNet

ARCHITECTURE: TypeAdapter[Architecture] = TypeAdapter(Architecture)


def build(architecture: Architecture, pretrained: bool = False) -> nn.Module:
    """With `pretrained`, an architecture that names published weights gets them."""
    if isinstance(architecture, CellNet):
        return CellNetwork(architecture)
    if isinstance(architecture, LayerNet) and not (pretrained and architecture.pretrained):
        return LayerNetwork(architecture)
    # timm takes seconds to import, and a search never needs it.
    from nas_engine.networks.pretrained import copy_matching_layers, timm_network

    input, classes = architecture.input, architecture.classes
    if isinstance(architecture, TimmNet):
        return timm_network(architecture.name, input, classes, pretrained)
    network = LayerNetwork(architecture)
    copy_matching_layers(timm_network(str(architecture.pretrained), input, classes, True), network)
    return network


def count_parameters(network: nn.Module) -> int:
    return sum(parameter.numel() for parameter in network.parameters())


def count_multiply_adds(network: nn.Module, architecture: Architecture) -> int:
    if not isinstance(architecture, TimmNet):
        return architecture.size().multiply_adds
    image = torch.zeros(1, *architecture.input, device=next(network.parameters()).device)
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
