"""Write a small home as the present release does: python -m tests.stored.make

Run it once for each release, and never change an earlier release's file.
"""

import json
import shutil
import sqlite3
import tarfile
import tempfile
import tomllib
from contextlib import closing
from pathlib import Path
from zipfile import ZipFile

from tests.support import TINY, as_options
from tests.system.support import Server, wait_for
from webapp.demo.cohorts import LESIONS
from webapp.demo.volumes import TUMOURS

SETTINGS = TINY | {"trials": 2, "image_size": 8}
ROUTES = ("datasets/1/", "runs/1/", "runs/1/trials/1/", "runs/2/", "models/1/", "predictions/1/")


def whole_scan_model(server, folder):
    """With a 3D network and a pooled one. Gives its answer for the scan that is kept beside it."""
    with tempfile.TemporaryDirectory() as scratch:
        TUMOURS.write(data := Path(scratch, "tumours.zip"), patients=30)
        settings = SETTINGS | {"scan_slices": 8, "finalists": 2, "max_parameters": 20_000}
        server.mednas("search", data, "--out", Path(scratch, "run"), *as_options(settings))
        shutil.copytree(Path(scratch, "run/model"), folder / "model")
        with ZipFile(data) as archive:
            archive.extractall(folder, [n for n in archive.namelist() if "synthetic-1/" in n])
    [answer] = json.loads(
        server.mednas("predict", folder / "model", folder / "synthetic-1", "--json")
    )
    return answer["probabilities"]


def make(folder):
    LESIONS.write(data := folder / "scans.zip", patients=12)
    with ZipFile(data) as archive:
        (folder / "scan.png").write_bytes(archive.read("images/synthetic-1-0.png"))
    server = Server(folder, ["serve"], {})
    server.add_user()
    server.finished(server.search(data, SETTINGS))
    server.api("models/1/predict/", files={"file": (folder / "scan.png").read_bytes()})
    server.api("runs/", json={"dataset": 1, "settings": SETTINGS | {"search_epochs": 150}})
    wait_for(lambda: server.api("runs/2/trials/")["count"] > 1)
    server.api("runs/2/pause/", json={})
    routes = list(ROUTES)
    if "backup" in server.mednas("--help"):
        scored = server.api("models/1/evaluate/", json={})["id"]
        server.finished(f"evaluations/{scored}/")
        routes.append(f"evaluations/{scored}/")
        server.mednas("backup", folder / "backup.tar")
    replies = {route: server.api(route) for route in routes}
    server.stop()
    server.mednas("search", data, "--out", folder / "run", *as_options(SETTINGS))
    [answer] = json.loads(
        server.mednas("predict", folder / "run/model", folder / "scan.png", "--json")
    )
    expected = {"replies": replies, "settings": SETTINGS, "local": answer["probabilities"]}
    expected["whole_scan"] = whole_scan_model(server, folder / "volumes")
    (folder / "expected.json").write_text(json.dumps(expected))

    with closing(sqlite3.connect(server.home / "mednas.sqlite3")) as database:
        database.execute("VACUUM")
    for passing in ("queue.*", "secret_key*", "address", "*.lock", "swept"):
        for path in server.home.glob(passing):
            path.unlink()
    shutil.rmtree(server.home / "uploading")
    server.log.unlink()


if __name__ == "__main__":
    version = tomllib.loads(Path("pyproject.toml").read_text())["project"]["version"]
    with tempfile.TemporaryDirectory() as scratch:
        make(Path(scratch))
        with tarfile.open(Path(__file__).with_name(f"{version}.tar.xz"), "x:xz") as archive:
            archive.add(scratch, ".")
