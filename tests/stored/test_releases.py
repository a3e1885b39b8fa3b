"""What each release stored opens whole. `make.py` writes a release's file."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support import as_options
from tests.system.support import MEDNAS, Server, environment_for

RELEASES = sorted(Path(__file__).parent.glob("*.tar.xz"))


@pytest.fixture(params=RELEASES, ids=lambda path: path.name.removesuffix(".tar.xz"))
def stored(request, tmp_path):
    shutil.unpack_archive(request.param, tmp_path)
    return json.loads((tmp_path / "expected.json").read_text())


def holds(found, expected):
    """A later release may add to a reply."""
    if isinstance(expected, dict):
        return all(name in found and holds(found[name], value) for name, value in expected.items())
    if isinstance(expected, list):
        return len(found) == len(expected) and all(map(holds, found, expected))
    return found == (pytest.approx(expected, abs=1e-5) if isinstance(expected, float) else expected)


def opened(folder, *options):
    server = Server(folder, ["serve", *options], {})
    assert server.link
    server.session.headers["Authorization"] = f"Token {server.mednas('token', 'researcher')}"
    return server


def check_replies(server, stored, scan):
    for route, expected in stored["replies"].items():
        found = server.api(route)
        assert [name for name in expected if not holds(found[name], expected[name])] == [], route
    answer = server.api("models/1/predict/", files={"file": scan.read_bytes()})
    before = stored["replies"]["predictions/1/"]
    assert holds(answer, {name: before[name] for name in ("label", "probabilities")})
    assert server.api("projects/1/")["role"] == "owner"


def test_its_home_opens_and_its_paused_search_finishes(stored, tmp_path):
    server = opened(tmp_path)
    try:
        check_replies(server, stored, tmp_path / "scan.png")
        assert server.api("runs/1/")["user"] == "researcher"
        server.api("runs/2/resume/", json={})
        server.finished("evaluations/1/")
        assert server.session.get(f"{server.link}/api/v1/models/1/report/").ok
        assert server.finished("runs/2/")["model"] == 2
    finally:
        server.stop()


@pytest.mark.parametrize("stored", RELEASES[1:], indirect=True, ids=lambda path: path.name)
def test_its_backup_restores(stored, tmp_path):
    """The first release made none."""
    command = [*MEDNAS, "restore", tmp_path / "backup.tar"]
    subprocess.run(command, env=environment_for(tmp_path / "new"), check=True)
    server = opened(tmp_path / "new", "--no-workers")
    try:
        check_replies(server, stored, tmp_path / "scan.png")
    finally:
        server.stop()


def test_its_command_line_run_predicts_and_reports(stored, mednas, tmp_path):
    run = tmp_path / "run"
    [answer] = mednas("predict", run / "model", tmp_path / "scan.png", "--json")
    assert holds(answer["probabilities"], stored["local"])
    before = json.loads((run / "result.json").read_text())["trials"]
    options = as_options(stored["settings"])
    assert holds(
        mednas("search", tmp_path / "scans.zip", "--out", run, *options, "--json")["trials"], before
    )
    mednas("report", run)
    assert "Validation" in (run / "report.html").read_text()


@pytest.mark.parametrize("stored", RELEASES[2:], indirect=True, ids=lambda path: path.name)
def test_its_model_of_whole_scans_gives_the_same_answer(stored, mednas, tmp_path):
    folder = tmp_path / "volumes"
    [answer] = mednas("predict", folder / "model", folder / "synthetic-1", "--json")
    assert holds(answer["probabilities"], stored["whole_scan"])
