"""Trying one of timm's networks out, so that what cannot end as a model is refused before training.

Our own networks need none of this: each is made to fit its input, from layers that export.
"""

from copy import deepcopy
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from torch import nn

from nas_engine.core.errors import InputError, first_sentence, is_out_of_memory
from nas_engine.core.files import DRAFT_PREFIX
from nas_engine.networks.building import build
from nas_engine.networks.graph import MOST_BYTES, write_graph
from nas_engine.networks.pretrained import native_input
from nas_engine.serving.classifier import Classifier
from nas_engine.serving.runtime import open_session
from nas_engine.spaces.architecture import Architecture
from nas_engine.tasks.registry import task_for
from nas_engine.training.monitor import TrialFailed

TOLERANCE = 1e-3


def rehearsed(architecture: Architecture, members: int, scratch: Path) -> nn.Module:
    """The pretrained network, once a copy has trained and exported. A model has `members` of it."""
    network = _fitting_its_input(architecture)
    size = members * sum(tensor.nbytes for tensor in network.state_dict().values())
    if size >= MOST_BYTES:
        raise TrialFailed(
            f"A model of {architecture.published_weights} would take {size / 1e9:.1f} GB, and an "
            f"ONNX file holds {MOST_BYTES / 1e9:.1f} GB. Choose a smaller network."
        )
    scratch.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=scratch, prefix=DRAFT_PREFIX) as folder:
        _check_export(deepcopy(network), architecture, Path(folder) / "rehearsal.onnx")
    return network


def _fitting_its_input(architecture: Architecture) -> nn.Module:
    try:
        return _stepped(architecture)
    except InputError:
        raise
    # A network meets a size that does not suit it with an error of any kind.
    except Exception as error:
        native = native_input(str(architecture.published_weights))
        if is_out_of_memory(error) or native == architecture.input:
            raise
        # If this fails as well, the input is not the cause, and the error stands as a bug.
        _stepped(architecture.model_copy(update={"input": native}))
        channels, height, width = architecture.input
        raise TrialFailed(
            f"{architecture.published_weights} cannot take {'grey' if channels == 1 else 'colour'} "
            f"images at image_size {height}×{width} ({first_sentence(error)}). It was made for "
            f"colour at {native.height}×{native.width}. Try that image_size, or another network."
        ) from error


def _stepped(architecture: Architecture) -> nn.Module:
    network = build(architecture, pretrained=True)
    # A copy, since even one pass changes a batch norm's statistics.
    trained = deepcopy(network).to(memory_format=torch.channels_last).train()
    images = torch.randn(2, *architecture.input).to(memory_format=torch.channels_last)
    trained(images).sum().backward()
    return network


@torch.no_grad()
def _check_export(network: nn.Module, architecture: Architecture, graph: Path) -> None:
    """Run on more images than it was traced with, in case the graph has kept their count."""
    classifier = Classifier([network], [architecture], "none", task_for([])).eval()
    images = torch.randn(2, *architecture.input)
    expected = classifier(images).numpy()
    refusal = f"{architecture.published_weights} cannot be saved as an ONNX model"
    try:
        write_graph(classifier, images[:1], graph)
        [found] = open_session(graph, keep_memory=False).run(None, {"images": images.numpy()})
    except OSError:
        raise
    # Neither the exporter's errors nor ONNX Runtime's have a base class of their own.
    except Exception as error:
        cause = error.__cause__ or error
        if is_out_of_memory(cause):
            raise MemoryError from error
        raise TrialFailed(f"{refusal} ({first_sentence(cause)}). Choose another.") from error
    if found.shape != expected.shape or not np.allclose(found, expected, atol=TOLERANCE):
        raise TrialFailed(f"{refusal}: it then gives other results. Choose another.")
