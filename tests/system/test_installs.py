"""Installs into new environments, away from the checkout. They take minutes: `make installs`."""

import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.system import support

ROOT = Path(__file__).parents[2]


@pytest.mark.installs
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_finishes_with_styled_pages(source, serve, page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    subprocess.run([sys.executable, "-m", "venv", "new"], check=True)
    package = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        subprocess.run(["new/bin/pip", "wheel", "--no-deps", ROOT], check=True)
        [package] = tmp_path.glob("*.whl")
    subprocess.run(["new/bin/pip", "install", package], check=True)
    monkeypatch.setattr(support, "MEDNAS", [tmp_path / "new/bin/mednas"])

    page.goto(serve("demo").link)
    expect(page.locator("header.site")).to_have_css("display", "flex")
    page.locator("[data-figure=genealogy] .point").first.wait_for()
    page.get_by_role("link", name="Evidence").click(timeout=300_000)
    page.get_by_role("heading", name="Validation split").wait_for()
    page.get_by_role("link", name="API", exact=True).click()
    page.get_by_text("/api/v1/runs/").first.wait_for()
