"""A search through Celery beside the command line, and predictions beside a plain Django view.

python -m benchmarks.server_speed     with REDIS_URL set, only the search, through Redis
"""

import io
import os
import sys
import tempfile
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path
from zipfile import ZipFile

from benchmarks.harness import MEDNAS, Api, medians, new_home, serving
from benchmarks.import_speed import FULL_SIZE, generate
from nas_engine.training.device import open_device
from webapp.cli import app

SEARCH = {
    "trials": 13,
    "image_size": 32,
    "start_epochs": 2,
    "search_epochs": 1,
    "final_epochs": 2,
    "finalists": 1,
}
ONE_EPOCH = {"model": "start", "final_epochs": 1, "upsample": False, "average_flips": False}
MODELS = {
    "auto start, 64 px": ("auto", {"image_size": 64}),
    "paper-skin start, 224 px": ("paper-skin", {}),
}


def compare_searches(api: Api, scratch: Path) -> None:
    dataset = api.dataset(data := scratch / "search.zip", 500)
    options = [f"--set={name}={value}" for name, value in SEARCH.items()]

    def command_line() -> None:
        """In this process, which like a worker has already imported torch."""
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            app(
                ["search", str(data), "--out", tempfile.mkdtemp(dir=scratch), *options],
                standalone_mode=False,
            )

    celery = partial(api.create, "runs/", json={"dataset": dataset, "settings": SEARCH})
    local, served = medians([command_line, celery], 3)
    share = local / served
    print(f"search: command line {local:.1f} s, Celery {served:.1f} s, {share:.0%} of its speed")


def compare_predictions(api: Api, scratch: Path) -> None:
    dataset, pictures = api.dataset(scratch / "small.zip", 12), {}
    for size in ((600, 450), FULL_SIZE):
        generate(scratch / str(size), 1, size)
        pictures[size] = next((scratch / str(size)).glob("images/*")).read_bytes()
    for title, (preset, settings) in MODELS.items():
        body = {"dataset": dataset, "preset": preset, "settings": ONE_EPOCH | settings}
        model = f"{api.root}models/{api.create('runs/', json=body)['model']}/"
        ZipFile(io.BytesIO(api.session.get(f"{model}download/").content)).extractall(
            scratch / preset
        )
        with serving(
            sys.executable, "-m", "benchmarks.plain_server", str(scratch / preset)
        ) as plain_address:
            for size, picture in pictures.items():
                addresses = (plain_address, f"{model}predict/")
                plain, ours = medians([partial(_post, api, to, picture) for to in addresses], 30)
                print(
                    f"prediction, {title}, a JPEG of {size[0]}×{size[1]}: "
                    f"plain {plain * 1000:.1f} ms, mednas {ours * 1000:.1f} ms, {plain / ours:.2f}×"
                )


def _post(api: Api, address: str, picture: bytes) -> None:
    api.session.post(address, files={"file": picture}).raise_for_status()


def main() -> None:
    open_device()
    with new_home() as scratch:
        os.environ.pop("DATABASE_URL", None)
        with serving(*MEDNAS, "serve", "--port", "0") as address:
            api = Api(address)
            compare_searches(api, scratch)
            if not os.environ.get("REDIS_URL"):
                compare_predictions(api, scratch)


if __name__ == "__main__":
    main()
