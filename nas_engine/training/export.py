"""Writing a run's winners as a model folder."""

import platform
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.metadata import distributions
from math import ceil, prod
from pathlib import Path

import numpy as np
import torch

from nas_engine.core.errors import InputError
from nas_engine.core.files import staged
from nas_engine.data.folds import Fold
from nas_engine.data.preparing.recipe import Recipe
from nas_engine.data.preparing.store import Split, Store
from nas_engine.networks.building import load_network, save_tensors
from nas_engine.networks.graph import write_graph
from nas_engine.networks.resizing import channels_last
from nas_engine.networks.scaling import recipe_for
from nas_engine.search.trials import Trial
from nas_engine.search.winners import members
from nas_engine.search.workspace import Workspace
from nas_engine.serving.card import GRAPH, WEIGHTS, Member, ModelCard
from nas_engine.serving.classifier import Classifier
from nas_engine.serving.familiarity import Familiar, described, fit_familiar
from nas_engine.serving.predictor import Predictor
from nas_engine.settings.config import Flips, Settings
from nas_engine.spaces.values import VIEWS
from nas_engine.tasks.calibration import Calibration
from nas_engine.tasks.predictions import Predictions

CHECKED_IMAGES = 3
DESCRIBED_PICTURES, DESCRIBED_VOLUMES = 1500, 500
PIXELS_AT_ONCE = 2**17
LIBRARIES = ("mednas", "torch", "timm", "onnxruntime", "numpy", "scipy", "scikit-learn", "pillow")


@dataclass
class Fitted:
    """A search's winners as one classifier, calibrated on that search's validation scans."""

    winners: list[Trial]
    classifier: Classifier
    recipe: Recipe
    flips: Flips
    calibration: Calibration | None = None
    volume_calibration: Calibration | None = None

    @classmethod
    def of(
        cls, settings: Settings, winners: list[Trial], workspace: Workspace, prepared: Recipe
    ) -> "Fitted":
        each = (trial.spec.flips(settings) for trial in winners)
        flips = min(each, key=lambda name: len(VIEWS[name])) if settings.average_flips else "none"
        networks = [load_network(workspace.weights(trial.spec.number)) for trial in winners]
        nets = [trial.spec.architecture for trial in winners]
        classifier = Classifier(networks, nets, flips, Store(workspace.store).task).eval()
        recipe = recipe_for(nets[0], prepared, settings)
        return cls(winners, classifier, recipe, flips)

    @torch.no_grad()
    def predictions(self, split: Split, rows: np.ndarray) -> Predictions:
        size = max(1, PIXELS_AT_ONCE // (prod(self.recipe.sides) * len(VIEWS[self.flips])))
        batches = (split.images[rows[at : at + size]] for at in range(0, len(rows), size))
        tensors = (channels_last(torch.from_numpy(self.recipe.normalise(b))) for b in batches)
        outputs = torch.cat(list(map(self.classifier, tensors))).numpy()
        columns = (column[rows] for column in (split.labels, split.groups, split.cases))
        return replace(Predictions(outputs, *columns), volume_calibration=self.volume_calibration)

    def calibrate(self, val: Predictions, upsampled: np.ndarray | None) -> Predictions:
        """Gives what it then says of those scans."""
        task = self.classifier.task
        self.calibration = task.calibration(val, upsampled)
        self.classifier.calibrate(self.calibration)
        val = replace(val, probabilities=self.calibration.apply(val.probabilities))
        if self.recipe.volumes and not self.recipe.slices:
            self.volume_calibration = task.volume_calibration(val.scans())
        return replace(val, volume_calibration=self.volume_calibration)


@torch.no_grad()
def export_model(
    settings: Settings, history: Sequence[Trial], workspace: Workspace, out: Path
) -> ModelCard:
    store, winners = Store(workspace.store), members(settings, history)
    fitted, known = (
        Fitted.of(settings, winners, workspace, store.recipe),
        store.split("train", "val"),
    )
    train, val_rows = np.split(np.arange(len(known)), store.counts[:1])
    upsampled = known.labels[train] if settings.upsample else None
    val = fitted.calibrate(fitted.predictions(known, val_rows), upsampled)
    decision = store.task.default_decision(val)
    card = ModelCard(
        classes=store.classes,
        target=store.task.target,
        preprocessing=fitted.recipe,
        members=[_member(trial) for trial in winners],
        flips=fitted.flips,
        calibration=fitted.calibration,
        volume_calibration=fitted.volume_calibration,
        decision=decision,
        familiar=_familiar(known, fitted.recipe),
        data_fingerprint=store.fingerprint,
        hardware=sorted({t.result.hardware for t in winners if t.result.hardware}),
        versions={"python": platform.python_version()}
        | {name: found.version for name in LIBRARIES for found in distributions(name=name)},
        val=store.task.scores(val.scans(), decision),
    )
    sample = known.images[:CHECKED_IMAGES]
    images = torch.from_numpy(fitted.recipe.normalise(sample))
    with staged(out) as folder:
        folder.mkdir()
        save_tensors(fitted.classifier.state_dict(), folder / WEIGHTS)
        write_graph(fitted.classifier, images[:1], folder / GRAPH)
        card.save(folder)
        found, tolerance = Predictor(folder).probabilities(sample), 1e-3 * card.target.spread
        if not np.allclose(found, fitted.classifier(images), atol=tolerance):
            raise InputError("This network gives other results as ONNX, so it was not exported.")
    return card


def held_out(
    settings: Settings, history: Sequence[Trial], workspace: Workspace, fold: Fold
) -> Predictions:
    """What a fold's own model says of the scans that it never saw, by its own thresholds."""
    store = Store(workspace.store)
    known = store.split("train", fold.last_split)
    train, val, held = (known.rows_of(cases) for cases in (fold.train, fold.val, fold.held))
    winners = members(settings, history, fold.number)
    fitted = Fitted.of(settings, winners, workspace, store.recipe_of(train))
    upsampled = known.labels[train] if settings.upsample else None
    decision = store.task.default_decision(
        fitted.calibrate(fitted.predictions(known, val), upsampled)
    )
    scans = fitted.predictions(known, held).scans()
    return replace(scans, cutoffs=np.tile(decision.cutoffs, (len(scans), 1))) if decision else scans


def _familiar(known: Split, recipe: Recipe) -> Familiar | None:
    """From evenly spaced scans."""
    _, firsts, counts = np.unique(known.cases, return_index=True, return_counts=True)
    step = ceil(len(firsts) / (DESCRIBED_VOLUMES if recipe.volumes else DESCRIBED_PICTURES))
    firsts, counts = firsts[::step], counts[::step]
    scans = (known.images[first : first + n] for first, n in zip(firsts, counts, strict=True))
    descriptions = np.concatenate([described(recipe, [scan]) for scan in scans])
    return fit_familiar(descriptions, known.groups[firsts])


def _member(trial: Trial) -> Member:
    size = trial.result.model_dump(include={"parameters", "multiply_adds"})
    return Member(trial=trial.spec.number, architecture=trial.spec.architecture, **size)
