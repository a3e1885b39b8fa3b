"""Networks and weights from timm, by way of the Hugging Face hub or a folder."""

import traceback
from pathlib import Path
from typing import Any

import huggingface_hub as hub
import timm
import torch
from timm.models import PretrainedCfg
from torch import nn

from nas_engine.core.disk import PASSING_ERRORS
from nas_engine.core.errors import InputError, first_sentence, is_out_of_memory
from nas_engine.search.weights import FILE, PATIENCE_SECONDS, WEIGHTS_FOLDER, weights_at_hand
from nas_engine.spaces.timm_catalogue import misspelling
from nas_engine.spaces.values import Shape

DOWNLOADERS = ("huggingface_hub", "torch.hub")


def timm_network(name: str, input: Shape, classes: int, pretrained: bool) -> nn.Module:
    source = _source(name)
    options: dict[str, Any] = {"in_chans": input.channels, "num_classes": classes}
    if source.fixed_input_size:
        options["img_size"] = (input.height, input.width)
    if not pretrained:
        return timm.create_model(name, **options)
    if file := weights_at_hand(name):
        return _from_file(name, file, options)
    if not source.has_weights:
        raise InputError(f"timm has the network {name}, but no pretrained weights for it.")
    try:
        _check_that_hub_answers(source)
        return timm.create_model(name, pretrained=True, **options)
    except Exception as error:
        if not _is_failed_download(error):
            raise
        raise InputError(
            f"The weights of {name} could not be loaded ({type(error).__name__}). If this machine "
            f"cannot reach huggingface.co, fetch model.safetensors from huggingface.co/timm/{name} "
            f"elsewhere and save it as {name}.safetensors in the folder that {WEIGHTS_FOLDER} "
            "names."
        ) from error


def native_input(name: str) -> Shape:
    return Shape(*_source(name).input_size)


def pixel_statistics(name: str) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """The mean and standard deviation that it was trained with, for values from 0 to 1."""
    source = _source(name)
    return source.mean, source.std


def _source(name: str) -> PretrainedCfg:
    current = timm.models.get_deprecated_models().get(name) or name
    try:
        source = timm.get_pretrained_cfg(current) if timm.is_model(current) else None
    except RuntimeError:  # the network is known, and the weights after its dot are not
        source = None
    if source is None and (problem := misspelling(name)):
        raise InputError(problem)
    return source or PretrainedCfg()


def _from_file(name: str, file: Path, options: dict[str, Any]) -> nn.Module:
    # Some weights were first published in another format, with a reader of its own.
    overlay = {"file": str(file), "custom_load": False}
    try:
        return timm.create_model(name, pretrained=True, pretrained_cfg_overlay=overlay, **options)
    except Exception as error:
        if is_out_of_memory(error):
            raise
        timm.create_model(name, **options)  # raises if the fault is not in the file
        own = f"{file.name}, in the folder that {WEIGHTS_FOLDER} names,"
        raise InputError(
            f"{f'The cached copy of {name}' if file.name == FILE else own} is damaged or holds "
            f"another network's weights ({first_sentence(error)}). Fetch model.safetensors again "
            f"from huggingface.co/timm/{name}."
        ) from error


def _check_that_hub_answers(source: PretrainedCfg) -> None:
    """A download would try again for over a minute, with a training worker waiting for it."""
    repository = (source.hf_hub_id or "").partition("@")[0]
    if not repository or hub.constants.HF_HUB_OFFLINE:
        return
    names = (source.hf_hub_filename or FILE, "pytorch_model.bin")
    if any(isinstance(hub.try_to_load_from_cache(repository, name), str) for name in names):
        return
    try:
        url = hub.hf_hub_url(repository, FILE)
        hub.get_hf_file_metadata(url, token=False, timeout=PATIENCE_SECONDS)
    except hub.errors.HfHubHTTPError as error:
        # Any other answer may be about this one file, and timm knows of others.
        if error.response.status_code >= 500:
            raise


def _is_failed_download(error: Exception) -> bool:
    """Told by where it arose, since the hub's client raises its HTTP library's errors too."""
    if is_out_of_memory(error) or getattr(error, "errno", None) in PASSING_ERRORS:
        return False
    frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
    return any(frame.f_globals.get("__name__", "").startswith(DOWNLOADERS) for frame in frames)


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
