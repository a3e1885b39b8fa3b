import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from tests.system.support import Server, wait_for


def require(program, *folders):
    found = shutil.which(program, path=os.pathsep.join([*map(str, folders), os.environ["PATH"]]))
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")
    return found


@pytest.fixture
def serve(tmp_path):
    servers = []

    def serve(*command, **environment):
        servers.append(Server(tmp_path, command or ("serve",), environment))
        return servers[-1]

    yield serve
    for server in servers:
        server.stop()
        assert "Traceback" not in server.log.read_text()


def is_fault(line):
    """Any error but that of a connection which a test drops on purpose."""
    return line.type == "error" and "net::ERR_FAILED" not in line.text


@pytest.fixture
def page():
    flags = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=require("chromium"), args=flags)
        page, faults = browser.new_page(), []
        page.set_default_timeout(90_000)
        page.on("pageerror", faults.append)
        page.on("console", lambda line: is_fault(line) and faults.append(line.text))
        page.on("response", lambda reply: reply.status >= 400 and faults.append(reply.url))
        page.on(
            "request",
            lambda sent: (
                sent.url.startswith(("http://127.0.0.1:", "blob:")) or faults.append(sent.url)
            ),
        )
        yield page
        browser.close()
    assert not faults


@contextmanager
def listening(command, **options):
    """Run `command`, which has {port} in it, on a free loopback port."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]

    def accepts():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen([part.format(port=port) for part in command], **options) as process:
        try:
            wait_for(accepts)
            yield port
        finally:
            process.send_signal(2)


@pytest.fixture
def redis_url(tmp_path):
    command = [require("redis-server"), "--bind", "127.0.0.1", "--port", "{port}", "--save", ""]
    with listening(command, cwd=tmp_path) as port:
        yield f"redis://127.0.0.1:{port}/0"


@pytest.fixture
def database_url():
    programs = Path(require("initdb", *Path("/usr/lib/postgresql").glob("*/bin"))).parent
    # PostgreSQL refuses to run as root.
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        options = {"user": user, "cwd": folder}
        create = [
            programs / "initdb",
            "-D",
            "data",
            "-U",
            "mednas",
            "-A",
            "trust",
            "-E",
            "UTF8",
            "-N",
        ]
        subprocess.run(create, check=True, **options)
        command = [
            str(programs / "postgres"),
            "-D",
            "data",
            "-h",
            "127.0.0.1",
            "-p",
            "{port}",
            "-k",
            "",
        ]
        with listening(command, **options) as port:
            ready = [programs / "pg_isready", "-h", "127.0.0.1", "-p", str(port), "-U", "mednas"]
            wait_for(lambda: subprocess.run(ready).returncode == 0)
            yield f"postgres://mednas@127.0.0.1:{port}/postgres"
