"""A server that many share: latency under load, the gain from more workers, a worker's memory.

python -m benchmarks.shared_server [load] [workers] [memory]

Set REDIS_URL and an empty DATABASE_URL for the lab stack, and then name one part.
"""

import subprocess
import sys
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from pathlib import Path

import numpy as np
import psutil
import requests

from benchmarks.harness import MEDNAS, Api, new_home, serving
from benchmarks.import_speed import generate

CLIENTS, LOAD_SECONDS, PAUSE_SECONDS = 20, 120, 0.25
TINY = {"image_size": 16, "search_epochs": 1, "final_epochs": 1, "strategy": "evolution"}


def load(scratch: Path) -> None:
    """Each client predicts, polls a run and polls its page's fragment, with a pause after each."""
    log = scratch / "log"
    with log.open("w") as file, serving(*MEDNAS, "serve", "--port", "0", stderr=file) as address:
        people = [Api(address, name) for name in ("first", "second")]
        generate(scratch / "scan", 1, (600, 450))
        scan = {"file": next(scratch.glob("scan/images/*")).read_bytes()}
        plans = []
        for api in people:
            api.sign_in(api.link)
            body = {"dataset": api.dataset(scratch / "data.zip", 500), "image_size": 64}
            fixed = {"model": "start", "final_epochs": 1}
            plans.append((api, body, api.create("runs/", json=body | {"settings": fixed})["model"]))
        runs = [api.call("runs/", json=body | {"minutes": 3})["id"] for api, body, _ in plans]
        times, statuses = defaultdict(list), Counter[int]()
        end = time.monotonic() + LOAD_SECONDS

        def client(number: int) -> None:
            (api, _, model), run, session = plans[number % 2], runs[number % 2], requests.Session()
            session.headers, session.cookies = api.session.headers, api.session.cookies.copy()
            time.sleep(number / CLIENTS)
            for name, url, files in cycle(
                [
                    ("prediction", f"{api.root}models/{model}/predict/", scan),
                    ("run's status", f"{api.root}runs/{run}/", None),
                    ("run's live page", f"{address}/runs/{run}/live/", None),
                ]
            ):
                if (began := time.monotonic()) > end:
                    return
                reply = session.request("POST" if files else "GET", url, files=files)
                times[name].append(1000 * (time.monotonic() - began))
                statuses[reply.status_code] += 1
                time.sleep(PAUSE_SECONDS)

        with ThreadPoolExecutor(CLIENTS) as pool:
            list(pool.map(client, range(CLIENTS)))
        for api, run in zip(people, runs, strict=True):
            row, done = api.call(f"runs/{run}/"), api.call(f"runs/{run}/trials/?status=done")
            print(f"run {run}: {row['status']}, {row['seconds']:.0f} s, {done['count']} trials")
    for name, each in times.items():
        middle, high, most = np.percentile(each, [50, 95, 100])
        print(f"{name}: {len(each)}, median {middle:.0f} ms, 95% {high:.0f} ms, most {most:.0f} ms")
    print(f"replies: {dict(statuses)}; lines in the log: {log.read_text().splitlines()}")


def workers(scratch: Path) -> None:
    settings = TINY | {"trials": 88, "population": 32, "parallel": 16, "finalists": 8}
    with serving(*MEDNAS, "serve", "--port", "0", "--no-workers") as address:
        api, started = Api(address), [subprocess.Popen([*MEDNAS, "worker", "--queue", "imports"])]
        try:
            body = {"dataset": api.dataset(scratch / "data.zip", 40), "settings": settings}
            took = []
            for count in (1, 8):
                while len(started) <= count:
                    sleeper = [sys.executable, "-m", "benchmarks.sleeping_worker"]
                    started.append(
                        subprocess.Popen(
                            sleeper, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
                        )
                    )
                while len(api.call("server/")["workers"]) <= count:
                    time.sleep(1)
                time.sleep(5)
                began, run = time.monotonic(), api.call("runs/", json=body)["id"]
                while api.call(f"runs/{run}/trials/?status=done&page_size=1")["count"] < 96:
                    time.sleep(0.25)
                took.append(time.monotonic() - began)
        finally:
            for worker in started:
                worker.terminate()
                worker.wait()
    print(f"96 trials: 1 worker {took[0]:.1f} s, 8 {took[1]:.1f} s, {took[0] / took[1]:.2f}×")


def memory(scratch: Path) -> None:
    with serving(*MEDNAS, "serve", "--port", "0") as address:
        api = Api(address)
        body = {"dataset": api.dataset(scratch / "data.zip", 24), "trials": 1000, "settings": TINY}
        run, began = api.call("runs/", json=body)["id"], time.monotonic()
        for mark in (1, *range(100, 1001, 100)):
            while api.call(f"runs/{run}/trials/?status=done&page_size=1")["count"] < mark:
                time.sleep(1)
            [pid] = (w["process"] for w in api.call("server/")["workers"] if w["device"])
            held, files = psutil.Process(pid).memory_info().rss, list(scratch.rglob("weights/*"))
            took = time.monotonic() - began
            print(f"{mark} trials, {took:.0f} s: {held / 1e6:.0f} MB, {len(files)} weight files")


if __name__ == "__main__":
    for part in (load, workers, memory):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            with new_home() as folder:
                part(folder)
