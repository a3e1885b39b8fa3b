"""How long each paper's whole protocol would take here, from a short run on generated images.

python -m benchmarks.paper_time     takes the GPU if there is one; needs only the engine
"""

import tempfile
from pathlib import Path
from time import monotonic

from nas_engine.data.importing import read_dataset
from nas_engine.durations import in_words
from nas_engine.local.experiment import complete, describe, prepare_once
from nas_engine.local.folder import RunFolder
from nas_engine.local.watcher import Watcher
from nas_engine.presets import resolve
from nas_engine.search.estimate import estimate_seconds, measured_speed
from nas_engine.training.device import open_device
from webapp.demo.cohorts import HEARTS, LESIONS

SHORT = {"trials": 3, "repeats": 1, "retrains": 0, "finalists": 1}
SHORT |= dict.fromkeys(["start_epochs", "search_epochs", "final_epochs"], 1)
# Training images (the skin paper's after upsampling) and validation images.
PAPERS = {"paper-skin": (LESIONS, 24_600, 200), "paper-pet": (HEARTS, 384, 96)}


def main() -> None:
    print(device := open_device())
    for preset, (cohort, train, val) in PAPERS.items():
        with tempfile.TemporaryDirectory() as scratch:
            data, folder = Path(scratch) / "data.zip", RunFolder(Path(scratch) / "run")
            cohort.write(data, 1000 if device.where.type == "cuda" else 24)
            manifest, watcher = read_dataset(data), Watcher(folder.stop_request)
            folder.open(record := describe(manifest, preset, SHORT))
            prepare_once(folder, data, manifest, watcher)
            complete(folder, watcher, monotonic())
            speed = measured_speed(folder.history()[1:])  # the first trial warms up
        problem = record.problem.model_copy(update={"train_images": train, "val_images": val})
        seconds = estimate_seconds(resolve(preset, {}), problem, speed)
        print(f"{preset}: about {in_words(seconds)}, extrapolated")


if __name__ == "__main__":
    main()
