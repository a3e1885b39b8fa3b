"""Carrying a parent's weights through a morphism, so that the child computes the same function."""

from typing import Any

import torch
from torch import Tensor

from nas_engine.networks.layers import LayerNetwork
from nas_engine.spaces.channels import HEAD, Widening, widening
from nas_engine.spaces.morphisms import Morphism, morph, next_conv_id

Weights = dict[str, Tensor]
PER_FILTER = ("conv.weight", "norm.weight", "norm.bias", "norm.running_mean", "norm.running_var")


@torch.no_grad()
def inherit(parent: LayerNetwork, morphism: Morphism, images: Tensor, noise: float) -> LayerNetwork:
    """The child network. `images` are real training inputs, for a new batch norm's statistics."""
    child = LayerNetwork(morph(parent.architecture, morphism)).to(images.device)
    weights = child.state_dict() | {name: t.clone() for name, t in parent.state_dict().items()}
    old, new = morphism.layer, next_conv_id(parent.architecture)
    if morphism.operation == "widen":
        _widen(weights, widening(parent.architecture, old), noise)
    elif morphism.operation == "add":
        _copy(weights, old, new, noise)
    elif morphism.operation == "concat":
        _split(weights, old, new)
    child.load_state_dict(weights)
    if morphism.operation in ("deepen", "skip"):
        _make_identity(child, new, images)
    return child


def _key(conv_id: str, name: str = "conv.weight") -> str:
    return f"blocks.{conv_id}.{name}"


def _copy(weights: Weights, old: str, new: str, noise: float) -> None:
    for name in PER_FILTER:
        weights[_key(new, name)] = weights[_key(old, name)].clone()
    # Opposite nudges cancel in the average, to first order.
    nudge = _nudge(weights[_key(old)], noise)
    weights[_key(old)] += nudge
    weights[_key(new)] -= nudge


def _split(weights: Weights, old: str, new: str) -> None:
    for name in PER_FILTER:
        weights[_key(old, name)], weights[_key(new, name)] = weights[_key(old, name)].chunk(2)


def _widen(weights: Weights, plan: Widening, noise: float) -> None:
    for conv_id, repeats in plan.outputs.items():
        origins, sides = _copies(repeats, weights[_key(conv_id)].device)
        nudge = _nudge(weights[_key(conv_id)], noise)[origins]
        for name in PER_FILTER:
            weights[_key(conv_id, name)] = weights[_key(conv_id, name)][origins]
        weights[_key(conv_id)] += nudge * sides.view(-1, *[1] * (nudge.ndim - 1))
    for consumer, repeats in plan.inputs.items():
        key = "head.0.weight" if consumer == HEAD else _key(consumer)
        weights[key] = _share_out(weights[key], repeats)


def _share_out(weight: Tensor, repeats: list[int]) -> Tensor:
    """Divide each input channel's weights between its copies: unevenly, or they never part."""
    # A flatten head holds a whole map for each channel, as a convolution holds a kernel.
    by_channel = weight.reshape(len(weight), len(repeats), -1)
    origins, sides = _copies(repeats, weight.device)
    tilt = (torch.rand_like(by_channel) - 0.5)[:, origins] / 2
    sides = sides.view(1, -1, 1)
    shares = torch.where(sides == 0, 1, 0.5 + sides * tilt)
    return (by_channel[:, origins] * shares).reshape(len(weight), -1, *weight.shape[2:])


def _copies(repeats: list[int], device: torch.device) -> tuple[Tensor, Tensor]:
    """For each new channel, the old one, and 1 or -1 for the two of a pair or 0 for a single."""
    origins = [channel for channel, times in enumerate(repeats) for _ in range(times)]
    sides = [side for times in repeats for side in ((1, -1) if times == 2 else (0,))]
    return torch.tensor(origins, device=device), torch.tensor(sides, device=device)


def _nudge(weight: Tensor, noise: float) -> Tensor:
    return torch.randn_like(weight) * weight.square().mean().sqrt() * noise


def _make_identity(network: LayerNetwork, conv_id: str, images: Tensor) -> None:
    """Set a block to pass its input on, in training mode as well as in evaluation mode."""
    block = network.blocks[conv_id]
    norm: Any = block.get_submodule("norm")
    torch.nn.init.dirac_(block.get_parameter("conv.weight"))

    def undo_normalising(_: torch.nn.Module, inputs: tuple[Tensor]) -> None:
        variance, mean = torch.var_mean(inputs[0], (0, *range(2, images.ndim)), correction=0)
        norm.running_mean, norm.running_var = mean, variance
        norm.weight.copy_((variance + norm.eps).sqrt())
        norm.bias.copy_(mean)

    with norm.register_forward_pre_hook(undo_normalising):
        network.eval()(images)
