"""AutoKeras with its defaults, stopped at a time: run_autokeras.py DATA.npz SECONDS SEED OUT.npz

It has no time limit of its own. Its best epoch on validation, in any trial so far, is what counts.
"""

import os
import sys
import tempfile
import time
from contextlib import suppress
from typing import Any

os.environ["KERAS_BACKEND"] = "torch"
began = time.monotonic()

import autokeras  # noqa: E402
import keras  # noqa: E402
import numpy as np  # noqa: E402

data, seconds, seed, out = np.load(sys.argv[1]), float(sys.argv[2]), int(sys.argv[3]), sys.argv[4]
best: dict[str, Any] = {"loss": np.inf}


class TimeIsUp(BaseException):
    """Not an `Exception`, which the tuner would take for one failed trial."""


class Clock(keras.callbacks.Callback):
    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        if time.monotonic() - began > seconds and "model" in best:
            raise TimeIsUp

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if logs["val_loss"] < best["loss"]:
            best.update(loss=logs["val_loss"], model=self.model, weights=self.model.get_weights())


def images(split: str) -> np.ndarray:
    pixels = data[f"{split}_images"]
    return pixels[..., None] if pixels.ndim == 3 else pixels


with tempfile.TemporaryDirectory() as scratch, suppress(TimeIsUp):
    autokeras.ImageClassifier(directory=scratch, seed=seed).fit(
        images("train"),
        data["train_labels"].ravel(),
        validation_data=(images("val"), data["val_labels"].ravel()),
        callbacks=[Clock()],
        verbose=0,
    )
taken, model = time.monotonic() - began, best["model"]
model.set_weights(best["weights"])
found = model.predict(images("test").astype(np.float32), verbose=0)
probabilities = np.hstack([1 - found, found]) if found.shape[1] == 1 else found
np.savez(out, probabilities=probabilities, seconds=taken, parameters=model.count_params())
