"""Starting servers, calling their API and timing things, for the other benchmarks."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import requests

from benchmarks.import_speed import seconds
from webapp.demo.cohorts import LESIONS

MEDNAS = (sys.executable, "-m", "webapp.cli")


@contextmanager
def new_home() -> Iterator[Path]:
    """A scratch folder with the home in it. A PostgreSQL in `DATABASE_URL` has to be empty."""
    with tempfile.TemporaryDirectory() as scratch:
        os.environ |= {"MEDNAS_HOME": f"{scratch}/home", "MEDNAS_LOG_LEVEL": "warning"}
        yield Path(scratch)


@contextmanager
def serving(*command: str, **options: Any) -> Iterator[str]:
    """Run a server, and give the address that it prints."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as server:
        try:
            assert server.stdout
            yield server.stdout.readline().split()[-1]
        finally:
            server.terminate()


class Api:
    def __init__(self, address: str, user: str = "bench") -> None:
        self.link, token = (
            subprocess.check_output([*MEDNAS, command, user], text=True).strip()
            for command in ("adduser", "token")
        )
        self.address, self.root, self.session = address, f"{address}/api/v1/", requests.Session()
        self.session.headers["Authorization"] = f"Token {token}"

    def sign_in(self, link: str) -> None:
        """As a browser does, for the pages."""
        self.session.get(link)
        self.session.post(link, {"csrfmiddlewaretoken": self.session.cookies["mednas_csrf"]})

    def call(self, route: str, **body: Any) -> Any:
        reply = self.session.request("POST" if body else "GET", self.root + route, **body)
        assert reply.ok, reply.text
        return reply.json()

    def page(self, path: str, **body: Any) -> None:
        """Fetch it, or post its form."""
        own = {"X-CSRFToken": self.session.cookies["mednas_csrf"]}
        reply = self.session.request(
            "POST" if body else "GET", self.address + path, headers=own, **body
        )
        assert reply.ok, f"{path}: {reply.text}"

    def wait(self, route: str) -> dict[str, Any]:
        while (row := self.call(route))["status"] in ("queued", "running"):
            time.sleep(0.25)
        assert row["status"] == "done", row["error"]
        return row

    def create(self, route: str, **body: Any) -> dict[str, Any]:
        """Post, and wait until it is done."""
        return self.wait(f"{route}{self.call(route, **body)['id']}/")

    def dataset(self, path: Path, patients: int) -> int:
        LESIONS.write(path, patients)
        return self.create("datasets/", files={"file": path.read_bytes()})["id"]


def medians(contestants: list[Callable[[], object]], repeats: int) -> list[float]:
    """Interleaved, after a round of warming up."""
    rounds = [[seconds(work) for work in contestants] for _ in range(repeats + 1)]
    return [statistics.median(times) for times in zip(*rounds[1:], strict=True)]
