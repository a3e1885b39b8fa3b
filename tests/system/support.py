"""A real `mednas serve`, with its workers, on a free loopback port."""

import os
import re
import subprocess
import sys
import time
from http.client import HTTPConnection

import psutil
import requests

MEDNAS = [sys.executable, "-m", "webapp.cli"]


def wait_for(condition, seconds=150):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.1)
    return result


def has_exited(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def environment_for(folder, **given):
    environment = os.environ | {"MEDNAS_HOME": str(folder / "home")} | given
    environment.pop("DJANGO_SETTINGS_MODULE", None)
    return environment


class Server:
    def __init__(self, folder, command, environment):
        folder.mkdir(exist_ok=True)
        self.environment, self.command = environment_for(folder, **environment), command
        self.home, self.log = folder / "home", folder / "server.log"
        self.session, self.others = requests.Session(), []
        self.start()

    def start(self):
        self.log.write_text("")
        self.process = self._spawn(*self.command, "--port", "0")

    def add_worker(self, *options):
        self.others.append(self._spawn("worker", *options))
        return self.others[-1]

    def _spawn(self, *arguments):
        with self.log.open("a") as log:
            return psutil.Popen([*MEDNAS, *arguments], env=self.environment, stdout=log, stderr=log)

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
        link = self.mednas("adduser", "researcher", "--admin")
        self.session.headers["Authorization"] = f"Token {self.mednas('token', 'researcher')}"
        return link

    def api(self, route, **body):
        method = "POST" if body else "GET"
        response = self.session.request(method, f"{self.link}/api/v1/{route}", timeout=60, **body)
        assert response.ok, response.text
        return response.json()

    def announce(self, path, size, **headers):
        """A connection on which only the headers of an upload have been sent."""
        connection = HTTPConnection(self.link.removeprefix("http://"), timeout=20)
        usual = {
            "Authorization": self.session.headers.get("Authorization", ""),
            "Content-Type": "multipart/form-data; boundary=x",
            "Content-Length": str(size),
        }
        connection.request("POST", path, headers=usual | headers)
        return connection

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
        running = [each for each in (*self.others, self.process) if each.poll() is None]
        workers = [worker for process in running for worker in process.children()]
        for process in running:
            process.terminate()
        assert [process.wait(30) for process in running] == [0] * len(running)
        assert not any(worker.is_running() for worker in workers)
