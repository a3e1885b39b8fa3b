"""Debian's Firefox, through geckodriver. Playwright drives only a build of its own."""

import subprocess
from contextlib import contextmanager, suppress

import requests

from tests.system.services import free_port, require
from tests.system.support import wait_for

ELEMENT = "element-6066-11e4-a52e-4f735466cecf"  # the WebDriver standard's key for an element


class Firefox:
    def __init__(self, session):
        self.session = session

    def call(self, route, **body):
        reply = requests.post(f"{self.session}/{route}", json=body, timeout=120)
        assert reply.ok, reply.text
        return reply.json()["value"]

    def run(self, script, *arguments):
        return self.call("execute/sync", script=script, args=arguments)

    def read(self, selector, name="textContent"):
        return self.run(
            "return document.querySelector(arguments[0])?.[arguments[1]]", selector, name
        )

    def wait(self, selector, words, name="textContent"):
        wait_for(lambda: words in (self.read(selector, name) or ""), 60)

    def click(self, selector):
        self.call(f"element/{self._find(selector)}/click")

    def type(self, selector, text):
        self.call(f"element/{self._find(selector)}/value", text=str(text))

    def _find(self, selector):
        return self.call("element", using="css selector", value=selector)[ELEMENT]


@contextmanager
def firefox(keeps_pages):
    """With `keeps_pages`, Back shows the page that was left; without, it loads and refills it."""
    address = f"http://127.0.0.1:{(port := free_port())}"
    preferences = {
        "browser.sessionhistory.max_total_viewers": 5 if keeps_pages else 0,
        # A proxy that is not there keeps Firefox's own background requests on this machine.
        "network.proxy.type": 1,
        **{f"network.proxy.{kind}": "127.0.0.1" for kind in ("http", "ssl")},
        **{f"network.proxy.{kind}_port": free_port() for kind in ("http", "ssl")},
    }
    options = {"binary": require("firefox-esr"), "args": ["-headless"], "prefs": preferences}
    wanted = {"moz:firefoxOptions": options, "timeouts": {"implicit": 30_000}}
    command = [require("geckodriver"), "--port", str(port)]

    def is_up():
        with suppress(requests.ConnectionError):
            return requests.get(f"{address}/status", timeout=5).ok

    with subprocess.Popen(command) as driver:
        try:
            wait_for(is_up, 30)
            made = Firefox(address).call("session", capabilities={"alwaysMatch": wanted})
            session = f"{address}/session/{made['sessionId']}"
            try:
                yield Firefox(session)
            finally:
                requests.delete(session, timeout=60)
        finally:
            driver.terminate()
