"""Importing, preparing and predicting many small images on one core, and on all.

python -m benchmarks.cores [IMAGES]     default: 100000

Each count of cores gets a new process. It needs Linux.
"""

import os
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import nas_engine
from benchmarks.import_speed import generate, seconds, time_import
from benchmarks.stages_local import SETTINGS, SIZE

STAGES = ("import", "prepare", "predict them all")
TRAINING_IMAGES = 600


def time_stages(scratch: Path) -> tuple[float, ...]:
    model = nas_engine.load_model(scratch / "run/model")
    both = time_import(scratch / "many/data", SIZE[0] // 2)
    return *both, seconds(lambda: model.predict_many(scratch / "many/data", quiet=True))


def main() -> None:
    count, cores = int(sys.argv[1]) if sys.argv[1:] else 100_000, sorted(os.sched_getaffinity(0))
    with tempfile.TemporaryDirectory() as name:
        scratch, os.environ["MEDNAS_HOME"] = Path(name), name
        generate(scratch / "many/data", count, SIZE)
        generate(scratch / "few", TRAINING_IMAGES, SIZE)
        nas_engine.run_search(scratch / "few", scratch / "run", settings=SETTINGS, quiet=True)
        columns = []
        for allowed in (cores[:1], cores):
            os.sched_setaffinity(0, allowed)
            with ProcessPoolExecutor(1, get_context("spawn")) as process:
                columns.append(process.submit(time_stages, scratch).result())
    for stage, one, every in zip(STAGES, *columns, strict=True):
        print(
            f"{stage:18}{one:6.1f} s on one core,{every:6.1f} s on {len(cores)}: {one / every:.2f}"
        )


if __name__ == "__main__":
    main()
