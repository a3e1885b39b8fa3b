"""Wall time and peak memory of each stage through the API, and of each page.

python -m benchmarks.stages_server [IMAGES ...]     default: 1000 100000

The data and settings are those of `stages_local`. Memory is that of the process that does the work,
and needs Linux. A page is timed twice, since the server keeps what it has read.
"""

import re
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import psutil

from benchmarks.harness import MEDNAS, Api, new_home, serving
from benchmarks.import_speed import generate, seconds
from benchmarks.stages_local import SETTINGS, SIZE

PAGES = """/ /datasets/new/ /datasets/1/ /datasets/1/correct/ /datasets/1/delete/ /runs/ /runs/new/
/runs/new/estimate/?dataset=1&preset=auto /runs/new/preview/?dataset=1&preset=auto /runs/1/
/api/v1/runs/1/charts/ /runs/1/trials/1/ /runs/compare/?run=1&run=2 /models/1/ /models/1/evidence/
/models/1/batches/ /batches/1/ /models/1/history/ /projects/ /projects/1/ /server/ /audit/
/account/ /api/v1/datasets/1/scans/"""


class Meter:
    def __init__(self, api: Api) -> None:
        while len(workers := api.call("server/")["workers"]) < 2:
            time.sleep(1)
        self.pids = {each["queues"][0]: each["process"] for each in workers}
        self.pids["web"] = psutil.Process(self.pids["imports"]).ppid()
        self.cells: dict[str, str] = {}

    def __call__(self, name: str, where: str, work: Callable[[], Any], times: int = 1) -> None:
        process = Path("/proc", str(self.pids[where]))
        (process / "clear_refs").write_text("5")  # starts the peak anew
        taken = " / ".join(f"{seconds(work):.2f}" for _ in range(times))
        [peak] = re.findall(r"VmHWM:\s*(\d+)", (process / "status").read_text())
        self.cells[name] = f"{taken} s, {int(peak) / 1000:,.0f} MB"
        print(name, self.cells[name], file=sys.stderr)


def stages(count: int) -> dict[str, str]:
    with new_home() as scratch:
        generate(scratch / "data", count, SIZE)
        archive = Path(shutil.make_archive(str(scratch / "data"), "zip", scratch / "data"))
        scan = {"file": (scratch / "data/images/000000.jpg").read_bytes()}
        with serving(*MEDNAS, "serve", "--port", "0") as address:
            api = Api(address)
            api.sign_in(api.link)
            meter, data = Meter(api), {"file": archive.read_bytes()}

            def until(route: str, is_there: Callable[[Any], object]) -> None:
                while not is_there(api.call(route)):
                    time.sleep(0.1)

            def search() -> None:
                api.call("runs/", json={"dataset": 1, "settings": SETTINGS})
                until("runs/1/trials/?stage=final", lambda trials: trials["count"])

            def evaluate() -> None:
                api.wait("evaluations/1/")
                api.wait(f"evaluations/{api.call('models/1/evaluate/', json={})['id']}/")

            def predict_many() -> None:
                api.wait(f"batches/{api.call('models/1/batches/', files=data)['id']}/")

            trained = partial(until, "runs/1/trials/?stage=final&status=done", lambda t: t["count"])
            meter("upload and import", "imports", partial(api.create, "datasets/", files=data))
            meter("prepare and search", "training", search)
            meter("final training", "training", trained)
            meter("export", "training", partial(api.wait, "runs/1/"))
            meter("evaluate both splits", "web", evaluate)
            meter("report", "web", partial(api.page, "/api/v1/models/1/report/"))
            meter("download the model", "web", partial(api.page, "/api/v1/models/1/download/"))
            meter("predict one scan", "web", partial(api.call, "models/1/predict/", files=scan), 2)
            meter("predict them all", "imports", predict_many)
            meter("their CSV", "web", partial(api.page, "/api/v1/batches/1/csv/"))
            meter("the history as CSV", "web", partial(api.page, "/api/v1/predictions/?format=csv"))
            api.call(f"runs/{api.call('runs/1/clone/', json={})['id']}/cancel/", json={})
            for page in PAGES.split():
                meter(f"`{page.partition('?')[0]}`", "web", partial(api.page, page), 2)
            backup = partial(subprocess.check_output, [*MEDNAS, "backup", scratch / "backup.tar"])
            meter.cells["backup"] = f"{seconds(backup):.2f} s"
            everything = f"{api.root}datasets/1/?with_dependents=true"
            meter("delete it all", "web", lambda: api.session.delete(everything).raise_for_status())
    return meter.cells


if __name__ == "__main__":
    counts = list(map(int, sys.argv[1:])) or [1_000, 100_000]
    columns = [stages(count) for count in counts]
    print(f"| stage | {' | '.join(f'{count:,} images' for count in counts)} |")
    print("|---" * (len(counts) + 1) + "|")
    for name in columns[0]:
        print(f"| {name} | {' | '.join(column[name] for column in columns)} |")
