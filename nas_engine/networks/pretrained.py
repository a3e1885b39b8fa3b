"""Networks and weights from timm, by way of the Hugging Face hub or a folder."""

import os
from pathlib import Path
from typing import Any

import timm
import torch
from torch import nn

from nas_engine.errors import InputError
from nas_engine.networks.timm_names import misspelling
from nas_engine.spaces.values import Shape

WEIGHTS_FOLDER = "MEDNAS_WEIGHTS"


def timm_network(name: str, input: Shape, classes: int, pretrained: bool) -> nn.Module:
    if not timm.is_model(name):
        raise InputError(misspelling(name) or f"timm has no network called {name}.")
    try:
        source = timm.get_pretrained_cfg(name, allow_unregistered=False)
    except RuntimeError:
        raise InputError(misspelling(name) or f"timm has no weights called {name}.") from None
    options: dict[str, Any] = {"in_chans": input.channels, "num_classes": classes}
    if source and source.fixed_input_size:
        options["img_size"] = (input.height, input.width)
    if not pretrained:
        return timm.create_model(name, **options)
    file = Path(os.environ.get(WEIGHTS_FOLDER, "")) / f"{name}.safetensors"
    if WEIGHTS_FOLDER in os.environ and file.is_file():
        options["pretrained_cfg_overlay"] = {"file": str(file)}
    elif not (source and source.has_weights):
        raise InputError(f"timm has the network {name}, but no pretrained weights for it.")
    try:
        return timm.create_model(name, pretrained=True, **options)
    # The hub's client raises its HTTP library's errors as well as its own.
    except Exception as error:
        timm.create_model(name, **options)  # raises if the fault is not in the weights
        raise InputError(
            f"The weights of {name} could not be loaded ({type(error).__name__}). If this machine "
            f"cannot reach huggingface.co, fetch model.safetensors from huggingface.co/timm/{name} "
            f"elsewhere and save it as {file.name} in the folder that {WEIGHTS_FOLDER} names."
        ) from error


@torch.no_grad()
def copy_matching_layers(source: nn.Module, target: nn.Module) -> None:
    """Copy weighted layers in order until sizes differ, as a head's do at another image size."""
    for given, wanted in zip(_weighted(source), _weighted(target)[:-1], strict=False):
        if given.weight.numel() != wanted.weight.numel():
            return
        wanted.weight.copy_(given.weight.reshape(wanted.weight.shape))
        if given.bias is not None and wanted.bias is not None:
            wanted.bias.copy_(given.bias)


def _weighted(network: nn.Module) -> list[nn.Conv2d | nn.Linear]:
    return [layer for layer in network.modules() if isinstance(layer, nn.Conv2d | nn.Linear)]
