"""A real `mednas serve`, with its workers, on a free loopback port."""

import os
import re
import subprocess
import sys
import time

import psutil
import requests

MEDNAS = [sys.executable, "-m", "webapp.cli"]


def wait_for(condition, seconds=150):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.1)
    return result


class Server:
    def __init__(self, folder, command, environment):
        self.environment = os.environ | {"MEDNAS_HOME": str(folder / "home")} | environment
        del self.environment["DJANGO_SETTINGS_MODULE"]
        self.log = folder / "server.log"
        with self.log.open("w") as log:
            options = {"env": self.environment, "stdout": log, "stderr": log}
            self.process = psutil.Popen([*MEDNAS, *command, "--port", "0"], **options)
        self.session = requests.Session()

    @property
    def link(self):
        """The address that the server printed."""
        return wait_for(lambda: re.search(r"http://127\S+", self.log.read_text()))[0]

    def mednas(self, *arguments):
        return subprocess.check_output(
            [*MEDNAS, *arguments], env=self.environment, text=True
        ).strip()

    def add_user(self):
        assert self.link
        link = self.mednas("adduser", "researcher")
        self.session.headers["Authorization"] = f"Token {self.mednas('token', 'researcher')}"
        return link

    def api(self, route, **body):
        method = "POST" if body else "GET"
        response = self.session.request(method, f"{self.link}/api/v1/{route}", timeout=60, **body)
        assert response.ok, response.text
        return response.json()

    def finished(self, route):
        wait_for(lambda: self.api(route)["status"] not in ("queued", "running"))
        row = self.api(route)
        assert row["status"] == "done", row["error"]
        return row

    def search(self, data, settings):
        dataset = self.api("datasets/", files={"file": data.read_bytes()}, data={"name": "Scans"})
        self.finished(f"datasets/{dataset['id']}/")
        run = self.api("runs/", json={"dataset": dataset["id"], "settings": settings})
        return f"runs/{run['id']}/"

    def worker(self, queue):
        [worker] = [child for child in self.process.children() if queue in child.cmdline()]
        return worker

    def stop(self):
        if self.process.poll() is None:
            workers = self.process.children()
            self.process.terminate()
            assert self.process.wait(30) == 0
            assert not any(worker.is_running() for worker in workers)
