"""Forms survive a second click, Back, a refresh under the pointer and a sign-in in another tab."""

import re

import pytest
from django.contrib.auth.models import User
from playwright.sync_api import expect

from tests.web.cohorts import graded_pictures
from tests.web.rows import finished_run, paused_run, predictions
from tests.web.support import current, drain, teammate
from webapp.accounts.models import Project
from webapp.accounts.services import add_user, sign_in_path
from webapp.datasets.models import Dataset, Upload
from webapp.predictions.models import Prediction
from webapp.searches.models import Run

# Two presses in a row while the first is on its way, which no browser counts as a double click.
PRESS_TWICE = """async button => {
    button.click();
    await new Promise(resolve => setTimeout(resolve, 5));
    button.click();
    button.form.requestSubmit();
}"""


def button(tab, name):
    return tab.get_by_role("button", name=name, exact=True)


def press_twice(tab, name):
    with tab.expect_navigation():
        button(tab, name).evaluate(f"button => void ({PRESS_TWICE})(button)")


def refresh(tab):
    """As the timer does, without waiting for it."""
    with tab.expect_response(re.compile("/live/")) as reply:
        tab.evaluate("() => htmx.trigger(document, 'page:restored')")
    reply.value.finished()
    return reply.value


@pytest.fixture
def without_charts(tab):
    """Plotly takes seconds to load, and these tests look at no chart."""
    for script in ("**/plotly.min.js", "**/charts.js"):
        tab.route(script, lambda route: route.fulfill(content_type="text/javascript", body=""))


def test_a_second_click_sends_nothing(tab, dataset, without_charts):
    tab.goto("/projects/")
    tab.get_by_label("Name").fill("Once")
    press_twice(tab, "Make it")
    assert Project.objects.filter(name="Once").count() == 1

    tab.goto(f"/runs/{paused_run().pk}/trials/1/")
    press_twice(tab, "Train this one fully")
    [run] = Run.objects.exclude(origin=None)

    # The second half of a slow double click lands on the next page, where Resume has appeared.
    button(tab, "Pause").click()
    button(tab, "Resume").hover()
    tab.mouse.down(click_count=2)
    tab.mouse.up(click_count=2)
    expect(button(tab, "Resume")).to_be_enabled()
    assert current(run).status == "paused"


def test_several_items_are_dropped_and_uploaded_once_and_back_starts_afresh(tab, tmp_path):
    folder = graded_pictures(tmp_path)
    tab.goto("/datasets/new/")
    zone, devtools = tab.locator(".drop").bounding_box(), tab.context.new_cdp_session(tab)
    files = [str(folder / name) for name in ("images", "labels.csv")]
    drag = {"x": zone["x"] + 50, "y": zone["y"] + 50}
    drag["data"] = {"items": [], "files": files, "dragOperationsMask": 1}
    for step in ("dragEnter", "dragOver", "drop"):
        devtools.send("Input.dispatchDragEvent", {"type": step, **drag})
    expect(tab.locator("#chosen")).to_contain_text("images, labels.csv (25 files")
    press_twice(tab, "Upload")
    expect(tab.get_by_text("Waiting for a worker")).to_be_visible()
    drain()
    assert Dataset.objects.get().usable.summary["images"] == 24 and not Upload.objects.exists()
    tab.get_by_text("Classes and splits").wait_for()
    tab.go_back()
    expect(tab.locator("#chosen")).to_contain_text("Drop folders")
    expect(tab.locator("[name=upload]")).to_have_value("")


def test_after_back_the_form_starts_what_it_shows_and_a_long_run_asks(tab, dataset, without_charts):
    tab.goto("/runs/new/")
    tab.get_by_text("Method, image size").click()
    tab.get_by_label("Method").select_option("paper-pet")
    tab.get_by_label("Minutes").fill("3")
    button(tab, "Start the search").click()
    button(tab, "Pause").wait_for()
    tab.go_back()
    expect(tab.get_by_label("Minutes")).to_have_value("3")
    expect(tab.get_by_label("Minutes")).to_have_attribute("placeholder", "")
    expect(tab.get_by_label("Method")).to_be_visible()
    expect(tab.locator("#estimate")).to_contain_text("3 minutes")

    tab.get_by_label("Minutes").fill("")
    button(tab, "Start the search").click()
    expect(tab.locator("#asked")).to_contain_text(re.compile(r"about [\d.]+ (hours|days)"))
    assert [run.settings.minutes for run in Run.objects.all()] == [3]
    button(tab, "Start it anyway").click()
    button(tab, "Pause").wait_for()
    assert [(run.preset, run.settings.minutes) for run in Run.objects.all()] == [
        ("paper-pet", None),
        ("paper-pet", 3),
    ]


