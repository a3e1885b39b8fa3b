"""Real Redis and PostgreSQL servers on loopback, which can be stopped and started again."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.system.support import wait_for


def require(program, *folders):
    found = shutil.which(program, path=os.pathsep.join([*map(str, folders), os.environ["PATH"]]))
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Service:
    def __init__(self, url, command, is_ready, **options):
        """Each of the first three has {port} in it."""
        port = free_port()
        self.url, self.options = url.format(port=port), options | {"stdout": subprocess.DEVNULL}
        self.command, self.is_ready = (
            [str(part).format(port=port) for part in each] for each in (command, is_ready)
        )

    def __enter__(self):
        self.process = subprocess.Popen(self.command, **self.options)
        wait_for(lambda: subprocess.run(self.is_ready, capture_output=True).returncode == 0)
        return self

    def __exit__(self, *_):
        self.process.send_signal(signal.SIGINT)
        self.process.wait(60)

    @contextmanager
    def away(self):
        self.__exit__()
        yield
        self.__enter__()


@contextmanager
def redis_server():
    command = [require("redis-server"), "--bind", "127.0.0.1", "--port", "{port}", "--save", ""]
    ping = ["redis-cli", "-h", "127.0.0.1", "-p", "{port}", "ping"]
    with (
        tempfile.TemporaryDirectory() as folder,
        Service("redis://127.0.0.1:{port}/0", command, ping, cwd=folder) as service,
    ):
        yield service


@contextmanager
def postgres_server():
    programs = Path(require("initdb", *Path("/usr/lib/postgresql").glob("*/bin"))).parent
    # PostgreSQL refuses to run as root.
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        options, where = {"user": user, "cwd": folder}, ["-h", "127.0.0.1", "-p", "{port}"]
        create = [programs / "initdb", "-D", "data", "-U", "mednas", "-A", "trust", "-E", "UTF8"]
        subprocess.run([*create, "-N"], check=True, capture_output=True, **options)
        command = [programs / "postgres", "-D", "data", "-k", "", *where]
        ready = [programs / "pg_isready", "-U", "mednas", "-d", "postgres", *where]
        url = "postgres://mednas@127.0.0.1:{port}/postgres"
        with Service(url, command, ready, **options) as service:
            yield service
