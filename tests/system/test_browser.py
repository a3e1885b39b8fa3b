import re

import pytest
from playwright.sync_api import expect

from tests.data import samples
from tests.support import TINY

POINTS = "[data-figure=genealogy] .scatterlayer .point"


def test_from_sign_in_to_a_prediction(serve, page, lesions, picture):
    server = serve("serve", "--no-workers")
    page.goto(server.add_user())
    server.add_worker("--queue", "imports")
    expect(page.get_by_text("Not for diagnosis")).to_be_visible()

    page.get_by_role("link", name="Upload a dataset").click()
    page.locator("input[name=file]").set_input_files(lesions)
    page.get_by_role("button", name="Upload").click()
    page.get_by_role("link", name="Start a search").click()

    page.get_by_label("Minutes").fill("0.3")
    page.get_by_label("Folds", exact=True).fill("none")
    page.get_by_text("Method, image size, name and baselines").click()
    page.get_by_label("Image size").fill(str(TINY["image_size"]))
    page.get_by_label("Name", exact=True).fill("<img src=x onerror=alert(1)>")
    page.get_by_text("about 18 seconds").wait_for()
    page.locator("#preview img").first.wait_for()
    page.get_by_role("button", name="Start the search").click()

    # The page is never reloaded, so all of this arrives live.
    expect(page.locator(POINTS)).to_have_count(1, timeout=90_000)
    server.add_worker("--queue", "training")
    use = page.get_by_role("link", name="Use this model")
    use.wait_for()
    trials = server.api("runs/1/trials/")["count"]
    assert trials > 1
    expect(page.locator(POINTS)).to_have_count(trials)
    for chart in ("loss", "accuracy", "parameters"):
        page.locator(f"[data-figure={chart}]").scroll_into_view_if_needed()
        expect(page.locator(f"[data-figure={chart}] .scatterlayer .point")).to_have_count(trials)
    for name in ("This model", "VGG8", "VGG11", "VGG16", "CAclassNET"):
        expect(page.locator(".sizes tr", has_text=name)).to_contain_text(re.compile(r"\d,\d{3}"))

    page.locator(POINTS).nth(1).scroll_into_view_if_needed()
    page.locator(POINTS).nth(1).click(force=True)
    page.get_by_text("Loss before training").wait_for()
    page.go_back()
    use.click()
    page.locator("input[name=file]").set_input_files(picture)
    label = page.locator("#label").inner_text()
    shown = page.locator(f".probabilities tr:has(td:text-is('{label}')) .number").inner_text()
    page.locator("#heat-map").wait_for()
    answer = server.api("models/1/predict/", files={"file": picture.read_bytes()})
    assert label == answer["label"]
    assert float(shown.strip("<>%")) == pytest.approx(
        100 * answer["probabilities"][label], abs=0.051 if shown[0].isdigit() else 0.1
    )
    assert not any("libtorch" in region.path for region in server.process.memory_maps())

    page.get_by_role("link", name="API", exact=True).click()
    page.get_by_text("/api/v1/runs/").first.wait_for()


def test_the_demo_link_signs_in_and_shows_a_growing_tree(serve, page):
    page.goto(serve("demo").link)
    expect(page.get_by_role("heading", level=1)).to_contain_text("synthetic")
    page.locator(POINTS).nth(4).wait_for()
    page.get_by_role("button", name="Pause").click()
    expect(page.locator("h1 .status")).to_have_text("paused")


def test_a_folder_of_volumes_is_uploaded_and_viewed(serve, page, tmp_path):
    folder = tmp_path / "cohort"
    for number in range(120):
        samples.nifti(folder / "ab"[number % 2] / f"{number}.nii", samples.noise(number, (6, 9, 9)))
    server = serve()
    page.goto(server.add_user() + "?next=/datasets/new/")
    page.get_by_label("Or choose a folder").set_input_files(folder)
    expect(page.locator("#chosen")).to_contain_text("cohort (120 files")

    # The first batch arrives; the connection drops on the second, and the upload goes on from it.
    batches = []

    def drop_the_second(route):
        batches.append(route)
        route.abort() if len(batches) == 2 else route.continue_()

    page.route("**/files/", drop_the_second)
    page.get_by_role("button", name="Upload").click()
    page.get_by_text("The connection was lost").wait_for()
    page.get_by_role("button", name="Upload").click()

    page.get_by_text("3 of 6").wait_for()
    assert len(batches) == 3 and server.api("datasets/1/")["summary"]["images"] == 120
    page.get_by_label("Direction").select_option("coronal")
    page.get_by_text("5 of 9").wait_for()
