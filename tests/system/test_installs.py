"""Installs into new environments, away from the checkout. They take minutes: `make installs`."""

import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.system import support

ROOT = Path(__file__).parents[2]
# Not all of the `dev` extra, whose other tools would ask for newer versions of ours.
TEST_TOOLS = (
    "highdicom",
    "hypothesis",
    "openpyxl",
    "psutil",
    "pytest",
    "pytest-django",
    "pytest-xdist",
)


@pytest.fixture
def install(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    subprocess.run([sys.executable, "-m", "venv", "new"], check=True)
    monkeypatch.setattr(support, "MEDNAS", [tmp_path / "new/bin/mednas"])
    return lambda *packages: subprocess.run(["new/bin/pip", "install", *packages], check=True)


def lowest_versions():
    """Each lower bound has to be a release that exists."""
    wanted = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    return ["==".join(re.match(r"(.+?)>=([\d.]+)", each).groups()) for each in wanted]


@pytest.mark.installs
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_finishes_with_styled_pages(source, install, serve, page, tmp_path):
    package = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        subprocess.run(["new/bin/pip", "wheel", "--no-deps", ROOT], check=True)
        [package] = tmp_path.glob("*.whl")
    install(package)
    watch_the_demo(serve, page)


@pytest.mark.installs
def test_the_lowest_allowed_versions_work(install, serve, page, tmp_path):
    install(ROOT, *lowest_versions(), *TEST_TOOLS)
    for command in ("--help", "search --help", "worker --help"):
        subprocess.run([*support.MEDNAS, *command.split()], check=True)
    watch_the_demo(serve, page)
    suites = [f"tests/{name}" for name in ("data", "engine", "evidence", "web")]
    subprocess.run([tmp_path / "new/bin/pytest", "-q", *suites], cwd=ROOT, check=True)


def watch_the_demo(serve, page):
    page.goto(serve("demo").link)
    expect(page.locator("header.site")).to_have_css("display", "flex")
    page.locator("[data-figure=genealogy] .point").first.wait_for()
    page.get_by_role("link", name="Evidence").click(timeout=300_000)
    page.get_by_role("heading", name="Validation split").wait_for()
    page.get_by_role("link", name="API", exact=True).click()
    page.get_by_text("/api/v1/runs/").first.wait_for()
