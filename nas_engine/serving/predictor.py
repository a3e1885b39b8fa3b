"""Predictions from a model folder, through ONNX Runtime."""

from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from nas_engine.data.manifest import SplitName
from nas_engine.data.recipe import Loaded
from nas_engine.data.store import Store
from nas_engine.errors import InputError
from nas_engine.evaluation.metrics import score
from nas_engine.search.trials import Scores
from nas_engine.serving.card import GRAPH, ModelCard

BATCH_PIXELS = 2**18


class Predictor:
    def __init__(self, folder: Path) -> None:
        self.card = ModelCard.load(folder)
        self.recipe = self.card.preprocessing
        options = onnxruntime.SessionOptions()
        # Idle threads would otherwise spin on the cores that a search is using.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        try:
            self._session = onnxruntime.InferenceSession(
                folder / GRAPH, options, providers=["CPUExecutionProvider"]
            )
        # ONNX Runtime's errors have no base class of their own.
        except Exception as error:
            raise InputError(f"{folder / GRAPH} is missing or damaged.") from error

    def predict(self, scan: Loaded) -> dict[str, Any]:
        """The result for a scan from `recipe.load`. A volume's is the mean over its slices."""
        each = self.probabilities(scan.images)
        answer = self._answer(each.mean(0)) | {"notes": list(scan.notes)}
        if scan.slice_numbers:
            pairs = zip(scan.slice_numbers, each, strict=True)
            answer["slices"] = [{"slice": number, **self._answer(row)} for number, row in pairs]
        return answer

    def probabilities(self, images: np.ndarray) -> np.ndarray:
        size = max(1, BATCH_PIXELS // (self.recipe.height * self.recipe.width))
        batches = (self.recipe.normalise(images[i : i + size]) for i in range(0, len(images), size))
        return np.concatenate([self._session.run(None, {"images": batch})[0] for batch in batches])

    def score(self, store: Store, name: SplitName) -> Scores:
        split = store.split(name)
        if not len(split):
            raise InputError(f"The dataset has no {name} split to score on.")
        return score(split.labels, self.probabilities(split.images))

    def _answer(self, probabilities: np.ndarray) -> dict[str, Any]:
        return {
            "label": self.card.classes[probabilities.argmax()],
            "probabilities": dict(zip(self.card.classes, probabilities.tolist(), strict=True)),
        }
