"""Writing a run's winners as a model folder."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from nas_engine.config import Flips, Settings
from nas_engine.data.store import Store
from nas_engine.errors import InputError
from nas_engine.files import staged
from nas_engine.networks.building import load_network, save_tensors
from nas_engine.search.trials import Trial
from nas_engine.search.winners import members
from nas_engine.serving.card import CARD, GRAPH, VIEWS, WEIGHTS, Member, ModelCard
from nas_engine.serving.predictor import Predictor
from nas_engine.workspace import Workspace

CHECKED_IMAGES = 3


class Classifier(nn.Module):
    """What the model folder holds: normalised images in, class probabilities out."""

    def __init__(self, networks: list[nn.Module], flips: Flips = "none") -> None:
        super().__init__()
        self.views = VIEWS[flips]
        self.members = nn.ModuleList(networks)

    def forward(self, images: Tensor) -> Tensor:
        views = torch.cat([images.flip(axes) if axes else images for axes in self.views])
        each = torch.cat([network(views).softmax(1) for network in self.members])
        return each.view(len(self.members) * len(self.views), -1, int(each.shape[1])).mean(0)


def export_model(
    settings: Settings, history: Sequence[Trial], workspace: Workspace, out: Path
) -> ModelCard:
    store, winners = Store(workspace.store), members(settings, history)
    trained_with = min((t.spec.flips(settings) for t in winners), key=lambda name: len(VIEWS[name]))
    flips = trained_with if settings.average_flips else "none"
    networks = [load_network(workspace.weights(trial.spec.number)) for trial in winners]
    classifier = Classifier(networks, flips).eval()
    card = ModelCard(
        classes=store.classes,
        preprocessing=store.recipe,
        members=[_member(trial) for trial in winners],
        flips=flips,
        data_fingerprint=store.fingerprint,
        val=winners[0].result.val,
    )
    sample = store.split("train").images[:CHECKED_IMAGES]
    images = torch.from_numpy(store.recipe.normalise(sample))
    with staged(out) as folder, torch.no_grad():
        folder.mkdir()
        save_tensors(classifier.state_dict(), folder / WEIGHTS)
        write_graph(classifier, images[:1], folder / GRAPH)
        _write_card(card, folder)
        predictor = Predictor(folder)
        if not np.allclose(predictor.probabilities(sample), classifier(images), atol=1e-3):
            raise InputError("This network gives other results as ONNX, so it was not exported.")
        card = card.model_copy(update={"val": predictor.score(store, "val")})
        _write_card(card, folder)
    return card


def write_graph(network: nn.Module, example: Tensor, path: Path) -> None:
    """By tracing: a tenth of a second for a cell network, where torch.export takes three."""
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network,
            (example,),
            path,
            dynamo=False,
            input_names=["images"],
            output_names=["probabilities"],
            dynamic_axes={"images": {0: "batch"}, "probabilities": {0: "batch"}},
        )


def _member(trial: Trial) -> Member:
    return Member(
        trial=trial.spec.number,
        architecture=trial.spec.architecture,
        parameters=trial.result.parameters,
        multiply_adds=trial.result.multiply_adds,
    )


def _write_card(card: ModelCard, folder: Path) -> None:
    (folder / CARD).write_text(card.model_dump_json(indent=1), encoding="utf-8")