def test_a_run_follows_what_is_done_elsewhere_and_loses_no_click(tab, dataset, api, without_charts):
    run = paused_run()
    tab.goto(run.get_absolute_url())
    assert refresh(tab).status == 204
    Run.objects.update(status="running")
    refresh(tab)
    expect(tab.locator("h1 .status")).to_have_text("running")

    button(tab, "Pause").hover()
    tab.mouse.down()
    refresh(tab)
    tab.mouse.up()
    button(tab, "Resume").wait_for()

    tab.wait_for_load_state()
    tab.route("**/live/*", lambda route: route.abort(), times=1)
    tab.evaluate("() => htmx.trigger(document, 'page:restored')")
    expect(tab.locator("#failure")).to_contain_text("Check your connection")
    refresh(tab)
    expect(tab.locator("#failure")).to_be_hidden()

    # This time the page's own timer finds out.
    assert api.delete(f"/api/v1/runs/{run.pk}/").status_code == 204
    expect(tab.locator("#failure")).to_contain_text("It has been deleted")
    expect(tab.locator("#state")).to_have_attribute("inert", "")


def test_a_sign_in_in_one_tab_leaves_the_others_usable(stranger):
    User.objects.create_user("Bob", password="right")
    first, second, third = stranger, stranger.context.new_page(), stranger.context.new_page()

    def sign_in(tab):
        tab.get_by_label("Username").fill("bob")
        tab.get_by_label("Password").fill("right")
        button(tab, "Sign in").click()
        expect(tab.get_by_role("heading", level=1)).to_have_text("Projects")

    for tab in (first, second):
        tab.goto("/projects/")
    sign_in(first)
    sign_in(second)

    third.goto(sign_in_path(add_user("other")))
    third.get_by_role("link", name="other").wait_for()
    first.get_by_label("Name").fill("Stale")
    button(first, "Make it").click()
    first.get_by_role("link", name="Open it again").click()
    expect(first.get_by_role("heading", level=1)).to_have_text("Projects")
    assert not Project.objects.filter(name="Stale").exists()


def test_adding_an_owner_again_asks_first(tab, api, user):
    project = user.own_project
    teammate(api, project.pk, "owner", "Bob")
    tab.goto(project.get_absolute_url())
    for answer, role in (("Keep as owner", "Owner"), ("Make member", "Member")):
        tab.get_by_label("User name").fill("bob")
        button(tab, "Add").click()
        expect(tab.locator("#asked")).to_contain_text("Bob is already in this project as owner")
        with tab.expect_navigation():
            tab.locator("#asked").get_by_role("button", name=answer).click()
        expect(tab.locator("tr", has_text="Bob").locator("td").nth(1)).to_have_text(role)


def test_history_is_searched_and_deleted_and_long_names_hide_no_column(tab, dataset, user):
    model = finished_run(name_pattern="Run" * 60).model
    Dataset.objects.update(name="Cohort" * 30)
    predictions(model, user, ["smith-1.png", "smith-2.png", f"{'jones' * 40}.png"])
    tab.set_viewport_size({"width": 800, "height": 800})
    for address in ("/", "/runs/", f"/models/{model.pk}/history/"):
        tab.goto(address)
        overflows = "parts => parts.filter(part => part.scrollWidth > part.clientWidth).length"
        assert tab.locator("html, .scroll").evaluate_all(overflows) == 0, address
    tab.get_by_label("File name").fill("smith")
    button(tab, "Find").click()
    expect(tab.locator("tbody tr")).to_have_count(2)
    tab.get_by_label("Choose smith-1.png").check()
    button(tab, "Delete the ticked ones").click()
    button(tab, "Delete all 1 found").click()
    tab.get_by_text("No prediction matches").wait_for()
    assert Prediction.objects.get().file.startswith("jones")
