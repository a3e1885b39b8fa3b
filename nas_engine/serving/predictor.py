"""Predictions from a model folder, through ONNX Runtime."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice
from math import prod
from pathlib import Path
from statistics import median
from timeit import repeat
from typing import Any, TypeVar

import numpy as np

from nas_engine.core.errors import InputError
from nas_engine.data.preparing.framing import Loaded
from nas_engine.serving.card import CARD, GRAPH, ModelCard
from nas_engine.serving.familiarity import ANSWERED_ANYWAY, Unfamiliar, described
from nas_engine.serving.runtime import open_session
from nas_engine.spaces.values import VIEWS
from nas_engine.tasks.calibration import of_volumes

# Larger batches take memory, and are no faster.
BATCH_PIXELS = 2**16
Key = TypeVar("Key")


class Predictor:
    def __init__(self, folder: Path, keep_memory: bool = True) -> None:
        self.card = ModelCard.load(folder)
        self.recipe, self.task = self.card.preprocessing, self.card.task
        pixels = prod(self.recipe.sides) * len(VIEWS[self.card.flips])
        self._batch_size = max(1, BATCH_PIXELS // pixels)
        self._session = open_session(folder / GRAPH, keep_memory)
        takes = [each.shape[1:] for each in self._session.get_inputs()]
        if takes != [[self.recipe.channels, *self.recipe.sides]]:
            raise InputError(f"{folder / GRAPH} is not the network that {CARD} describes.")

    def predict(self, scan: Loaded, anyway: bool = False) -> dict[str, Any]:
        """The result for a scan from `recipe.load`."""
        [(_, _, each, is_unfamiliar)] = self.in_batches([(None, scan)])
        return self.answer(scan, each, is_unfamiliar, anyway)

    def answer(
        self, scan: Loaded, each: np.ndarray, is_unfamiliar: bool, anyway: bool
    ) -> dict[str, Any]:
        """Raises `Unfamiliar` for a scan unlike those of training, unless told `anyway`."""
        notes = list(scan.notes)
        if is_unfamiliar:
            if not anyway:
                raise Unfamiliar(self.card.scan_kind)
            notes.append(ANSWERED_ANYWAY)
        answer = self._answer(self.pooled(each)) | {"notes": notes}
        if scan.slice_numbers:
            pairs = zip(scan.slice_numbers, each, strict=True)
            answer["slices"] = [{"slice": number, **self._answer(row)} for number, row in pairs]
        return answer

    def pooled(self, each: np.ndarray) -> np.ndarray:
        """One scan's probabilities, from its images'."""
        return of_volumes(each.mean(0, float)[None], self.card.volume_calibration)[0]

    def probabilities(self, images: np.ndarray) -> np.ndarray:
        size = self._batch_size
        batches = (self.recipe.normalise(images[i : i + size]) for i in range(0, len(images), size))
        return np.concatenate([self._session.run(None, {"images": batch})[0] for batch in batches])

    def in_batches(
        self, scans: Iterable[tuple[Key, Loaded]]
    ) -> Iterator[tuple[Key, Loaded, np.ndarray, bool]]:
        """Each scan with its images' outputs and whether it is unfamiliar, a batch at a time."""
        scans, size = iter(scans), 1 if self.recipe.volumes else self._batch_size
        while batch := list(islice(scans, size)):
            images = [scan.images for _, scan in batch]
            found = np.split(self.probabilities(np.concatenate(images)), len(batch))
            for (key, scan), each, odd in zip(batch, found, self._unfamiliar(images), strict=True):
                yield key, scan, each, odd

    def _unfamiliar(self, scans: list[np.ndarray]) -> list[bool]:
        if not (familiar := self.card.familiar):
            return [False] * len(scans)
        return (familiar.strangeness(described(self.recipe, scans)) > 1).tolist()

    def latency_ms(self) -> float:
        """The median for one prepared image."""
        image = np.zeros((1, *self.recipe.sides, self.recipe.channels))
        return 1000 * median(repeat(lambda: self.probabilities(image), number=1, repeat=9))

    def _answer(self, probabilities: np.ndarray) -> dict[str, Any]:
        return self.task.answer(probabilities, self.card.decision)


def load_predictor(folder: Path) -> Predictor:
    """Kept for the next call, until a new threshold replaces the card."""
    if not (folder / CARD).is_file():
        ModelCard.load(folder)  # says what is wrong with the folder
    status = (folder / CARD).stat()
    return _loaded(folder, status.st_mtime_ns, status.st_ino)


@lru_cache(maxsize=8)
def _loaded(folder: Path, *card_version: int) -> Predictor:
    return Predictor(folder, keep_memory=False)
