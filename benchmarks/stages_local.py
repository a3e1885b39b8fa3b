"""Wall time and peak memory of each stage of a local run, by the command and by the library.

python -m benchmarks.stages_local [IMAGES ...]     default: 1000 100000

Each stage is a fresh process, start-up included. One run is paused and resumed to part its stages.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

SIZE = (32, 32)
SETTINGS = {"trials": 3, "search_fraction": 0.25, "finalists": 1}
SETTINGS |= {"image_size": 16, "start_filters": 8}
SETTINGS |= dict.fromkeys(["start_epochs", "search_epochs", "final_epochs"], 1)
SCAN = "../data/images/000000.jpg"
SEARCH = (
    "search ../data --out run " + " ".join(f"--set {k}={v}" for k, v in SETTINGS.items()),
    f"run_search('../data', 'run', **{SETTINGS})",
)
# The command, the call, and what to pause before.
STAGES = {
    "check": ("check ../data", "check_data('../data')", ""),
    f"read, prepare and search {SETTINGS['trials']} trials": (*SEARCH, "final"),
    "resume and train the finalist": (*SEARCH, "export"),
    "export": ("stop run", "stop_run('run')", ""),
    "repeat the finished search": (*SEARCH, ""),
    "evaluate": ("evaluate run", "open_run('run').evaluate()", ""),
    "report": ("report run", "open_run('run').report()", ""),
    "predict one scan": (
        f"predict run/model {SCAN}",
        f"load_model('run/model').predict('{SCAN}')",
        "",
    ),
    "predict the folder": (
        "predict run/model ../data",
        "load_model('run/model').predict_many('../data')",
        "",
    ),
}
DOORS = ("command", "library")


def pause_before(stage: str) -> None:
    """Make this process leave its run there, as Ctrl-C would."""
    from unittest.mock import patch

    from nas_engine.training.trial import run_trial

    def trial(spec: Any, *arguments: Any) -> Any:
        return sys.exit() if spec.stage == stage else run_trial(spec, *arguments)

    patch("nas_engine.training.trial.run_trial", trial).start()
    patch("nas_engine.training.export.export_model", lambda *_: sys.exit()).start()


def measure(code: str, arguments: list[str], folder: Path) -> tuple[float, float]:
    """Seconds and megabytes. A child's peak starts from its parent's, so this one stays small."""
    paths = [str(Path(__file__).resolve().parents[1]), *filter(None, [os.getenv("PYTHONPATH")])]
    own = {"MEDNAS_HOME": str(folder / "home"), "PYTHONPATH": os.pathsep.join(paths)}
    folder.mkdir(exist_ok=True)
    with (folder / "errors").open("wb") as errors:
        start = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, "-c", code, *arguments],
            cwd=folder,
            env=os.environ | own,
            stdout=subprocess.DEVNULL,
            stderr=errors,
        )
        _, status, usage = os.wait4(process.pid, 0)
        taken, process.returncode = time.perf_counter() - start, os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"{code} {' '.join(arguments)} failed:\n{(folder / 'errors').read_text()}")
    return taken, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def stages(count: int) -> dict[str, list[str]]:
    """Each stage's cells, one for each door."""
    cells: dict[str, list[str]] = {name: [] for name in STAGES}
    with tempfile.TemporaryDirectory() as scratch:
        imports = "from benchmarks.import_speed import Path, generate"
        measure(f"{imports}; generate(Path('data'), {count}, {SIZE})", [], Path(scratch))
        for name, (command, call, pause) in STAGES.items():
            first = f"from benchmarks.stages_local import pause_before; pause_before({pause!r}); "
            ways = [
                ("from webapp.cli import main; main()", command.split()),
                (f"import nas_engine; nas_engine.{call}", []),
            ]
            for door, (code, arguments) in zip(DOORS, ways, strict=True):
                taken, peak = measure(
                    first + code if pause else code, arguments, Path(scratch, door)
                )
                cells[name].append(f"{taken:.1f} s, {peak:,.0f} MB")
            print(f"{count:,} images, {name}: {'; '.join(cells[name])}", file=sys.stderr)
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("images", type=int, nargs="*", default=[1_000, 100_000])
    counts = parser.parse_args().images
    columns = [stages(count) for count in counts]
    print(f"{os.cpu_count()} cores; JPEGs of {SIZE[0]}×{SIZE[1]}; {SETTINGS}\n")
    header = ["stage", *(f"{count:,} images, {door}" for count in counts for door in DOORS)]
    print(f"| {' | '.join(header)} |\n{'|---' * len(header)}|")
    for name in STAGES:
        print(f"| {name} | {' | '.join(cell for column in columns for cell in column[name])} |")


if __name__ == "__main__":
    main()
