"""A search through Celery beside the command line, and predictions beside a plain Django view.

python -m benchmarks.server_speed     with REDIS_URL set, only the search, through Redis
"""

import io
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import requests

from benchmarks.import_speed import FULL_SIZE, generate, seconds
from nas_engine.training.device import open_device
from webapp.cli import app
from webapp.demo.cohorts import LESIONS

MEDNAS = (sys.executable, "-m", "webapp.cli")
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


@contextmanager
def serving(*command: str) -> Iterator[str]:
    """Run a server, and give the address that it prints."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            yield server.stdout.readline().split()[-1]
        finally:
            server.terminate()


class Api:
    def __init__(self, address: str) -> None:
        for command in ("adduser", "token"):
            printed = subprocess.check_output([*MEDNAS, command, "bench"])
        self.root, self.session = f"{address}/api/v1/", requests.Session()
        self.session.headers["Authorization"] = f"Token {printed.decode().strip()}"

    def create(self, route: str, **body: Any) -> dict[str, Any]:
        """Post, and wait until it is done."""
        row = self.session.post(self.root + route, **body).json()
        while row["status"] in ("queued", "running"):
            time.sleep(0.25)
            row = self.session.get(f"{self.root}{route}{row['id']}/").json()
        assert row["status"] == "done", row["error"]
        return row

    def dataset(self, path: Path, patients: int) -> int:
        LESIONS.write(path, patients)
        return self.create("datasets/", files={"file": path.read_bytes()})["id"]


def medians(contestants: list[Callable[[], object]], repeats: int) -> list[float]:
    """Interleaved, after a round of warming up."""
    rounds = [[seconds(work) for work in contestants] for _ in range(repeats + 1)]
    return [statistics.median(times) for times in zip(*rounds[1:], strict=True)]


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
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["MEDNAS_HOME"] = f"{scratch}/home"
        os.environ.pop("DATABASE_URL", None)
        with serving(*MEDNAS, "serve", "--port", "0") as address:
            api = Api(address)
            compare_searches(api, Path(scratch))
            if not os.environ.get("REDIS_URL"):
                compare_predictions(api, Path(scratch))


if __name__ == "__main__":
    main()
