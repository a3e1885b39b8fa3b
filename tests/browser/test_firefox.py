"""Upload, drop and Back in Firefox, which differs from Chromium in all three."""

import pytest

from tests.browser.firefox import firefox
from tests.web.cohorts import as_zip, graded_pictures, known_volumes
from tests.web.support import drain, upload
from webapp.accounts.services import sign_in_path
from webapp.datasets.models import Dataset
from webapp.searches.models import Run

pytestmark = pytest.mark.firefox
PROJECTS = "a[href='/projects/']"

# WebDriver cannot drag from the desktop, so real files are dropped from a field of the test's own.
ADD_FIELD = """const field = Object.assign(document.createElement("input"), arguments[0]);
document.body.append(field);"""
DROP = """const dataTransfer = new DataTransfer();
for (const file of document.getElementById("dragged").files) dataTransfer.items.add(file);
const send = (name) => document.querySelector(".drop input").dispatchEvent(
    new DragEvent(name, { dataTransfer, bubbles: true, cancelable: true }));
return [send("dragover"), send("drop")];"""


@pytest.fixture(params=[True, False], ids=["kept", "reloaded"])
def browser(request, live_server, user):
    with firefox(keeps_pages=request.param) as browser:
        browser.keeps_pages = request.param
        browser.go = lambda path: browser.call("url", url=live_server.url + path)
        browser.go(sign_in_path(user))
        browser.wait("h1", "Overview")
        yield browser


def leave_and_come_back(browser, by, to):
    """Gives whether Firefox kept the page, which it never does after WebDriver's own click."""
    browser.run("window.wasKept = true; document.querySelector(arguments[0]).click()", by)
    browser.wait("main", to)
    browser.call("back")
    return browser.run("return Boolean(window.wasKept)")


def send_and_go_back(browser):
    assert leave_and_come_back(browser, "#send", "Waiting for a worker") == browser.keeps_pages
    browser.wait("#chosen", "Drop folders")


def test_files_are_uploaded_and_after_back_others_are_dropped(browser, tmp_path):
    folder = graded_pictures(tmp_path)
    browser.go("/datasets/new/")
    # Firefox's WebDriver cannot choose a folder.
    browser.type(".drop input", "\n".join(map(str, folder.rglob("*.*"))))
    assert leave_and_come_back(browser, PROJECTS, "New project") == browser.keeps_pages
    browser.wait("#chosen", "(25 files")
    send_and_go_back(browser)

    browser.run(ADD_FIELD, {"type": "file", "multiple": True, "id": "dragged"})
    browser.type("#dragged", f"{as_zip(folder / 'images')}\n{folder / 'labels.csv'}")
    assert browser.run(DROP) == [False, False]  # the page took both events
    browser.wait("#chosen", "images.zip, labels.csv (2 files")
    send_and_go_back(browser)
    drain()
    assert [each.usable.summary["images"] for each in Dataset.objects.all()] == [24, 24]


def test_after_back_the_viewer_and_the_form_mean_what_they_show(browser, api, tmp_path):
    browser.go(f"/datasets/{upload(api, as_zip(known_volumes(tmp_path)))['id']}/")
    browser.click("#scan option[value='6']")
    browser.wait("#shown", "b/p6/pet.nii")
    assert leave_and_come_back(browser, PROJECTS, "New project") == browser.keeps_pages
    browser.wait("#shown", "b/p6/pet.nii")
    browser.click("a.primary")
    browser.click("details summary")
    browser.click("option[value=paper-pet]")
    browser.type("#id_minutes", 3)
    browser.wait("#estimate", "3 minutes")
    for started in (1, 2):
        leave_and_come_back(browser, "button.primary", "Pause")
        assert [(run.preset, run.settings.minutes) for run in Run.objects.all()] == [
            ("paper-pet", 3)
        ] * started
        browser.wait("#estimate", "3 minutes")
        assert browser.read("button.primary") == "Start the search"
        assert [browser.read("#id_minutes", name) for name in ("value", "placeholder")] == ["3", ""]
    browser.call("back")
    browser.wait("#shown", "b/p6/pet.nii")
    browser.wait("#windows", "This scan runs from 0")
    assert browser.read("#scan", "value") == "6"
