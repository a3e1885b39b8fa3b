"""What the Predict page shows and records belongs to the scan that is in its form."""

import pytest
import requests
from playwright.sync_api import expect

from tests.answers.cohorts import lesion, outline, outlined_pictures
from tests.data import samples
from tests.support import TINY
from tests.system.support import Server, wait_for

WHOLE, CROPS = 1, 2  # the models' ids
NAME = "Smith_John_CT"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("predict")
    server = Server(folder, ["serve"], {})
    try:
        server.cookies = signed_in(server.add_user())
        data = samples.zipped(outlined_pictures(folder / "data"), folder / f"{NAME}.zip")
        server.api("datasets/", files={"file": (data.name, data.read_bytes())})
        server.finished("datasets/1/")
        for crop in ("none", "mask"):
            settings = TINY | {"model": "start", "crop": crop}
            run = server.api("runs/", json={"dataset": 1, "settings": settings})
            server.finished(f"runs/{run['id']}/")
        yield server
    finally:
        server.stop()
    assert "Traceback" not in server.log.read_text()


def signed_in(link):
    """A link signs in once, and each test has a new browser."""
    (browser := requests.Session()).get(link, timeout=60)
    browser.post(link, {"csrfmiddlewaretoken": browser.cookies["mednas_csrf"]}, timeout=60)
    return [
        {"name": name, "value": value, "url": link[: link.index("/sign-in")]}
        for name, value in browser.cookies.items()
    ]


@pytest.fixture
def visit(server, page):
    page.context.add_cookies(server.cookies)
    expect.set_options(timeout=30_000)
    yield lambda address: page.goto(f"{server.link}/{address}")
    expect.set_options(timeout=None)


@pytest.fixture
def recorded(server):
    """The predictions made since the test began, oldest first."""
    before = server.api("predictions/")["count"]
    return lambda: server.api("predictions/")["results"][::-1][before:]


@pytest.fixture
def scans(tmp_path):
    return lesion(tmp_path / "a.png", 100), lesion(tmp_path / "b.png", 101)


def choose(page, file, field="file"):
    page.locator(f"input[name={field}]").set_input_files(file)


def press_predict(page):
    page.get_by_role("button", name="Predict").click()


def test_a_new_scan_clears_the_last_ones_mask_and_box(visit, page, scans, recorded, tmp_path):
    visit(f"models/{CROPS}/")
    result = page.locator("#answer")
    choose(page, outline(tmp_path / "a_mask.png"), "mask")
    choose(page, scans[0])
    press_predict(page)
    expect(result).to_contain_text("a.png, with the mask a_mask.png")

    page.get_by_label("Box").fill("5,5,30,30")
    expect(result).not_to_contain_text("a.png")
    press_predict(page)
    expect(result).to_contain_text("a_mask.png was not used: the box 5,5,30,30 took its place")

    choose(page, scans[1])
    expect(page.get_by_text("Cleared the last scan’s mask and box")).to_be_visible()
    expect(result).not_to_contain_text("a.png")
    press_predict(page)
    expect(result).to_contain_text("needs its mask")
    assert [row["used"] for row in recorded()] == [{"mask": "a_mask.png"}, {"box": [5, 5, 30, 30]}]
    page.get_by_role("link", name="History").click()
    expect(page.locator("tbody tr").nth(0)).to_contain_text("with the box 5,5,30,30")
    expect(page.locator("tbody tr").nth(1)).to_contain_text("with the mask a_mask.png")


@pytest.mark.parametrize("late", ["predict", "explain"])
def test_a_late_reply_is_not_shown_beside_the_next_scan(server, visit, page, scans, late):
    visit(f"models/{WHOLE}/")
    held = []
    page.route(f"**/{late}/", lambda route: held.append(route), times=1)
    choose(page, scans[0])
    wait_for(lambda: page.title() and held)
    choose(page, scans[1])
    expect(page.locator(".verdict")).to_contain_text("b.png")
    held[0].continue_()
    own = server.api(f"models/{WHOLE}/explain/", files={"file": scans[1].read_bytes()})
    expect(page.locator("#heat-map")).to_have_attribute("src", own["heat_map"])
    expect(page.get_by_alt_text("The scan")).to_have_attribute("src", own["images"][0])
    expect(page.locator(".verdict")).to_contain_text("b.png")


def test_a_failed_request_leaves_no_old_answer_and_can_be_repeated(visit, page, scans):
    visit(f"models/{WHOLE}/")
    choose(page, scans[0])
    page.locator("#heat-map").wait_for()
    page.route("**/predict/", lambda route: route.abort(), times=1)
    choose(page, scans[1])
    expect(page.locator("#answer")).to_contain_text("The server did not answer")
    expect(page.locator("#label, #heat-map")).to_have_count(0)
    press_predict(page)
    expect(page.locator(".verdict")).to_contain_text("b.png")


def test_choosing_and_pressing_predict_records_once(visit, page, scans, recorded):
    visit(f"models/{WHOLE}/")
    for scan in scans:
        choose(page, scan)
        press_predict(page)
        page.locator("#heat-map").wait_for()
        press_predict(page)
    page.locator("#heat-map").wait_for()
    assert [row["file"] for row in recorded()] == ["a.png", "b.png"]

    choose(page, [])
    expect(page.get_by_text("Drop a scan here")).to_be_visible()
    expect(page.locator("#label")).to_have_count(0)


def test_many_scans_shows_every_file(visit, page, tmp_path):
    files = [lesion(tmp_path / name, 0) for name in ("pt01_seg4.png", "pt03.png", "pt04_GT.png")]
    files += [outline(tmp_path / name) for name in ("pt03_mask.png", "pt09_mask.png")]
    visit(f"models/{WHOLE}/batches/")
    choose(page, [*files, lesion(tmp_path / "other/pt03.png", 1)])
    page.get_by_role("button", name="Upload").click()
    expect(page.get_by_text("Two files are called pt03.png")).to_be_visible()

    choose(page, files)
    page.get_by_role("button", name="Upload").click()
    page.get_by_text("3 answered").wait_for()
    expect(page.locator(".problems.warning")).to_contain_text("pt09_mask.png: it is a mask")
    page.get_by_text("1 other file needed no answer").click()
    expect(page.get_by_text("pt03_mask.png: it is the mask of pt03.png")).to_be_visible()


def test_someone_who_only_predicts_never_sees_the_datasets_name(server, page):
    page.goto(server.mednas("adduser", "guest"))
    members = f"{server.link}/api/v1/projects/1/members/"
    assert server.session.post(members, json={"user": "guest", "role": "predict"}).ok
    page.goto(server.link)
    assert NAME not in page.content()
    page.get_by_role("link", name="Dataset 1, ").first.click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("Model of Dataset 1, ")
    assert NAME not in page.content()
