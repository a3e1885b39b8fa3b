"""The pages in a browser, served from the test's own process, so that rows can be made directly."""

import pytest
from django.contrib.auth.models import User
from playwright.sync_api import expect, sync_playwright

from tests.system.services import require
from tests.web.cohorts import as_zip, graded_pictures
from tests.web.conftest import api, empty_server, owner, pages  # noqa: F401
from tests.web.support import upload

FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
PATIENCE_MS = 30_000


@pytest.fixture(scope="module")
def chromium():
    with pytest.MonkeyPatch.context() as patch, sync_playwright() as playwright:
        # Playwright keeps an event loop in this thread, which Django takes for async code.
        patch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "true")
        expect.set_options(timeout=PATIENCE_MS)
        browser = playwright.chromium.launch(executable_path=require("chromium"), args=FLAGS)
        yield browser
        browser.close()
        expect.set_options(timeout=None)


@pytest.fixture
def stranger(chromium, live_server, empty_server):  # noqa: F811
    """A tab in which nobody has signed in."""
    context, faults = chromium.new_context(base_url=live_server.url), []
    context.set_default_timeout(PATIENCE_MS)
    context.on("weberror", lambda fault: faults.append(fault.error))
    context.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
    context.on("response", lambda reply: reply.status == 500 and faults.append(reply.url))
    context.on("dialog", lambda dialog: dialog.accept())
    yield context.new_page()
    context.close()
    assert not faults


@pytest.fixture
def tab(stranger, pages, live_server):  # noqa: F811
    """The owner's."""
    [(name, cookie)] = pages.cookies.items()
    stranger.context.add_cookies([{"name": name, "value": cookie.value, "url": live_server.url}])
    return stranger


@pytest.fixture
def dataset(api, tmp_path):  # noqa: F811
    return upload(api, as_zip(graded_pictures(tmp_path)))["id"]


@pytest.fixture
def user(owner):  # noqa: F811
    return User.objects.get(username="owner")
