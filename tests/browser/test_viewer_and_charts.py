"""What the viewer and the charts draw, read back from the page."""

import re
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect

from nas_engine.data.viewing import layers
from tests.answers.cohorts import outlined_pictures
from tests.web.cohorts import as_zip, known_volumes
from tests.web.rows import finished_run
from tests.web.support import upload
from webapp.datasets import views_viewer

CANVAS = ".screen canvas"
MIDDLE_COLOUR = """canvas => [...canvas.getContext('2d')
    .getImageData(canvas.width / 2 + 5, canvas.height / 2 + 5, 1, 1).data].slice(0, 3)"""
HAS_OUTLINE = """canvas => canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height)
    .data.some((red, at, all) => at % 4 == 0 && red == 0 && all[at + 1] == 229)"""


@pytest.fixture
def volumes(api, tmp_path):
    return f"/datasets/{upload(api, as_zip(known_volumes(tmp_path)))['id']}/"


def expect_under_the_pointer(tab, words):
    tab.locator(CANVAS).hover()
    expect(tab.locator("#pointed")).to_contain_text(words)


def test_a_volume_is_read_moved_through_and_found_again_after_back(tab, volumes):
    tab.goto(volumes)
    canvas = tab.locator(CANVAS)
    expect(tab.locator("#position")).to_have_text("6 of 8")
    expect_under_the_pointer(tab, re.compile(r"^6\.5 at .*, in the mask"))
    expect(tab.locator("[data-side]")).to_have_text(["A", "P", "R", "L"])
    expect(tab.locator("#windows")).to_contain_text("scaled to this scan")
    assert canvas.evaluate(HAS_OUTLINE)
    tab.mouse.wheel(0, 100)
    expect_under_the_pointer(tab, re.compile(r"^5\.5 at x \d, y \d$"))
    assert not canvas.evaluate(HAS_OUTLINE)
    tab.locator(".screen").press("ArrowUp")
    expect(tab.locator("#position")).to_have_text("6 of 8")

    # In a window of 0 to 51, a value is five shades, whoever's it is.
    tab.get_by_label("Window: to").fill("51")
    assert canvas.evaluate(MIDDLE_COLOUR) == pytest.approx([5 * 6.5] * 3, abs=1)
    tab.locator(".screen").press("ArrowRight")
    expect_under_the_pointer(tab, "16.5 at")
    assert canvas.evaluate(MIDDLE_COLOUR) == pytest.approx([5 * 16.5] * 3, abs=1)

    tab.get_by_label("Class").select_option("b")
    tab.get_by_label("Scan", exact=True).select_option("6")
    expect_under_the_pointer(tab, "66.5 at")
    tab.goto("/projects/")
    tab.go_back()
    expect_under_the_pointer(tab, "66.5 at")
    expect(tab.locator("#scan option:checked")).to_have_text("b/p6/pet.nii (b)")
    expect(tab.locator("#shown strong")).to_have_text("b/p6/pet.nii")
    expect(tab.get_by_label("Window: to")).to_have_value("51")

    tab.route("**/viewer/slice/*", lambda route: route.abort(), times=1)
    tab.get_by_label("Scan", exact=True).select_option("7")
    expect(tab.locator("#viewer-message")).to_contain_text("did not answer")
    assert canvas.evaluate(MIDDLE_COLOUR) == [0, 0, 0]
    tab.get_by_label("Direction").select_option("sagittal")
    expect(tab.locator("[data-side]")).to_have_text(["S", "I", "A", "P"])


def test_pet_lies_over_ct(tab, volumes, monkeypatch):
    read = layers.read_layers

    def pet_and_ct(*arguments):
        scan, [pet] = read(*arguments)
        ct = layers.Layer("CT", "HU", np.full_like(pet.values, 40))
        return scan, [replace(pet, name="PET", unit="SUV"), ct]

    monkeypatch.setattr(layers, "read_layers", pet_and_ct)
    tab.goto(volumes)
    expect_under_the_pointer(tab, "PET 6.5 SUV · CT 40 HU")
    expect(tab.locator("#windows [data-unit]:visible")).to_have_text(["SUV", "HU"])
    # 40 HU is the middle of the soft tissue window, and 6.5 of 10 is nearly yellow.
    grey, hot = np.full(3, 128), np.array([255, 243, 0])
    mixed = tab.locator(CANVAS).evaluate(MIDDLE_COLOUR)
    assert mixed == pytest.approx(0.4 * grey + 0.6 * hot, abs=2)
    tab.get_by_label("In colour, on top").select_option("")
    assert tab.locator(CANVAS).evaluate(MIDDLE_COLOUR) == pytest.approx(grey, abs=1)


def test_pictures_are_browsed_with_their_masks_beyond_one_page(tab, api, tmp_path, monkeypatch):
    monkeypatch.setattr(views_viewer, "LISTED", 2)
    dataset = upload(api, as_zip(outlined_pictures(tmp_path / "pictures")))
    tab.goto(f"/datasets/{dataset['id']}/")
    tab.get_by_label("Class").select_option("b")
    for file in ("b/1.png", "b/11.png", "b/13.png"):
        expect(tab.locator("#shown")).to_contain_text(f"{file} · label b")
        tab.locator(".screen").press("ArrowRight")
    expect(tab.locator("#listed")).to_have_text("3 to 4 of 8")
    expect_under_the_pointer(tab, "RGB")
    assert tab.locator(CANVAS).evaluate(HAS_OUTLINE)
    tab.get_by_label("Find a file").fill("nobody")
    expect(tab.locator("#viewer-message")).to_have_text("No scan matches.")


def test_the_tree_is_walked_by_keyboard_and_the_sizes_are_saved(tab, dataset):
    run = finished_run(members=(2, 1))
    tab.goto(run.get_absolute_url())
    sizes = tab.locator("[data-figure=sizes]")
    sizes.scroll_into_view_if_needed()
    for words in ("CAclassNET", "VGG16", "Parameters (log scale)", "sum of 2"):
        expect(sizes).to_contain_text(words)
    with tab.expect_download() as saved:
        tab.get_by_role("button", name="Save Size beside hand-designed networks as SVG").click()
    assert saved.value.suggested_filename == f"mednas-run-{run.pk}-sizes.svg"
    assert "VGG16" in saved.value.path().read_text()

    tab.get_by_role("button", name="Save the genealogy as PNG").press("Tab")
    said = tab.locator("#tree-node")
    expect(said).to_contain_text("Trial 2:")
    tab.keyboard.press("ArrowDown")
    expect(said).to_contain_text("Trial 3:")
    tab.keyboard.press("ArrowLeft")
    expect(said).to_contain_text("Trial 0:")
    tab.keyboard.press("Enter")
    expect(tab.get_by_role("heading", level=1)).to_contain_text("Trial 0")
