import pytest
from playwright.sync_api import sync_playwright

from tests.system.services import postgres_server, redis_server, require
from tests.system.support import Server


@pytest.fixture
def serve(tmp_path):
    servers = []

    def serve(*command, folder=tmp_path, **environment):
        servers.append(Server(folder, command or ("serve",), environment))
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


@pytest.fixture
def redis():
    with redis_server() as service:
        yield service


@pytest.fixture
def postgres():
    with postgres_server() as service:
        yield service


@pytest.fixture
def lab_stack(redis, postgres):
    """The environment of a lab server. Ask for it before `serve`, so that it stops later."""
    return {"REDIS_URL": redis.url, "DATABASE_URL": postgres.url}
