import json
import re
import subprocess
import sys
from pathlib import Path
from shutil import copy

from playwright.sync_api import expect

from tests.support import TINY
from tests.web.support import routes

HOSTILE = "<img src=x onerror=alert(1)>"
POINTS = "[data-figure=genealogy] .scatterlayer .point"
DOCS = Path(__file__).parents[2] / "docs"


def furnish(server, lesions, picture):
    """One of everything, with a hostile name wherever a user can type one."""
    renames = json.dumps({"class_renames": {"regular": HOSTILE}})
    server.api(
        "datasets/",
        files={"file": lesions.read_bytes()},
        data={"name": HOSTILE, "options": renames},
    )
    server.finished("datasets/1/")
    for number, strategy in enumerate(["hill-climbing", "evolution"], 1):
        settings = TINY | {"trials": 5, "strategy": strategy, "population": 2}
        server.api("runs/", json={"dataset": 1, "name": HOSTILE, "settings": settings})
        server.finished(f"runs/{number}/")
    server.api("models/1/batches/", files={"file": (f"{HOSTILE}.png", picture.read_bytes())})
    server.finished("batches/1/")


def test_every_page_is_clean_at_laptop_and_tablet_width(serve, page, lesions, picture):
    server = serve()
    page.goto(server.add_user())
    furnish(server, lesions, picture)
    visited = 0
    for route in [*routes(), "runs/2/", "runs/2/trials/3/", "api/v1/docs/"]:
        address = f"{server.link}/{re.sub('<int:(pk|number)>', '1', route)}"
        address += "?run=1&run=2" * route.endswith("compare/")
        if "<" in address or (route.startswith("api/") and "docs" not in route):
            continue
        reply = page.request.get(address)
        if not reply.ok or "<html" not in reply.text().lower():
            continue
        assert "default-src 'self'" in reply.headers["content-security-policy"]
        page.goto(address, wait_until="networkidle")
        for width in (1280, 768):
            page.set_viewport_size({"width": width, "height": 2400})
            expect(page.locator(".chart:visible:not(:has(.main-svg))")).to_have_count(0)
            page.wait_for_function("() => document.documentElement.scrollWidth <= innerWidth")
        assert not page.locator("img[src=x]").count(), route
        visited += 1
    assert visited >= 32

    page.goto(f"{server.link}/models/1/evidence/")
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Score the test split").click()
    page.get_by_role("heading", name="Test split", exact=True).wait_for()
    page.goto(f"{server.link}/runs/1/")
    for kind, start in (("SVG", b"<svg"), ("PNG", b"\x89PNG")):
        page.locator(POINTS).first.wait_for()
        with page.expect_download() as saved:
            page.get_by_role("button", name=f"Save the genealogy as {kind}").press("Enter")
        assert saved.value.path().read_bytes().startswith(start)


def test_a_live_update_keeps_the_zoom(serve, page, lesions):
    server = serve()
    page.goto(server.add_user())
    server.search(lesions, TINY | {"trials": 200, "search_epochs": 10})
    page.goto(f"{server.link}/runs/1/")
    page.locator(POINTS).nth(1).wait_for()
    chart = page.locator("[data-figure=genealogy]")
    chart.hover()
    chart.get_by_role("button", name="Zoom in").click()
    view = "chart => [chart.layout.xaxis.range, chart.layout.yaxis.range]"
    zoomed, trials = chart.evaluate(view), chart.evaluate("chart => JSON.parse(chart.drawn).trials")
    page.wait_for_function(
        f"() => JSON.parse(document.querySelector('.chart').drawn).trials > {trials}"
    )
    assert chart.evaluate(view) == zoomed


def test_the_docs_examples_run_and_the_api_keeps_to_its_schema(serve, lesions, picture, tmp_path):
    server = serve("serve", "--no-workers", MEDNAS_MAX_CALLS_A_MINUTE="100000")
    server.add_user()
    worker = server.add_worker()
    token = server.session.headers["Authorization"]
    copy(lesions, tmp_path / "scans.zip")
    copy(picture, tmp_path / "lesion.jpg")
    environment = server.environment | {"MEDNAS_URL": server.link, "TOKEN": token.split()[1]}
    options = {"cwd": tmp_path, "env": environment, "capture_output": True, "text": True}
    text = re.sub(r'(minutes(=|": ))5', r"\g<1>0.1", (DOCS / "api.md").read_text())
    for language, runner in (("sh", ["bash", "-e"]), ("python", [sys.executable])):
        [code] = re.findall(rf"```{language}\n(.*?)```", text, re.S)
        done = subprocess.run([*runner, "-c", code], **options)
        assert done.returncode == 0 and "irregular" in done.stdout, done.stderr
    assert "val_auc" in (tmp_path / "trials.csv").read_text()
    assert "Test split" in (tmp_path / "report.html").read_text()

    server.api("models/1/batches/", files={"file": picture.read_bytes()})
    server.finished("batches/1/")
    server.api("uploads/", json={})
    # Most requests name rows that exist. No worker runs what the others start.
    worker.terminate()
    worker.wait(30)
    (tmp_path / "schemathesis.toml").write_text(
        "[dictionaries.ids]\nvalues = [1]\n[parameters]\n"
        + "".join(
            f'"path.{name}" = {{ dictionary = "ids", probability = 0.7 }}\n'
            for name in ("id", "number")
        )
    )
    conformance = (
        f"{name}_conformance" for name in ("status_code", "content_type", "response_schema")
    )
    checks = ",".join(["not_a_server_error", *conformance])
    command = [
        Path(sys.executable).with_name("schemathesis"),
        "run",
        f"{server.link}/api/v1/schema/",
    ]
    command += ["-H", f"Authorization: {token}", "--checks", checks, "--seed", "0", "-n", "15"]
    done = subprocess.run(
        [*command, "--phases", "coverage,fuzzing", "--suppress-health-check", "all"], **options
    )
    assert done.returncode == 0, done.stdout[-6000:]
    assert int(re.search(r"(\d+) generated", done.stdout)[1]) > 1000, done.stdout
