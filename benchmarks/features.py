"""Each kind of study through the pages, the API, the command line and Python, on generated data.

python -m benchmarks.features [PATIENTS ...]     default: 60 600

A search is the shortest that trains every start, so this shows what surrounds training. A command
is a new process. The server and Python are not, as for those who use them.
"""

import json
import os
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import nas_engine
from benchmarks.harness import MEDNAS, Api, new_home, serving
from benchmarks.import_speed import seconds
from webapp.demo.cohorts import LESIONS
from webapp.demo.volumes import TUMOURS

Steps = dict[str, Callable[[], object]]
BRIEF = {"trials": 3} | dict.fromkeys(["start_epochs", "search_epochs", "final_epochs"], 1)


@dataclass(frozen=True)
class Study:
    title: str
    write: Callable[..., None]
    options: dict[str, Any]
    settings: dict[str, Any]


STUDIES = [
    Study("pictures, racing pretrained starts", LESIONS.write, {}, BRIEF),
    Study(
        "a number from whole scans, in 2 folds",
        TUMOURS.write,
        {"task": "regression", "label_column": "age"},
        BRIEF | {"folds": 2, "trials": 6, "pretrained": False},
    ),
]


@dataclass(frozen=True)
class Files:
    data: Path
    other: Path  # another clinic's
    scan: Path
    mask: Path | None

    @classmethod
    def of(cls, study: Study, patients: int, folder: Path) -> "Files":
        study.write(folder / "data.zip", patients)
        study.write(folder / "other.zip", patients, seed=1)
        with ZipFile(folder / "other.zip") as archive:
            scan, second = (Path(archive.extract(n, folder)) for n in archive.namelist()[:2])
        mask = second if "mask" in second.name else None
        return cls(folder / "data.zip", folder / "other.zip", scan, mask)

    @property
    def parts(self) -> dict[str, tuple[str, bytes]]:
        named = {"file": self.scan, "mask": self.mask}
        return {part: (file.name, file.read_bytes()) for part, file in named.items() if file}


def by_python(study: Study, files: Files, run: Path) -> Steps:
    options: dict[str, Any] = study.options | {"quiet": True}

    def predict(**more: Any) -> object:
        model = nas_engine.load_model(run / "model")
        return model.predict(files.scan, mask=files.mask, anyway=True, **more)

    return {
        "import": partial(nas_engine.check_data, files.data, **options),
        "search": partial(nas_engine.run_search, files.data, run, **options | study.settings),
        "predict": predict,
        "heat map": partial(predict, heat_map=run / "heat.png"),
        "predict all": lambda: nas_engine.load_model(run / "model").predict_many(
            files.other, quiet=True
        ),
        "another clinic": lambda: nas_engine.open_run(run).evaluate(files.other, **study.options),
        "report": lambda: nas_engine.open_run(run).report(),
    }


def by_command(study: Study, files: Files, run: Path) -> Steps:
    def command(*words: Any, **values: Any) -> Callable[[], object]:
        line = [*MEDNAS, *map(str, words), *(f"--set={k}={v}" for k, v in values.items())]
        return partial(subprocess.run, line, check=True, capture_output=True)

    mask = ["--mask", files.mask] if files.mask else []
    predict = partial(command, "predict", run / "model", files.scan, "--anyway", *mask)
    return {
        "import": command("check", files.data, **study.options),
        "search": command("search", files.data, "--out", run, **study.options | study.settings),
        "predict": predict(),
        "heat map": predict("--heat-map", run / "heat.png"),
        "predict all": command("predict", run / "model", files.other, "--anyway"),
        "another clinic": command("evaluate", run, "--data", files.other, **study.options),
        "report": command("report", run),
    }


def by_server(study: Study, files: Files, api: Api) -> tuple[Steps, Steps]:
    """The API's calls, which wait for the work; then the pages that show it or answer at once."""
    made: dict[str, Any] = {}
    one_scan = {"files": files.parts, "data": {"anyway": True}}

    def imported(file: Path) -> int:
        options = {"options": json.dumps(study.options)}
        return api.create("datasets/", files={"file": file.read_bytes()}, data=options)["id"]

    def search() -> None:
        run = api.create("runs/", json={"dataset": made["dataset"], "settings": study.settings})
        made.update(run=run["id"], model=run["model"])

    def finish(kind: str, action: str, **body: Any) -> None:
        made[kind] = api.call(f"models/{made['model']}/{action}/", **body)["id"]
        api.wait(f"{kind}/{made[kind]}/")

    def ask(path: str, **body: Any) -> Callable[[], object]:
        return lambda: api.page(path.format(**made), **body)

    calls = {
        "import": lambda: made.update(dataset=imported(files.data)),
        "search": search,
        "predict": ask("/api/v1/models/{model}/predict/", **one_scan),
        "heat map": ask("/api/v1/models/{model}/explain/", **one_scan),
        "predict all": lambda: finish(
            "batches", "batches", files={"file": ("all.zip", files.other.read_bytes())}
        ),
        "another clinic": lambda: finish(
            "evaluations", "evaluate", json={"dataset": imported(files.other)}
        ),
        "report": ask("/api/v1/models/{model}/report/"),
    }
    return calls, {
        "import": ask("/datasets/{dataset}/"),
        "search": ask("/runs/{run}/"),
        "predict": ask("/models/{model}/predict/", **one_scan),
        "heat map": ask("/models/{model}/explain/", **one_scan),
        "predict all": ask("/batches/{batches}/"),
        "another clinic": ask("/evaluations/{evaluations}/"),
        "report": ask("/models/{model}/evidence/"),
    }


def measure(study: Study, patients: int, folder: Path, api: Api) -> None:
    folder.mkdir()
    files = Files.of(study, patients, folder)
    calls, pages = by_server(study, files, api)
    doors = {"API": calls, "page": pages, "command": by_command(study, files, folder / "command")}
    doors["Python"] = by_python(study, files, folder / "python")
    print(f"\n| {study.title}, {patients:,} patients | {' | '.join(calls)} |")
    for door, steps in doors.items():
        cells = (f"{seconds(work):.2f}" for work in steps.values())
        print(f"| {door} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    with new_home() as scratch, serving(*MEDNAS, "serve", "--port", "0") as address:
        api = Api(address)
        api.sign_in(api.link)
        os.environ["MEDNAS_HOME"] = str(scratch / "local")
        for number, study in enumerate(STUDIES):
            for patients in list(map(int, sys.argv[1:])) or [60, 600]:
                measure(study, patients, scratch / f"{number}-{patients}", api)


if __name__ == "__main__":
    main()
